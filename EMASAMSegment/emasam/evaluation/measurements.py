"""The size of a lesion on one frame."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, distance

from emasam.masks import Mask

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
    padded = np.zeros(np.add(mask.pixels.shape, 2), bool)
    padded[1:-1, 1:-1] = mask.pixels
    points = []
    for edges, middle in (
        (padded[:, 1:] != padded[:, :-1], (0.5, 0)),
        (padded[1:] != padded[:-1], (0, 0.5)),
    ):
        rows, columns = np.divmod(np.flatnonzero(edges), edges.shape[1])
        points.append(np.column_stack([columns, rows]) + middle)
    return (np.concatenate(points) + np.array([mask.x - 1, mask.y - 1])) * (spacing_mm or 1.0)
