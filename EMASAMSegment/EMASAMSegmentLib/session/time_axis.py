"""Which part of a clip the timeline shows, and the ticks along it."""

from dataclasses import dataclass
from itertools import count

import numpy as np

from emasam.core.geometry import VideoInfo

_FEWEST_FRAMES = 12
_ROUND_SECONDS = (0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 36000)


@dataclass(frozen=True, eq=False)
class Clock:
    """Each frame's number and time in the recording that it came from."""

    numbers: list[int]
    seconds: list[float] | None

    @classmethod
    def of(cls, info: VideoInfo) -> "Clock":
        frames = range(info.frames)
        seconds = [time for frame in frames if (time := info.source_seconds(frame)) is not None]
        return cls(list(map(info.source_frame, frames)), seconds or None)


class Span:
    """The frames on show, of `count`."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.frames = range(count)

    @property
    def isWhole(self) -> bool:
        return len(self.frames) == self.count

    @property
    def ends(self) -> tuple[int, int]:
        return self.frames.start, self.frames.stop

    def frameAt(self, share: float) -> int:
        return min(max(self.frames.start + int(np.floor(share * len(self.frames))), 0), self.count - 1)

    def shareAt(self, frame: float) -> float:
        return (frame - self.frames.start) / len(self.frames)

    def zoom(self, factor: float, fixed: float) -> None:
        """The frame `fixed` stays where it is."""
        length = min(max(round(len(self.frames) / factor), _FEWEST_FRAMES), self.count)
        self._place(fixed - self.shareAt(fixed) * length, length)

    def shift(self, share: float) -> None:
        self._place(
            self.frames.start + np.sign(share) * max(1, abs(share) * len(self.frames)), len(self.frames)
        )

    def reveal(self, frame: int) -> None:
        """By as little as it takes."""
        self._place(min(max(self.frames.start, frame + 1 - len(self.frames)), frame), len(self.frames))

    def _place(self, start: float, length: int) -> None:
        first = min(max(round(start), 0), self.count - length)
        self.frames = range(first, first + length)


def ticks(clock: Clock, span: Span, most: int) -> list[tuple[float, str]]:
    """Round times or, on a clip without times, round frame numbers: each with its place in frames."""
    values = (clock.seconds or clock.numbers)[span.frames.start : span.frames.stop]
    least = (values[-1] - values[0]) / max(1, most)
    roundNumbers = (digit * 10**power for power in count() for digit in (1, 2, 5))
    step = next(
        (step for step in (_ROUND_SECONDS if clock.seconds else roundNumbers) if step >= least), least
    )
    marks = np.arange(np.ceil(values[0] / step - 1e-6), np.floor(values[-1] / step + 1e-6) + 1) * step
    places = np.interp(marks, values, span.frames).tolist()
    texts = (timeText(mark, int(step < 1)) if clock.seconds else f"{mark:.0f}" for mark in marks + 0.0)
    return list(zip(places, texts, strict=True))


def timeText(seconds: float, decimals: int) -> str:
    """Such as 4.2 s, or from a minute on 1:04.2."""
    minutes, rest = divmod(round(seconds, decimals), 60)
    if minutes < 1:
        return f"{seconds:.{decimals}f} s"
    return f"{minutes:.0f}:{rest:0{2 + decimals + bool(decimals)}.{decimals}f}"
