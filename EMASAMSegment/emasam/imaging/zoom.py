"""Where a video's depth or zoom changes, since a pixel size that was measured by hand ends there.

A change shows in two ways: the tissue is suddenly the same at another scale, or the ticks of the scanner's
depth scale move.
"""

from collections import deque
from collections.abc import Iterator
from statistics import median
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.listener import LOG, Listener
from emasam.core.pixels import Frame, brightest_channel
from emasam.core.video import Video
from emasam.imaging.scan_area import find_scan_area

Floats = NDArray[np.float32]

_SIDE = 128
_BLANK = 3.0  # grey levels of contrast. Scanners show nothing for a moment while they change depth.
_JUMP = 1.5  # times the usual difference between two frames
_LEAST_JUMP = 0.1
_SCALES = 1.03 ** -np.arange(1, 32)
_PRESSED = 0.9  # pressing with the probe can shrink the tissue's height this far from one frame to the next
_LEAST_MATCH = 0.5
_BETTER = 0.6  # of the mismatch that is left with no change of scale
_STRONG_EDGE = 0.6  # of the strongest
_EDGE_WIDTH = 17
_LEAST_REST = 0.1  # of the picture
_FLAT = 0.5  # grey levels
_TICK_CONTRAST = 60
_LEAST_TICKS = 2
_STRIP = 0.03  # of the frame's width


def steady_frames(video: Video, frame: int, listener: Listener = LOG) -> range:
    """The frames of `video` around `frame` that have its depth and zoom. `listener` hears of progress."""
    start = 0
    for change in zoom_changes(video, listener):
        if change > frame:
            return range(start, change)
        start = change
    return range(start, len(video))


def zoom_changes(video: Video, listener: Listener = LOG) -> Iterator[int]:
    """The first frame of `video` after each change. `listener` hears of progress."""
    watch = ZoomWatch(video)
    for index in range(len(video)):
        is_change = watch.is_change(video.read(index))
        listener.progress(index + 1, len(video))
        if is_change:
            yield index


class ZoomWatch:
    """Takes frames in their order. Their screen is laid out like `video`'s."""

    def __init__(self, video: Video) -> None:
        area = find_scan_area(video)
        self._box = area.box if area else (0, 0, video.info.width, video.info.height)
        self._margin = ~area.to_array(*video.info.shape[1:]) if area else None
        self._recent: deque[float] = deque([0.0], 9)
        self._last: tuple[Frame, Floats] | None = None

    def is_change(self, frame: Frame) -> bool:
        """Whether `frame` is the first after a change."""
        (x0, y0, x1, y1), screen = self._box, brightest_channel(frame)
        tissue = _texture(screen[y0:y1, x0:x1])
        if tissue.std() < _BLANK:
            return False
        last, self._last = self._last, (screen, tissue)
        if last is None:
            return False
        difference = 1 - _match(last[1], tissue)
        is_jump = difference > max(_LEAST_JUMP, _JUMP * median(self._recent))
        self._recent.append(difference)
        return (is_jump and _is_rescaled(last[1], tissue)) or _have_ticks_moved(last[0], screen, self._margin)


def _texture(picture: Frame) -> Floats:
    """Without speckle, and without the fall of brightness with depth, which fits at any scale."""
    small = cv2.resize(picture, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA).astype(np.float32)
    return np.subtract(cv2.GaussianBlur(small, (0, 0), 0.8), cv2.blur(small, (15, 15)))


def _match(picture: Floats, part: NDArray[Any]) -> float:
    """The correlation where `part` fits best."""
    return float(cv2.matchTemplate(picture, part, cv2.TM_CCOEFF_NORMED).max())


def _is_rescaled(before: Floats, after: Floats) -> bool:
    """Whether the middle of one fits the other far better once it is shrunk, perhaps only in height."""
    pairs = [(before, _middle(after)), (after, _middle(before))]
    # With room to each side, or a quick slide of the probe would fit better once it is shrunk.
    pairs = [(np.pad(picture, _SIDE // 8), part) for picture, part in pairs if part.std() >= _BLANK]
    if not pairs:
        return False
    unscaled = max(_match(picture, part) for picture, part in pairs)
    shrunk = (
        (picture, cv2.resize(part, None, fx=across, fy=scale, interpolation=cv2.INTER_AREA))
        for picture, part in pairs
        for scale in _SCALES
        for across in ((scale, 1) if scale < _PRESSED else (scale,))
    )
    best = max(shrunk, key=lambda pair: _match(*pair))
    scaled = _match(*best)
    return scaled > _LEAST_MATCH and 1 - scaled < _BETTER * (1 - unscaled) and _fits_throughout(*best)


def _fits_throughout(picture: Floats, part: NDArray[Any]) -> bool:
    """Whether `part` also fits away from its strongest edges. One lesion that grows looks zoomed at those."""
    x, y = cv2.minMaxLoc(cv2.matchTemplate(picture, part, cv2.TM_CCOEFF_NORMED))[3]
    under = picture[y : y + part.shape[0], x : x + part.shape[1]]
    edges = (np.abs(part) > _STRONG_EDGE * np.abs(part).max()).astype(np.uint8)
    rest = cv2.dilate(edges, np.ones((_EDGE_WIDTH, _EDGE_WIDTH), np.uint8)) == 0
    if rest.mean() < _LEAST_REST:  # the edges are all over the picture
        return True
    both = np.array([part[rest], under[rest]])
    return bool(both.std(axis=1).min() > _FLAT and np.corrcoef(both)[0, 1] > _LEAST_MATCH)


def _middle(tissue: Floats) -> Floats:
    return tissue[_SIDE // 8 : -_SIDE // 8, _SIDE // 8 : -_SIDE // 8]


def _have_ticks_moved(before: Frame, after: Frame, margin: NDArray[np.bool_] | None) -> bool:
    """Whether small marks have both gone and come along one upright line in the `margin` of the screen."""
    if margin is None:
        return False
    gone, come = (
        (cv2.subtract(one, other) > _TICK_CONTRAST) & margin
        for one, other in ((before, after), (after, before))
    )
    if not (gone.any() and come.any()):
        return False
    height, width = margin.shape
    strip = max(4, round(_STRIP * width))
    for x in range(0, width, strip // 2):
        rows = [marks[:, x : x + strip].any(axis=1) for marks in (gone, come)]
        if (rows[0] & rows[1]).sum() > min(rows[0].sum(), rows[1].sum()) / 2:
            continue  # text has changed where it stands
        ticks = [np.flatnonzero(each[1:] & ~each[:-1]) for each in rows]
        if all(len(at) >= _LEAST_TICKS and np.ptp(at) > height / 5 for at in ticks):
            return True
    return False
