"""Which pixels of an image or a label volume belong to the lesion."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.masks import Mask
from emasam.core.pixels import brightest_channel
from emasam.core.video import VideoInfo
from emasam.io.readers.images import image_pixels, open_image

_JPEG_NOISE = 32
_BLURRED_LEVELS = 16  # more values than this, up to near white, are a soft edge and not labels


def read_mask_image(file: Path, video: VideoInfo | None, label: int | None = None) -> Mask:
    """`label` picks one value of the image. Without it, every value but 0 is the lesion."""
    with reading(file), open_image(file) as image:
        if video:
            check_size(*image.size, video)
        pixels = image_pixels(image, labels=True)
        if image.format == "JPEG":
            # Half way to the lesion's own value, whatever its colour, is where the edge was before the blur.
            grey = np.asarray(image.convert("L"))
            return Mask.from_array(grey > max(_JPEG_NOISE, _plateau(grey) // 2))
        if image.mode == "P" and label is None:
            colors = np.array(image.getpalette()).reshape(-1, 3).max(axis=1)
            # An editor that saves with a palette may put black anywhere in it.
            if colors[0] and not colors[np.unique(pixels)].all():
                pixels = colors[pixels]
        return select(pixels, label)


def select(pixels: NDArray[Any], label: int | None) -> Mask:
    values = _one_channel(pixels)
    if label is not None:
        return Mask.from_array(values == label)
    mask = Mask.from_array(values > 0)
    x0, y0, x1, y1 = mask.box
    inside = values[y0:y1, x0:x1]
    top = inside.max(initial=0)
    may_be_soft = top >= 128 or (values.dtype.kind == "f" and top <= 1)
    if (
        may_be_soft
        and np.count_nonzero(inside == top) < mask.area
        and len(np.unique(inside)) > _BLURRED_LEVELS
    ):
        return Mask.from_array(inside > top / 2, x0, y0)
    return mask


def check_size(width: int, height: int, video: VideoInfo) -> None:
    if (width, height) != (video.width, video.height):
        raise EmasamError(f"it is {width}×{height}, but the clip is {video.width}×{video.height}.")


def _one_channel(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels
    values = brightest_channel(pixels) if pixels.shape[2] > 2 else pixels[..., 0]
    if pixels.shape[2] in (2, 4) and not (alpha := pixels[..., -1]).all():
        # A layer painted over a transparent background, in any colour, black included.
        painted = values * (alpha > alpha.max() // 2)
        return painted if painted.any() else alpha
    return values


def _plateau(grey: NDArray[np.uint8]) -> int:
    bright = grey[grey > grey.max() // 2]
    return int(np.median(bright)) if bright.size else 0
