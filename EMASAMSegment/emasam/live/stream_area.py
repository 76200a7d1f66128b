"""A stream's scan area, which grows when the scanner widens its picture."""

import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask
from emasam.core.pixels import brightest_channel
from emasam.core.video import ArrayVideo, Frame, Video
from emasam.imaging.scan_area import find_scan_area

_STEP = 8  # pixels between those that are watched
_CHANGED = 20  # grey levels
_GROWN = 0.05  # of the area
_REST = 15  # frames after a search, which takes about as long as a frame lasts


class StreamArea:
    """It never shrinks, so that a lifted probe or a shadow takes nothing away."""

    def __init__(self, recent: Video) -> None:
        self.mask = find_scan_area(recent)
        """None for the whole frame."""
        self._searched, self._rest = _watched(recent.read(len(recent) - 1)), 0

    def grows_with(self, image: Frame) -> bool:
        """Take the next frame, and tell whether `mask` has changed."""
        self._rest -= 1
        if self.mask is None or self._rest > 0:
            return False
        inside, watched = self.mask.to_array(*image.shape[:2]), _watched(image)
        outside = ~inside[::_STEP, ::_STEP]
        changed = (np.abs(watched - self._searched) > _CHANGED)[outside]
        if changed.sum() < _GROWN * self.mask.area / _STEP**2:
            return False
        self._searched, self._rest = watched, _REST
        if found := find_scan_area(ArrayVideo([image])):
            both = Mask.from_array(inside | found.to_array(*inside.shape))
            if has_grown := both.area > (1 + _GROWN) * self.mask.area:
                self.mask = both
            return has_grown
        if is_all_picture := bool(changed.mean() > 0.5 and np.ptp(watched[outside]) > _CHANGED):
            self.mask = None
        return is_all_picture


def _watched(image: Frame) -> NDArray[np.int16]:
    return brightest_channel(image[::_STEP, ::_STEP]).astype(np.int16)
