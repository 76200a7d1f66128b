"""What comes into the picture while the lesion stays in view: instruments, annotations and display modes."""

import string
from collections.abc import Callable

import cv2
import numpy as np

from emasam.core.masks import Mask
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame
from emasam.simulation.occlusions import Look, bubbles
from emasam.simulation.texture import Field, blend, coordinates, ramp, smooth_noise

_INKS = ((255, 255, 255), (255, 255, 0), (0, 255, 0), (0, 255, 255), (255, 160, 0), (220, 220, 220))


def needle(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """An electrode that ends in the lesion, with its reverberations and its shadow."""
    rng = look.chance()
    tip_x, tip_y = _point_in(mask, rng, 0.9)
    side, slope, gauge = rng.choice([-1, 1]), rng.uniform(-0.05, 0.8), rng.uniform(0.002, 0.009) * look.height
    x, y = coordinates((0, 0, look.width, look.height))
    behind = (tip_x - x) * np.float32(side) - (1 - strength) * 0.2 * look.width
    below = (y - np.float32(tip_y) + np.float32(slope * side) * (np.float32(tip_x) - x)) / np.float32(gauge)
    along, depths = ramp(behind / 3), np.linspace(-2, 40, 169)
    gap, decay = rng.uniform(3, 7), rng.uniform(0, 0.65)
    echoes = sum(decay**order * ramp(1.4 - abs(depths - order * gap) / 1.2) for order in range(5))
    rows = ((below + 2) * 4).clip(0, 168).astype(np.uint8)
    shaded = blend(image, 0, along * (ramp(depths / 4) * rng.uniform(0, 0.55)).astype(np.float32)[rows])
    return blend(
        shaded, rng.uniform(180, 255), along * np.asarray(echoes * rng.uniform(0.6, 1), np.float32)[rows]
    )


def calipers(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """Crosses on the lesion's rim, joined by dotted lines."""
    rng, drawn = look.chance(), to_rgb(image)
    ink, arm, thickness = _INKS[rng.integers(len(_INKS))], int(rng.integers(5, 18)), int(rng.integers(1, 3))
    x0, y0, x1, y1 = mask.box
    for angle in rng.normal([0, np.pi / 2], 0.3)[: rng.integers(1, 3)]:
        reach = np.array([np.cos(angle) * (x1 - x0), np.sin(angle) * (y1 - y0)]) / 2
        dots = np.array([x0 + x1, y0 + y1]) / 2 + np.linspace(-1, 1, rng.integers(2, 30))[:, None] * reach
        for dot in dots.astype(int).tolist():
            cv2.circle(drawn, dot, thickness - 1, ink, -1)
        for end in dots[[0, -1]].astype(int).tolist():
            cv2.drawMarker(drawn, end, ink, int(rng.integers(2)), arm, thickness)
    return drawn


def annotation(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """Text, arrows, guide lines and frames, on or near the lesion."""
    rng, drawn = look.chance(), to_rgb(image)
    for _ in range(rng.integers(1, 5)):
        ink, thickness = _INKS[rng.integers(len(_INKS))], int(rng.integers(1, 3))
        start, end = (_point_in(look.box, rng, reach) for reach in (2, 4))
        if rng.random() < 0.5:
            text = "".join(rng.choice(list(string.ascii_uppercase + string.digits), rng.integers(2, 12)))
            cv2.putText(drawn, text, start, cv2.FONT_HERSHEY_SIMPLEX, rng.uniform(0.3, 0.7), ink, thickness)
        else:
            (cv2.line, cv2.arrowedLine, cv2.rectangle)[rng.integers(3)](drawn, end, start, ink, thickness)
    return drawn


def doppler(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """Flickering colour flow in a box, or a see-through map such as elastography's."""
    rng, drawn = look.chance(), to_rgb(image)
    x0, y0, x1, y1 = look.box
    left, top, right, bottom = (rng.uniform(0, 0.9, 4) * min(x1 - x0, y1 - y0) + 4).astype(int)
    window = drawn[max(0, y0 - top) : y1 + bottom, max(0, x0 - left) : x1 + right]
    cell = (rng.uniform(0.01, 0.04) * look.height,) * 2
    flow = smooth_noise(rng, window.shape, cell) + rng.random() * smooth_noise(
        look.flicker(), window.shape, cell
    )
    if rng.random() < 0.2:
        levels = (128 + 60 * smooth_noise(rng, window.shape, (4 * cell[0],) * 2)).clip(0, 255)
        window[:] = blend(window, cv2.applyColorMap(levels.astype(np.uint8), 2), rng.uniform(0.15, 0.45))
    else:
        fast = ramp(abs(flow) / 2 - 0.7) * 220
        toward = (flow > 0) | (rng.random() < 0.3)
        colours = np.stack([np.where(toward, 235, 20), 20 + fast, np.where(toward, 20, 245)], axis=-1)
        window[:] = blend(window, colours, ramp((abs(flow / flow.std()) - rng.uniform(0.9, 2)) * 5))
    window[[0, -1]] = window[:, [0, -1]] = _INKS[rng.integers(len(_INKS))]
    return drawn


def first_bubbles(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """A little gas in a lesion that is still plain to see."""
    return bubbles(image, mask, look.chance().uniform(0.08, 0.22), look)


def streak(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """A narrow shadow that crosses a part of the lesion."""
    rng = look.chance()
    (middle, top), half = _point_in(mask, rng, 1.3), rng.uniform(0.05, 0.2) * mask.pixels.shape[1] + 1
    x, y = coordinates((0, 0, look.width, look.height))
    across = ramp(1.5 - abs(x - middle) / half) * rng.uniform(0.4, 0.9)
    return blend(image, 5, across * ramp((y - top * rng.random()) / 10))


def processing(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """Another frequency, smoothing or depth gain."""
    rng = look.chance()
    smooth = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.7, 2.5))
    sharpness = rng.uniform(-0.2, 1.8)
    bands = np.interp(np.linspace(0, 4, look.height), range(5), rng.uniform(0, 0.5, 5))[:, None]
    return blend(blend(image, smooth, 1 - sharpness), 0, bands)


DISTRACTIONS: tuple[Callable[[Frame, Mask, float, Look], Frame], ...] = (
    *(needle, needle, doppler, doppler),
    *(calipers, annotation, first_bubbles, streak, processing),
)
"""Those that are there twice are twice as likely."""


def with_twin(image: Frame, mask: Mask, shift: tuple[int, int]) -> Frame:
    """A copy of the lesion, `shift` columns and rows away."""
    feather = 3 + min(mask.pixels.shape) // 5
    whole = cv2.dilate(
        mask.to_array(*image.shape[:2]).astype(np.uint8), np.ones((feather, feather), np.uint8)
    )
    move, size = np.array([[1.0, 0, shift[0]], [0, 1, shift[1]]]), (image.shape[1], image.shape[0])
    opacity = cv2.warpAffine(cv2.blur(whole.astype(np.float32), (feather, feather)), move, size)
    return blend(image, cv2.warpAffine(image, move, size), opacity * ~mask.to_array(*image.shape[:2]))


def random_display(rng: np.random.Generator) -> Field:
    """(256, 3): the colour that a scanner shows for each grey level. Mostly grey, else tinted or false."""
    levels = np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.25)) * np.exp(rng.normal(0, 0.2))
    grey = (255 * (levels + rng.normal(0, 0.03))).clip(0, 255).astype(np.uint8)[:, None]
    match rng.choice(3, p=[0.8, 0.1, 0.1]):
        case 0:
            return grey.repeat(3, axis=1)
        case 1:
            return (255 * (grey / 255) ** np.exp(rng.normal(0, 0.25, 3))).astype(np.uint8)
        case _:
            return cv2.applyColorMap(grey, int(rng.choice([1, 2, 5, 10, 11, 11, 13, 14, 16, 17])))[:, 0, ::-1]


def _point_in(where: Mask | tuple[int, int, int, int], rng: np.random.Generator, reach: float) -> list[int]:
    """Within `reach` half boxes of the centre."""
    x0, y0, x1, y1 = where.box if isinstance(where, Mask) else where
    across, down = rng.uniform(-reach, reach, 2)
    return [int(x0 + x1 + across * (x1 - x0)) // 2, int(y0 + y1 + down * (y1 - y0)) // 2]
