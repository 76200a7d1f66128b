"""How often the view may follow a run."""

import math
import os
import time
from collections.abc import Callable

_LEAST_SECONDS, _MOST_SECONDS = 1 / 30, 1.0
_SHARE = 0.05  # of all cores, which Slicer may take from the worker


class DrawingPace:
    """The more processor time Slicer has spent since it last drew, the longer it waits to draw again."""

    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        cpuClock: Callable[[], float] = time.process_time,
        cores: int = os.cpu_count() or 1,
    ) -> None:
        self._clock, self._cpuClock, self._cores = clock, cpuClock, cores
        self._drawnAt, self._drawnAtCpu = -math.inf, 0.0

    def takeTurn(self) -> bool:
        """Whether to draw now. If so, the next wait begins."""
        now, cpu = self._clock(), self._cpuClock()
        earned = (cpu - self._drawnAtCpu) / (_SHARE * self._cores)
        if now - self._drawnAt <= min(max(_LEAST_SECONDS, earned), _MOST_SECONDS):
            return False
        self._drawnAt, self._drawnAtCpu = now, cpu
        return True
