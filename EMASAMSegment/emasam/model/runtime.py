"""How the network's steps are run. Here as plain torch; the CPU's and CUDA's runtimes run them faster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, NamedTuple, ParamSpec, TypeVar

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.model.attention import Recall

P = ParamSpec("P")
T = TypeVar("T")


class Steps(NamedTuple):
    encode: Callable[..., Any]
    propagate: Callable[..., Any]
    decode: Callable[..., Any]
    remember: Callable[..., Any]


class Runtime:
    encodes_in_thread = False
    """Whether frames are encoded in a second thread. A GPU needs none to work while the host goes on."""
    works_ahead = False
    """Whether a step only queues work, so that a frame which may be needed is worth starting on."""

    def __init__(self, steps: Steps, device: torch.device, tokens_step: int = 1) -> None:
        self.steps, self.device, self._tokens_step = steps, device, tokens_step

    @property
    def batch(self) -> int:
        """How many frames to encode at once."""
        return 1

    def running(self) -> AbstractContextManager[None]:
        return nullcontext()

    def upload(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device)

    def padded(self, recall: Recall) -> Recall:
        """With tokens of no weight, up to a multiple of `tokens_step`, so that few shapes serve any bank."""
        if not (extra := -len(recall.values) % self._tokens_step):
            return recall
        return Recall(
            F.pad(recall.values, (0, 0, 0, extra)),
            F.pad(recall.codes, (0, 0, 0, extra)),
            F.pad(recall.cells, (0, extra)),
            F.pad(recall.log_weights, (0, extra), value=-torch.inf),
        )

    def accelerated(self, function: Callable[P, T]) -> Callable[P, T]:
        """`function` must depend on its tensor arguments alone, and read none of their values on the host."""
        return function

    def side_by_side(self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """The results of tasks that share nothing that they change."""
        return [task() for task in tasks]


@contextmanager
def one_torch_thread() -> Iterator[None]:
    """What is left to torch on the CPU is small. Waking more threads costs more, and they spin afterwards."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
