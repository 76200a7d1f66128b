"""Find lines of writing on any ground, even on tissue, with a small network."""

import threading
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from emasam.core.pixels import to_rgb
from emasam.core.video import Frame

CELL = 8
"""The side, in pixels, of each square that the network judges."""

_WEIGHTS = Path(__file__).with_name("writing.onnx")
_SURE, _POSSIBLE = 1.5, -1.0  # logits


class _Network(threading.local):
    """OpenCV's networks serve one thread at a time."""

    def __init__(self) -> None:
        # As bytes, since OpenCV can't open every path on Windows.
        self._network = cv2.dnn.readNetFromONNX(np.fromfile(_WEIGHTS, np.uint8))

    def logits(self, picture: Frame) -> NDArray[np.float32]:
        self._network.setInput(cv2.dnn.blobFromImage(to_rgb(picture), 1 / 255))
        return np.array(self._network.forward()[0, 0], np.float32)


_NETWORK = _Network()


def find_writing(picture: Frame, scale: int = 1) -> NDArray[np.bool_]:
    """The pixels of `picture` in and just around its writing, which is 8 to 34 times `scale` pixels high."""
    height, width = picture.shape[:2]
    side = CELL * scale
    whole = cv2.copyMakeBorder(picture, 0, -height % side, 0, -width % side, cv2.BORDER_CONSTANT)
    small = np.asarray(
        cv2.resize(whole, None, fx=1 / scale, fy=1 / scale, interpolation=cv2.INTER_AREA), np.uint8
    )
    logits = _NETWORK.logits(small)
    if logits.max() <= _SURE:
        return np.zeros((height, width), bool)
    # A word that is plain in one place may be faint in another, most of all at its ends.
    lines = ndimage.binary_propagation(logits > _SURE, np.ones((3, 3)), logits > _POSSIBLE)
    upright = np.zeros_like(lines)
    for place in ndimage.find_objects(ndimage.label(lines)[0]):
        # A block of text is covered whole, but not the picture between a header and a column.
        lines[place] |= lines[place].mean() > 0.5
        upright[place] |= lines[place] & np.greater(*lines[place].shape)
    covered = ndimage.maximum_filter(lines, (3, 5)) | ndimage.maximum_filter(upright, (5, 3))
    return covered.repeat(side, axis=0).repeat(side, axis=1)[:height, :width]
