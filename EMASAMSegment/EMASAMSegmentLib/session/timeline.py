"""One lesion's confidence and state on every frame, at a glance."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.outlines import Author, State, StatusTable
from emasam.store.result import Result


class TimelineState(IntEnum):
    """In the order of how much a frame needs a look."""

    ACCEPTED = 0
    VISIBLE = 1
    UNTRACKED = 2
    OUTDATED = 3
    UNCERTAIN = 4
    HIDDEN = 5


class Timeline:
    """Read from the result once, and then told of each new outline."""

    def __init__(self, result: Result, label: int) -> None:
        count = result.job.video.frames
        self.confidence = np.zeros(count, np.float32)
        self.status = np.full(count, TimelineState.UNTRACKED, np.uint8)
        self.isHidden = np.zeros(count, bool)
        """Also where that was accepted."""
        self.prompted = sorted((prompt.frames for prompt in result.job.lesions[label].prompts), key=min)
        self._label = label
        self._put(result.status_table(label))

    def update(self, result: Result, frame: int) -> None:
        """The outline on `frame` has changed, and no other with it."""
        self.confidence[frame], self.status[frame], self.isHidden[frame] = 0, TimelineState.UNTRACKED, False
        self._put(result.status_table(self._label, range(frame, frame + 1)))

    @property
    def isEmpty(self) -> bool:
        return self.count(TimelineState.UNTRACKED) == len(self.status)

    @property
    def isComplete(self) -> bool:
        return not self.isDue(range(len(self.status)))

    @property
    def wasTracked(self) -> bool:
        """Whether any frame without a prompt has an outline."""
        return bool(self._unprompted(self.status != TimelineState.UNTRACKED).any())

    def count(self, *statuses: TimelineState) -> int:
        return sum(int(np.count_nonzero(self.status == status.value)) for status in statuses)

    def isDue(self, frames: range) -> bool:
        """Whether any of `frames` lacks an outline that is up to date."""
        return bool(
            np.isin(
                self.status[frames.start : frames.stop], (TimelineState.UNTRACKED, TimelineState.OUTDATED)
            ).any()
        )

    def outdatedAround(self, held: Sequence[int]) -> range:
        """The least range that holds the frames `held` and every outline that is out of date."""
        frames = np.append(np.flatnonzero(self.status == TimelineState.OUTDATED), held)
        return range(frames.min(), frames.max() + 1)

    def hiddenStretches(self) -> list[range]:
        return _stretches(self.isHidden)

    def doubtfulStretches(self) -> list[range]:
        """Where the model was unsure or saw no lesion, and no person has had the last word."""
        isUncertain = self.status == TimelineState.UNCERTAIN
        return _stretches(isUncertain | self._unprompted(self.status == TimelineState.HIDDEN))

    def nextDoubt(self, frame: int, step: int) -> int | None:
        """The start of the nearest doubtful stretch after `frame`, or with a `step` of -1 before it."""
        starts = [stretch.start for stretch in self.doubtfulStretches()][::step]
        return next((start for start in starts if (start - frame) * step > 0), None)

    def columns(self, frames: range, width: int) -> tuple[NDArray[Any], NDArray[Any]]:
        """The status and confidence of `frames` in `width` columns. Of frames that share one, the worst."""
        part, firsts = slice(frames.start, frames.stop), np.arange(width) * len(frames) // width
        return np.maximum.reduceat(self.status[part], firsts), np.minimum.reduceat(
            self.confidence[part], firsts
        )

    def _put(self, table: StatusTable) -> None:
        isHidden = table.state == State.HIDDEN
        ranked = {
            TimelineState.ACCEPTED: table.author == Author.ACCEPTED,
            TimelineState.OUTDATED: ~table.up_to_date,
            TimelineState.HIDDEN: isHidden,
            TimelineState.UNCERTAIN: table.state == State.UNCERTAIN,
        }
        self.status[table.frame] = np.select(list(ranked.values()), list(ranked), TimelineState.VISIBLE)
        self.confidence[table.frame] = table.confidence
        self.isHidden[table.frame] = isHidden & table.up_to_date

    def _unprompted(self, flags: NDArray[np.bool_]) -> NDArray[np.bool_]:
        for frames in self.prompted:
            flags[frames.start : frames.stop] = False
        return flags


def _stretches(flags: NDArray[np.bool_]) -> list[range]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).tolist()
    return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]
