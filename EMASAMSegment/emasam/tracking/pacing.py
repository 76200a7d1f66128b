"""Which frames the network looks at, and what the frames in between get."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import torch

from emasam.core.outlines import State
from emasam.imaging.motion import Motion, is_frozen
from emasam.tracking.guarded import GuardedTracker, Verdict, state_of
from emasam.tracking.hidden_stretch import HiddenStretches
from emasam.tracking.hindsight import Hindsight
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.lesion_tracker import Estimate, LesionTracker
from emasam.tracking.stretch_tracker import StretchTracker

_CHANGE = 0.2  # near the lesion, that motion does not explain


class _Passed(NamedTuple):
    frame: InputFrame
    carried: Estimate
    motion: Motion
    """From the last examined frame."""


class Pacer(ABC):
    """A frame's way is `needs_network`, perhaps the tracker's `examine`, and `conclude`."""

    tracker: LesionTracker

    @property
    def is_provisional(self) -> bool:
        """Whether the next examination will replace the latest estimates."""
        return False

    def next_due(self) -> int | None:
        """The frame that will most likely be examined next, if that can be done before its turn."""
        return None

    def needs_network(self, frame: InputFrame) -> bool:
        return True

    @abstractmethod
    def conclude(self, frame: InputFrame, found: Any | None) -> list[Estimate]:
        """This frame's estimate comes last. Any before it replace those of earlier frames."""

    @property
    def can_be_saved(self) -> bool:
        """Whether `state` is all that it takes to go on from here."""
        return True

    def state(self) -> dict[str, Any]:
        return self.tracker.state()

    def restore(self, state: Mapping[str, Any]) -> None:
        self.tracker.restore(state)


class EveryFrame(Pacer):
    tracker: StretchTracker

    def __init__(self, tracker: StretchTracker) -> None:
        self.tracker = tracker

    def conclude(self, frame: InputFrame, found: Any | None) -> list[Estimate]:
        return [self.tracker.conclude(frame, found)]


class FollowingTissue(Pacer):
    """Carries the outline along with the tissue for up to `stride` frames, and under whatever hides it."""

    tracker: GuardedTracker

    def __init__(
        self, tracker: GuardedTracker, stride: int, hidden: HiddenStretches | None, live: bool
    ) -> None:
        self.tracker, self._stride, self._hidden = tracker, stride, hidden
        if hidden:
            hidden.take(tracker.last.estimate, tracker.last.thumbnail)
        self._hindsight = None if live else Hindsight(tracker.settings.threshold)
        self._motion: Motion | None = None
        """From the last examined frame to the present one. None if the picture is frozen."""
        self._passed: list[_Passed] = []

    @property
    def is_provisional(self) -> bool:
        return bool(self._passed)

    def next_due(self) -> int | None:
        frames, last = self.tracker.stretch.frames, self.tracker.last
        coming = frames[(last.estimate.frame - frames.start) * frames.step + 1 :][: self._stride]
        return coming[-1] if coming else None

    def needs_network(self, frame: InputFrame) -> bool:
        last = self.tracker.last
        may_pass = self._stride > 1 and last.shown is not None
        if may_pass and not self._passed and is_frozen(last.thumbnail, frame.thumbnail):
            self._motion = None
            return False
        if self._passed:
            before = self._passed[-1]
            self._motion = before.motion.then(frame.motion_from(before.frame.thumbnail))
        else:
            self._motion = frame.motion_from(last.thumbnail)
        if (
            not may_pass
            or len(self._passed) + 1 >= self._stride
            or frame.number == self.tracker.stretch.frames[-1]
        ):
            return True
        lesion = self._motion.carry(last.estimate.logits.numpy()) if last.shown else None
        return self._motion.unexplained(last.thumbnail, frame.thumbnail, lesion) > _CHANGE

    def conclude(self, frame: InputFrame, found: Any | None) -> list[Estimate]:
        tracker, last = self.tracker, self.tracker.last.estimate
        if self._motion is None:
            return self._settle(frame, last._replace(frame=frame.number, examined=False, is_unbroken=True))
        if found is None:
            carried = last._replace(frame=frame.number, logits=_carried(last, self._motion), examined=False)
            self._passed.append(_Passed(frame, carried, self._motion))
            return [carried]
        verdict, passed, self._passed = self._weigh(frame, found, self._motion), self._passed, []
        settled = []
        if passed and not verdict.continues:  # so that an exit or a return is found to the frame
            for each in (*(earlier.frame for earlier in passed), frame):
                alone = self._weigh(each, tracker.examine(each), each.motion_from(tracker.last.thumbnail))
                settled += self._settle(each, tracker.accept(each, alone))
            return settled
        now = tracker.accept(frame, verdict)
        for step, (earlier, back) in enumerate(zip(passed, _ways_back(passed, frame), strict=True), start=1):
            blended = self._blended(earlier.carried, now, back, step / (len(passed) + 1))
            settled += self._settle(earlier.frame, blended)
        return settled + self._settle(frame, now)

    @property
    def can_be_saved(self) -> bool:
        pending = self._passed or (self._hindsight and self._hindsight.undecided)
        return bool(self.tracker.last.shown) and not pending

    def state(self) -> dict[str, Any]:
        return super().state() | {"shown": self._hidden.state() if self._hidden else []}

    def restore(self, state: Mapping[str, Any]) -> None:
        super().restore(state)
        if self._hidden:
            self._hidden.restore(state["shown"])

    def _weigh(self, frame: InputFrame, found: Any, motion: Motion) -> Verdict:
        def is_awaited(logits: torch.Tensor) -> bool:
            return self._hidden is not None and self._hidden.is_awaited(frame.thumbnail, logits)

        return self.tracker.weigh(frame, found, motion, is_awaited)

    def _blended(self, carried: Estimate, later: Estimate, motion: Motion, share: float) -> Estimate:
        confidence = carried.confidence + share * (later.confidence - carried.confidence)
        unaided = carried.unaided + share * (later.unaided - carried.unaided)
        logits = _bounded(carried.logits).lerp(_bounded(_carried(later, motion)), share)
        state = (
            State.HIDDEN
            if later.state is State.HIDDEN
            else state_of(confidence, self.tracker.settings.threshold)
        )
        return Estimate(carried.frame, logits, confidence, state, False, None, unaided, later.is_unbroken)

    def _settle(self, frame: InputFrame, estimate: Estimate) -> list[Estimate]:
        seen, hidden = (estimate, frame.thumbnail), self._hidden
        settled = self._hindsight.take(*seen) if self._hindsight else [seen]
        final = [each for pair in settled for each in (hidden.take(*pair) if hidden else pair[:1])]
        return [*final, estimate] if self._hindsight and self._hindsight.undecided else final


def _ways_back(passed: list[_Passed], examined: InputFrame) -> list[Motion]:
    """To each passed frame from the examined one after them."""
    frames = [*(each.frame for each in passed), examined]
    steps = [later.motion_from(earlier.thumbnail).reversed() for earlier, later in pairwise(frames)]
    return list(accumulate(reversed(steps), Motion.then))[::-1]


def _carried(estimate: Estimate, motion: Motion) -> torch.Tensor:
    return torch.from_numpy(motion.carry(estimate.logits.numpy()))


def _bounded(logits: torch.Tensor) -> torch.Tensor:
    """Or the frame whose logits are steeper would decide where the edge is."""
    return logits.clamp(-6, 6)
