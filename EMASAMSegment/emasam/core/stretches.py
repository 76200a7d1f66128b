"""Frames in a row."""

from collections.abc import Iterable

import numpy as np


def stretches(frames: Iterable[int]) -> list[range]:
    """The unbroken runs among `frames`, in order."""
    ordered = np.sort(np.fromiter(frames, int))
    runs = np.split(ordered, np.flatnonzero(np.diff(ordered) != 1) + 1) if len(ordered) else []
    return [range(run[0], run[-1] + 1) for run in runs]
