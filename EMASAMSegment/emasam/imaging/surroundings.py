"""What a thumbnail says about a lesion that cannot be seen: how its surroundings moved, and what covers it.

Lengths are in thumbnail pixels, and brightness is in grey levels. The sound comes from the top.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from emasam.imaging.motion import SIDE, Floats, Motion, Thumbnail

_CLEARANCE = 3  # kept from the lesion and from a shadow
_CLOUD = 30  # brighter than before
_SHADED = 0.55  # of a column's former brightness
_REACH, _REACH_ABOVE = 15, 8  # over which tissue's weight falls to 1/e. Skin moves with the probe.
_LEAST_TEXTURE = 6.0
_MISMATCH = 0.4  # mean squared difference in texture at which a place counts half
_MATCH = 0.3  # of the two textures' energy, which their difference stays under: a correlation of 0.7
_BLACK = 8.0  # added before brightnesses are divided
_DEPTH_BELOW = 25  # in which a shadow is looked for

Pixels = NDArray[np.bool_]


class Step(NamedTuple):
    """From one thumbnail to another."""

    shift: Floats
    """Across and down, of the tissue around the lesion."""
    agreement: float
    """The share of the clear tissue's texture that is in both, from 0 to 1."""
    seething: float
    """The change in the lesion's place that motion does not explain."""


class Echoes(NamedTuple):
    """How bright the lesion's place is. The first two are against the reference, whatever the gain."""

    inside: float
    below: float
    fall: float
    """The brightness below the lesion, over that of its brightest row. Gas lets little sound through."""
    beside: float
    """The brightness below the lesion, over that at the same depth on its darker side."""
    gain: float
    """The clear tissue's brightness against the reference."""


class Surroundings:
    """The tissue around the `lesion`'s expected place in `picture`.

    `reference` is the last picture that showed the lesion, moved so that the lesion lies in the same place.
    """

    def __init__(self, picture: Thumbnail, reference: NDArray[Any], lesion: Pixels) -> None:
        self._picture, self._reference, self._lesion = picture, reference, lesion
        rows = np.flatnonzero(lesion.any(axis=1))
        self._top, self._bottom = int(rows[0]), int(rows[-1])
        self._distance = cv2.distanceTransform((~lesion).view(np.uint8), cv2.DIST_L2, 3)
        self._radius = float(np.sqrt(lesion.sum() / np.pi))
        self._clear = ~self._spoilt()
        self._texture = self._texture_of(picture)

    def step_from(self, earlier: Thumbnail) -> Step:
        """What happened since `earlier`, judged on clear tissue alone."""
        motion = Motion.between(earlier, self._picture)
        before = self._texture_of(motion.carry(earlier))
        mismatch = _blurred((before - self._texture) ** 2, 2)
        energy = _blurred(before**2 + self._texture**2, 2)
        matching = mismatch < _MATCH * energy
        usable = cv2.erode(self._clear.view(np.uint8), np.ones((5, 5), np.uint8))
        above = np.maximum(0, self._top - np.arange(SIDE, dtype=np.float32))[:, None]
        weight = usable * np.exp(-self._distance / _REACH - above / _REACH_ABOVE)
        weight = weight / (1 + (mismatch / _MISMATCH) ** 2)
        # A layer shows only the motion across it, so each direction has weights of its own.
        shift = [
            -SIDE * _mean(motion.offsets[..., axis], weight * _blurred(slope**2, 2))
            for axis, slope in enumerate(np.gradient(self._texture)[::-1])
        ]
        # Next to the lesion, change may be the cloud's fringe.
        agreement = _mean(matching, energy * usable * np.minimum(self._distance / self._radius, 1) ** 2)
        change = motion.unexplained(earlier, self._picture, self._lesion).near
        return Step(np.array(shift, np.float32), agreement, change)

    def echoes(self) -> Echoes:
        gain = self._brightening(self._clear)
        columns = np.flatnonzero(self._lesion.any(axis=0))
        within = slice(max(0, self._top - _CLEARANCE), self._bottom + 1)
        deeper = slice(max(0, self._bottom - 1), self._bottom + _DEPTH_BELOW)
        brightest_row = _blurred(self._picture, 1.5)[within, columns].mean(axis=1).max() + _BLACK
        levels, former = (each[deeper].mean(axis=0) + _BLACK for each in (self._picture, self._reference))
        below = levels[columns].mean()
        # A cloud is wider than its lesion, so the sides begin some way off.
        aside = np.maximum(columns[0] - np.arange(SIDE), np.arange(SIDE) - columns[-1]) / self._radius
        flanks, is_left = (aside > 0.5) & (aside < 1.5), np.arange(SIDE) < columns[0]
        sides = [levels[side].mean() for side in (flanks & is_left, flanks & ~is_left) if side.any()]
        return Echoes(
            inside=self._brightening(self._lesion) / gain,
            below=float(below / former[columns].mean() / gain),
            fall=float(below / brightest_row),
            beside=float(below / min(sides, default=below)),
            gain=gain,
        )

    def _spoilt(self) -> Pixels:
        """The lesion's place, a cloud around it, all below those, and columns newly in shadow."""
        brighter = _blurred(self._picture - self._reference.astype(np.float32), 2) > _CLOUD
        cloud = (self._distance == 0) | (brighter & (self._distance < self._radius))
        spoilt = _and_below(cv2.dilate(cloud.view(np.uint8), np.ones((2 * _CLEARANCE + 1,) * 2, np.uint8)))
        lower = slice((self._top + self._bottom) // 2, None)
        shaded = self._picture[lower].sum(axis=0) < _SHADED * self._reference[lower].sum(axis=0)
        widened = np.convolve(shaded, np.ones(2 * _CLEARANCE + 1), "same") > 0
        spoilt[max(0, self._top - _CLEARANCE) :, widened] = True
        return spoilt

    def _texture_of(self, picture: NDArray[Any]) -> Floats:
        """The clear tissue's detail at an even contrast, which gain does not change."""
        detail = self._clear * (picture - self._local_mean(picture, 3))
        return detail / np.sqrt(self._local_mean(detail**2, 4) + _LEAST_TEXTURE**2)

    def _local_mean(self, values: NDArray[Any], sigma: float) -> Floats:
        return _blurred(values * self._clear, sigma) / (_blurred(self._clear, sigma) + 1e-3)

    def _brightening(self, where: Pixels) -> float:
        return (_mean(self._picture, where) + _BLACK) / (_mean(self._reference, where) + _BLACK)


def _and_below(pixels: NDArray[Any]) -> Pixels:
    return np.logical_or.accumulate(pixels, axis=0)


def _blurred(values: NDArray[Any], sigma: float) -> Floats:
    side = 2 * round(2 * sigma) + 1
    return np.asarray(cv2.GaussianBlur(values.astype(np.float32), (side, side), sigma), np.float32)


def _mean(values: NDArray[Any], weights: NDArray[Any]) -> float:
    """Zero where nothing has weight."""
    return float((values * weights).sum(dtype=np.float64) / (weights.sum(dtype=np.float64) + 1e-9))
