"""How the clear tissue around a hidden lesion moves, and whether it is still the same tissue.

Everything here is on a grid of `GRID` cells a side. Finer detail is speckle, which says less about motion.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.imaging.motion import Floats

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
    carried = cv2.remap(before, offsets, None, how, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
    first, second = (_texture(picture, clear) for picture in (carried, after))
    return Step(
        -weights @ offsets.reshape(-1, 2) / (weights.sum() + 1e-9),
        float((np.vdot(first, second) + _TRUST) / (np.linalg.norm(first) * np.linalg.norm(second) + _TRUST)),
    )


def _texture(picture: NDArray[Any], clear: Floats) -> Floats:
    """Changes from side to side, at an even contrast. Layers alone look alike in any neck."""
    slope = np.diff(picture.astype(np.float32), axis=1) * clear[:, 1:] * clear[:, :-1]
    return slope / np.sqrt(cv2.blur(slope**2, (5, 5)) + _LEAST_TEXTURE**2)
