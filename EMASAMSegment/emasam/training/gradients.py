"""A batch's loss and its gradients. On an NVIDIA card, the step is recorded once for each size of picture."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from emasam.core.settings import Settings
from emasam.training.episodes import Episode
from emasam.training.learner import Learner
from emasam.training.losses import BatchLoss

Gradients = tuple[Tensor, Sequence[Tensor | None]]
"""The loss, and each parameter's gradient."""

Step = Callable[[Episode], Gradients]
"""Its answer holds until it is called again."""


def gradient_step(learner: Learner, parameters: list[Tensor], settings: Settings, in_bfloat16: bool) -> Step:
    def compute(batch: Episode) -> Gradients:
        with torch.autocast(learner.device.type, torch.bfloat16, in_bfloat16, cache_enabled=False):
            loss = torch.stack(list(BatchLoss(learner, batch, settings).parts().values())).sum()
        gradients = torch.autograd.grad(loss, parameters, allow_unused=True)
        # The fused optimiser takes only gradients that are laid out as their parameters are.
        return loss.detach(), [None if each is None else each.contiguous() for each in gradients]

    return _Replays(compute) if learner.device.type == "cuda" else compute


class _Replays:
    """A step has thousands of small kernels, which the host launches more slowly than the card runs them."""

    def __init__(self, compute: Callable[[Episode], Gradients]) -> None:
        self._compute, self._stream, self._pool = compute, torch.cuda.Stream(), torch.cuda.graph_pool_handle()
        self._recordings: dict[torch.Size, tuple[Episode, torch.cuda.CUDAGraph, Gradients]] = {}

    def __call__(self, batch: Episode) -> Gradients:
        if batch.pixels.shape not in self._recordings:
            with torch.random.fork_rng([torch.cuda.current_device()]):  # or a resumed run would differ
                self._recordings[batch.pixels.shape] = self._record(Episode(*(each.cuda() for each in batch)))
        slots, graph, gradients = self._recordings[batch.pixels.shape]
        for slot, field in zip(slots, batch, strict=True):
            slot.copy_(field, non_blocking=True)
        graph.replay()
        return gradients

    def _record(self, slots: Episode) -> tuple[Episode, torch.cuda.CUDAGraph, Gradients]:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            self._compute(slots)  # libraries set themselves up on first use
        graph = torch.cuda.CUDAGraph()
        # The loader pins the next batches meanwhile.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            return slots, graph, self._compute(slots)
