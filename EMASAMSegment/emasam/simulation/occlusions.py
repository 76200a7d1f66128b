"""What can come between the probe and a lesion, one frame at a time.

Each function takes a frame, the lesion's mask on it, a strength from 0 to 1 and a `Look`, and returns a new
frame. `label` gives the mask that goes with it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from PIL import Image

from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.datasets.choices import Kind
from emasam.simulation.bubbles import paint_bubbles
from emasam.simulation.labels import seen_through
from emasam.simulation.lesion_removal import Rectangle, cover, find_similar_tissue
from emasam.simulation.texture import blend, coordinates, ramp, smooth_noise, speckle


@dataclass(frozen=True)
class Look:
    """All that is left to chance in one occlusion. It stays the same from frame to frame."""

    seed: int
    width: int
    height: int
    box: Rectangle
    """Where the lesion was at the start."""
    patch: Rectangle
    """Tissue that can take its place."""
    step: int = 0
    """The frame's number, for what flickers."""

    @classmethod
    def draw(cls, image: Frame, mask: Mask, seed: int) -> Self:
        """A look for an occlusion that starts on this frame, which must show the lesion."""
        patch = find_similar_tissue(image, mask, np.random.default_rng(seed))
        return cls(seed, image.shape[1], image.shape[0], mask.box, patch)

    def at(self, step: int) -> Self:
        return replace(self, step=step)

    def chance(self) -> np.random.Generator:
        """Gives the same numbers on every frame."""
        return np.random.default_rng(self.seed)

    def flicker(self) -> np.random.Generator:
        """Gives other numbers on every frame."""
        return np.random.default_rng([self.seed, self.step, 1])


