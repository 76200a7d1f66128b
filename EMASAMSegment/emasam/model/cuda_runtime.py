"""Runs the steps as CUDA graphs: one launch in place of hundreds, with no compiler."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

from emasam.core.listener import Listener
from emasam.model.attention import Recall
from emasam.model.devices import first_line
from emasam.model.runtime import P, Runtime, Steps, T

_LANES = 4
_TOLERANCE = 0.01  # the kernels are the same, but some sum in an order that varies


class CudaRuntime(Runtime):
    def __init__(self, steps: Steps, device: torch.device, cells: int, listener: Listener) -> None:
        self._listener, self._tokens_step = listener, max(256, cells // 2)
        self.batch = max(1, min(8, 8192 // cells))
        self._lanes = [torch.cuda.Stream() for _ in range(_LANES)]
        # Graphs that replay on one stream never overlap, so they can share their scratch memory.
        self._studios: dict[Hashable, _Studio] = defaultdict(_Studio)
        self._recordings: dict[Hashable, _Recording] | None = {}
        # Prompts are few and each has its own shape, so decoding them stays plain.
        fixed = {name: self.accelerated(getattr(steps, name)) for name in ("encode", "propagate", "remember")}
        super().__init__(steps._replace(**fixed), device)

    def upload(self, tensor: Tensor) -> Tensor:
        if tensor.is_cuda:
            return tensor
        return tensor.contiguous().pin_memory().to(self.device, non_blocking=True)

    def padded(self, recall: Recall) -> Recall:
        """With tokens of no weight, so that a few graphs serve a bank of any size."""
        extra = -len(recall.values) % self._tokens_step
        return Recall(
            F.pad(recall.values, (0, 0, 0, extra)),
            F.pad(recall.codes, (0, 0, 0, extra)),
            F.pad(recall.cells, (0, extra)),
            F.pad(recall.log_weights, (0, extra), value=-torch.inf),
        )

    def accelerated(self, function: Callable[P, T]) -> Callable[P, T]:
        return partial(self._call, function)

    def side_by_side(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """On streams of their own. In one batched kernel, a lesion's rounding would depend on the others."""
        if len(tasks) < 2:
            return super().side_by_side(tasks)
        main, results = torch.cuda.current_stream(), []
        for index, task in enumerate(tasks):
            lane = self._lanes[index % _LANES]
            lane.wait_stream(main)
            with torch.cuda.stream(lane):
                results.append(task())
        for lane in self._lanes:
            main.wait_stream(lane)
        return results

    def _call(self, function: Callable[..., T], *arguments: Any) -> T:
        if self._recordings is not None:
            lane = torch.cuda.current_stream()
            key = function, lane, *(None if x is None else (x.shape, x.dtype) for x in tree_leaves(arguments))
            try:
                if key not in self._recordings:
                    self._recordings[key] = _Recording(function, arguments, self._studios[lane])
                return self._recordings[key].replay(arguments)
            except RuntimeError as error:  # running out of memory is one
                reason = first_line(error)
                self._listener.notice(f"CUDA graphs can't be used ({reason}), so tracking is slower.")
                self._recordings, self.batch = None, 1
        return function(*arguments)


class _Studio:
    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()


class _Recording:
    """One call's kernels. It is replayed once here, and must give what the plain call gave."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], studio: _Studio) -> None:
        # Recorded on blanks, so that the check also fails if the graph ignores its inputs.
        self._inputs = tree_map_only(Tensor, _blank, arguments)
        plain = function(*arguments)
        main, stream = torch.cuda.current_stream(), studio.stream
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            function(*self._inputs)  # libraries set themselves up on a stream's first use
        self._graph = torch.cuda.CUDAGraph()
        # The outer context restores the stream where a failed capture does not.
        with torch.cuda.stream(main), torch.cuda.graph(self._graph, studio.pool, stream):
            self._outputs = function(*self._inputs)
        for ours, theirs in zip(_tensors(self.replay(arguments)), _tensors(plain), strict=True):
            if not (ours - theirs).float().norm() <= _TOLERANCE * theirs.float().norm().clamp(min=1):
                raise RuntimeError("a graph disagrees with plain torch")

    def replay(self, arguments: tuple[Any, ...]) -> Any:
        for slot, given in zip(_tensors(self._inputs), _tensors(arguments), strict=True):
            slot.copy_(given)
        self._graph.replay()
        return tree_map_only(Tensor, torch.clone, self._outputs)


def _blank(tensor: Tensor) -> Tensor:
    return tensor.new_zeros(tensor.shape)


def _tensors(nest: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nest) if leaf is not None]
