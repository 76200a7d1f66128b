"""The size of a lesion on one frame, and the frame to measure it on."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull, distance

from emasam.core.calipers import Caliper, Diameter
from emasam.core.geometry import Spacing
from emasam.core.masks import Mask

Points = NDArray[np.float64]

_SPECK = 0.1  # a separate piece under this share of the largest is a slip of the brush or of the model
_ALIKE = math.cos(math.radians(20))
_SIDE_BY_SIDE = ndimage.generate_binary_structure(2, 1)
NEIGHBOURS = 5
_LEAK = 1.25  # times the neighbours' median area; an ellipsoid cut into five slices peaks at 1.19


@dataclass(frozen=True)
class Measurement:
    area: float
    longest: float
    """The largest distance between two points of the outline, or the length of the user's caliper."""
    across: float
    """The lesion's extent at a right angle to the longest diameter, or the length of the user's caliper."""
    height_over_width: float
    """Above 1 the lesion is taller than wide."""
    unit: str
    """Of the lengths: mm, or px, which is a pixel's width. The area is in mm², or a count of pixels."""
    calipers: Mapping[Diameter, Caliper] = field(default_factory=dict, compare=False)
    """Where the two diameters lie."""
    depth: Diameter = field(default=Diameter.ACROSS, compare=False)
    """Which of them runs more nearly down the picture."""

    @property
    def by_user(self) -> bool:
        return any(caliper.by_user for caliper in self.calipers.values())

    def length(self, diameter: Diameter) -> float:
        return self.longest if diameter is Diameter.LONGEST else self.across


def measure_mask(
    mask: Mask,
    spacing_mm: Spacing | None = None,
    aspect: float = 1.0,
    calipers: Mapping[Diameter, Caliper] | None = None,
) -> Measurement | None:
    """None for an empty mask: a lesion that is out of sight has no size, which is not a size of zero.

    Args:
        mask: The lesion. Specks apart from it count toward the area, but not toward the diameters.
        spacing_mm: A pixel's width and height, if the clip is calibrated.
        aspect: A pixel's width over its height, if it is not.
        calipers: The user's, which take the place of those that would be found.
    """
    if not mask:
        return None
    scale = np.array(spacing_mm or (1.0, 1 / aspect))
    body = without_specks(mask)
    found = zip(Diameter, diameter_ends(outline_points(body) * scale, scale.max()) / scale, strict=True)
    placed = {diameter: Caliper(*ends) for diameter, ends in found} | dict(calipers or {})
    spans = {diameter: np.subtract(one.end, one.start) * scale for diameter, one in placed.items()}
    lengths = {diameter: math.hypot(*span) for diameter, span in spans.items()}
    rows, columns = body.pixels.shape
    return Measurement(
        mask.area * (spacing_mm[0] * spacing_mm[1] if spacing_mm else 1.0),
        lengths[Diameter.LONGEST],
        lengths[Diameter.ACROSS],
        float(rows * scale[1] / (columns * scale[0])),
        "mm" if spacing_mm else "px",
        placed,
        max(Diameter, key=lambda diameter: abs(spans[diameter][1]) / lengths[diameter]),
    )


def largest_section(areas: Mapping[int, float], trusted: Collection[int] = ()) -> int | None:
    """The frame on which the lesion is largest, or None if it is on none.

    An outline that leaks for a frame or two is passed over: a frame counts for no more than its neighbours.

    Args:
        areas: The lesion's area by frame, all in one unit.
        trusted: Frames whose outline a person drew or accepted. They count as they are.
    """
    frames = np.array(sorted(frame for frame, area in areas.items() if area))
    if len(frames) < NEIGHBOURS:
        return max(frames.tolist(), key=areas.__getitem__, default=None)
    sizes = np.array([areas[frame] for frame in frames.tolist()], float)
    usual = usual_areas(sizes)
    borne_out = np.where(sizes > _LEAK * usual, 0, np.minimum(sizes, usual))
    scores = np.where(np.isin(frames, list(trusted)), sizes, borne_out)
    # A median flattens the peak, whose top is then the largest of those that tie.
    return int(frames[np.lexsort((-frames, sizes, scores))[-1]])


def usual_areas(areas: NDArray[np.float64]) -> NDArray[np.float64]:
    """For each of `areas`, in the order of frames, the median of it and its neighbours."""
    return ndimage.median_filter(areas, NEIGHBOURS, mode="mirror")


def without_specks(mask: Mask) -> Mask:
    if ndimage.label(mask.pixels, _SIDE_BY_SIDE)[1] < 2:
        return mask
    # A thin tip breaks up into pixels, which still belong to the lesion.
    pieces = ndimage.label(ndimage.maximum_filter(mask.pixels, 3), np.ones((3, 3)))[0] * mask.pixels
    return Mask.from_array(large_pieces(pieces), mask.x, mask.y)


def large_pieces(pieces: NDArray[np.integer]) -> NDArray[np.bool_]:
    """Where the numbered `pieces` of a picture or a volume are no specks."""
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return (sizes >= _SPECK * sizes.max())[pieces]


def diameter_ends(points: Points, pixel: float) -> Points:
    """The two ends of the longest diameter of points in a plane, and the two of their extent across it."""
    hull = points[ConvexHull(points).vertices]
    longest = longest_diameter(hull, pixel)
    along = (longest[1] - longest[0]) / math.dist(*longest)
    axes = np.array([along, (-along[1], along[0])])
    lengthwise, sideways = axes @ hull.T
    sides = sideways.min(), sideways.max()
    # The two widest points need not face each other, so the line is drawn half way between them.
    middle = np.mean([lengthwise[abs(sideways - side) < 1e-9].mean() for side in sides])
    return np.array([longest, [(middle, side) @ axes for side in sides]])


def longest_diameter(points: Points, pixel: float) -> Points:
    """Its two ends, in any number of dimensions. `points` lie on pixels or voxels of the size `pixel`."""
    lengths = distance.cdist(points, points)
    first, second = np.unravel_index(lengths.argmax(), lengths.shape)
    # On a blunt end many pairs nearly tie, and the winner may lie degrees askew. Their mean does not.
    starts, ends = (points[side] for side in np.nonzero(lengths > lengths.max() - pixel))
    spans = (ends - starts) / np.linalg.norm(ends - starts, axis=1, keepdims=True).clip(1e-12)
    start, end = points[first], points[second]
    for _ in range(3):
        alike = spans @ (end - start) > _ALIKE * math.dist(start, end)
        start, end = starts[alike].mean(axis=0), ends[alike].mean(axis=0)
    return (start + end) / 2 + np.outer((-0.5, 0.5), end - start) * lengths.max() / math.dist(start, end)


def outline_points(mask: Mask, spacing_mm: Spacing | None = None) -> np.ndarray:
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
