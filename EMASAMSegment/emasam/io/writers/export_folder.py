"""Keeps track of which files in a folder are our exports, so that we never replace or delete any other."""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, reading, replacing, why_unwritable

MANIFEST = "exports.json"
_STAGING = ".partial-export"

Listing = dict[str, dict[str, list[str]]]
"""For each format, its files' paths within the folder, and the checksums that each may have."""


class ExportFolder:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.result = ""
        """What the exports show, as `publish` was told."""
        self._files: Listing = {}
        if (path / MANIFEST).exists():
            with reading(path / MANIFEST), decoding(ValueError, KeyError, TypeError):
                record = json.loads((path / MANIFEST).read_bytes())
                self.result, self._files = record["result"], record["files"]

    def check_replaceable(self, name: str, files: Iterable[Path]) -> None:
        """Refuse unless each of `files` is missing, or is as the format `name` last wrote it."""
        for file in files:
            if file.exists() and not self._is_ours(name, file):
                raise EmasamError(
                    f"{file} is not an export of emasam's, or has changed since. "
                    "Move it, or export to another folder."
                )

    @property
    def formats(self) -> set[str]:
        """Those that have been exported here."""
        return set(self._files)

    def holds(self, path: Path) -> bool:
        """Whether `path` is an exported file, or a folder of them."""
        return any(
            (self._path / file).is_relative_to(path) for files in self._files.values() for file in files
        )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """An empty folder to write in until all is whole. A full disk meanwhile is told in one line."""
        staging = self._path / _STAGING
        shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
        try:
            staging.mkdir(parents=True)
            yield staging
        except OSError as error:
            raise EmasamError(f"The export to {self._path} failed: {why_unwritable(error)}") from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)

    def publish(
        self, staged: Mapping[str, Path], result: str, still_right: Collection[str] = ()
    ) -> list[str]:
        """Move in each format's files from their own folder. Gives the formats that went out of date.

        Those are all the others, if `result` is another than before, apart from any that are `still_right`.
        """
        old, new = self._files, {name: _list(folder) for name, folder in staged.items()}
        for name, files in new.items():
            self.check_replaceable(name, (self._path / file for file in files))
        kept = {name: old[name] for name in old if result == self.result or name in still_right} | new
        # Claim the old and the new together first: whenever the run is killed, the next one knows them all.
        self._record("", {name: _merged(old.get(name, {}), new.get(name, {})) for name in old | new})
        for name, files in old.items():
            self._remove(name, files.keys() - kept.get(name, {}).keys())
        for name, files in new.items():
            for folder, _, _ in os.walk(staged[name]):  # empty ones too
                (self._path / Path(folder).relative_to(staged[name])).mkdir(exist_ok=True)
            for file in files:
                (staged[name] / file).replace(self._path / file)
        self._record(result, kept)
        return [name for name in old if name not in kept]

    def _is_ours(self, name: str, file: Path) -> bool:
        checksums = self._files.get(name, {}).get(file.relative_to(self._path).as_posix())
        return checksums is not None and file.is_file() and _checksum(file) in checksums

    def _remove(self, name: str, files: set[str]) -> None:
        paths = [self._path / file for file in files if not Path(file).anchor and ".." not in file]
        for path in paths:
            if self._is_ours(name, path):
                path.unlink()
        for parent in sorted({path.parent for path in paths} - {self._path}, reverse=True):
            if parent.is_dir() and not any(parent.iterdir()):
                parent.rmdir()

    def _record(self, result: str, files: Listing) -> None:
        with replacing(self._path / MANIFEST) as partial:
            partial.write_text(json.dumps({"result": result, "files": files}, sort_keys=True), "utf-8")
        self.result, self._files = result, files


def _list(folder: Path) -> dict[str, list[str]]:
    return {
        file.relative_to(folder).as_posix(): [_checksum(file)] for file in folder.rglob("*") if file.is_file()
    }


def _merged(old: dict[str, list[str]], new: dict[str, list[str]]) -> dict[str, list[str]]:
    return {file: old.get(file, []) + new.get(file, []) for file in old | new}


def _checksum(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]
