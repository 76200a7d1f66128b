"""What happens to the IoU over time: spikes, and recoveries after the lesion was hidden."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from emasam.evaluation.frame_metrics import FrameScore

SPIKE_DEPTH = 0.2
BASELINE_FRAMES = 31
RECOVERED_IOU = 0.5


@dataclass(frozen=True)
class Spike:
    """A run of scored frames whose IoU lies far below its rolling baseline."""

    first: int
    last: int
    deepest: int
    depth: float


@dataclass(frozen=True)
class Recovery:
    """One return of the lesion."""

    frame: int
    delay: int
    """Frames until it was outlined again. If it never was, how long it stayed in view."""
    recovered: bool


def find_spikes(rows: Sequence[FrameScore]) -> list[Spike]:
    """The baseline is a rolling median over the frames that show the lesion."""
    shown = [row for row in rows if row.visible]
    if not shown:
        return []
    padded = np.pad([row.iou for row in shown], BASELINE_FRAMES // 2, "reflect")
    medians = np.median(np.lib.stride_tricks.sliding_window_view(padded, BASELINE_FRAMES), axis=1)
    baseline = np.interp([row.frame for row in rows], [row.frame for row in shown], medians)
    drops = [(float(usual) - row.iou, row.frame) for usual, row in zip(baseline, rows, strict=True)]
    spikes = []
    for is_spike, group in groupby(drops, lambda drop: drop[0] > SPIKE_DEPTH):
        if is_spike:
            run = list(group)
            depth, deepest = max(run, key=lambda drop: drop[0])
            spikes.append(Spike(run[0][1], run[-1][1], deepest, depth))
    return spikes


def find_recoveries(rows: Sequence[FrameScore], origin: int | None) -> list[Recovery]:
    """Counted in the direction of tracking: away from the frame `origin`, or forward if that is unknown."""
    start = -1 if origin is None else origin
    recoveries = []
    for way in ([row for row in rows if row.frame > start], [row for row in rows[::-1] if row.frame < start]):
        runs = [list(run) for _, run in groupby(way, lambda row: row.visible)]
        for run in runs[1:]:
            if run[0].visible:
                found = next((row for row in run if row.iou >= RECOVERED_IOU), None)
                delay = abs((found or run[-1]).frame - run[0].frame) + (found is None)
                recoveries.append(Recovery(run[0].frame, delay, found is not None))
    return recoveries
