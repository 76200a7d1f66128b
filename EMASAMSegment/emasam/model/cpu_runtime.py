"""Runs the torch modules of each frame's steps in OpenVINO, which is about twice as fast on a CPU."""

import hashlib

import sys
import warnings
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from torch import Tensor, nn

# Importing OpenVINO reports usage over the network if this package can be imported.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]

import openvino

_PRECISIONS = {torch.float32: "f32", torch.bfloat16: "bf16"}
_TOLERANCE = 0.1  # bfloat16 alone gives about 0.02
_SOURCE = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))))


def has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class Graph:
    """A module's forward pass, traced once and kept on disk. Inputs in `growing` may have any number of rows."""

    def __init__(
        self,
        module: nn.Module,
        make_example: Callable[[], tuple[Tensor, ...]],
        growing: Collection[int],
        dtype: torch.dtype,
        stem: Path,
    ) -> None:
        # A graph is only good for the code that it was traced from.
        edition = hashlib.sha256(_SOURCE.digest() + openvino.__version__.encode()).hexdigest()[:12]
        folder = stem.with_name(f"{stem.name}-{_PRECISIONS[dtype]}-{edition}")
        options = {
            "INFERENCE_PRECISION_HINT": _PRECISIONS[dtype],
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # or two runs at once would share one core
            "SNIPPETS_MODE": "DISABLE",  # its fused attention gives wrong answers in bfloat16
        }
        if folder.is_dir():
            self._compile(folder / "graph.xml", options)
            return
        example = make_example()
        shapes = [
            [-1, *x.shape[1:]] if index in growing else list(x.shape) for index, x in enumerate(example)
        ]
        with warnings.catch_warnings(action="ignore"):
            graph = openvino.convert_model(module, example_input=example, input=shapes)
        self._compile(graph, options)
        self._check(module, example)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            whole = Path(scratch, "whole")
            openvino.save_model(graph, whole / "graph.xml", compress_to_fp16=False)
            for outdated in folder.parent.glob(f"{stem.name}-{_PRECISIONS[dtype]}-*"):
                if outdated != folder:
                    _move(outdated, Path(scratch, outdated.name))
            _move(whole, folder)

    def __call__(self, *inputs: Tensor) -> Any:
        answers = self._request.infer([x.detach().contiguous().numpy() for x in inputs], share_inputs=True)
        outputs = tuple(map(torch.from_numpy, answers.to_tuple()))
        return outputs if len(outputs) > 1 else outputs[0]

    def _compile(self, graph: Path | openvino.Model, options: dict[str, Any]) -> None:
        self._request = openvino.Core().compile_model(graph, "CPU", options).create_infer_request()

    def _check(self, module: nn.Module, example: tuple[Tensor, ...]) -> None:
        fast, plain = (
            out if isinstance(out, tuple) else (out,) for out in (self(*example), module(*example))
        )
        for ours, theirs in zip(fast, plain, strict=True):
            if not (ours - theirs).norm() <= _TOLERANCE * theirs.norm().clamp(min=1):
                raise RuntimeError(f"its {type(module).__name__} disagrees with torch's")


def _move(source: Path, target: Path) -> None:
    with suppress(OSError):  # another process has made this graph meanwhile, or is using the old one
        source.rename(target)
