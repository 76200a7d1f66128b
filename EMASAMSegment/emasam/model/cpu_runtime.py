"""Runs the steps in OpenVINO, which is about twice as fast as torch on a CPU."""

import logging
import platform
import sys
import threading
import warnings
from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from emasam.model.example_pictures import example_pictures
from emasam.model.graph_cache import CachedGraph
from emasam.model.network import BOTTOM_RIGHT, TOP_LEFT, Model
from emasam.model.runtime import Runtime, Steps, one_torch_thread

if not TYPE_CHECKING:
    # Importing OpenVINO reports usage over the network if this package can be imported.
    sys.modules["openvino_telemetry"] = None
import openvino
from openvino import opset13 as ops

from emasam.model.eight_bits import quantise

_TOLERANCE = 0.1  # bfloat16 gives about 0.03, and int8 0.06

Inputs = tuple[Tensor, ...]


@cache
def has_bfloat16() -> bool:
    """Whether OpenVINO itself would choose it. Some processors that report it only emulate it, slowly."""
    core = openvino.Core()
    if core.get_property("CPU", "INFERENCE_PRECISION_HINT") != openvino.Type.bf16:
        return False
    rows = ops.parameter([16, 16], np.float32)
    product = openvino.Model([ops.matmul(rows, np.eye(16, dtype=np.float32), False, True)], [rows])
    try:
        core.compile_model(product, "CPU")
    except RuntimeError:  # OpenVINO chooses without regard to ONEDNN_MAX_CPU_ISA, which its kernels obey
        return False
    return True


def has_fast_int8() -> bool:
    """On ARM processors OpenVINO may only act 8-bit arithmetic out, in floating point."""
    return platform.machine().lower() in ("x86_64", "amd64")


class CpuRuntime(Runtime):
    encodes_in_thread = True

    def __init__(self, model: Model, encoder_folder: Path, folder: Path) -> None:
        """Raises RuntimeError if OpenVINO can't run a step, or disagrees with torch."""
        floats = "bf16" if model.dtype != torch.float32 and has_bfloat16() else "f32"

        def graph(module: nn.Module, examples: Callable[[], list[Inputs]], *growing: int) -> Graph:
            # The memory encoder loses too much, and a prompt's decoding is rare.
            eight_bits = model.dtype == torch.int8 and module in (model.encoder, model.propagator)
            name = f"{type(module).__name__}-{model.size}-{floats}" + ("+i8" if eight_bits else "")
            parent = encoder_folder if module is model.encoder else folder
            cached = CachedGraph(parent, name, openvino.__version__)
            return Graph(module, examples, growing, floats, eight_bits, cached)

        @cache
        def pictures() -> list[Inputs]:
            pairs = example_pictures(model.size)[: None if model.dtype == torch.int8 else 1]
            return [
                (torch.from_numpy(pixels)[None], torch.from_numpy(mask).float()) for pixels, mask in pairs
            ]

        @cache
        def encoded() -> list[Inputs]:
            return [encode(pixels) for pixels, _ in pictures()]

        def remembering() -> list[Inputs]:
            return [(features[2], mask) for features, (_, mask) in zip(encoded(), pictures(), strict=True)]

        def propagating() -> list[Inputs]:
            cells, memories = torch.arange(model.side**2), [remember(*each) for each in remembering()]
            # Each picture with its own memory, and with one of another lesion.
            return [
                (*features, memory, model.place_codes + model.age_codes[0], cells, 0.0 * cells)
                for index, features in enumerate(encoded())
                for memory in (memories[index], memories[index - 1])
            ]

        def decoding() -> list[Inputs]:
            corners = model.size * torch.tensor([[1 / 3] * 2, [2 / 3] * 2])
            sparse, dense = model.embed_points(corners, torch.tensor([TOP_LEFT, BOTTOM_RIGHT]))
            return [(*encoded()[0], sparse, dense.contiguous())]

        encode = graph(model.encoder, lambda: [(pixels,) for pixels, _ in pictures()])
        remember = graph(model.memory_encoder, remembering)
        propagate = graph(model.propagator, propagating, 3, 4, 5, 6)
        decode = graph(model.decoder, decoding, 3)
        # OpenVINO keeps megabytes of kernels for every length of the memory bank that it has seen.
        tokens_step = 16 * max(1, model.side**2 // 144)
        super().__init__(Steps(encode, propagate, decode, remember), model.device, tokens_step)

    def running(self) -> AbstractContextManager[None]:
        return one_torch_thread()


class Graph:
    """A module's forward pass, exported once and kept on disk. Inputs in `growing` may have any length."""

    def __init__(
        self,
        module: nn.Module,
        make_examples: Callable[[], list[Inputs]],
        growing: Collection[int],
        floats: str,
        eight_bits: bool,
        cached: CachedGraph,
    ) -> None:
        self._floats, self._in_use = floats, threading.Lock()
        if file := cached.find():
            with suppress(RuntimeError):  # it was removed just now
                self._compile(file)
                return
        examples = make_examples()
        graph = _convert(module, examples[0], growing)
        if eight_bits:
            quantise(graph, [[np.ascontiguousarray(x.numpy()) for x in example] for example in examples])
        self._compile(graph)
        self._check(module, examples[0])
        cached.keep(lambda file: openvino.save_model(graph, file, compress_to_fp16=False))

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

    def _check(self, module: nn.Module, example: Inputs) -> None:
        fast, plain = (
            out if isinstance(out, tuple) else (out,) for out in (self(*example), module(*example))
        )
        for ours, theirs in zip(fast, plain, strict=True):
            if not (ours - theirs).norm() <= _TOLERANCE * theirs.norm().clamp(min=1):
                raise RuntimeError(f"its {type(module).__name__} disagrees with torch's")


def _convert(module: nn.Module, example: Inputs, growing: Collection[int]) -> openvino.Model:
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
