"""Gives the network its work, as early as that pays."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from typing import Any

from emasam.model.runtime import Runtime
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.pacing import Pacer
from emasam.tracking.prefetcher import Prefetcher

Pacers = Mapping[int, Pacer]
"""By lesion."""


class Examiner:
    def __init__(self, runtime: Runtime, prefetcher: Prefetcher, every_frame: bool) -> None:
        self._runtime, self._prefetcher, self._every_frame = runtime, prefetcher, every_frame
        self._prefetcher.encodes_ahead, self._in_a_row = every_frame, 0
        self._begun: dict[int, tuple[Pacer, InputFrame, Any]] = {}

    def examine(self, due: Pacers, frame: InputFrame) -> dict[int, Any]:
        """What the network finds of each lesion that is `due`. Call it for every frame."""
        self._in_a_row = self._in_a_row + 1 if due else 0
        self._prefetcher.encodes_ahead = self._every_frame or self._in_a_row > 2
        begun = {label: self._begun.pop(label) for label in due if label in self._begun}
        found = {label: work for label, (*guess, work) in begun.items() if guess == [due[label], frame]}
        return found | self._queue(
            {label: pacer for label, pacer in due.items() if label not in found}, frame
        )

    def begin_next(self, concluded: Pacers) -> None:
        """A GPU examines each lesion's next frame while the host draws and stores those before it."""
        if not self._runtime.works_ahead:
            return
        by_frame: dict[int, dict[int, Pacer]] = defaultdict(dict)
        for label, pacer in concluded.items():
            if (number := pacer.next_due()) is not None:
                by_frame[number][label] = pacer
        for number, alike in by_frame.items():
            if frame := self._prefetcher.peek(number):
                for label, work in self._queue(alike, frame).items():
                    self._begun[label] = alike[label], frame, work

    def _queue(self, pacers: Pacers, frame: InputFrame) -> dict[int, Any]:
        if pacers:
            _ = frame.features  # once for all lesions, and before their streams part
        tasks = [partial(pacer.tracker.examine, frame) for pacer in pacers.values()]
        return dict(zip(pacers, self._runtime.side_by_side(tasks), strict=True))
