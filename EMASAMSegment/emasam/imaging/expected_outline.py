"""Where a lesion lies while bubbles or a shadow hide it.

Its last trusted outline moves with the clear tissue around it, never with what covers it. There is an answer
only while something does cover that place and the picture still shows the same plane: a lesion that is
missing from clear tissue has left the plane.

    expected = ExpectedOutline(thumbnail(frame, area), mask, area)
    so_far = [expected.advance(thumbnail(frame, area)) for frame in hidden_frames]
    in_hindsight = list(expected.bridge(thumbnail(next_frame, area), regained_mask))
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask
from emasam.imaging.motion import SIDE, Area, Floats, Thumbnail, is_frozen, share_covered
from emasam.imaging.surroundings import Echoes, Step, Surroundings

_RECENT = 4  # pictures. A change of plane that is spread over several shows only against the oldest.
_LEAST_IN_VIEW = 0.4  # of the lesion

# The least agreement of the clear tissue.
_WITH_LAST = 0.2
_WITH_OLDEST = 0.22
_TO_REGAIN = 0.5

_LEAST_GAIN = 0.6  # below which the probe has lost contact
_SEETHING, _SEETHING_AGREEMENT = 0.22, 0.4
_COVER_LASTS = 3  # frames, so that the outline does not flicker
_ABRUPT = 0.6  # a change that ends it at once

# The variance of the place, in squared thumbnail pixels.
_VARIANCE_PER_FRAME = 0.002
_VARIANCE_PER_CHANGE = 4.0  # times the squared share of the tissue that changed
_VARIANCE_PER_SHIFT = 0.3  # for each pixel travelled
_MARGIN = 3.0  # standard deviations
_GROWTH, _MOST_GROWTH = 0.12, 0.1  # of the margin, and of the lesion's radius


class Expected(NamedTuple):
    """Where a hidden lesion should be. It is never a seen outline, and must not be measured."""

    mask: Mask
    margin: float
    """How far outside `mask` the lesion may reach, in the video's pixels."""


class _Place(NamedTuple):
    """Since the trusted outline, in thumbnail pixels."""

    across: float = 0.0
    down: float = 0.0
    variance: float = 0.0

    def after(self, step: Step) -> "_Place":
        across, down = step.shift.tolist()
        doubt = _VARIANCE_PER_CHANGE * (1 - step.agreement) ** 2 + _VARIANCE_PER_SHIFT * np.hypot(
            across, down
        )
        return _Place(self.across + across, self.down + down, self.variance + float(doubt))


