"""Take a lesion out of a picture, by covering it with tissue from nearby."""

import itertools

import numpy as np
from scipy import ndimage

from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.simulation.texture import Field, blend, ramp

Rectangle = tuple[int, int, int, int]

_PERCENTILES = (3, 50, 97)
_ANY_PIXEL = (0, 0, 1, 1)  # for a lesion that fills the picture


def _surroundings(mask: Mask, image: Frame, margin: float) -> Rectangle:
    x0, y0, x1, y1 = mask.box
    pad = int(margin) + 1
    return max(0, x0 - pad), max(0, y0 - pad), min(image.shape[1], x1 + pad), min(image.shape[0], y1 + pad)


def find_similar_tissue(image: Frame, mask: Mask, rng: np.random.Generator) -> Rectangle:
    """One of the patches without lesion that look most like the tissue around it."""
    x0, y0, x1, y1 = around = _surroundings(mask, image, 0.25 * min(mask.pixels.shape))
    ring = image[y0:y1, x0:x1][~mask.within(around)]
    if not ring.size:
        return _ANY_PIXEL
    usual = np.percentile(ring, _PERCENTILES)
    ranked = []
    # A large lesion leaves no room for a patch of its own size, and a smaller one is repeated.
    for shrink, across, down in itertools.product((1, 2, 5), range(-3, 4), range(-3, 4)):
        width, height = max(1, (x1 - x0) // shrink), max(1, (y1 - y0) // shrink)
        x = int(np.clip((x0 + x1 - width) / 2 + across * 0.24 * (x1 - x0 + width), 0, image.shape[1] - width))
        y = int(
            np.clip((y0 + y1 - height) / 2 + down * 0.24 * (y1 - y0 + height), 0, image.shape[0] - height)
        )
        patch = x, y, x + width, y + height
        if not mask.within(patch).any():
            levels = np.percentile(image[y : y + height : 3, x : x + width : 3], _PERCENTILES)
            # Speckle grows coarser with depth, so a step down costs more than a step aside.
            ranked.append((np.abs(levels - usual).sum() + abs(across) + 3 * abs(down) + 8 * shrink, patch))
    best = sorted(ranked)[:3]
    return best[rng.integers(len(best))][1] if best else _ANY_PIXEL


def cover(image: Frame, mask: Mask, patch: Rectangle, opacity: float, feather: float) -> Frame:
    """Lay the texture of `patch` over the lesion, at the brightness of what surrounds it."""
    feather = max(2.0, feather * min(mask.pixels.shape))
    x0, y0, x1, y1 = around = _surroundings(mask, image, 1.8 * feather)
    here = image[y0:y1, x0:x1]
    outside = ndimage.distance_transform_edt(~mask.within(around)).astype(np.float32) / feather
    texture = image[patch[1] : patch[3], patch[0] : patch[2]].astype(np.float32)
    # The lesion may have moved into the patch since that was chosen.
    texture[mask.within(patch)] = np.median(here[outside == outside.max()], axis=0)
    missing = [(0, max(0, needed - has)) for needed, has in zip(here.shape, texture.shape, strict=True)]
    texture = np.pad(texture, missing, "symmetric")[: y1 - y0, : x1 - x0]
    tissue = texture + _spread(here - texture, outside > 0.4)
    covered = image.copy()
    # A label seldom takes in the lesion's whole rim, so the cover is opaque a little beyond it.
    covered[y0:y1, x0:x1] = blend(here, tissue, opacity * ramp(1.5 - outside))
    return covered


def _spread(values: Field, known: Field) -> Field:
    """A smooth surface through the known values."""
    weights = known.astype(np.float32).reshape(known.shape + (1,) * (values.ndim - 2))
    window = [max(3, side // 2) for side in known.shape] + [1] * (values.ndim - 2)
    total, weight = values * weights, weights
    for _ in range(2):
        total, weight = (ndimage.uniform_filter(layer, window) for layer in (total, weight))
    return total / np.maximum(weight, 1e-3)
