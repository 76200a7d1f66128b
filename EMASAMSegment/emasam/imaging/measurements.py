"""The size of a lesion on one frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, distance

from emasam.core.masks import Mask

Spacing = tuple[float, float] | None
"""A pixel's width and height in millimetres, or None if the clip is not calibrated."""


@dataclass(frozen=True)
class Measurement:
    area: float
    longest: float
    """The largest distance between two points of the outline."""
    across: float
    """The lesion's extent at a right angle to the longest diameter."""
    height_over_width: float | None
    """Above 1 the lesion is taller than wide. None for an empty mask."""
    unit: str
    """Of the lengths: mm or px. The area is in its square."""


def unit_of(spacing_mm: Spacing) -> str:
    return "mm" if spacing_mm else "px"


def measure(mask: Mask, spacing_mm: Spacing = None) -> Measurement:
    if not mask:
        return Measurement(0.0, 0.0, 0.0, None, unit_of(spacing_mm))
    dx, dy = spacing_mm or (1.0, 1.0)
    points = outline_points(mask, spacing_mm)
    hull = points[ConvexHull(points).vertices]
    lengths = distance.cdist(hull, hull)
    first, second = np.unravel_index(lengths.argmax(), lengths.shape)
    along = (hull[second] - hull[first]) / lengths.max()
    across = np.ptp(hull @ (-along[1], along[0]))
    rows, columns = mask.pixels.shape
    return Measurement(
        mask.area * dx * dy,
        float(lengths.max()),
        float(across),
        rows * dy / (columns * dx),
        unit_of(spacing_mm),
    )


def outline_points(mask: Mask, spacing_mm: Spacing = None) -> np.ndarray:
    """The x and y of the middle of each pixel edge that parts the lesion from the rest."""
    rows, columns = mask.pixels.shape
    padded = np.zeros((rows + 2, columns + 2), bool)
    padded[1:-1, 1:-1] = mask.pixels
    flat, stride = padded.ravel(), columns + 2
    sides, tops = (np.flatnonzero(flat[step:] != flat[:-step]) for step in (1, stride))
    y, x = np.divmod(np.concatenate([sides, tops]), stride)
    points = np.array([x + (mask.x - 1), y + (mask.y - 1)], float).T
    points[: len(sides), 0] += 0.5
    points[len(sides) :, 1] += 0.5
    return points * (spacing_mm or 1.0)
