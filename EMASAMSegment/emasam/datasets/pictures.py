"""Saving frames and masks."""

import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image


def save_png(pixels: NDArray[np.uint8], path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    # Speckle has no patterns to search for, and this is several times faster than trying.
    Image.fromarray(pixels).save(path, compress_type=zlib.Z_RLE)
    return path
