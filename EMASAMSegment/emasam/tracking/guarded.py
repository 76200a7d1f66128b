"""The `guarded` method: the paper's pointer, driven by a confidence that knows when the lesion is gone."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.core.job import Job
from emasam.core.outlines import State
from emasam.core.plan import Stretch
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.network import Model
from emasam.tracking.appearance import Appearance
from emasam.tracking.confidence import Cues, Expectation, Head
from emasam.tracking.follower import Finding, Follower
from emasam.tracking.marking import Marked
from emasam.tracking.mask_repair import caught_up, mark_with_care, tidied
from emasam.tracking.memory_bank import RECENT_POINTERS, Anchor, Memory, MemoryBank
from emasam.tracking.prototype import start_prototype, update_prototype
from emasam.tracking.view import Sight

TRUST = 0.5  # of the way from the threshold to certainty
# A mask that is remembered as drawn creeps outward, most of all into whatever is about to hide the lesion.
_CAUTION, _CAUTION_IN_DOUBT = 0.3, 2.0  # logits
_STATE = ("_confidence", "_clock", "_last_frame", "_rejected")


class Evidence(NamedTuple):
    logits: Tensor
    pointer: Tensor
    seen: Appearance
    cues: Tensor


class GuardedFollower(Follower):
    """Its clock stands still on frames that it does not trust, so nothing ages while the lesion is hidden."""

    mark = staticmethod(mark_with_care)

    def __init__(self, model: Model, job: Job, stretch: Stretch, marks: Mapping[int, Marked]) -> None:
        super().__init__(model, job, stretch, marks)
        self._prompted = shown = marks[stretch.anchors[0].frame]
        self._anchor_memory = shown.memory.thinned(shown.logits, model.runtime.upload)
        self.bank, self._head = MemoryBank(model), Head.of(getattr(model.network, "guard", None))
        self.prototype, self._expectation = (
            start_prototype(shown.pointer),
            Expectation.at_prompt(shown.appearance),
        )
        self._clock, self._last_frame = 0, stretch.start.frame
        self._confidence = float(not stretch.start.is_absence)
        self._rejected: Tensor | None = None
        if sight := marks[stretch.start.frame].without_lesion:
            found = self.examine(sight)
            self._rejected = found.seen.contrast if found.logits.max() > 0 else None

    def is_before(self, frame: int) -> bool:
        return (frame - self._last_frame) * self.stretch.frames.step > 0

    def recall(self, frame: int) -> Recall:
        # The network has never seen a pointer older than the bank.
        anchor = Anchor(
            max(0, self._clock + 1 - RECENT_POINTERS), self._anchor_memory, self._prompted.pointer
        )
        return self.bank.recall(self._clock + 1, [anchor], self.settings.gamma * self.prototype)

    def examine(self, sight: Sight) -> Evidence:
        runtime = self.model.runtime
        candidates = self.model.propagate(sight.features, self.recall(sight.frame))
        picture = runtime.upload(sight.pixels), sight.features.coarse
        return runtime.accelerated(_weigh)(candidates, *picture, self._prompted.appearance, self._expectation)

    def conclude(self, sight: Sight, evidence: Evidence) -> Finding:
        model, settings, (_, pointer, seen, cues) = self.model, self.settings, evidence
        logits = tidied(evidence.logits.cpu())
        confidence = self._confidence_in(sight.frame, evidence) if logits.max() > 0 else 0.0
        self._last_frame, self._confidence = sight.frame, confidence
        outline = caught_up(logits, self._prompted.logits)
        if confidence < settings.threshold or not confidence:
            return Finding(outline, confidence, State.HIDDEN)
        if not self.trusts(sight.frame, confidence):
            return Finding(outline, confidence, State.UNCERTAIN)
        self._clock, self._rejected = self._clock + 1, None
        core = logits - _CAUTION - _CAUTION_IN_DOUBT * (1 - confidence)
        values = model.remember(sight.features, model.at_input_size(core).sigmoid())
        self.bank.add(self._clock, Memory.whole(values).thinned(logits, model.runtime.upload), pointer)
        self.prototype = update_prototype(self.prototype, pointer, confidence, settings.alpha0)
        self._expectation = self._expectation.after(seen, cues, settings.alpha0)
        return Finding(outline, confidence, State.VISIBLE)

    def judge(self, frame: int, cues: Tensor) -> float:
        return self._head.confidence(cues, self._confidence)

    def trusts(self, frame: int, confidence: float) -> bool:
        return confidence >= TRUST + (1 - TRUST) * self.settings.threshold

    def _confidence_in(self, frame: int, evidence: Evidence) -> float:
        if self._is_rejected(evidence.seen):
            return 0.0
        cues = evidence.cues.detach().cpu()
        if self._prompted.optical:  # our cues were fitted on ultrasound, and SAM 2's own on video like this
            return float(Cues(*cues).presence.sigmoid())
        return self.judge(frame, cues)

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


def _weigh(
    candidates: Candidates, pixels: Tensor, coarse: Tensor, prompted: Appearance, expectation: Expectation
) -> Evidence:
    best, pointer = candidates.most_promising()
    logits = (candidates.logits[0] + best) / 2
    seen = Appearance.of(pixels, coarse, logits)
    return Evidence(logits, pointer, seen, expectation.cues(seen, prompted, logits, candidates.presence))
