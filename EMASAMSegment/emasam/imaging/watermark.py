"""The word that marks a simulated frame. It is the one text that exported pictures keep."""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from emasam.core.pixels import brightest_channel
from emasam.core.video import Frame

_LEAST_MATCH = 0.8


@cache
def watermark(height: int) -> NDArray[np.float32]:
    """Its opacity in the bottom right corner of a frame of that `height`."""
    font = ImageFont.load_default(max(8, height // 32))
    *_, right, bottom = font.getbbox("SIMULATED")
    inset = height // 30
    word = Image.new("L", (int(right) + inset, int(bottom) + inset))
    ImageDraw.Draw(word).text((0, 0), "SIMULATED", fill=255, font=font)
    opacity = np.asarray(word, np.float32) / np.float32(255)
    opacity.flags.writeable = False  # every caller shares it
    return opacity


def shows_watermark(frame: Frame) -> bool:
    word = watermark(len(frame))
    corner = brightest_channel(frame[-len(word) :, -word.shape[1] :])
    if corner.shape != word.shape or not np.ptp(corner):
        return False
    return bool(np.corrcoef(corner.ravel(), word.ravel())[0, 1] > _LEAST_MATCH)