class ExpectedOutline:
    """Carries `mask`, trusted on `picture`, through the frames that follow, in either direction of time.

    `area` is what the thumbnails show. It keeps five thumbnails, and 32 bytes for each frame.
    """

    def __init__(self, picture: Thumbnail, mask: Mask, area: Area) -> None:
        self._reference, self._mask, self._area = picture, mask, area
        self._recent = [(picture, _Place())]
        self._lost = False
        self._seethed = False
        self._since_covered = _COVER_LASTS + 1
        self._path = bytearray()  # each frame's place, and whether it had an answer

    def advance(self, picture: Thumbnail) -> Expected | None:
        """The answer for the next frame, whose thumbnail is `picture`."""
        if self._lost or not is_frozen(self._recent[-1][0], picture):
            self._follow(picture)
        place = self._recent[-1][1]
        place = place._replace(variance=place.variance + _VARIANCE_PER_FRAME * (len(self._places()) + 1))
        shown = not self._lost and self._since_covered <= _COVER_LASTS
        self._path += np.array([*place, shown], np.float64).tobytes()
        return self._drawn([(1, self._mask, np.array(place[:2]))], place.variance) if shown else None

    def bridge(self, picture: Thumbnail, mask: Mask) -> Iterator[Expected | None]:
        """Better answers for all the frames given to `advance`, in order, from both ends of the gap.

        `mask` is the lesion as seen again on the frame after them, whose thumbnail is `picture`. If the plane
        was lost on the way there, the far end says nothing, and the answers are those of `advance`.
        """
        places, end = self._places().copy(), self._place_on(picture) if mask else None
        if end is None:
            for *shift, variance, shown in places:
                yield self._drawn([(1, self._mask, np.array(shift))], variance) if shown else None
            return
        total = end.variance + _VARIANCE_PER_FRAME * (len(places) + 1)
        travelled = (_centre(mask) - _centre(self._mask)) / self._cell
        drift = travelled - end[:2]
        for *shift, variance, shown in places:
            # A Brownian bridge: the drift that the far end reveals arose where the doubt did.
            share = min(1.0, variance / total)
            moved = shift + share * drift
            ends = [(1 - share, self._mask, moved), (share, mask, moved - travelled)]
            yield self._drawn(ends, variance * (1 - share)) if shown else None

    @property
    def _cell(self) -> NDArray[np.float64]:
        """A thumbnail pixel's width and height, in the video's pixels."""
        return np.subtract(self._area[2:], self._area[:2]) / SIDE

    def _places(self) -> NDArray[np.float64]:
        return np.frombuffer(self._path, np.float64).reshape(-1, 4)

    def _follow(self, picture: Thumbnail) -> None:
        (oldest, _), (last, place) = self._recent[0], self._recent[-1]
        around = self._surroundings(picture, place)
        if around is None:
            self._lose()
            return
        step, echoes = around.step_from(last), around.echoes()
        in_shadow = _is_new_shadow(echoes)
        if self._lost:
            same_plane = in_shadow and step.agreement >= _TO_REGAIN
        else:
            # A new shadow in just that place speaks for the plane, even if a fast sweep changes the tissue.
            same_plane = step.agreement >= _WITH_LAST and (
                in_shadow or around.step_from(oldest).agreement >= _WITH_OLDEST
            )
        if not same_plane or echoes.gain < _LEAST_GAIN:
            self._lose()
            return
        seethes = step.seething > _SEETHING and step.agreement > _SEETHING_AGREEMENT
        covered = in_shadow or _is_gas(echoes, seethes and self._seethed)
        self._lost, self._seethed = False, seethes
        waited = 1 if step.seething < _ABRUPT else _COVER_LASTS + 1
        self._since_covered = 0 if covered else self._since_covered + waited
        self._recent = [*self._recent, (picture, place.after(step))][-_RECENT:]

    def _lose(self) -> None:
        """Only the picture from before the trouble is kept, in case the probe comes back to it."""
        self._lost, self._recent = True, self._recent[:1]

    def _place_on(self, picture: Thumbnail) -> _Place | None:
        last, place = self._recent[-1]
        around = None if self._lost else self._surroundings(last, place)
        if around is None:
            return None
        # Looking back from the far end, because only the hidden frame shows which tissue is clear.
        step = around.step_from(picture)
        return place.after(step._replace(shift=-step.shift)) if step.agreement >= _WITH_LAST else None

    def _surroundings(self, picture: Thumbnail, place: _Place) -> Surroundings | None:
        """None once the lesion has left the picture."""
        shift = np.array([[1, 0, place.across], [0, 1, place.down]])
        whole = share_covered(self._mask, self._area)
        lesion = cv2.warpAffine(whole, shift, (SIDE, SIDE))
        if lesion.sum() <= _LEAST_IN_VIEW * whole.sum():
            return None
        reference = cv2.warpAffine(self._reference, shift, (SIDE, SIDE), borderMode=cv2.BORDER_REPLICATE)
        return Surroundings(picture, reference, lesion >= lesion.max() / 2)

    def _drawn(self, ends: list[tuple[float, Mask, NDArray[Any]]], variance: float) -> Expected | None:
        """The weighted mean of the shapes of `ends`: each a weight, a mask, and its shift."""
        margin = _MARGIN * float(np.sqrt(variance * self._cell.prod()))
        radius = sum(weight * np.sqrt(mask.area / np.pi) for weight, mask, _ in ends)
        # An outline that is a little off overlaps the lesion more if it is a little larger.
        growth = min(_GROWTH * margin, _MOST_GROWTH * radius)
        masks = [_moved(mask, shift * self._cell) for _, mask, shift in ends]
        boxes, room = np.array([mask.box for mask in masks]), int(growth) + 2
        x0, y0 = (boxes[:, :2].min(axis=0) - room).tolist()
        x1, y1 = (boxes[:, 2:].max(axis=0) + room).tolist()
        depths = [_signed_distance(mask.within((x0, y0, x1, y1))) for mask in masks]
        depth = np.average(depths, axis=0, weights=[weight for weight, _, _ in ends])
        mask = _clipped(Mask.from_array(depth > -growth, x0, y0), self._area)
        return Expected(mask, margin) if mask else None


def _is_new_shadow(echoes: Echoes) -> bool:
    """Cast by gas in the lesion, or by a needle or a rib above it."""
    return (echoes.below < 0.7 and echoes.fall < 0.3) or (echoes.below < 0.6 and echoes.inside < 0.5)


def _is_gas(echoes: Echoes, seethes: bool) -> bool:
    """Only one sign needs the reference, since the last trusted picture may hold half of the cloud."""
    return echoes.fall < 0.2 or (
        echoes.fall < 0.55 and (seethes or echoes.beside < 0.7 or echoes.inside > 1.8)
    )


def _moved(mask: Mask, shift: NDArray[Any]) -> Mask:
    return Mask(mask.x + round(shift[0]), mask.y + round(shift[1]), mask.pixels)


def _clipped(mask: Mask, area: Area) -> Mask:
    return Mask.from_array(mask.within(area), *area[:2])


def _centre(mask: Mask) -> NDArray[np.float64]:
    return np.argwhere(mask.pixels).mean(axis=0)[::-1] + mask.box[:2]


def _signed_distance(pixels: NDArray[np.bool_]) -> Floats:
    """To the outline, and positive inside it."""
    inside, outside = (
        cv2.distanceTransform(side.view(np.uint8), cv2.DIST_L2, 5) for side in (pixels, ~pixels)
    )
    return np.where(pixels, inside - 0.5, 0.5 - outside).astype(np.float32)
