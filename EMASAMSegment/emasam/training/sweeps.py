"""Labelled stills set in motion, as if the probe were sweeping through the lesion.

Motion alone would be far easier to follow than real video. So the speckle also renews itself, the lesion
grows and shrinks, and the anatomy melts into that of other stills.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from emasam.core.masks import Mask
from emasam.core.video import ArrayVideo, Frame
from emasam.imaging.scan_area import find_scan_area
from emasam.simulation.lesion_removal import cover, find_donor
from emasam.simulation.texture import Field, ramp, smooth_noise

SIDE = 288
_BORDER = 7  # pixels of black that a scan area may take in
_GRAIN = 2.0  # pixels; finer detail counts as speckle


@dataclass(frozen=True)
class Still:
    image: Frame
    mask: Mask
    without_lesion: Frame
    contrast: float
    """The lesion's grey level less that of the ring around it."""

    @classmethod
    def read(cls, image_file: Path, mask_file: Path) -> "Still | None":
        """The scan area of a picture, if that shows one lesion with room around it."""
        image, labelled = (np.array(Image.open(file).convert("L")) for file in (image_file, mask_file))
        area = find_scan_area(ArrayVideo([image]))
        x0, y0, x1, y1 = area.box if area else (0, 0, *image.shape[::-1])
        within = np.s_[y0 + _BORDER : y1 - _BORDER, x0 + _BORDER : x1 - _BORDER]
        image, inside = image[within], labelled[within] > 127
        if ndimage.label(inside)[1] != 1 or not 0.004 < inside.mean() < 0.25:
            return None
        mask = Mask.from_array(inside)
        ring = ndimage.maximum_filter(inside, int(mask.area**0.5 / 2)) & ~inside
        covered = cover(image, mask, find_donor(image, mask, np.random.default_rng(0)), 1, 0.2)
        return cls(image, mask, covered, float(image[inside].mean() - image[ring].mean()))

    def sample(self, rows: Field, columns: Field) -> tuple[Field, Field]:
        """The picture and the mask at places counted in half boxes from the lesion's centre."""
        x0, y0, x1, y1 = self.mask.box
        places = np.stack([(y0 + y1 + rows * (y1 - y0)) / 2, (x0 + x1 + columns * (x1 - x0)) / 2]) - 0.5
        picture = ndimage.map_coordinates(self.image, places, np.float32, order=1, cval=-1)
        beyond = picture < 0  # mirrored there, but without a second lesion
        picture[beyond] = ndimage.map_coordinates(
            self.without_lesion, places[:, beyond], order=1, mode="mirror"
        )
        return picture, ndimage.map_coordinates(
            self.mask.to_array(*self.image.shape), places, np.float32, order=1
        )


def sweep(stills: Sequence[Still], frames: int, rng: np.random.Generator) -> Iterator[tuple[Frame, Mask]]:
    """From one of the stills, through two whose lesions stand out about as much."""
    first = stills[int(rng.integers(len(stills)))]
    alike = sorted(stills, key=lambda still: abs(still.contrast - first.contrast))[1:16]
    chain = [first, *(alike[index] for index in rng.choice(len(alike), 2, replace=False))]
    melting = rng.choice([0, rng.uniform(0, 0.8), rng.uniform(0.8, 2)], p=[0.35, 0.3, 0.35])
    unrest = rng.uniform(0.3, 0.9) + 0.3 * melting
    renewal = min(1.0, rng.uniform(0.1, 0.8) + 0.3 * melting)
    boost = rng.choice([0, rng.uniform(-0.6, -0.15), rng.uniform(0.15, 0.6)], p=[0.5, 0.35, 0.15])
    (height, width), shape = first.mask.pixels.shape, (SIDE, SIDE)
    size = np.clip((height * width / first.image.size) ** 0.5 * rng.uniform(0.6, 1.6), 0.11, 0.42)
    radii = size * np.array([height / width, width / height]) ** rng.uniform(0.2, 0.6)
    centre, mirror = rng.uniform(-0.7, 0.7, 2) * np.clip(0.8 - radii, 0, 0.6), rng.choice([-1, 1])
    path = _wander(rng, (8,), frames, jitter=rng.choice([0, 0.15, 0.4], p=[0.6, 0.3, 0.1])) * unrest
    bends = [smooth_noise(rng, shape, (90, 90)) for _ in range(5)]
    speckle = [smooth_noise(rng, shape, (1.8, 3.5)) for _ in range(3)]
    speckle_path = _wander(rng, (3,), frames, jitter=rng.uniform(0, 1))
    rows, columns = np.mgrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j].astype(np.float32)
    for frame, (down, across, turn, stretch, swell, bend, twist, dimming) in enumerate(path):
        y = rows - np.clip(centre[0] + 0.08 * down, -0.7, 0.7) + 0.025 * (bend * bends[0] + twist * bends[1])
        x = (
            columns
            - np.clip(centre[1] + 0.15 * across, -0.7, 0.7)
            + 0.035 * (bend * bends[2] + twist * bends[3])
        )
        y, x = (y + 0.06 * turn * x) / radii[0], mirror * (x - 0.06 * turn * y) / radii[1]
        nearness = np.exp(-(x**2 + y**2) / 8)
        y, x = (
            axis * np.exp(nearness * np.clip(0.3 * swell + 0.1 * sign * stretch, -0.5, 0.7))
            for axis, sign in ((y, 1), (x, -1))
        )
        # A lesion keeps its own look far longer than the anatomy around it does.
        progress = (
            melting * frame / frames * (1 + 0.2 * bends[4]) * (1 - 0.78 * ramp(1.5 - np.hypot(x, y) / 2))
        )
        weights = [ramp(1 - abs(np.clip(progress, 0, 2) - link)) for link in range(3)]
        picture, mask = _melt([(w, s.sample(y, x)) for w, s in zip(weights, chain, strict=True) if w.any()])
        picture *= np.exp(boost * (1 + 0.2 * dimming) * ndimage.gaussian_filter(mask, 3))
        fresh = np.tensordot(speckle_path[frame] + [1, 0, 0], speckle, 1)
        yield _renew(picture, fresh / fresh.std(), renewal), Mask.from_array(mask > 0.5)


def _wander(rng: np.random.Generator, shape: tuple[int, ...], frames: int, jitter: float) -> Field:
    """Smooth random paths from zero, with a spread of about 1."""
    speeds, phases = rng.uniform(1, 7, shape), rng.uniform(0, 2 * np.pi, shape)
    path = np.sin(np.linspace(0, 1, frames)[:, None] * speeds + phases) + jitter * rng.normal(
        size=(frames, *shape)
    )
    return path - path[0]


def _melt(layers: list[tuple[Field, tuple[Field, Field]]]) -> tuple[Field, Field]:
    """Blend weighted pictures and their masks, without the blur that averaging gives to speckle."""
    weights, samples = map(np.stack, zip(*layers, strict=True))
    pictures, masks = samples.swapaxes(0, 1)
    smooth = ndimage.gaussian_filter(pictures, (0, _GRAIN, _GRAIN))
    return (weights * smooth + np.sqrt(weights) * (pictures - smooth)).sum(0), (weights * masks).sum(0)


def _renew(picture: Field, fresh: Field, share: float) -> Frame:
    """Replace a share of the speckle."""
    smooth = ndimage.gaussian_filter(picture, _GRAIN)
    strength = np.sqrt(ndimage.gaussian_filter((picture - smooth) ** 2, 2 * _GRAIN))
    mixed = smooth + (1 - share**2) ** 0.5 * (picture - smooth) + share * strength * fresh
    return np.clip(mixed, 0, 255).astype(np.uint8)
