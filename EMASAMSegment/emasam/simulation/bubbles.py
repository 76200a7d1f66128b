"""The gas that an ablation boils off: a bright, seething cloud, and the shadow below it."""

import numpy as np

from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.simulation.texture import blend, coordinates, ramp, smooth_noise, speckle


def paint_bubbles(image: Frame, mask: Mask, strength: float, seed: int, step: int = 0) -> Frame:
    """A cloud that grows from a point in the lesion and hides all of it at a `strength` of 1.

    `seed` decides how the cloud looks. `step` counts frames, and makes it seethe.
    """
    if strength <= 0 or not mask:
        return image
    rng, moment = np.random.default_rng(seed), np.random.default_rng([seed, step])
    left, top, right, bottom = mask.box
    rx, ry = (right - left) / 2, (bottom - top) / 2
    size, softness, raggedness = rng.uniform(1.0, 1.35), rng.uniform(0.1, 0.45), rng.uniform(0.05, 0.2)
    brightness, grain = rng.uniform(140, 250), rng.uniform(1.2, 2.2) * max(1, min(image.shape[:2]) / 300)
    penetration, darkness = rng.uniform(0.7, 4) * ry, rng.uniform(0.45, 0.95)
    lumpiness, seething = rng.uniform(0.08, 0.3), rng.uniform(0.2, 0.8)
    source = rng.uniform(-0.45, 0.45, 2).tolist()

    # Far enough to cover the corners of a lesion that is no ellipse.
    across, down = coordinates(mask.box)
    reach = float(np.hypot((across - left) / rx - 1, (down - top) / ry - 1)[mask.pixels].max()) * size
    extent = reach + softness + 3 * raggedness
    x0, x1 = max(0, int(left + rx - extent * rx)), min(image.shape[1], int(left + rx + extent * rx) + 1)
    y0, y1 = max(0, int(top + ry - extent * ry)), min(image.shape[0], int(top + ry + extent * ry) + 1)
    x, y = coordinates((x0, y0, x1, y1))
    shape = y1 - y0, x1 - x0
    distance = np.hypot(
        (x - left) / rx - 1 - source[0] * (1 - strength), (y - top) / ry - 1 - source[1] * (1 - strength)
    )
    # Textures stretch with the cloud, so that they don't jump when the lesion's box changes.
    lumps = _stretched(rng, shape, cells=9)
    edge = (reach + softness + raggedness * np.clip(lumps + 1, 0, 3)) * strength
    gas = ramp((edge - distance) / softness) * min(1.0, 0.3 + 1.5 * strength)

    # Gas reflects nearly all the sound: each layer of it dims all that lies below.
    passed = np.exp(np.cumsum(gas, axis=0) / -penetration)
    churn = _stretched(rng, shape, cells=22) * (1 - seething) + _stretched(moment, shape, cells=22) * seething
    echo = (
        brightness
        * (0.2 + 0.8 * passed)
        * (1 + lumpiness * churn)
        * (0.65 + 0.35 * speckle(moment, shape, grain))
    )
    shade = darkness * ramp(np.cumsum(gas, axis=0) / (rng.uniform(1.2, 3.2) * ry))
    painted = image.copy()
    painted[y0:y1, x0:x1] = blend(blend(image[y0:y1, x0:x1], 8, shade), echo, gas)
    painted[y1:, x0:x1] = blend(image[y1:, x0:x1], 8, shade[-1:])
    return painted


def _stretched(rng: np.random.Generator, shape: tuple[int, int], cells: int) -> np.ndarray:
    # Half a cell over, so that rounding never changes how many numbers are drawn.
    return smooth_noise(rng, shape, (shape[0] / (cells + 0.5), shape[1] / (cells + 0.5)))


def paint_gas(image: Frame, mask: Mask, strength: float, seed: int, step: int = 0) -> Frame:
    """Gas that thickens all over the lesion at once, bright on top and with a straight shadow below."""
    rng, moment = np.random.default_rng(seed), np.random.default_rng([seed, step])
    (left, top, right, bottom), (height, width) = mask.box, image.shape[:2]
    rx, ry = np.array([right - left, bottom - top]) / 2 * rng.uniform(0.95, 1.4, 2) + 1
    x0, x1 = max(0, int((left + right) / 2 - 1.3 * rx)), min(width, int((left + right) / 2 + 1.3 * rx) + 1)
    x, y = coordinates((x0, 0, x1, height))
    x, y = (x - (left + right) / 2) / float(rx), (y - (top + bottom) / 2) / float(ry)
    softness, grain = rng.uniform(0.05, 0.4), rng.uniform(1.5, 7) * height / 384
    gas = ramp((1.1 - np.hypot(x, y)) / softness)
    lumps = speckle(moment if rng.random() < 0.6 else rng, gas.shape, grain)
    echo = rng.uniform(110, 235) * (1 + rng.uniform(0.15, 0.7) * (lumps - 1))
    shadow = ramp((rng.uniform(0.8, 1.1) - abs(x)) / softness) * ramp((y - rng.uniform(-0.7, 0.7)) / 0.3)
    left_over, darkness = rng.uniform(0, 25), rng.uniform(0.5, 1)
    covered = blend(blend(image[:, x0:x1], echo, gas), left_over, shadow * darkness)
    painted = image.copy()
    painted[:, x0:x1] = blend(image[:, x0:x1], covered, strength)
    return painted
