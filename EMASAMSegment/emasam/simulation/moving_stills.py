"""Labelled stills set in motion, as if the probe were sweeping through the target.

Motion alone would be far easier to follow than real video. So the speckle also renews itself, the target
grows and shrinks, and the anatomy melts into that of another still.
"""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.simulation.texture import Field, ramp, smooth_noise

_GRID = 48  # the warp is smooth, so it is worked out at this many places a side
_GRAIN = 1.8  # pixels; finer detail counts as speckle


@dataclass(frozen=True)
class Target:
    """Something to outline in a picture."""

    image: Frame
    mask: Mask

    @property
    def extent(self) -> Field:
        """The width and height of its box, as shares of the picture's."""
        return np.divide(self.mask.pixels.shape, self.image.shape[:2])[::-1]


class Warp:
    """Where each pixel of a square frame comes from, as the probe drifts and the tissue gives."""

    def __init__(self, target: Target, field_of_view: Field, size: int, rng: np.random.Generator) -> None:
        """`field_of_view` is the width and height to show, as shares of the picture's."""
        x0, y0, x1, y1 = target.mask.box
        sides = np.array(target.image.shape[1::-1])
        view = np.maximum(field_of_view, 1.08 * target.extent)
        low, high = np.array([x0, y0]) / sides, np.array([x1, y1]) / sides
        # As much of the picture as can be, and all of the target.
        corner = np.clip(rng.random(2) * (1 - view), high - 0.97 * view, low - 0.03 * view)
        self._centre, self._radii = ((low + high) / 2 - corner) / view, target.extent / view / 2
        self._size, self._mirrored, self._tilt = size, rng.random() < 0.5, rng.normal(0, 0.08)
        self._speeds, self._phases = rng.uniform(0.4, 1.6, 12), rng.uniform(0, 2 * np.pi, 12)
        self._reach = rng.uniform(0.2, 1, 12) * rng.uniform(0.5, 1.3)
        self._bends = np.stack([smooth_noise(rng, (_GRID, _GRID), (cell, cell)) for cell in (16, 16, 7, 7)])
        self._bent = rng.normal(0, 0.4, 4)

    def places(self, time: float) -> Field:
        """(2, grid, grid): x and y in half boxes from the target's centre. A time of 1 is a large step."""
        path = self._reach * (np.sin(self._speeds * time + self._phases) - np.sin(self._phases))
        across, down, turn, zoom, swell, stretch, shear, drag = path[:8]
        y, x = (np.mgrid[:_GRID, :_GRID] + 0.5) / _GRID
        centre = self._centre + np.array([0.13 * across, 0.04 * down])
        x, y = (1 - x if self._mirrored else x) - centre[0], y - centre[1]
        bends = self._bends * ((path[8:] + self._bent) * [0.02, 0.015, 0.007, 0.006])[:, None, None]
        x, y, angle = x + bends[0] + bends[2], y + bends[1] + bends[3], self._tilt + 0.07 * turn
        x, y = (x - (angle + 0.1 * shear) * y) / self._radii[0], (y + angle * x) / self._radii[1]
        nearness = np.exp(-(x**2 + y**2) / 8)
        growth = np.clip(0.4 * swell + 0.22 * stretch * np.array([1, -1]), -0.7, 1)
        places = np.stack([x + 0.3 * drag * nearness, y]) * np.exp(nearness * growth[:, None, None])
        return places * np.exp(0.05 * zoom)

    def sample(self, layer: Frame, around: Mask, places: Field, mirror_beyond: bool = False) -> Frame:
        """`layer` at `places`, which count from the box of `around`."""
        x0, y0, x1, y1 = around.box
        columns, rows = (
            self.enlarged((low + high + axis * (high - low)) / 2 - 0.5)
            for axis, low, high in ((places[0], x0, x1), (places[1], y0, y1))
        )
        border = cv2.BORDER_REFLECT if mirror_beyond else cv2.BORDER_CONSTANT
        return np.asarray(cv2.remap(layer, columns, rows, cv2.INTER_LINEAR, borderMode=border), np.uint8)

    def coverage(self, target: Target, places: Field, mask: Mask | None = None) -> Frame:
        """From 0 to 255: the target's mask, or another `mask` of its picture."""
        whole = (target.mask if mask is None else mask).to_array(*target.image.shape[:2])
        return self.sample(whole.astype(np.uint8) * 255, target.mask, places)

    def enlarged(self, grid: Field) -> Field:
        return cv2.resize(grid.astype(np.float32), (self._size, self._size))


def melt(first: Frame, second: Frame, share: Field) -> Frame:
    """Blend two grey pictures, without the blur that averaging gives to speckle."""
    mixed = np.zeros(first.shape, np.float32)
    for picture, weight in ((first.astype(np.float32), 1 - share), (second.astype(np.float32), share)):
        smooth = cv2.GaussianBlur(picture, (7, 7), _GRAIN)
        mixed += weight * smooth + np.sqrt(weight.clip(0)) * (picture - smooth)
    return mixed.clip(0, 255).astype(np.uint8)


def renew_speckle(picture: Frame, share: float, rng: np.random.Generator) -> Frame:
    """Replace a share of a grey picture's speckle."""
    levels = picture.astype(np.float32)
    smooth = cv2.GaussianBlur(levels, (7, 7), _GRAIN)
    detail = levels - smooth
    fresh = 1.25 * cv2.blur(abs(detail), (11, 11)) * _fresh_speckle(len(picture), rng)
    return (smooth + (1 - share**2) ** 0.5 * detail + share * fresh).clip(0, 255).astype(np.uint8)


def random_shape(shape: tuple[int, ...], rng: np.random.Generator) -> Mask:
    """A round, lobed or long blob, somewhere in a picture of this shape."""
    y, x = np.mgrid[0 : 1 : _GRID * 1j, 0 : 1 : _GRID * 1j]
    radius, length, angle = np.exp(rng.uniform(-3, -1.4)), np.exp(rng.uniform(0, 0.7)), rng.normal(0, 0.5)
    x, y = x - rng.uniform(0.2, 0.8), y - rng.uniform(0.15, 0.65)
    x, y = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    lumps = rng.uniform(0, 0.35) * smooth_noise(rng, x.shape, (max(3, radius * _GRID),) * 2)
    distance = np.hypot(x / length, (y - rng.normal(0, 0.3) * x**2 / radius / length) * length) / radius
    depth = 1 - distance + lumps * ramp(2 * distance)
    depth.flat[distance.argmin()] = 1
    return Mask.from_array(cv2.resize(depth, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC) > 0)


def _fresh_speckle(size: int, rng: np.random.Generator) -> Field:
    top, left = rng.integers(size, size=2)
    return _speckle_sheet(size)[top : top + size, left : left + size]


@cache
def _speckle_sheet(size: int) -> Field:
    sheet = smooth_noise(np.random.default_rng(0), (2 * size, 2 * size), (1.7, 3.2))
    return sheet / sheet.std()
