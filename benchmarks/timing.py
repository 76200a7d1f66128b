"""When each frame was finished."""

import time

from emasam import Listener

FILLING = 7  # frames until the memory bank is full


class Stopwatch(Listener):
    def __init__(self) -> None:
        self.moments: list[float] = []

    def progress(self, done: int, total: int) -> None:
        self.moments.append(time.perf_counter())

    def milliseconds(self) -> float:
        steady = self.moments[FILLING:]
        return 1000 * (steady[-1] - steady[0]) / (len(steady) - 1)
