"""A cross-section of the neck through one thyroid lobe, as the grey level of each tissue."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from emasam.simulation.texture import Field, coordinates, ramp, smooth_noise


@dataclass(frozen=True)
class Blob:
    """An ellipse with a gently lobed edge, in pixels."""

    x: float
    y: float
    rx: float
    ry: float
    lobes: tuple[tuple[float, float], ...] = ()
    """Size and phase of the edge's second, third and further harmonics."""

    def distance(self, x: Field, y: Field) -> Field:
        """0 at the centre and 1 on the edge."""
        u, v = (x - self.x) / self.rx, (y - self.y) / self.ry
        angle = np.arctan2(v, u)
        waves = (size * np.cos(k * angle + phase) for k, (size, phase) in enumerate(self.lobes, 2))
        return np.sqrt(u * u + v * v) / (1 + sum(waves))


class Anatomy:
    """Skin, fat, strap muscles, the gland with its nodule, the windpipe, and two vessels."""

    def __init__(self, rng: np.random.Generator, width: int, height: int) -> None:
        self._rng, self._width, self._height = rng, width, height
        self._x, self._y = coordinates((0, 0, width, height))
        # On a small frame the nodule takes a larger share, so that it still has enough pixels to be tracked.
        side = min(width, 1.5 * height)
        radius = max(0.055 * side, min(19, 0.1 * side)) * rng.uniform(0.9, 1.1)
        self.nodule = Blob(
            width * rng.uniform(0.46, 0.52),
            height * rng.uniform(0.46, 0.51),
            radius,
            radius * rng.uniform(0.72, 0.92),
            tuple((rng.uniform(0.01, 0.045), rng.uniform(0, 2 * np.pi)) for _ in range(4)),
        )
        self.levels = self._layers()
        """The mean grey level of each pixel, before speckle."""
        self._add_gland()
        self._add_windpipe()
        self._add_vessel(Blob(0.8 * width, height * rng.uniform(0.5, 0.56), 0.95 * radius, 0.88 * radius))
        self._add_vessel(Blob(0.93 * width, 0.39 * height, 0.07 * width, 0.035 * height))
        self._paint(self.nodule, rng.uniform(52, 68) + 7 * self._noise(0.025, 0.025), softness=0.16)
        self.levels *= 1 - 0.45 * ramp((self._y / height - 0.55) / 0.5)  # the sound fades with depth
        self.levels = ndimage.gaussian_filter(self.levels, (height / 900, width / 450))

    def _noise(self, deep: float, wide: float) -> Field:
        cell = max(1.5, deep * self._height), max(1.5, wide * self._width)
        return smooth_noise(self._rng, (self._height, self._width), cell)

    def _layers(self) -> Field:
        x, y = self._x / self._width, self._y / self._height
        sag = 0.05 * np.sin(4.5 * x + self._rng.uniform(3.6, 4.4)) + 0.012 * self._noise(0.12, 0.14)
        depth = y + sag * ramp(y / 0.3)
        depths, greys = np.transpose(_LAYERS)
        levels = np.interp(depth, depths, greys).astype(np.float32)
        rows = np.clip(depth * self._height, 0, self._height - 1).astype(int)
        fibres = np.take_along_axis(self._noise(0.007, 0.05) + 0.6 * self._noise(0.02, 0.1), rows, axis=0)
        return levels + 9 * fibres + 24 * np.maximum(fibres - 0.7, 0)

    def _add_gland(self) -> None:
        width, height = self._width, self._height
        lobe = Blob(0.5 * width, 0.52 * height, 0.235 * width, 0.225 * height, ((0.02, 1.5), (0.05, 0.8)))
        isthmus = Blob(0.17 * width, 0.385 * height, 0.3 * width, 0.065 * height)
        apart = [blob.distance(self._x, self._y) for blob in (lobe, isthmus)]
        distance = -np.logaddexp(-4 * apart[0], -4 * apart[1]) / 4 + 0.012 * self._noise(0.05, 0.05)
        tissue = self._rng.uniform(122, 138) + 4 * self._noise(0.03, 0.04) + 3 * self._noise(0.01, 0.012)
        self.levels += (tissue - self.levels) * ramp((1 - distance) / 0.06)
        self.levels += 48 * self._interface(distance, 0.03)

    def _add_windpipe(self) -> None:
        pipe = Blob(0.13 * self._width, 0.66 * self._height, 0.145 * self._width, 0.215 * self._height)
        # Air lets no sound through, so all below the front wall is dark.
        distance = pipe.distance(self._x, np.minimum(self._y, pipe.y))
        self.levels += (24 + 0.12 * self.levels - self.levels) * ramp((1 - distance) / 0.1)
        for ring, echo in ((0.86, 150), (0.68, 40), (0.5, 18)):
            self.levels += echo * self._interface(distance / ring, 0.04) * ramp((pipe.y - self._y) / pipe.ry)

    def _add_vessel(self, vessel: Blob) -> None:
        # Blood absorbs little, so the tissue behind it is brighter.
        behind = ramp(1.5 - 1.5 * abs(self._x - vessel.x) / vessel.rx) * ramp(
            (self._y - vessel.y) / vessel.ry
        )
        self.levels += 16 * behind
        distance = self._paint(vessel, 40 + 4 * self._noise(0.02, 0.04), softness=0.12)
        self.levels += 70 * self._interface(distance / 1.1, 0.08)

    def _paint(self, blob: Blob, levels: Field, softness: float) -> Field:
        distance = blob.distance(self._x, self._y)
        self.levels += (levels - self.levels) * ramp((1 - distance) / softness + 0.5)
        return distance

    def _interface(self, distance: Field, thickness: float) -> Field:
        """The echo of the surface at a distance of 1. It is strongest where the beam meets it head on."""
        down, across = np.gradient(distance)
        facing = down**2 / (down**2 + across**2 + 1e-12)
        return (
            np.exp(-np.minimum(((distance - 1) / thickness) ** 2, 30))
            * facing
            * (1 + 0.2 * self._noise(0.03, 0.03))
        )


# Depth as a share of the frame, and grey level: skin, fat, fascia, two muscles, and the deep neck.
_LAYERS = (
    (0.0, 150), (0.06, 175), (0.075, 95), (0.125, 78), (0.137, 165), (0.15, 62), (0.215, 55), (0.226, 145),
    (0.24, 58), (0.3, 56), (0.36, 92), (0.74, 100), (0.77, 140), (0.8, 66), (0.9, 60), (0.93, 110), (1.0, 50),
)  # fmt: skip
