"""Two readers' lesions in one clip: which belong together, and how their outlines overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean

import numpy as np
from scipy.optimize import linear_sum_assignment

from emasam.core.errors import EmasamError
from emasam.core.masks import dice
from emasam.evaluation.frame_metrics import boundary_distances, length_unit, pixel_size
from emasam.evaluation.soft_metrics import joint_box
from emasam.imaging.measurements import outline_points
from emasam.imaging.sizes import TrackedLesion


@dataclass(frozen=True)
class FrameOverlap:
    """A frame that both readers have labelled, and on which at least one shows the lesion."""

    frame: int
    dice: float
    hd95: float | None
    by_both: bool


@dataclass(frozen=True)
class LesionPair:
    lesions: tuple[TrackedLesion, TrackedLesion]
    frames: list[FrameOverlap]

    @property
    def name(self) -> str:
        return " / ".join(dict.fromkeys(lesion.name for lesion in self.lesions if lesion.name))

    @property
    def unit(self) -> str:
        return length_unit(self.lesions[0].info)

    @property
    def dice(self) -> float:
        return fmean(one.dice for one in self.frames)

    @property
    def hd95(self) -> float | None:
        defined = [one.hd95 for one in self.frames if one.hd95 is not None]
        return fmean(defined) if defined else None

    @property
    def one_sided(self) -> float:
        """The share of the frames on which only one reader shows the lesion."""
        return fmean(not one.by_both for one in self.frames)


def pair_lesions(
    first: Sequence[TrackedLesion], second: Sequence[TrackedLesion]
) -> tuple[list[LesionPair], list[list[TrackedLesion]]]:
    """Those of `first` and `second` that overlap most, whatever they are called, and each reader's others."""
    candidates = [[_pair(one, other) for other in second] for one in first]
    overlap = np.array([[pair.dice if pair.frames else -1 for pair in row] for row in candidates])
    if (overlap < 0).all():
        raise EmasamError("No frame that shows the lesion has been labelled by both readers.")
    # One lesion each is the same lesion, however badly the readers disagree.
    matches = [
        (row, column)
        for row, column in zip(*linear_sum_assignment(overlap, maximize=True), strict=True)
        if overlap[row, column] > 0 or overlap.size == 1
    ]
    unpaired = [
        [lesion for place, lesion in enumerate(own) if place not in {match[side] for match in matches}]
        for side, own in enumerate((first, second))
    ]
    return [candidates[row][column] for row, column in matches], unpaired


def _pair(one: TrackedLesion, other: TrackedLesion) -> LesionPair:
    one, other = _completed(one, other), _completed(other, one)
    frames = []
    for frame in sorted(one.outlines.keys() & other.outlines.keys()):
        if not (one.outlines[frame].area or other.outlines[frame].area):
            continue
        masks, hd95 = (one.outlines[frame].mask, other.outlines[frame].mask), None
        sizes = [pixel_size(lesion.info, frame, joint_box(*masks)) for lesion in (one, other)]
        if all(masks) and (known := [size for size in sizes if size]):
            width, height = np.mean(known, axis=0)  # each may have set it with a ruler
            hd95, _ = boundary_distances(*(outline_points(mask, (width, height)) for mask in masks))
        frames.append(FrameOverlap(frame, dice(*masks), hd95, all(masks)))
    return LesionPair((one, other), frames)


def _completed(lesion: TrackedLesion, other: TrackedLesion) -> TrackedLesion:
    """With the pixel size and the poses that only the `other` reader's copy of the clip has."""
    info, known = lesion.info, other.info
    if not info.is_calibrated and known.is_calibrated:
        info = info.with_sizes_of(known)
    if not info.is_sweep:
        info = replace(info, poses=known.poses, slice_spacing_mm=known.slice_spacing_mm)
    return replace(lesion, info=info)
