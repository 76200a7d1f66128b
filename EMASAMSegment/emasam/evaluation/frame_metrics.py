"""How well one frame's outline agrees with its reference."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from emasam.core.masks import Mask
from emasam.evaluation.soft_metrics import SoftScore, joint_box
from emasam.imaging.measurements import Spacing, outline_points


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


def score_frame(frame: int, mask: Mask, truth: Mask, spacing_mm: Spacing, soft: SoftScore) -> FrameScore:
    box = joint_box(mask, truth)
    shared, found, wanted = int(np.count_nonzero(mask.within(box) & truth.within(box))), mask.area, truth.area
    hd95, mean_distance = _boundary_distances(mask, truth, spacing_mm) if mask and truth else (None, None)
    return FrameScore(
        frame,
        visible=bool(truth),
        outlined=bool(mask),
        dice=2 * shared / (found + wanted) if mask or truth else 1.0,
        iou=shared / (found + wanted - shared) if mask or truth else 1.0,
        true_positive=shared / wanted if truth else None,
        false_positive=(found - shared) / wanted if truth else None,
        hd95=hd95,
        mean_distance=mean_distance,
        s_measure=soft.s_measure,
        mae=soft.mae,
    )


def _boundary_distances(mask: Mask, truth: Mask, spacing_mm: Spacing) -> tuple[float, float]:
    """The larger of the two one-way 95th percentiles, and the mean over both outlines."""
    ours, theirs = outline_points(mask, spacing_mm), outline_points(truth, spacing_mm)
    ways = [
        np.sort(cKDTree(end, leafsize=32, compact_nodes=False, balanced_tree=False).query(start)[0])
        for start, end in ((ours, theirs), (theirs, ours))
    ]
    # The same as np.percentile, which takes as long as the search itself.
    hd95 = max(np.interp(0.95 * (len(way) - 1), np.arange(len(way)), way) for way in ways)
    return float(hd95), float(np.concatenate(ways).mean())
