"""Outlines of a sweep that are not the lesion's, and would stretch its axes far more than its volume.

A run is the sections from one frame without the lesion to the next. A person's outline is never a stray.
"""

from collections.abc import Collection, Sequence

import numpy as np

from emasam.imaging.measurements import NEIGHBOURS, Points, usual_areas
from emasam.imaging.sections import Section

_LEAK = 1.5  # times the neighbours' median area


def leaks(runs: Sequence[Sequence[Section]], trusted: Collection[int]) -> list[int]:
    """The frames whose outline is far larger than those just before and after it."""
    return [
        section.frame
        for run in runs
        if len(run) >= NEIGHBOURS
        for section, usual in zip(run, usual_areas(np.array([one.area for one in run])), strict=True)
        if section.area > _LEAK * usual and section.frame not in trusted
    ]


def elsewhere(runs: Sequence[Sequence[Section]], trusted: Collection[int]) -> list[int]:
    """The frames on which the outline comes back to one side of the lesion, and so on something else."""
    sure = [run for run in runs if any(section.frame in trusted for section in run)]
    sure = sure or [max(runs, key=lambda run: sum(section.area for section in run))]
    lesion = [section for run in sure for section in run]
    to_picture = np.linalg.pinv(max(lesion, key=lambda section: section.area).pose[:3, :2]).T

    def corners(sections: Sequence[Section]) -> Points:
        return np.concatenate([section.corners for section in sections]) @ to_picture

    low, high = corners(lesion).min(axis=0), corners(lesion).max(axis=0)
    centres = ((run, corners(run).mean(axis=0)) for run in runs)
    return [one.frame for run, centre in centres if ((centre < low) | (centre > high)).any() for one in run]
