"""The `guarded` method: the paper's pointer, driven by a confidence that knows when the lesion is gone."""

from collections.abc import Mapping
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.job import Job
from emasam.model.attention import Recall
from emasam.model.network import Model
from emasam.outlines import State
from emasam.tracking.appearance import Appearance
from emasam.tracking.confidence import Cues, Expectation, Head
from emasam.tracking.follower import Finding, Follower
from emasam.tracking.marking import Marked
from emasam.tracking.mask_repair import caught_up, mark_with_care, tidied
from emasam.tracking.memory_bank import RECENT_POINTERS, Anchor, Memory, MemoryBank
from emasam.tracking.plan import Stretch
from emasam.tracking.prototype import start_prototype, update_prototype
from emasam.tracking.view import Sight

TRUST = 0.4  # of the way from the threshold to certainty
_CAUTION = 0.4  # logits; a mask that is remembered as drawn creeps outward from frame to frame
_HEAD = Head.fitted()
_STATE = ("_confidence", "_clock", "_last_frame", "_rejected")


class GuardedFollower(Follower):
    """Its clock stands still on every frame that it does not trust, so nothing ages while the lesion is hidden."""

    mark = staticmethod(mark_with_care)

    def __init__(self, model: Model, job: Job, stretch: Stretch, marks: Mapping[int, Marked]) -> None:
        super().__init__(model, job, stretch, marks)
        self._prompted = shown = marks[stretch.anchors[0].frame]
        self._anchor_memory = shown.memory.thinned(_cells(shown.logits))
        self.bank = MemoryBank(model)
        self.prototype, self._expectation = (
            start_prototype(shown.pointer),
            Expectation.at_prompt(shown.appearance),
        )
        self._clock, self._last_frame = 0, stretch.start.frame
        self._confidence = float(not stretch.start.is_absence)
        self._rejected: Tensor | None = None
        if sight := marks[stretch.start.frame].without_lesion:
            logits, _, seen, *_ = self._examine(sight)
            self._rejected = seen.contrast if logits.max() > 0 else None

    def is_before(self, frame: int) -> bool:
        return (frame - self._last_frame) * self.stretch.frames.step > 0

    def recall(self, frame: int) -> Recall:
        # The network has never seen a pointer older than the bank.
        anchor = Anchor(
            max(0, self._clock + 1 - RECENT_POINTERS), self._anchor_memory, self._prompted.pointer
        )
        return self.bank.recall(self._clock + 1, [anchor], self.settings.gamma * self.prototype)

    def follow(self, sight: Sight) -> Finding:
        logits, pointer, seen, cues, confidence = self._examine(sight)
        self._last_frame, self._confidence = sight.frame, confidence
        outline = caught_up(logits, self._prompted.logits)
        if confidence < self.settings.threshold or not confidence:
            return Finding(outline, confidence, State.HIDDEN)
        if not self.trusts(sight.frame, confidence):
            return Finding(outline, confidence, State.UNCERTAIN)
        self._clock, self._rejected = self._clock + 1, None
        values = self.model.remember(sight.features, (self.model.at_input_size(logits) - _CAUTION).sigmoid())
        self.bank.add(self._clock, Memory.whole(values).thinned(_cells(logits)), pointer)
        self.prototype = update_prototype(self.prototype, pointer, confidence, self.settings.alpha0)
        self._expectation = self._expectation.after(seen, cues, self.settings.alpha0)
        return Finding(outline, confidence, State.VISIBLE)

    def judge(self, frame: int, cues: Tensor) -> float:
        return _HEAD.confidence(cues, self._confidence)

    def trusts(self, frame: int, confidence: float) -> bool:
        return confidence >= TRUST + (1 - TRUST) * self.settings.threshold

    def _examine(self, sight: Sight) -> tuple[Tensor, Tensor, Appearance, Cues, float]:
        candidates = self.model.propagate(sight.features, self.recall(sight.frame))
        best = candidates.most_promising()
        logits = tidied(candidates.logits[[0, best]].mean(dim=0))
        seen = Appearance.of(sight, logits)
        cues = self._expectation.cues(seen, self._prompted.appearance, logits, candidates.presence)
        if logits.max() <= 0 or self._is_rejected(seen):
            confidence = 0.0
        elif self._prompted.optical:  # our cues were fitted on ultrasound, and SAM 2's own on video like this
            confidence = float(candidates.presence.sigmoid())
        else:
            confidence = self.judge(sight.frame, torch.stack(cues).cpu())
        return logits, candidates.pointers[best], seen, cues, confidence

    def _is_rejected(self, seen: Appearance) -> bool:
        """Whether this is more like what the user said is not the lesion than like the lesion."""
        if self._rejected is None:
            return False
        contrasts = torch.stack([self._rejected, self._prompted.appearance.contrast])
        wrong, right = F.cosine_similarity(seen.contrast, contrasts, dim=-1)
        return bool(wrong > right)

    def state(self) -> dict[str, Any]:
        return (
            super().state()
            | {name: getattr(self, name) for name in _STATE}
            | {"expectation": tuple(self._expectation)}
        )

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        vars(self).update({name: state[name] for name in _STATE})
        self._expectation = Expectation(*state["expectation"])


def _cells(logits: Tensor) -> Tensor:
    return F.max_pool2d(logits[None], 4)[0] > 0
