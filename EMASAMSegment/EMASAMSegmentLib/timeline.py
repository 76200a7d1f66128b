"""One lesion's confidence and state on every frame, at a glance."""

from enum import IntEnum

import numpy as np

from emasam.io.result import Result
from emasam.outlines import Outline, State
from emasam.tracking.plan import Route


class Status(IntEnum):
    """In the order of how much a frame needs a look."""

    VISIBLE = 0
    UNTRACKED = 1
    OUTDATED = 2
    UNCERTAIN = 3
    HIDDEN = 4

    @property
    def text(self) -> str:
        return {Status.UNTRACKED: "not tracked", Status.OUTDATED: "out of date"}.get(self, self.name.lower())


_STATUS = {State.VISIBLE: Status.VISIBLE, State.UNCERTAIN: Status.UNCERTAIN, State.HIDDEN: Status.HIDDEN}


class Timeline:
    def __init__(self, result: Result, label: int) -> None:
        count = result.job.video.frames
        self.confidence = np.zeros(count, np.float32)
        self.status = np.full(count, Status.UNTRACKED, np.uint8)
        route = Route(result.job, label)
        self.marked = sorted(route.prompts)
        if rows := result.timeline(label):
            frames, confidence, states = map(list, zip(*rows, strict=True))
            self.confidence[frames] = confidence
            self.status[frames] = [_STATUS[state] for state in states]
            expected = {frame: stretch.source for stretch in route.stretches for frame in stretch.frames}
            expected |= {frame: route.source(frame) or "" for frame in route.prompts}
            sources = result.sources()[label]
            self.status[[frame for frame in frames if sources[frame] != expected.get(frame)]] = (
                Status.OUTDATED
            )

    @property
    def isEmpty(self) -> bool:
        return bool((self.status == Status.UNTRACKED).all())

    @property
    def isComplete(self) -> bool:
        return not self.count(Status.UNTRACKED, Status.OUTDATED)

    def add(self, outline: Outline) -> None:
        self.confidence[outline.frame] = outline.confidence
        self.status[outline.frame] = _STATUS[outline.state]

    def count(self, *statuses: Status) -> int:
        return int(np.isin(self.status, statuses).sum())

    def summary(self) -> str:
        return ", ".join(f"{count:,} {status.text}" for status in Status if (count := self.count(status)))

    def doubtfulStretches(self) -> list[range]:
        """Runs of frames on which the model was unsure or saw no lesion. Marked frames are settled."""
        isDoubtful = self.status >= Status.UNCERTAIN
        isDoubtful[self.marked] = False
        edges = np.flatnonzero(np.diff(isDoubtful, prepend=False, append=False)).tolist()
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]

    def nextDoubt(self, frame: int, step: int) -> int | None:
        """The start of the nearest doubtful stretch after `frame`, or with a `step` of -1 before it."""
        starts = [stretch.start for stretch in self.doubtfulStretches()][::step]
        return next((start for start in starts if (start - frame) * step > 0), None)