def bubbles(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """Gas grows out of the lesion and shadows what lies below."""
    return paint_bubbles(image, mask, strength, look.seed, look.step)


def fade(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The lesion leaves the plane, and tissue like its neighbours takes its place."""
    return cover(image, mask, look.patch, strength, feather=look.chance().uniform(0.1, 0.3))


def swap(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The paper's test: another view of similar tissue, without the lesion."""
    rng = look.chance()
    share, (across, down) = rng.uniform(0.7, 0.95), rng.uniform(0, 1, 2)
    left, top = across * (1 - share) * look.width, down * (1 - share) * look.height
    view = _resample(
        fade(image, mask, 1, look), (left, top, left + share * look.width, top + share * look.height)
    )
    return blend(
        image, (view[:, ::-1] if rng.random() < 0.7 else view) * np.float32(rng.uniform(0.8, 1.2)), strength
    )


def slide(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The probe moves along the skin until the lesion is out of the picture."""
    shift = _slide_shift(mask, strength, look)
    beyond = fade(image, mask, 1, look)[:, ::-1]  # what comes into view mirrors what was there
    return np.hstack([beyond, image, beyond])[:, look.width - shift : 2 * look.width - shift].copy()


def shadow(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """A rib or a needle above the lesion sends the sound back, and leaves only noise below."""
    rng = look.chance()
    left, top, right, _ = mask.box
    half = (right - left) / 2 * rng.uniform(1.1, 1.9) + 1
    softness, slant = rng.uniform(0.1, 0.6), rng.uniform(-0.25, 0.25)
    thickness = max(1.0, look.height * rng.uniform(0.004, 0.015))
    depth, sag = top * rng.uniform(0.3, 0.7) - 4 * thickness, rng.uniform(0, 0.2) * top
    x0, x1 = (
        int(np.clip((left + right) / 2 + side * half * (1 + softness), 0, look.width)) for side in (-1, 1)
    )
    x, y = coordinates((x0, 0, x1, look.height))
    aside = (x - (left + right) / 2) / half
    below = (y - depth - sag * aside**2 - slant * 0.4 * top * aside) / thickness
    band = ramp((1 + softness - abs(aside)) / softness) * strength
    noise = rng.uniform(2, 35) * (0.6 + 0.4 * speckle(look.flicker(), below.shape, rng.uniform(1.5, 4)))
    echo = rng.uniform(120, 255) * (1 + 0.15 * np.interp(aside, np.linspace(-1, 1, 12), rng.normal(size=12)))
    shaded = image.copy()
    dark = blend(image[:, x0:x1], noise, band * ramp(below / 4))
    shaded[:, x0:x1] = blend(dark, echo, band * ramp(1.5 - abs(below)) * ramp(3 - 3 * abs(aside)))
    return shaded


def lift(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The probe loses contact, one end first. In air it shows only its own reverberations."""
    rng = look.chance()
    x, y = coordinates((0, 0, look.width, look.height))
    period, reach = look.height * rng.uniform(0.015, 0.06), look.height * rng.uniform(0.03, 0.2)
    rings = rng.uniform(60, 230) * np.exp(-y / reach) * (0.5 + 0.5 * np.cos(2 * np.pi * y / period)) ** 2
    noise = smooth_noise(look.flicker(), image.shape, (3, 6))
    air = (rings + rng.uniform(0, 25)) * (1 + rng.uniform(0.03, 0.25) * noise)
    lag = rng.uniform(0, 0.5)
    along = x / look.width if rng.random() < 0.5 else 1 - x / look.width
    return blend(image, air, np.clip(strength * (1 + lag) - lag * along, 0, 1))


def gain(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The operator turns the gain and the dynamic range up or down. The lesion stays visible."""
    rng = look.chance()
    direction = rng.choice([-1, 1])
    scale, curve = np.exp(strength * direction * np.array([rng.uniform(0.15, 0.5), rng.uniform(-0.3, 0.1)]))
    return np.clip(255 * scale * (np.arange(256) / 255) ** curve + 0.5, 0, 255).astype(np.uint8)[image]


def zoom(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """The operator zooms in or out. The lesion stays visible."""
    return _resample(image, _zoom_view(strength, look))


EFFECTS: dict[Kind, Callable[[Frame, Mask, float, Look], Frame]] = {
    Kind(effect.__name__): effect for effect in (swap, bubbles, fade, slide, shadow, lift, gain, zoom)
}


def label(kind: Kind, mask: Mask, strength: float, look: Look) -> Mask | None:
    """The lesion's mask under an occlusion: empty if it is hidden, None if it is half hidden."""
    if not mask or kind == Kind.GAIN:
        return mask
    if kind == Kind.ZOOM:
        whole = mask.to_array(look.height, look.width).astype(np.uint8) * 255
        return Mask.from_array(_resample(whole, _zoom_view(strength, look)) > 127)
    if kind == Kind.SLIDE:
        shift = _slide_shift(mask, strength, look)
        left = Mask.from_array(mask.within((-shift, 0, look.width - shift, look.height)))
        return seen_through(left, 1 - left.area / mask.area)
    return seen_through(mask, strength)


def _slide_shift(mask: Mask, strength: float, look: Look) -> int:
    """How far the picture has moved to the right. The lesion leaves by the nearer side."""
    leaves_left = look.box[0] + look.box[2] < look.width
    distance = mask.box[2] if leaves_left else look.width - mask.box[0]
    shift = round(strength * min(look.width, distance * look.chance().uniform(1.03, 1.2) + 1))
    return -shift if leaves_left else shift


def _zoom_view(strength: float, look: Look) -> tuple[float, float, float, float]:
    rng = look.chance()
    x0, y0, x1, y1 = look.box
    room = 0.9 * min(look.width / (x1 - x0), look.height / (y1 - y0))
    inward = rng.random() < 0.6 and room > 1.2
    factor = (min(room, rng.uniform(1.2, 1.8)) if inward else rng.uniform(0.6, 0.85)) ** strength
    # The free space on the lesion's two sides keeps its proportion, so the lesion stays in the picture.
    width, height = look.width / factor, look.height / factor
    left = (look.width - width) * (x0 + 0.5) / (look.width - (x1 - x0) + 1)
    top = (look.height - height) * (y0 + 0.5) / (look.height - (y1 - y0) + 1)
    return left, top, left + width, top + height


def _resample(image: Frame, view: tuple[float, float, float, float]) -> Frame:
    """Fill the frame with `view`, which is black beyond the picture."""
    whole = int(np.floor(view[0])), int(np.floor(view[1])), int(np.ceil(view[2])), int(np.ceil(view[3]))
    inside = view[0] - whole[0], view[1] - whole[1], view[2] - whole[0], view[3] - whole[1]
    picture = Image.fromarray(image)
    return np.asarray(picture.crop(whole).resize(picture.size, Image.Resampling.BILINEAR, inside))
