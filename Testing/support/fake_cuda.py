"""CUDA's graphs and streams, acted out on the CPU with the rules that matter.

As on a card, a replay runs no Python. It repeats the recorded operations on the very tensors that they were
recorded with, and reading a value on the host during a capture is an error.
"""

from contextlib import contextmanager

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

_aten = torch.ops.aten
_WAITS = {_aten._local_scalar_dense, _aten.item, _aten.is_nonzero, _aten.nonzero, _aten.lift_fresh}


class Graph:
    replays = 0

    def __init__(self):
        self.operations = []

    def replay(self):
        Graph.replays += 1
        for operation, arguments, options, results in self.operations:
            fresh = operation(*arguments, **options)
            for slot, value in zip(tree_leaves(results), tree_leaves(fresh), strict=True):
                if slot.untyped_storage().data_ptr() != value.untyped_storage().data_ptr():
                    slot.copy_(value)


class Capture(TorchDispatchMode):
    def __init__(self, graph, pool, stream, capture_error_mode):
        super().__init__()
        self.graph = graph

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation.overloadpacket in _WAITS:
            raise RuntimeError(f"{operation} is not permitted when stream is capturing")
        results = operation(*arguments, **options or {})
        self.graph.operations.append((operation, arguments, options or {}, results))
        return results


class Stream:
    """Counts the work queued on it, and how much of each other stream's it has waited for."""

    current = None

    def __init__(self):
        self.queued, self.awaited = 0, {}

    def wait_stream(self, other):
        self.awaited[other] = other.queued

    def is_behind(self, other):
        return self.awaited.get(other) == other.queued


@contextmanager
def on_stream(stream):
    before, Stream.current = Stream.current, stream
    try:
        yield
    finally:
        Stream.current = before


def pinned(tensor):
    return torch.empty_strided(tensor.shape, tensor.stride(), dtype=tensor.dtype).copy_(tensor)


def install(monkeypatch):
    Stream.current, Graph.replays = Stream(), 0
    parts = {"CUDAGraph": Graph, "graph": Capture, "Stream": Stream, "stream": on_stream}
    for name, part in (
        parts | {"current_stream": lambda: Stream.current, "graph_pool_handle": object}
    ).items():
        monkeypatch.setattr(torch.cuda, name, part)
    monkeypatch.setattr(torch.Tensor, "pin_memory", pinned)
