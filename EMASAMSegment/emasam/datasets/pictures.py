"""Saving frames and masks."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray


def save_png(pixels: NDArray[np.uint8], path: Path) -> Path:
    import cv2

    path.parent.mkdir(parents=True, exist_ok=True)
    # Speckle has no patterns to search for, and OpenCV, unlike Pillow, by default tries none.
    path.write_bytes(cv2.imencode(".png", pixels if pixels.ndim == 2 else pixels[..., ::-1])[1].data)
    return path
