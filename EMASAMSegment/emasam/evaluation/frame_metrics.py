"""How well one frame's outline agrees with its reference."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree, distance

from emasam.core.geometry import Box, Spacing, VideoInfo
from emasam.core.masks import Mask, dice, shared_area
from emasam.evaluation.soft_metrics import SoftScore
from emasam.imaging.measurements import Points, outline_points, without_specks


@dataclass(frozen=True, slots=True)
class FrameScore:
    """None stands for a figure that this frame does not define."""

    frame: int
    visible: bool
    """The reference shows the lesion."""
    outlined: bool
    dice: float
    """Like `iou`, 1 where both masks are empty."""
    iou: float
    true_positive: float | None
    """The share of the lesion that is outlined."""
    false_positive: float | None
    """The area outlined beside the lesion, over the lesion's area."""
    hd95: float | None
    mean_distance: float | None
    s_measure: float
    mae: float
    diameter_error: float | None
    """The outline's longest diameter less the reference's."""
    area_error: float | None
    """The outline's area less the reference's, as a share of the reference's."""


def score_frame(frame: int, mask: Mask, truth: Mask, info: VideoInfo, soft: SoftScore) -> FrameScore:
    """Score `mask` against `truth` on `frame` of the clip that `info` describes."""
    shared, found, wanted = shared_area(mask, truth), mask.area, truth.area
    hd95 = mean_distance = diameter_error = None
    if mask and truth and (scale := pixel_size(info, frame, truth.box)):
        ours, theirs = outline_points(mask, scale), outline_points(truth, scale)
        hd95, mean_distance = boundary_distances(ours, theirs)
        diameter_error = _longest(mask, ours, scale) - _longest(truth, theirs, scale)
    return FrameScore(
        frame,
        visible=bool(truth),
        outlined=bool(mask),
        dice=dice(mask, truth),
        iou=shared / (found + wanted - shared) if mask or truth else 1.0,
        true_positive=shared / wanted if truth else None,
        false_positive=(found - shared) / wanted if truth else None,
        hd95=hd95,
        mean_distance=mean_distance,
        s_measure=soft.s_measure,
        mae=soft.mae,
        diameter_error=diameter_error,
        area_error=found / wanted - 1 if mask and truth else None,
    )


def length_unit(info: VideoInfo) -> str:
    """mm, or px, which is a pixel's width."""
    return "mm" if info.is_calibrated else "px"


def pixel_size(info: VideoInfo, frame: int, box: Box) -> Spacing | None:
    """In the clip's `length_unit`. None where a calibrated clip has no one size."""
    return info.spacing(frame, box) if info.is_calibrated else (1.0, 1 / info.pixel_aspect)


def boundary_distances(one: Points, other: Points) -> tuple[float, float]:
    """The larger of the two one-way 95th percentiles, and the mean over both outlines."""
    ways = [
        np.sort(cKDTree(end, leafsize=32, compact_nodes=False, balanced_tree=False).query(start)[0])
        for start, end in ((one, other), (other, one))
    ]
    # The same as np.percentile, which takes as long as the search itself.
    hd95 = max(np.interp(0.95 * (len(way) - 1), np.arange(len(way)), way) for way in ways)
    return float(hd95), float(np.concatenate(ways).mean())


def _longest(mask: Mask, points: Points, scale: Spacing) -> float:
    """The length that `measure_mask` gives, which is too slow for every frame since it places calipers.

    Only those `points` of its outline can be the ends that lie far enough from the middle.
    """
    if (body := without_specks(mask)) is not mask:
        points = outline_points(body, scale)
    plane = points @ (1, 1j)
    radii = np.abs(plane - plane.sum() / len(plane))
    furthest = radii.argmax()
    ends = points[radii + radii[furthest] > np.abs(plane - plane[furthest]).max() - 1e-9]
    return math.sqrt(distance.cdist(ends, ends, "sqeuclidean").max())
