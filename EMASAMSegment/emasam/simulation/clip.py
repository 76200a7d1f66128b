"""The simulated clip: tissue under a moving probe, a needle, and the bubbles of an ablation."""

import math

import numpy as np
from PIL import Image
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.video import Frame, Video, VideoInfo
from emasam.imaging.watermark import watermark
from emasam.simulation.anatomy import Anatomy
from emasam.simulation.bubbles import paint_bubbles
from emasam.simulation.labels import LazyReference, seen_through
from emasam.simulation.texture import Field, blend, coordinates, ramp

_FPS = 15.0
_WIDTH_MM = 50.0
_MARGIN = 0.06  # the tissue beyond each edge that the probe can bring into view, as a share of the frame
_SPECKLE_SHEETS = 3
_SPECKLE_LIFE = 45  # frames until the speckle has nothing in common with what it was
# The course of the procedure: shares of the clip, and how far the needle is in or the cloud has grown.
_NEEDLE = (0.05, 0.25, 0.8, 0.95), (0, 1, 1, 0)
_BUBBLES = (0.22, 0.48, 0.66, 0.84), (0, 1, 1, 0)


class SimulatedClip(Video):
    """A thyroid nodule beside a vessel that looks like it. Each frame follows from `seed` and its number.

    There are `frames` pictures of `width` by `height` pixels.
    With `ablation`, a needle enters, and bubbles hide the nodule from 48% to 66% of the clip and then clear.
    """

    def __init__(
        self, frames: int = 120, width: int = 786, height: int = 531, seed: int = 0, ablation: bool = True
    ) -> None:
        if frames < 1 or min(width, height) < 32:
            raise EmasamError("A simulated clip needs at least one frame of 32×32 pixels.")
        self.info = VideoInfo(frames, width, height, _FPS, (_WIDTH_MM / width,) * 2)
        self._seed, self._ablation = seed, ablation
        rng = np.random.default_rng(seed)
        self._phases = rng.uniform(0, 2 * math.pi, 5).tolist()
        self._anatomy = Anatomy(rng, round(width * (1 + 2 * _MARGIN)), round(height * (1 + 2 * _MARGIN)))
        self._sheets = [_scatterers(rng, self._anatomy.levels.shape) for _ in range(_SPECKLE_SHEETS)]
        self._contrast = 9 + 0.1 * self._anatomy.levels
        self._caption = watermark(height)
        self.reference = LazyReference(range(frames), lambda at: seen_through(self.truth(at), self.cover(at)))
        """The nodule's mask by frame: empty while it is hidden, and left out while it is half hidden."""
        self.prompt = Prompt(0, box=self.truth(0).box)
        """A box around the nodule on the first frame."""

    def read(self, index: int) -> Frame:
        if not 0 <= index < len(self):
            raise IndexError(f"The clip has no frame {index}.")
        size = self.info.width, self.info.height
        image = np.array(
            Image.fromarray(self._tissue(index)).resize(size, Image.Resampling.BILINEAR, self._view(index))
        )
        if self._ablation:
            nodule = self.truth(index)
            _paint_needle(image, nodule, self._course(index, _NEEDLE))
            image = paint_bubbles(image, nodule, self.cover(index), self._seed, index)
        corner = image[-self._caption.shape[0] :, -self._caption.shape[1] :]
        corner[:] = blend(corner, 220, self._caption[-corner.shape[0] :, -corner.shape[1] :])
        return image

    def truth(self, frame: int) -> Mask:
        """Where the nodule is on `frame`, whether or not it can be seen."""
        left, top, right, bottom = self._view(frame)
        nodule = self._anatomy.nodule
        sx, sy = (right - left) / self.info.width, (bottom - top) / self.info.height
        x0, x1 = (int((nodule.x + side * nodule.rx - left) / sx) for side in (-1.3, 1.4))
        y0, y1 = (int((nodule.y + side * nodule.ry - top) / sy) for side in (-1.3, 1.4))
        x, y = coordinates((x0, y0, x1, y1))
        return Mask.from_array(nodule.distance(left + x * sx, top + y * sy) < 1, x0, y0)

    def cover(self, frame: int) -> float:
        """How far the bubbles have grown on `frame`, from 0 to 1."""
        return self._course(frame, _BUBBLES) if self._ablation else 0.0

    def _course(self, frame: int, course: tuple[tuple[float, ...], tuple[float, ...]]) -> float:
        return float(np.interp(frame / len(self), *course))

    def _view(self, frame: int) -> tuple[float, float, float, float]:
        """The part of the tissue under the probe, which drifts, trembles and presses."""
        drift, tremor, breath, pressure, pulse = (
            math.sin(2 * math.pi * frame / _FPS / seconds + phase)
            for seconds, phase in zip((5.3, 1.27, 3.7, 2.9, 0.83), self._phases, strict=True)
        )
        width, height = self.info.width, self.info.height
        left = width * _MARGIN * (1 + 0.75 * drift + 0.12 * tremor)
        top = height * _MARGIN * (0.5 + 0.15 * breath)
        return left, top, left + width, top + height * (1.03 + 0.035 * pressure + 0.004 * pulse)

    def _tissue(self, frame: int) -> Frame:
        """The echo's envelope, log-compressed. Scatterers drift through the plane, from sheet to sheet."""
        sheet, part = divmod(frame, _SPECKLE_LIFE)
        angle = part / _SPECKLE_LIFE * math.pi / 2
        echo = self._sheets[sheet % _SPECKLE_SHEETS] * math.cos(angle)
        echo += self._sheets[(sheet + 1) % _SPECKLE_SHEETS] * math.sin(angle)
        echo *= echo
        grey = echo[0]
        grey += echo[1]
        grey += 0.25  # scanners smooth away the deepest nulls
        np.log(grey, out=grey)
        grey *= self._contrast
        grey += self._anatomy.levels
        return np.clip(grey, 0, 255, out=grey).astype(np.uint8)


def _scatterers(rng: np.random.Generator, shape: tuple[int, ...]) -> Field:
    """The real and imaginary echo of random scatterers, blurred by a beam that is wider than its pulse."""
    pulse = max(0.6, shape[0] / 520)
    echo = ndimage.gaussian_filter(rng.standard_normal((2, *shape), np.float32), (0, pulse, 2.4 * pulse))
    return echo / (echo.std() * math.sqrt(2))


def _paint_needle(image: Frame, nodule: Mask, advance: float) -> None:
    """A bright shaft from the upper left toward the nodule's centre, with its reverberations below."""
    left, top, right, bottom = nodule.box
    tip, slope, gauge = int((left + right) / 2 * advance), 0.3, max(0.7, image.shape[0] / 260)
    entry = (top + bottom) / 2 - slope * (left + right) / 2
    y0, y1 = (
        max(0, int(entry - 3 * gauge)),
        max(0, min(image.shape[0], int(entry + slope * tip + 14 * gauge))),
    )
    x, y = coordinates((0, y0, tip, y1))
    below = (y - entry - slope * x) / gauge
    echo = sum(
        gain * ramp(1.3 - abs(below - depth) / 1.3) for depth, gain in ((0, 0.75), (4, 0.2), (8, 0.08))
    )
    shaft = image[y0:y1, :tip]
    shaft[:] = blend(shaft, 200 + 0.5 * shaft, echo * ramp((tip - x) / (3 * gauge)))
