"""What is remembered of one lesion in one direction. Its size is bounded, however long the clip."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.model.attention import Recall
from emasam.model.network import Model

RECENT_MEMORIES = 6
RECENT_POINTERS = 15
TOKENS_PER_POINTER = 4
_MARGIN = 3  # cells kept around the lesion in a thinned memory
_STRIDE = 4  # further out, one cell stands for 4×4


class Memory(NamedTuple):
    """One frame's memory tokens."""

    values: Tensor
    cells: Tensor
    log_weights: Tensor

    @classmethod
    def whole(cls, values: Tensor) -> "Memory":
        # SAM 2 stores bfloat16 whatever it computes in.
        return cls(
            values.bfloat16(), torch.arange(len(values), device=values.device), values.new_zeros(len(values))
        )

    def thinned(self, logits: Tensor, upload: Callable[[Tensor], Tensor]) -> "Memory":
        """Every token near the lesion in `logits`, and a sample of the rest that keeps their weight."""
        weights = thinning_weights(logits)
        kept = weights.flatten().nonzero()[:, 0]
        cells = upload(kept)
        return Memory(self.values[cells], cells, upload(weights.flatten()[kept].log()))


def thinning_weights(logits: Tensor) -> Tensor:
    """How many cells each cell of the coarse grid stands for. Most stand for none."""
    lesion = F.max_pool2d(logits.unsqueeze(-3), 4)
    weights = (F.max_pool2d(lesion, 2 * _MARGIN + 1, 1, _MARGIN).squeeze(-3) > 0).float()
    sample = weights[..., _STRIDE // 2 - 1 :: _STRIDE, _STRIDE // 2 - 1 :: _STRIDE]
    sample.masked_fill_(sample == 0, _STRIDE**2)
    return weights


class Anchor(NamedTuple):
    """A prompted frame, which never leaves the bank."""

    time: int
    memory: Memory
    pointer: Tensor


class MemoryBank:
    """Times count steps in the direction of tracking, so a smaller time is always earlier."""

    def __init__(
        self, model: Model, frame_count: int = RECENT_POINTERS + 1, depth: int | None = None
    ) -> None:
        """`depth` is how many recent frames to keep, in place of SAM 2's numbers."""
        self._model = model
        # SAM 2 scales pointers' ages by the clip's length where that is shorter than the bank.
        self._oldest_pointer = max(1, min(frame_count - 1, RECENT_POINTERS))
        self.memories: deque[tuple[int, Memory]] = deque(maxlen=depth or RECENT_MEMORIES)
        self.pointers: deque[tuple[int, Tensor]] = deque(maxlen=depth or RECENT_POINTERS)
        self._coded: tuple[Sequence[int], tuple[Tensor, Tensor, Tensor]] | None = None
        """The pointers' last ages, and what follows from them. Once the bank is full, they seldom change."""

    def add(self, time: int, memory: Memory, pointer: Tensor) -> None:
        self.memories.append((time, memory))
        self.pointers.append((time, pointer))

    def recall(self, now: int, anchors: Sequence[Anchor], ema_pointer: Tensor | None = None) -> Recall:
        """The anchors, the recent frames and the `ema_pointer`, which counts as a pointer of age zero."""
        model = self._model
        coded = [(anchor.memory, model.age_codes[-1]) for anchor in anchors]
        coded += [
            (memory, model.age_codes[now - t - 1])
            for t, memory in self.memories
            if now - t <= RECENT_MEMORIES
        ]
        aged = [(now - anchor.time, anchor.pointer) for anchor in anchors if anchor.time <= now]
        aged += [(now - t, pointer) for t, pointer in self.pointers if now - t <= self._oldest_pointer]
        if ema_pointer is not None:
            aged.append((0, ema_pointer))
        parts = [
            Recall(
                memory.values.float(),
                model.place_codes[memory.cells] + code,
                memory.cells,
                memory.log_weights,
            )
            for memory, code in coded
        ]
        if aged:
            parts.append(self._as_tokens(*zip(*aged, strict=True)))
        return Recall(*map(torch.cat, zip(*parts, strict=True)))

    def _as_tokens(self, ages: Sequence[int], pointers: Sequence[Tensor]) -> Recall:
        values = torch.cat(list(pointers)).view(len(pointers) * TOKENS_PER_POINTER, -1)
        if self._coded is None or self._coded[0] != ages:
            codes = self._model.pointer_codes(torch.tensor(ages) / self._oldest_pointer)
            zeros = values.new_zeros(len(values))
            self._coded = ages, (codes.repeat(1, TOKENS_PER_POINTER).view_as(values), zeros.long(), zeros)
        return Recall(values, *self._coded[1])
