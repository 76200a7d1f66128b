"""How the tissue moves between two frames, judged on small grey copies of the scan area.

Places are fractions of the scan area's width and height, so nothing here depends on the video's resolution.

    before, after = thumbnail(frames[0], area), thumbnail(frames[1], area)
    motion = Motion.between(before, after)
    moved = motion.carry_mask(mask, area)
    change = motion.unexplained(before, after, share_covered(moved, area))
"""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask
from emasam.core.video import Frame

SIDE = 128
"""A thumbnail's width and height."""

Area = tuple[int, int, int, int]
"""The scan area's x0, y0, x1, y1 in the video's pixels."""
Thumbnail = NDArray[np.uint8]
Floats = NDArray[np.float32]

_GRID = SIDE // 2  # the motion is found on this many places a side
_FROZEN_LEVELS = 2  # what compression adds to a repeated picture
_NEAR = 4  # thumbnail pixels around a lesion
_SPECKLE = 1.0  # thumbnail pixels of blur, since speckle changes even where the tissue does not
_LEAST_CONTRAST = 8.0  # grey levels, so that noise in a blank picture is no change


def thumbnail(frame: Frame, area: Area) -> Thumbnail:
    """A small, square, grey copy of `area` of `frame`."""
    x0, y0, x1, y1 = area
    part = np.ascontiguousarray(frame[y0:y1, x0:x1])
    return _shrunk(cv2.cvtColor(part, cv2.COLOR_RGB2GRAY) if part.ndim == 3 else part)


def share_covered(mask: Mask, area: Area) -> Floats:
    """How much of each pixel of `area`'s thumbnail lies in `mask`, from 0 to 1."""
    return _shrunk(mask.within(area).astype(np.float32))


def is_frozen(before: Thumbnail, after: Thumbnail) -> bool:
    """Whether `after` repeats `before`. Compare with the last picture looked at, or drift adds up."""
    return cv2.norm(before, after, cv2.NORM_INF) <= _FROZEN_LEVELS


@dataclass(frozen=True, eq=False)
class Motion:
    """The motion from one picture to another, which may be the earlier of the two."""

    offsets: Floats
    """From each place in the second picture, across and down to its place in the first."""

    @classmethod
    def still(cls) -> "Motion":
        return cls(np.zeros((_GRID, _GRID, 2), np.float32))

    @classmethod
    def between(cls, before: Thumbnail, after: Thumbnail) -> "Motion":
        """What takes `before` to `after`, by dense inverse search (Kroeger et al., 2016)."""
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        search.setFinestScale(1)
        search.setVariationalRefinementIterations(3)
        flow = search.calc(after, before, None)  # type: ignore[call-overload]
        return cls(np.asarray(cv2.resize(flow, (_GRID, _GRID)) / SIDE, np.float32))

    def then(self, later: "Motion") -> "Motion":
        """This motion, and after it `later`."""
        return Motion(later.offsets + later.carry(self.offsets))

    def reversed(self) -> "Motion":
        """From the second picture to the first, as near as matters for a motion of a few pixels."""
        back = Motion(-self.offsets)
        return Motion(back.carry(back.offsets))

    def carry(self, values: NDArray[Any]) -> Floats:
        """Move `values`, a map of any size that covers the scan area, from the first picture to the second.

        What comes into view repeats the map's edge.
        """
        height, width = values.shape[:2]
        offsets = cv2.resize(cv2.multiply(self.offsets, (width, height, 0, 0)), (width, height))
        return _sampled(values.astype(np.float32, copy=False), offsets)

    def carry_mask(self, mask: Mask, area: Area) -> Mask:
        """Move `mask`, which is in the video's pixels, within the `area` that the thumbnails show."""
        if not mask:
            return mask
        size = np.array([area[2] - area[0], area[3] - area[1]], np.float32)
        # Only the pixels that the mask can reach are worked out.
        reach = np.ceil(np.abs(self.offsets).max() * size).astype(int) + 1
        x0, y0 = np.maximum(np.array(mask.box[:2]) - reach, area[:2]).tolist()
        x1, y1 = np.minimum(np.array(mask.box[2:]) + reach, area[2:]).tolist()
        if x0 >= x1 or y0 >= y1:
            return Mask()
        across, down = _GRID / size
        to_grid = [
            [across, 0, (x0 - area[0] + 0.5) * across - 0.5],
            [0, down, (y0 - area[1] + 0.5) * down - 0.5],
        ]
        offsets = cv2.warpAffine(
            self.offsets * size,
            np.array(to_grid),
            (x1 - x0, y1 - y0),
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        pixels = mask.within((x0, y0, x1, y1)).astype(np.float32)
        return Mask.from_array(_sampled(pixels, offsets) > 0.5, x0, y0)

    def unexplained(self, before: Thumbnail, after: Thumbnail, lesion: NDArray[Any] | None = None) -> float:
        """How far `after` differs from `before` carried along this motion, in and just around `lesion`.

        It is 0 for the same tissue, and about 1 for unrelated pictures. `lesion` is a map of any size over
        the scan area, positive in the lesion, as logits are. Without one, the whole picture counts.
        """
        pictures = [
            cv2.GaussianBlur(picture, (5, 5), _SPECKLE)
            for picture in (self.carry(before), after.astype(np.float32))
        ]
        if lesion is None or not (inside := lesion > 0).any():
            return _difference(pictures, None)
        small = cv2.resize(inside.astype(np.float32), (SIDE, SIDE), interpolation=cv2.INTER_AREA) > 0
        return _difference(
            pictures, cv2.dilate(small.view(np.uint8), np.ones((2 * _NEAR + 1,) * 2, np.uint8))
        )


def _sampled(values: Floats, offsets: NDArray[Any]) -> Floats:
    """Each pixel from the place that lies its `offsets` away."""
    how = cv2.INTER_LINEAR | cv2.WARP_RELATIVE_MAP
    return np.asarray(cv2.remap(values, offsets, None, how, borderMode=cv2.BORDER_REPLICATE), np.float32)


def _shrunk(picture: NDArray[Any]) -> NDArray[Any]:
    # Averaging over whole numbers of pixels is several times faster than over fractions.
    height, width = (SIDE * max(1, round(length / SIDE)) for length in picture.shape)
    return cv2.resize(cv2.resize(picture, (width, height)), (SIDE, SIDE), interpolation=cv2.INTER_AREA)


def _difference(pictures: list[Any], where: NDArray[Any] | None) -> float:
    variance = sum(cv2.meanStdDev(picture, mask=where)[1].item() ** 2 for picture in pictures)
    squared = cv2.mean((pictures[0] - pictures[1]) ** 2, where)[0]
    return float(np.sqrt(squared / (variance + 2 * _LEAST_CONTRAST**2)))
