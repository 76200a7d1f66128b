"""How well live tracking keeps up."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

_SAMPLES, _SECONDS = 30, 5.0


@dataclass(frozen=True)
class Status:
    frames: int
    arriving_fps: float
    outlined_fps: float
    delay: float | None
    """Seconds from a frame's arrival to its outlines, for the last one outlined."""
    why_hidden: str | None

    def __str__(self) -> str:
        pace = f"{self.arriving_fps:.1f} frames a second arrive"
        if self.delay is not None:
            pace += f", {self.outlined_fps:.1f} are outlined. Delay {1000 * self.delay:.0f} ms"
        return f"{pace}. {self.why_hidden or ''}".strip()


class Pace:
    """How often something has happened lately."""

    def __init__(self) -> None:
        self._moments: deque[float] = deque(maxlen=_SAMPLES)

    def note(self, moment: float) -> None:
        self._moments.append(moment)

    def per_second(self, now: float) -> float:
        return rate([moment for moment in self._moments if now - moment < _SECONDS]) or 0.0


def rate(times: Sequence[float]) -> float | None:
    """How many a second, of events at these times."""
    seconds = times[-1] - times[0] if times else 0
    return (len(times) - 1) / seconds if seconds else None
