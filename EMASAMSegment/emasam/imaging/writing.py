"""Find lines of writing on any ground, even on tissue.

Ultrasound is blurred from side to side, so tissue's thin streaks all lie one way. Letters' go both ways.
"""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.video import Frame

Pixels = NDArray[Any]

_PLAIN, _FAINT = 45, 25  # grey levels between a stroke and both of its sides
_THICKEST, _SHORTEST, _TALLEST = 4, 5, 28  # a stroke's pixels
_WIDEST_GAP = 24
_LEAST_STROKES = 4
_MOST_RIDGES = 0.12  # of the frame. Only noise has more, and anything passes for letters in that.
_VIVID = 60  # levels between a pixel's channels


def find_writing(frame: Frame, within: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """The pixels of `frame` in and just around each line of writing, about 10 to 32 pixels high.

    Only the lines that reach `within` these pixels count.
    """
    grey = frame if frame.ndim == 2 else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    allowed, found = (~_doppler(frame)).view(np.uint8), np.zeros(grey.shape, bool)
    for scale in (1, 2):
        size = max(1, grey.shape[1] // scale), max(1, grey.shape[0] // scale)
        small, where = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (grey, allowed))
        for light_or_dark in (cv2.MORPH_TOPHAT, cv2.MORPH_BLACKHAT):
            upright, level = (
                cv2.morphologyEx(picture, light_or_dark, _box(1, _THICKEST + 1)) * counts
                for picture, counts in ((small, where), (cv2.transpose(small), cv2.transpose(where)))
            )
            if (upright > _PLAIN).mean() > _MOST_RIDGES:
                return np.zeros_like(found)
            _cover(found, within, scale * _lines(upright, level))
            # Writing runs up or down only at the sides. Elsewhere, layers along a caliper could pass for it.
            level[len(level) // 6 : len(level) * 5 // 6] = 0
            _cover(found.T, within.T, scale * _lines(level, upright))
    return found


def _cover(found: NDArray[np.bool_], within: NDArray[np.bool_], lines: NDArray[np.int32]) -> None:
    for x, y, width, height in lines.tolist():
        if not within[y : y + height, x : x + width].any():
            continue
        # Round and slanting letters have no upright stroke, and may stand at either end.
        aside, above = 2 * min(height, _WIDEST_GAP), min(height, _WIDEST_GAP) // 2
        found[max(0, y - above) : y + height + above, max(0, x - aside) : x + width + aside] = True


def _lines(ridges: Pixels, level_ridges: Pixels) -> NDArray[np.int32]:
    """The left, top, width and height of each row of upright strokes that has level ones among them.

    `level_ridges` are those of the transposed picture.
    """
    level = cv2.transpose(_strokes(level_ridges > _PLAIN, _SHORTEST - 2))
    plain = _strokes(ridges > _PLAIN, _SHORTEST) * cv2.dilate(level, _box(13, 13))
    starts = plain[:, 1:] > plain[:, :-1]
    if np.count_nonzero(starts) < _LEAST_STROKES:
        return np.empty((0, 4), np.int32)
    faint = _strokes(ridges > _FAINT, _SHORTEST - 1) * cv2.dilate(plain, _box(3, 4 * _WIDEST_GAP + 1))
    joined = cv2.morphologyEx(np.maximum(plain, faint), cv2.MORPH_CLOSE, _box(1, _WIDEST_GAP + 1))
    used = joined.any(axis=1)
    used[1:] |= used[:-1]  # most rows are empty, and one of them is enough to part two lines
    lines, boxes = (
        np.asarray(each, np.int32) for each in cv2.connectedComponentsWithStats(joined[used])[1:3]
    )
    boxes[1:, 1] = np.flatnonzero(used)[boxes[1:, 1]]
    rows, columns = np.nonzero(starts[used])
    places, crossed = np.unique(lines[rows, columns + 1] * len(ridges) + rows, return_counts=True)
    return boxes[np.unique(places[crossed >= _LEAST_STROKES] // len(ridges)), :4]


def _strokes(ridges: NDArray[np.bool_], shortest: int) -> Pixels:
    upright = cv2.morphologyEx(ridges.view(np.uint8), cv2.MORPH_OPEN, _box(shortest, 1))
    return upright * (1 - cv2.morphologyEx(upright, cv2.MORPH_OPEN, _box(_TALLEST + 1, 1)))


def _doppler(frame: Frame) -> NDArray[np.bool_]:
    """Around blots of colour, whose sharp edges can pass for strokes. A banner is too long to be one."""
    if frame.ndim == 2:
        return np.zeros(frame.shape, bool)
    red, green, blue = cv2.split(frame)
    vivid = cv2.max(cv2.absdiff(red, blue), cv2.absdiff(red, green)) > _VIVID
    _, parts, boxes, _ = cv2.connectedComponentsWithStats(vivid.view(np.uint8))
    blots = vivid & (boxes[:, 2:4] < np.array(vivid.shape[::-1]) / 2).all(axis=1)[parts]
    return cv2.dilate(cv2.erode(blots.view(np.uint8), _box(7, 7)), _box(41, 41)) > 0


def _box(height: int, width: int) -> Pixels:
    return np.ones((height, width), np.uint8)
