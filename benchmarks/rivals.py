"""Published training-free rules for SAM 2's memory, written from their descriptions."""

import copy
import math
from collections import deque
from functools import cached_property
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.core.outlines import State
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.lesion_tracker import Estimate
from emasam.tracking.memory_bank import Memory, MemoryBank
from emasam.tracking.stretch_tracker import StretchTracker


class Sam3Gate(StretchTracker):
    """SAM 3 remembers the newest frames that it was sure enough of, and the last frame whatever it was."""

    _last_was_doubtful = False

    def keep(self, time: int, memory: Memory, pointer: Tensor, candidates: Candidates) -> None:
        for queue, entry in ((self.bank.memories, memory), (self.bank.pointers, pointer)):
            kept = [earlier for _, earlier in queue][: -1 if self._last_was_doubtful else None]
            kept.append(entry)
            queue.clear()
            # A frame's age is its place among those kept.
            queue.extend(enumerate(kept, start=time + 1 - len(kept)))  # type: ignore[arg-type]
        score = candidates.quality[1:].max() * (2 * candidates.presence.sigmoid() - 1)
        self._last_was_doubtful = bool(score <= 0.01)


class SurgSam2Pruning(StretchTracker):
    """SurgSAM2 leaves out the two middle memories that are most like the newest."""

    def recall(self, frame: int) -> Recall:
        whole = self.bank.memories
        if len(whole) < (whole.maxlen or 0):
            return super().recall(frame)
        flat = torch.stack([memory.values.float().flatten() for _, memory in whole])
        alike = F.cosine_similarity(flat[:-1], flat[-1:]).topk(2).indices.tolist()
        self.bank.memories = deque(entry for place, entry in enumerate(whole) if place not in alike)
        try:
            return super().recall(frame)
        finally:
            self.bank.memories = whole


class Sam2Long(StretchTracker):
    """SAM2Long keeps three hypotheses, ranked by summed log IoU. Each frame shows the leader's mask."""

    @cached_property
    def _hypotheses(self) -> list[tuple[float, MemoryBank]]:
        return [(0.0, self.bank)]

    def examine(self, frame: InputFrame) -> list[Candidates]:
        found = []
        for _, self.bank in self._hypotheses:  # noqa: B020 (`recall` reads it)
            found.append(super().examine(frame))
        return found

    def conclude(self, frame: InputFrame, found: Any) -> Estimate:
        branches = [
            (score + math.log(float(candidates.quality[mask]) + 1e-6), bank, candidates, mask)
            for (score, bank), candidates in zip(self._hypotheses, found, strict=True)
            for mask in (1, 2, 3)
        ]
        estimates, self._hypotheses = [], []
        for score, earlier, candidates, mask in sorted(branches, key=lambda branch: -branch[0])[:3]:
            confidence, logits, bank = (
                float(candidates.presence.sigmoid()),
                candidates.logits[mask],
                copy.copy(earlier),
            )
            shown = confidence > self.settings.threshold
            bank.memories, bank.pointers = bank.memories.copy(), bank.pointers.copy()
            remembered = self.remembered(frame, logits if shown else None, candidates.pointers[mask])
            bank.add(frame.number * self.stretch.frames.step, *remembered)
            self._hypotheses.append((score, bank))
            estimates.append(
                Estimate(frame.number, logits.cpu(), confidence, State.VISIBLE if shown else State.HIDDEN)
            )
        return estimates[0]


class MedSam2Bank(StretchTracker):
    """MedSAM-2 keeps the memories that are confident and least like each other, in place of the newest."""

    def keep(self, time: int, memory: Memory, pointer: Tensor, candidates: Candidates) -> None:
        kept = [earlier for _, earlier in self.bank.memories]
        if candidates.quality[1:].max() > 0.5 and candidates.presence > 0:
            kept.append(memory)
        if len(kept) > (self.bank.memories.maxlen or 0):
            flat = F.normalize(torch.stack([each.values.float().flatten() for each in kept]))
            del kept[int((flat @ flat.T).sum(dim=1).argmax())]
        self.bank.memories.clear()
        self.bank.memories.extend(enumerate(kept, start=time + 1 - len(kept)))
        self.bank.pointers.append((time, pointer))


RIVALS: dict[str, type[StretchTracker]] = {
    "SAM 3's gate": Sam3Gate,
    "SurgSAM2's pruning": SurgSam2Pruning,
    "SAM2Long": Sam2Long,
    "MedSAM-2's bank": MedSam2Bank,
}
