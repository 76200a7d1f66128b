"""The `guarded` method: the paper's pointer, driven by a confidence that knows when the lesion is gone."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor

from emasam.core.job import Job
from emasam.core.outlines import State
from emasam.core.plan import Stretch
from emasam.imaging.motion import Motion, Thumbnail
from emasam.model.attention import Recall
from emasam.model.decoder import Proposal
from emasam.model.network import Model
from emasam.tracking.ema_pointer import update_ema_pointer
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.lesion_tracker import Estimate, LesionTracker
from emasam.tracking.memory_bank import RECENT_POINTERS, Anchor, Memory, MemoryBank
from emasam.tracking.prompting import PromptedFrame
from emasam.tracking.refining import refine_prompt, without_specks
from emasam.tracking.visibility import BEFORE_LOSS, NO_PAST, Past, visibility_for

_TRUST = 0.5  # of the way from the threshold to certainty
_UNBROKEN, _STEADY = 0.4, 0.6  # Dice with the last outline, carried along with the tissue


def state_of(confidence: float, threshold: float) -> State:
    if confidence < threshold or not confidence:
        return State.HIDDEN
    return State.VISIBLE if confidence >= _TRUST + (1 - _TRUST) * threshold else State.UNCERTAIN


class Examined(NamedTuple):
    """The last frame that the network saw."""

    estimate: Estimate
    thumbnail: Thumbnail
    visibility: float
    shown: bool | None


class Verdict(NamedTuple):
    """What a frame would be taken for. Nothing has been remembered of it yet."""

    examined: Examined
    continues: bool
    """Whether the lesion is still hidden, or still where the tissue's motion has taken it."""
    pointer: Tensor
    evidence: Any


class GuardedTracker(LesionTracker):
    """Its clock stands still on frames that it does not trust, so nothing ages while the lesion is hidden."""

    outline_prompt = staticmethod(refine_prompt)

    def __init__(
        self, model: Model, job: Job, stretch: Stretch, prompted: Mapping[int, PromptedFrame]
    ) -> None:
        shown, start = prompted[stretch.anchors[0].frame], prompted[stretch.start.frame]
        self._anchor = shown.memory.thinned(shown.logits, model.runtime.upload), shown.pointer
        self._pieces = max(1, ndimage.label(shown.logits.numpy() > 0)[1])
        self._visibility = visibility_for(model, job, shown)
        bank, self._clock = MemoryBank(model, depth=self._visibility.bank_depth), 0
        super().__init__(model, job, stretch, bank, shown.pointer)
        state = State.HIDDEN if stretch.start.is_absence else State.VISIBLE
        first = Estimate(stretch.start.frame, start.logits, start.confidence, state)
        self.last = Examined(first, start.thumbnail, 1.0, None if stretch.start.is_absence else True)

    def is_before(self, frame: int) -> bool:
        return (frame - self.last.estimate.frame) * self.stretch.frames.step > 0

    def recall(self, frame: int) -> Recall:
        # The network has never seen a pointer older than the bank.
        anchor = Anchor(max(0, self._clock + 1 - RECENT_POINTERS), *self._anchor)
        return self.bank.recall(self._clock + 1, [anchor], self.settings.gamma * self.ema_pointer)

    def examine(self, frame: InputFrame) -> tuple[Proposal, Any]:
        proposal = self.model.propagate(frame.features, self.recall(frame.number)).blended()
        return proposal, self._visibility.gather(frame, proposal)

    def weigh(
        self,
        frame: InputFrame,
        found: tuple[Proposal, Any],
        motion: Motion,
        is_awaited: Callable[[Tensor], bool],
    ) -> Verdict:
        """Judge what `examine` found. Nothing changes until the verdict is given to `accept`.

        `motion` is from the last examined frame to this one. `is_awaited` tells whether logits outline the
        place from which the lesion's cover has just lifted.
        """
        (proposal, evidence), last = found, self.last
        logits = without_specks(proposal.logits.cpu(), self._pieces)
        overlap = _dice(logits.numpy() > 0, motion.carry(last.estimate.logits.numpy()) > 0)
        known = Past(last.visibility, last.shown, overlap > _UNBROKEN)
        if last.shown is False and is_awaited(logits):  # it has been followed under its cover
            known = Past(last.visibility, shown=True, is_unbroken=True)

        def judged(past: Past) -> tuple[float, float]:
            visibility = self._visibility.judge(evidence, past) if logits.max() > 0 else 0.0
            return visibility, self._visibility.confidence(visibility, proposal)

        visibility, confidence = judged(known)
        state = state_of(confidence, self.settings.threshold)
        _, unaided = judged(NO_PAST if state is State.HIDDEN else BEFORE_LOSS)
        estimate = Estimate(
            frame.number, logits, confidence, state, unaided=unaided, is_unbroken=overlap > _UNBROKEN
        )
        shown = state is not State.HIDDEN
        examined = Examined(estimate, frame.thumbnail, visibility, shown)
        return Verdict(
            examined, shown == last.shown and (not shown or overlap > _STEADY), proposal.pointer, evidence
        )

    def accept(self, frame: InputFrame, verdict: Verdict) -> Estimate:
        model, settings, self.last = self.model, self.settings, verdict.examined
        estimate, visibility = self.last.estimate, self.last.visibility
        if self.last.shown and state_of(visibility, settings.threshold) is State.VISIBLE:
            self._clock += 1
            core = self._visibility.trust(verdict.evidence, estimate.logits, visibility)
            memory = Memory.whole(model.remember(frame.features, model.at_input_size(core).sigmoid()))
            self.bank.add(self._clock, memory.thinned(estimate.logits, model.runtime.upload), verdict.pointer)
            self.ema_pointer = update_ema_pointer(
                self.ema_pointer, verdict.pointer, visibility, settings.alpha0
            )
        return estimate

    def state(self) -> dict[str, Any]:
        """Only while the lesion is shown."""
        estimate, thumbnail, visibility, _ = self.last
        last = estimate._asdict() | {"state": str(estimate.state)}, torch.from_numpy(thumbnail), visibility
        return super().state() | {"clock": self._clock, "last": last, "visibility": self._visibility.state()}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        self._clock, (fields, thumbnail, visibility) = state["clock"], state["last"]
        estimate = Estimate(**fields | {"logits": fields["logits"].cpu(), "state": State(fields["state"])})
        self.last = Examined(estimate, thumbnail.cpu().numpy(), visibility, True)
        self._visibility.restore(state["visibility"])


def _dice(first: np.ndarray, second: np.ndarray) -> float:
    return 2 * int((first & second).sum()) / max(1, int(first.sum() + second.sum()))
