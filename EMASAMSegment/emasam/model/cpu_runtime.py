"""Runs the steps in OpenVINO, which is about twice as fast as torch on a CPU."""

import hashlib
import logging
import sys
import threading
import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from emasam.model.network import BOTTOM_RIGHT, TOP_LEFT, Model
from emasam.model.runtime import Runtime, Steps

if not TYPE_CHECKING:
    # Importing OpenVINO reports usage over the network if this package can be imported.
    sys.modules["openvino_telemetry"] = None
import openvino

from emasam.model.eight_bits import quantise

_TOLERANCE = 0.1  # bfloat16 gives about 0.02, and int8 0.05
_EXPORTED = ("attention", "decoder", "eight_bits", "encoder", "memory_encoder", "weights")


def has_bfloat16() -> bool:
    return "BF16" in openvino.Core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")


class CpuRuntime(Runtime):
    encodes_in_thread = True

    def __init__(self, model: Model, encoder_folder: Path, folder: Path) -> None:
        """Raises RuntimeError if OpenVINO can't run a step, or disagrees with torch."""

        floats = "bf16" if model.dtype != torch.float32 and has_bfloat16() else "f32"

        def graph(module: nn.Module, example: Callable[[], tuple[Tensor, ...]], *growing: int) -> Graph:
            is_encoder = module is model.encoder
            stem = (encoder_folder if is_encoder else folder) / f"{type(module).__name__}-{model.size}"
            return Graph(module, example, growing, floats, is_encoder and model.dtype == torch.int8, stem)

        ramp = torch.linspace(-3, 3, model.size)
        disc = (ramp**2 + ramp[:, None] ** 2 < 1).float()
        noise = torch.rand(1, model.size, model.size, 1, generator=torch.Generator().manual_seed(0))
        # Grey above and coloured below, from dark to bright, so that it spans the ranges of real pictures.
        tint = 1 - (ramp[:, None, None] / 3).relu() * torch.tensor([0, 0.6, 0.9])
        pixels = ((170 - 110 * disc[..., None] + 80 * noise) * tint * ramp[:, None].sigmoid()).byte()

        def remembering() -> tuple[Tensor, ...]:
            return encode(pixels)[2], disc

        def propagating() -> tuple[Tensor, ...]:
            cells = torch.arange(model.side**2)
            return *encode(pixels), remember(*remembering()), model.place_codes, cells, 0.0 * cells

        def decoding() -> tuple[Tensor, ...]:
            corners = model.size * torch.tensor([[1 / 3] * 2, [2 / 3] * 2])
            sparse, dense = model.embed_points(corners, torch.tensor([TOP_LEFT, BOTTOM_RIGHT]))
            return *encode(pixels), sparse, dense.contiguous()

        encode = graph(model.encoder, lambda: (pixels,))
        remember = graph(model.memory_encoder, remembering)
        propagate = graph(model.propagator, propagating, 3, 4, 5, 6)
        decode = graph(model.decoder, decoding, 3)
        super().__init__(Steps(encode, propagate, decode, remember), model.device)

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # its idle threads would spin on the cores that OpenVINO needs
        try:
            yield
        finally:
            torch.set_num_threads(threads)


class Graph:
    """A module's forward pass, exported once and kept on disk. Inputs in `growing` may have any length."""

    def __init__(
        self,
        module: nn.Module,
        make_example: Callable[[], tuple[Tensor, ...]],
        growing: Collection[int],
        floats: str,
        eight_bits: bool,
        stem: Path,
    ) -> None:
        self._floats, self._in_use = floats, threading.Lock()
        name = f"{stem.name}-{floats}" + ("+i8" if eight_bits else "")
        folder = stem.with_name(f"{name}-{_edition()}")
        if folder.is_dir():
            self._compile(folder / "graph.xml")
            return
        example = make_example()
        graph = _convert(module, example, growing)
        if eight_bits:
            # Every processor that has bfloat16 has VNNI.
            quantise(graph, example[0].numpy(), has_vnni=floats == "bf16")
        self._compile(graph)
        self._check(module, example)
        with TemporaryDirectory(dir=folder.parent) as scratch:
            whole = Path(scratch, "whole")
            openvino.save_model(graph, whole / "graph.xml", compress_to_fp16=False)
            for outdated in folder.parent.glob(f"{name}-*"):
                if outdated != folder:
                    _move(outdated, Path(scratch, outdated.name))
            _move(whole, folder)

    def __call__(self, *inputs: Tensor) -> Any:
        arrays = [np.ascontiguousarray(x.numpy()) for x in inputs]
        with self._in_use:
            # `infer` would spend a millisecond a frame working out what its inputs are.
            for index, array in enumerate(arrays):
                self._request.set_input_tensor(index, openvino.Tensor(array, shared_memory=True))
            answers = self._request.infer()
        outputs = tuple(map(torch.from_numpy, answers.to_tuple()))
        return outputs if len(outputs) > 1 else outputs[0]

    def _compile(self, graph: Path | openvino.Model) -> None:
        options = {
            "INFERENCE_PRECISION_HINT": self._floats,
            "INFERENCE_NUM_THREADS": torch.get_num_threads(),
            "ENABLE_CPU_PINNING": False,  # or two runs at once would share one core
            "SNIPPETS_MODE": "DISABLE",  # its fused attention gives wrong answers in bfloat16
        }
        self._request = openvino.Core().compile_model(graph, "CPU", options).create_infer_request()

    def _check(self, module: nn.Module, example: tuple[Tensor, ...]) -> None:
        fast, plain = (
            out if isinstance(out, tuple) else (out,) for out in (self(*example), module(*example))
        )
        for ours, theirs in zip(fast, plain, strict=True):
            if not (ours - theirs).norm() <= _TOLERANCE * theirs.norm().clamp(min=1):
                raise RuntimeError(f"its {type(module).__name__} disagrees with torch's")


def _edition() -> str:
    """A graph is only good for the code that it was exported from."""
    sources = (Path(__file__).with_name(f"{name}.py").read_bytes() for name in _EXPORTED)
    return hashlib.sha256(b"".join([*sources, openvino.__version__.encode()])).hexdigest()[:12]


def _convert(module: nn.Module, example: tuple[Tensor, ...], growing: Collection[int]) -> openvino.Model:
    rows = torch.export.Dim("rows", min=2)
    shapes = [{0: rows} if index in growing else None for index in range(len(example))]
    root = logging.getLogger()
    level, handlers = root.level, root.handlers[:]
    try:
        with warnings.catch_warnings(action="ignore"):
            graph = openvino.convert_model(torch.export.export(module, example, dynamic_shapes=shapes))
    finally:  # the converter silences the application's log
        root.setLevel(level)
        root.handlers[:] = handlers
    graph.reshape({i: [-1, *x.shape[1:]] if i in growing else list(x.shape) for i, x in enumerate(example)})
    return graph


def _move(source: Path, target: Path) -> None:
    with suppress(OSError):  # another process has made this graph meanwhile, or is using the old one
        source.rename(target)
