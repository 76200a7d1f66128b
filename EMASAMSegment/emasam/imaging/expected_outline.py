"""Where a lesion lies while bubbles or a shadow hide it.

Its last trusted outline moves with the clear tissue around it, never with what covers it. There is an answer
only while something does cover that place and the picture still shows the same plane: a lesion that is
missing from clear tissue has left the plane.

    expected = ExpectedOutline(thumbnail(frame, area), mask, area, find_cover)
    so_far = [expected.advance(thumbnail(frame, area)) for frame in hidden_frames]
    in_hindsight = list(expected.bridge(thumbnail(next_frame, area), regained_mask))
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask
from emasam.imaging.motion import Area, Floats, Thumbnail, is_frozen, share_covered
from emasam.imaging.surroundings import GRID, Step, cell_size, on_grid, shifted_within, step_between

CoverFinder = Callable[[Thumbnail, Thumbnail, Thumbnail], Floats]
"""From the trusted, the last and the present picture to the chance that each cell of the grid is covered."""
Vector = NDArray[np.float64]

# Shares of the lesion.
_LEAST_IN_VIEW = 0.2
_COVERED, _STILL_COVERED = 0.5, 0.25

_SAME_PLANE, _SURELY_SAME_PLANE = 0.25, 0.45  # the clear tissue's agreement
_LONGEST_UNCOVERED = 15  # frames. After that, a slow sweep could lead anywhere without a jump.
_COVER_LASTS, _COVER_CHANGE = 4, 30  # frames, unless a cell changes by as many grey levels
_PULL = 0.25  # of the way to the covered part's centre, on each frame

# The variance of the place, in squared cells.
_VARIANCE_PER_FRAME = 0.0001
_VARIANCE_PER_CHANGE = 0.25  # times the squared share of the tissue that changed
_VARIANCE_PER_SHIFT = 0.075  # for each cell travelled
_MARGIN = 3.0  # standard deviations
_GROWTH, _MOST_GROWTH = 0.15, 0.2  # of the margin, and of the lesion's radius


class Expected(NamedTuple):
    """Where a hidden lesion should be. It is never a seen outline, and must not be measured."""

    mask: Mask
    margin: float
    """How far outside `mask` the lesion may reach, in the video's pixels."""


class _Place(NamedTuple):
    """Since the trusted outline, in cells."""

    shift: Vector
    variance: float

    def after(self, step: Step) -> "_Place":
        doubt = _VARIANCE_PER_CHANGE * (1 - step.agreement) ** 2 + _VARIANCE_PER_SHIFT * np.hypot(*step.shift)
        return _Place(self.shift + step.shift, self.variance + float(doubt))


class _View(NamedTuple):
    cells: NDArray[np.uint8]
    cover: Floats


