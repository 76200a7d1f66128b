"""One lesion's confidence and state on every frame, at a glance."""

from enum import IntEnum

import numpy as np

from emasam.core.outlines import Outline, State
from emasam.core.plan import Route
from emasam.store.result import Result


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
    """Read from the result once and then told of each change, since ten minutes of it are slow to read."""

    def __init__(self, result: Result, label: int) -> None:
        count = result.job.video.frames
        self.confidence = np.zeros(count, np.float32)
        self._states = np.full(count, Status.UNTRACKED, np.uint8)
        self._sources = np.full(count, "", object)
        if rows := result.timeline(label):
            frames, confidence, states = map(list, zip(*rows, strict=True))
            sources = result.sources()[label]
            self.confidence[frames] = confidence
            self._states[frames] = [_STATUS[state] for state in states]
            self._sources[frames] = [sources[frame] for frame in frames]
        self.reroute(Route(result.job, label))

    def reroute(self, route: Route) -> None:
        """Judge the outlines by new marks or settings."""
        expected = np.full(len(self._sources), None, object)
        for stretch in route.stretches:
            low, high = sorted((stretch.frames[0], stretch.frames[-1]))
            expected[low : high + 1] = stretch.source
        self.marked = sorted(route.prompts)
        expected[self.marked] = [route.source(frame) or "" for frame in self.marked]
        isOutdated = (self._sources != expected) & (self._states != Status.UNTRACKED)
        self.status = np.where(isOutdated, np.uint8(Status.OUTDATED), self._states)

    def put(self, frame: int, outline: Outline | None) -> None:
        self.confidence[frame] = outline.confidence if outline else 0
        self._sources[frame] = outline.source if outline else ""
        self.status[frame] = self._states[frame] = _STATUS[outline.state] if outline else Status.UNTRACKED

    @property
    def isEmpty(self) -> bool:
        return bool((self.status == Status.UNTRACKED).all())

    @property
    def isComplete(self) -> bool:
        return not self.count(Status.UNTRACKED, Status.OUTDATED)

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
