"""The paper's six metrics for one frame, from histograms of the part that either mask covers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask, SoftMask

Floats = NDArray[np.float64]

CURVES = ("dice", "iou", "specificity", "e_measure")


@dataclass(frozen=True)
class SoftScore:
    s_measure: float
    mae: float
    curves: Floats
    """A row for each of `CURVES`, with its value at each of 256 thresholds."""


def joint_box(*masks: Mask | SoftMask) -> tuple[int, int, int, int]:
    """The smallest box around all that the masks cover."""
    x0, y0, x1, y1 = zip(*([mask.box for mask in masks if mask] or [(0, 0, 0, 0)]), strict=True)
    return min(x0), min(y0), max(x1), max(y1)


def soft_score(soft: SoftMask, truth: Mask, width: int, height: int) -> SoftScore:
    quadrants = _histograms(soft, truth, width, height)
    counts = quadrants.sum(axis=0)
    # As in the paper's protocol, each map is stretched to its own range.
    levels = np.arange(256) / 255
    low, high = levels[np.flatnonzero(counts.any(axis=0))[[0, -1]]]
    if high > low:
        levels = np.clip((levels - low) / (high - low), 0, 1)
    mae = (counts[0] @ levels + counts[1] @ (1 - levels)) / (width * height)
    return SoftScore(_s_measure(quadrants, levels), float(mae), _curves(counts, levels))


def _histograms(soft: SoftMask, truth: Mask, width: int, height: int) -> Floats:
    """Pixels by quadrant around the lesion's centre, by truth, and by predicted level: (4, 2, 256)."""
    x = y = 0
    if truth:
        x, y = (
            round(start + int(np.arange(len(profile)) @ profile) / truth.area) + 1
            for start, profile in ((truth.x, truth.pixels.sum(axis=0)), (truth.y, truth.pixels.sum(axis=1)))
        )
    box = joint_box(soft, truth)
    codes = soft.within(box) + truth.within(box) * np.uint16(256)
    row, column = max(0, y - box[1]), max(0, x - box[0])
    parts = codes[:row, :column], codes[:row, column:], codes[row:, :column], codes[row:, column:]
    counts = np.array([np.bincount(part.ravel(), minlength=512) for part in parts], float)
    # All that lies outside the box is background at level 0.
    counts[:, 0] += np.outer((y, height - y), (x, width - x)).ravel() - counts.sum(axis=1)
    return counts.reshape(4, 2, 256)


def _curves(counts: Floats, levels: Floats) -> Floats:
    steps = (levels * 255).astype(int)
    false, true = (np.bincount(steps, row, 256)[::-1].cumsum()[::-1] for row in counts)
    background, lesion = counts.sum(axis=1)
    overlaps = np.array([2 * true, true, background - false]) / np.maximum(
        [true + false + lesion, false + lesion, np.full(256, background)], 1
    )
    # In the paper's protocol, a frame without a true positive scores 0 even on specificity.
    return np.vstack([overlaps * (true > 0), _e_measure(true, false, lesion, background)])


def _e_measure(true: Floats, false: Floats, lesion: float, background: float) -> Floats:
    """Enhanced alignment (Fan et al., 2018). Two binary maps have only four kinds of pixel."""
    total = lesion + background
    found = (true + false) / total
    if not (lesion and background):
        return found if lesion else 1 - found
    pixels = np.array([true, false, lesion - true, background - false])
    predicted = np.array([[1], [1], [0], [0]]) - found
    actual = np.array([[1], [0], [1], [0]]) - lesion / total
    alignment = 2 * predicted * actual / (predicted**2 + actual**2)
    return (pixels * (1 + alignment) ** 2).sum(axis=0) / (4 * total)


def _s_measure(quadrants: Floats, levels: Floats) -> float:
    """Structure measure (Fan et al., 2017): half for the two classes, half for the four quadrants."""
    counts = quadrants.sum(axis=0)
    sizes = counts.sum(axis=1)
    rightness = np.array([1 - levels, levels])
    mean = (counts * rightness).sum(axis=1) / np.maximum(sizes, 1)
    if not sizes.all():
        return float(mean.sum())
    spread = np.sqrt((counts * (rightness - mean[:, None]) ** 2).sum(axis=1) / np.maximum(sizes - 1, 1))
    objects = sizes @ (2 * mean / (mean**2 + 1 + spread))
    return max(0.0, float((objects + _regions(quadrants, levels)) / (2 * sizes.sum())))


def _regions(quadrants: Floats, levels: Floats) -> float:
    """The sum of each quadrant's SSIM times its size."""
    classes = quadrants.sum(axis=2)
    sizes = classes.sum(axis=1)
    divisors = np.maximum(sizes, 1)
    both = quadrants[:, 0] + quadrants[:, 1]
    predicted, actual = both @ levels / divisors, classes[:, 1] / divisors
    deviation = levels - predicted[:, None]
    covariance = (quadrants[:, 1] * deviation).sum(axis=1) / divisors
    variances = (both * deviation**2).sum(axis=1) / divisors + actual * (1 - actual)
    scale = (predicted**2 + actual**2) * variances
    # Where both maps are flat, they are alike.
    return float(
        sizes @ np.divide(4 * predicted * actual * covariance, scale, np.ones(4), where=scale > 1e-20)
    )