class ExpectedOutline:
    """Carries `mask`, trusted on `picture`, through the frames that follow, in either direction of time.

    `area` is what the thumbnails show. It keeps a few thumbnails, and 32 bytes for each frame.
    """

    def __init__(self, picture: Thumbnail, mask: Mask, area: Area, find_cover: CoverFinder) -> None:
        self._trusted = self._last = picture
        self._mask, self._area, self._find_cover = mask, area, find_cover
        self._cell = cell_size(area)
        self._lesion, self._shapes = on_grid(share_covered(mask, area)), _Shapes(mask, mask)
        # The last view that was surely of the lesion's plane, and the last that was searched for cover.
        self._anchor = self._searched = _View(on_grid(picture), np.zeros((GRID, GRID), np.float32))
        self._place = _Place(np.zeros(2), 0.0)
        self._is_following = True
        self._is_shown = self._was_ever_shown = False
        self._since_shown = self._since_searched = 0
        self._path = bytearray()  # each frame's shift and variance, and whether it had an answer

    def advance(self, picture: Thumbnail) -> Expected | None:
        """The answer for the next frame, whose thumbnail is `picture`."""
        if not is_frozen(self._last, picture):
            self._follow(picture)
            self._last = picture
        variance = self._place.variance + _VARIANCE_PER_FRAME * (len(self._places()) + 1)
        self._path += np.array([*self._place.shift, variance, self._is_shown]).tobytes()
        return self._drawn(self._shapes, 0, self._place.shift, variance) if self._is_shown else None

    def bridge(self, picture: Thumbnail, mask: Mask) -> Iterator[Expected | None]:
        """Better answers for all the frames given to `advance`, in order, from both ends of the gap.

        `mask` is the lesion as seen again on the frame after them, whose thumbnail is `picture`. If the plane
        was lost on the way there, the far end says nothing, and the answers are those of `advance`.
        """
        places = self._places().copy()
        step = self._step_to(_View(on_grid(picture), self._anchor.cover))
        shapes, drift, total = self._shapes, np.zeros(2), np.inf
        if mask and step and step.agreement >= _SURELY_SAME_PLANE:
            end, shapes = self._place.after(step), _Shapes(self._mask, mask)
            drift = shapes.travelled / self._cell - end.shift
            total = end.variance + _VARIANCE_PER_FRAME * (len(places) + 1)
        for *shift, variance, shown in places:
            # A Brownian bridge: the drift that the far end reveals arose where the doubt did.
            share = variance / total
            yield self._drawn(shapes, share, shift + share * drift, variance * (1 - share)) if shown else None

    def uncovered(self, picture: Thumbnail) -> Mask | None:
        """Where the lesion should be seen on `picture`, a coming frame, if its cover has just lifted."""
        if not (self._was_ever_shown and self._is_following and self._since_shown <= _LONGEST_UNCOVERED):
            return None
        cover = self._find_cover(self._trusted, self._last, picture)
        step = self._step_to(_View(on_grid(picture), cover))
        if step is None or step.agreement < _SURELY_SAME_PLANE:
            return None
        place = self._place.after(step)
        lesion = self._lesion_at(place)
        if np.vdot(lesion, cover) >= _STILL_COVERED * lesion.sum():
            return None
        expected = self._drawn(self._shapes, 0, *place)
        return expected.mask if expected else None

    def _places(self) -> Vector:
        return np.frombuffer(self._path, np.float64).reshape(-1, 4)

    def _view(self, picture: Thumbnail) -> _View:
        """The search for cover is the dear part, so its answer serves until the picture changes."""
        cells = on_grid(picture)
        self._since_searched += 1
        change = cv2.blur(cv2.absdiff(cells, self._searched.cells), (2, 2)).max()
        if change > _COVER_CHANGE or self._since_searched >= _COVER_LASTS:
            return self._search(self._last, picture)
        return _View(cells, self._searched.cover)

    def _search(self, last: Thumbnail, picture: Thumbnail) -> _View:
        self._searched = _View(on_grid(picture), self._find_cover(self._trusted, last, picture))
        self._since_searched = 0
        return self._searched

    def _follow(self, picture: Thumbnail) -> None:
        view, enough = self._view(picture), _STILL_COVERED if self._is_shown else _COVERED
        self._since_shown += 1
        may_be_uncovered = self._is_following and self._since_shown <= _LONGEST_UNCOVERED
        step = self._step_to(view) if may_be_uncovered or view.cover.max() > _COVERED else None
        self._is_following = self._is_shown = False
        if step is None:
            return
        if step.agreement < _SURELY_SAME_PLANE:  # so much has changed that it could pass for a seething cloud
            view, enough = self._search(picture, picture), _COVERED
        place = self._place.after(step)
        lesion = self._lesion_at(place)
        if lesion.sum() <= _LEAST_IN_VIEW * self._lesion.sum():
            return
        if np.vdot(lesion, view.cover) > enough * lesion.sum():
            # No part of a hidden lesion lies in the clear, which bounds the drift however long it hides.
            pull = _centre(lesion * np.minimum(view.cover / _COVERED, 1)) - _centre(lesion)
            place = place._replace(shift=place.shift + _PULL * pull)
            self._is_shown, self._was_ever_shown, self._since_shown = True, True, 0
        if self._is_shown or may_be_uncovered:
            self._anchor, self._place, self._is_following = view, place, True

    def _step_to(self, view: _View) -> Step | None:
        """From the anchor. None if `view` is of another plane."""
        cover = np.maximum(self._anchor.cover, view.cover)
        step = step_between(self._anchor.cells, view.cells, cover, self._lesion_at(self._place))
        return step if step.agreement >= (_SAME_PLANE if self._is_following else _SURELY_SAME_PLANE) else None

    def _lesion_at(self, place: _Place) -> Floats:
        move = np.column_stack([np.eye(2), place.shift])
        return np.asarray(cv2.warpAffine(self._lesion, move, (GRID, GRID)), np.float32)

    def _drawn(self, shapes: "_Shapes", share: float, shift: Vector, variance: float) -> Expected | None:
        margin = _MARGIN * float(np.sqrt(variance * self._cell.prod()))
        # An outline that is a little off overlaps the lesion more if it is a little larger.
        mask = shifted_within(shapes.between(share, _GROWTH * margin), shift * self._cell, self._area)
        return Expected(mask, margin) if mask else None


class _Shapes:
    """Those between the masks `first` and `last`, with the last one's centre laid on the first one's."""

    def __init__(self, first: Mask, last: Mask) -> None:
        centres = [_centre(mask.pixels.astype(np.uint8)) + mask.box[:2] for mask in (first, last)]
        self.travelled = centres[1] - centres[0]
        masks = first, Mask(last.x - round(self.travelled[0]), last.y - round(self.travelled[1]), last.pixels)
        self._most_growth = _MOST_GROWTH * np.sqrt((first.area + last.area) / 2 / np.pi)
        boxes, room = np.array([mask.box for mask in masks]), int(self._most_growth) + 2
        self._x, self._y = (boxes[:, :2].min(axis=0) - room).tolist()
        x1, y1 = (boxes[:, 2:].max(axis=0) + room).tolist()
        self._depths = [_signed_distance(mask.within((self._x, self._y, x1, y1))) for mask in masks]

    def between(self, share: float, growth: float) -> Mask:
        """The shape `share` of the way to the last, grown by `growth` pixels."""
        first, last = self._depths
        depth = cv2.addWeighted(first, 1 - share, last, share, min(growth, self._most_growth))
        return Mask.from_array(depth > 0, self._x, self._y)


def _centre(weights: NDArray[np.uint8] | Floats) -> Vector:
    moments = cv2.moments(weights)
    return np.array([moments["m10"], moments["m01"]]) / moments["m00"]


def _signed_distance(pixels: NDArray[np.bool_]) -> Floats:
    """To the outline, and positive inside it."""
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (pixels, ~pixels)
    )
    return np.where(pixels, inside - 0.5, 0.5 - outside).astype(np.float32)
