"""Keeps exported graphs on disk, because exporting takes many times as long as loading."""

import hashlib
import shutil
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

_SOURCES = (
    "attention",
    "cpu_runtime",
    "decoder",
    "eight_bits",
    "encoder",
    "example_pictures",
    "memory_encoder",
    "sam2_package",
    "weights",
)
_GRAPH, _WEIGHTS, _CHECKSUM = "graph.xml", "graph.bin", "checksum"


class CachedGraph:
    """The graph called `name` in `parent`. It is only good for this code, and this `version` of OpenVINO."""

    def __init__(self, parent: Path, name: str, version: str) -> None:
        sources = (Path(__file__).with_name(f"{source}.py").read_bytes() for source in _SOURCES)
        edition = hashlib.sha256(b"".join([*sources, version.encode()])).hexdigest()[:12]
        self._name, self._folder = name, parent / f"{name}-{edition}"

    def find(self) -> Path | None:
        """Its file, if it is whole. A damaged one would run, and give wrong outlines, so it is removed."""
        if not self._folder.exists():
            return None
        with suppress(OSError):
            if (self._folder / _CHECKSUM).read_bytes() == _checksum(self._folder):
                return self._folder / _GRAPH
        shutil.rmtree(self._folder, ignore_errors=True)
        return None

    def keep(self, save: Callable[[Path], None]) -> None:
        """Store what `save` writes, in place of earlier editions. A full disk only costs time."""
        parent = self._folder.parent
        with suppress(OSError, RuntimeError), TemporaryDirectory(dir=parent) as scratch:
            whole = Path(scratch, "whole")
            save(whole / _GRAPH)
            (whole / _CHECKSUM).write_bytes(_checksum(whole))
            for outdated in parent.glob(f"{self._name}-*"):
                if outdated != self._folder:
                    with suppress(OSError):  # another process is using it
                        outdated.rename(Path(scratch, outdated.name))
            whole.rename(self._folder)  # fails if another process has made it meanwhile


def _checksum(folder: Path) -> bytes:
    checksum = 0
    for name in (_GRAPH, _WEIGHTS):
        with (folder / name).open("rb") as file:
            while block := file.read(1 << 20):
                checksum = zlib.crc32(block, checksum)
    return b"%08x" % checksum
