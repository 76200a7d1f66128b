"""Runs the steps as CUDA graphs: one launch in place of hundreds, with no compiler."""

import gc
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from emasam.core.listener import Listener
from emasam.model.devices import first_line
from emasam.model.runtime import P, Runtime, Steps, T, one_torch_thread

_LANES = 4
_TOLERANCE = 0.01  # the kernels are the same, but some sum in an order that varies


class CudaRuntime(Runtime):
    works_ahead = True

    def __init__(self, steps: Steps, device: torch.device, cells: int, listener: Listener) -> None:
        self._batch = max(1, min(8, 8192 // cells))
        self._lanes = [torch.cuda.Stream() for _ in range(_LANES)]
        # An object of its own, so that no reference cycle keeps a dropped model's graphs.
        self._graphs = _Graphs(listener)
        # Prompts are few and each has its own shape, so decoding them stays plain.
        fixed = {name: self.accelerated(getattr(steps, name)) for name in ("encode", "propagate", "remember")}
        super().__init__(steps._replace(**fixed), device, tokens_step=max(256, cells // 2))

    @property
    def batch(self) -> int:
        return 1 if self._graphs.has_failed else self._batch

    def running(self) -> AbstractContextManager[None]:
        return one_torch_thread()

    def upload(self, tensor: Tensor) -> Tensor:
        if tensor.is_cuda:
            return tensor
        return tensor.contiguous().pin_memory().to(self.device, non_blocking=True)

    def accelerated(self, function: Callable[P, T]) -> Callable[P, T]:
        return partial(self._graphs.call, function)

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


class _Graphs:
    """A graph for each function, stream and shape of arguments, recorded on the first such call."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self.has_failed = listener, False
        # Graphs that replay on one stream never overlap, so they can share their scratch memory.
        self._scratch: dict[Hashable, _Scratch] = defaultdict(_Scratch)
        self._recordings: dict[Hashable, _Recording] = {}

    def call(self, function: Callable[..., T], *arguments: Any) -> T:
        if not self.has_failed:
            lane = torch.cuda.current_stream()
            key = function, lane, *((x.shape, x.dtype) for x in _tensors(arguments))
            try:
                if key not in self._recordings:
                    self._recordings[key] = _Recording(function, arguments, self._scratch[lane])
                return self._recordings[key].replay(arguments)
            except RuntimeError as error:  # running out of memory is one
                reason = first_line(error)
                self._listener.notice(f"CUDA graphs can't be used ({reason}), so tracking is slower.")
                self._recordings, self.has_failed = {}, True
        return function(*arguments)


class _Scratch:
    def __init__(self) -> None:
        self.stream, self.pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()


class _Recording:
    """One call's kernels. It is replayed once here, and must give what the plain call gave."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], scratch: _Scratch) -> None:
        # Recorded on blanks, so that the check also fails if the graph ignores its inputs.
        self._inputs = _mapped(lambda tensor: tensor.new_zeros(tensor.shape), arguments)
        plain = function(*arguments)
        main, stream = torch.cuda.current_stream(), scratch.stream
        stream.wait_stream(main)
        with torch.cuda.stream(stream):
            function(*self._inputs)  # libraries set themselves up on a stream's first use
        self._graph = torch.cuda.CUDAGraph()
        # Other threads of an application, or of a live stream, may use the card meanwhile.
        capture = torch.cuda.graph(self._graph, scratch.pool, stream, capture_error_mode="thread_local")
        # The outer context restores the stream where a failed capture does not.
        with torch.cuda.stream(main), _no_collection(), capture:
            self._outputs = function(*self._inputs)
        for ours, theirs in zip(_tensors(self.replay(arguments)), _tensors(plain), strict=True):
            if not (ours - theirs).float().norm() <= _TOLERANCE * theirs.float().norm().clamp(min=1):
                raise RuntimeError("a graph disagrees with plain torch")

    def replay(self, arguments: tuple[Any, ...]) -> Any:
        for slot, given in zip(_tensors(self._inputs), _tensors(arguments), strict=True):
            slot.copy_(given)
        self._graph.replay()
        return _mapped(torch.clone, self._outputs)


@contextmanager
def _no_collection() -> Iterator[None]:
    """Freeing another graph in the middle of a capture breaks it."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


# torch's own helpers for nested tuples are private.
def _mapped(change: Callable[[Tensor], Tensor], nest: Any) -> Any:
    if isinstance(nest, tuple):
        parts = [_mapped(change, part) for part in nest]
        return tuple(parts) if type(nest) is tuple else type(nest)(*parts)
    return None if nest is None else change(nest)


def _tensors(nest: Any) -> list[Tensor]:
    if isinstance(nest, tuple):
        return [tensor for part in nest for tensor in _tensors(part)]
    return [] if nest is None else [nest]
