"""Undoes rainbow colour maps, in which a stronger echo is not a brighter colour."""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.video import Frame

_MAPS = (cv2.COLORMAP_JET, cv2.COLORMAP_TURBO)
_STEP = 8  # colours are looked up in cubes of this many levels a side
_DARK, _NEAR, _MOST = 40, 28, 0.8  # levels, levels, and the share of lit pixels that must lie near a map


def without_rainbow(frame: Frame) -> Frame:
    """The echo's grey levels if `frame` is drawn in such a map, and else `frame` itself."""
    if frame.ndim == 2:
        return frame
    sample = frame[::12, ::12].reshape(-1, 3)
    lit = _cubes(sample[sample.max(axis=1) > _DARK])
    if not lit.size:
        return frame
    levels, distances = min(map(_nearest, _MAPS), key=lambda table: table[1][lit].mean())
    # Red and yellow alone may as well be a flame map's, in which they stand in the other order.
    is_rainbow = (distances[lit] < _NEAR).mean() > _MOST and (levels[lit] < 128).mean() > 0.1
    return levels[_cubes(frame)] if is_rainbow else frame


def _cubes(colours: Frame) -> NDArray[np.intp]:
    return np.ravel_multi_index(tuple(np.moveaxis(colours // _STEP, -1, 0)), (256 // _STEP,) * 3)


@cache
def _nearest(colour_map: int) -> tuple[Frame, NDArray[np.float64]]:
    """For each cube, the level whose colour is nearest, and how far that is."""
    from scipy.spatial import KDTree

    colours = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], colour_map)[:, 0, ::-1]
    centres = np.indices((256 // _STEP,) * 3).reshape(3, -1).T * _STEP + _STEP / 2
    distances, levels = KDTree(colours).query(centres)
    return np.asarray(levels, np.uint8), np.asarray(distances)
