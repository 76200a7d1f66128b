"""How the clear tissue around a hidden lesion moves, and whether it is still the same tissue.

Everything here is on a grid of `GRID` cells a side. Finer detail is speckle, which says less about motion.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask
from emasam.imaging.motion import Area, Floats

GRID = 32

_REACH, _REACH_ABOVE = 4, 2  # cells over which tissue's weight falls to 1/e. Skin moves with the probe.
_CLEAR = 0.3  # the highest chance of cover at which a cell is used
_LEAST_TEXTURE = 3.0  # grey levels
_TRUST = 5.0  # cells that are taken to agree, for when hardly any are clear


class Step(NamedTuple):
    """From one picture to another."""

    shift: NDArray[np.float64]
    """Across and down, in cells, of the tissue around the lesion."""
    agreement: float
    """The correlation of the clear tissue's texture in the two, once the motion is taken out."""


def on_grid(values: NDArray[Any]) -> NDArray[Any]:
    return cv2.resize(values, (GRID, GRID), interpolation=cv2.INTER_AREA)


def cell_size(area: Area) -> NDArray[np.float64]:
    """A cell's width and height in the video's pixels, where the grid spans `area`."""
    return np.subtract(area[2:], area[:2]) / GRID


def cover_over(lesion: Floats) -> Floats:
    """A guess at what hides the cells that `lesion` fills: a cloud a little wider, and all below it."""
    return np.maximum.accumulate(cv2.dilate(lesion, np.ones((3, 5), np.uint8)), axis=0)


def shifted_within(mask: Mask, shift: NDArray[np.float64], area: Area) -> Mask:
    """What is left of `mask` in `area`, once it has moved by `shift` pixels across and down."""
    moved = Mask(mask.x + round(shift[0]), mask.y + round(shift[1]), mask.pixels)
    x0, y0 = np.maximum(moved.box[:2], area[:2]).tolist()
    x1, y1 = np.minimum(moved.box[2:], area[2:]).tolist()
    return Mask.from_array(moved.within((x0, y0, x1, y1)), x0, y0) if x0 < x1 and y0 < y1 else Mask()


def step_between(before: NDArray[np.uint8], after: NDArray[np.uint8], cover: Floats, lesion: Floats) -> Step:
    """What happened from `before` to `after`, outside `cover`, around the cells that `lesion` fills."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    search.setFinestScale(0)
    search.setVariationalRefinementIterations(3)
    clear, outside = (cover < _CLEAR).astype(np.float32), lesion < lesion.max() / 2
    search.setPatchSize(4)
    search.setPatchStride(2)
    offsets = search.calc(after, before, None)  # type: ignore[call-overload]
    distance = cv2.distanceTransform(outside.view(np.uint8), cv2.DIST_L2, 3)
    above = np.maximum(0, outside.all(axis=1).argmin() - np.arange(GRID))[:, None]
    # Next to the cloud, the search finds some of the cloud's own motion.
    weights = (
        cv2.erode(clear, np.ones((3, 3), np.uint8)) * np.exp(-distance / _REACH - above / _REACH_ABOVE)
    ).ravel()
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    carried = cv2.remap(before, offsets, None, how, borderMode=cv2.BORDER_REPLICATE)
    first, second = (_texture(picture, clear) for picture in (carried, after))
    return Step(
        -weights @ offsets.reshape(-1, 2) / (weights.sum() + 1e-9),
        float((np.vdot(first, second) + _TRUST) / (np.linalg.norm(first) * np.linalg.norm(second) + _TRUST)),
    )


def _texture(picture: NDArray[Any], clear: Floats) -> Floats:
    """Changes from side to side, at an even contrast. Layers alone look alike in any neck."""
    slope = np.diff(picture.astype(np.float32), axis=1) * clear[:, 1:] * clear[:, :-1]
    return np.asarray(slope / np.sqrt(cv2.blur(slope**2, (5, 5)) + _LEAST_TEXTURE**2), np.float32)
