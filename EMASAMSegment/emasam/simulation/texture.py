"""Random textures and soft edges, for whatever is painted into an ultrasound picture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from emasam.core.video import Frame

Field = NDArray[Any]
"""A number for each pixel, as float32."""


def smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], cell: tuple[float, float]) -> Field:
    """Noise with a spread of about 1, which changes over `cell` rows and columns."""
    height, width = shape[:2]
    rows, columns = height / cell[0], width / cell[1]
    grid = rng.standard_normal((int(rows) + 2, int(columns) + 2), np.float32)
    noise = Image.fromarray(grid).resize((width, height), Image.Resampling.BICUBIC, (0, 0, columns, rows))
    return np.asarray(noise) * 1.2


def speckle(rng: np.random.Generator, shape: tuple[int, ...], grain: float) -> Field:
    """The echo of many small scatterers: Rayleigh with mean 1, in grains that are wider than deep."""
    real, imaginary = (smooth_noise(rng, shape, (grain, 2.2 * grain)) for _ in range(2))
    return np.sqrt(real * real + imaginary * imaginary) * 0.8


def ramp(values: Any) -> Field:
    """0 below 0, 1 above 1, and smooth between."""
    clipped = np.clip(values, 0, 1)
    return clipped * clipped * (3 - 2 * clipped)


def coordinates(box: tuple[int, int, int, int]) -> tuple[Field, Field]:
    """The x and y of the pixel centres in `box`, measured from the frame's corner, shaped to broadcast."""
    x0, y0, x1, y1 = box
    return np.arange(x0, x1, dtype=np.float32)[None] + 0.5, np.arange(y0, y1, dtype=np.float32)[:, None] + 0.5


def blend(image: Frame, paint: Any, opacity: Any) -> Frame:
    """`paint` over a grey or colour image. Paint and opacity may have one value for all channels."""
    paint, opacity = (np.asarray(layer, np.float32) for layer in (paint, opacity))
    if image.ndim == 3:
        paint, opacity = (layer[..., None] if layer.ndim == 2 else layer for layer in (paint, opacity))
    return np.clip(image + (paint - image) * opacity + 0.5, 0, 255).astype(np.uint8)
