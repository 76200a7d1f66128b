"""Frames in a row."""

from collections.abc import Iterable
from itertools import groupby


def stretches(frames: Iterable[int]) -> list[range]:
    """The unbroken runs among `frames`, in order."""
    runs = (list(run) for _, run in groupby(enumerate(sorted(frames)), key=lambda pair: pair[1] - pair[0]))
    return [range(run[0][1], run[-1][1] + 1) for run in runs]
