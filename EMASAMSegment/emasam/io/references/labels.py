"""Which pixels of an image or a label volume belong to the lesion."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError, SeveralLabelsError
from emasam.core.masks import Mask
from emasam.core.pixels import brightest_channel

ALL = "all"
"""As a label: every one of them, as one lesion."""

_JPEG_NOISE = 32
_BLURRED_LEVELS = 16  # more values than this, up to near white, are a soft edge and not labels
_SOFT_EDGE = 5  # pixels across
_FLAT = 2  # grey levels
_LEAST_PLATEAU = 25  # pixels
_COLOR = 1 << 24
"""Added to a colour's red, green and blue, to tell it from a grey level."""


class LabelPicker:
    """Takes one label from each frame of a reference. With none chosen, the frames may have only one."""

    def __init__(self, label: int | str | None) -> None:
        self._label = label
        self._seen: set[float] = set()
        self.is_by_number = isinstance(label, int)
        self.wants_black = label == 0
        if isinstance(label, str) and label != ALL:
            if not re.fullmatch("#[0-9a-fA-F]{6}", label):
                raise EmasamError(f"its labels are numbers or colours, and none is called {label!r}.")
            self._label = _COLOR + int(label[1:], 16)

    def mask(self, pixels: NDArray[Any], is_jpeg: bool = False) -> Mask:
        """`pixels` is one frame. That of a JPEG is grey."""
        if is_jpeg:
            # Half way to the lesion's own value is where the edge was before the blur.
            bright = pixels[pixels > pixels.max() // 2]
            return self._unblurred(pixels, max(_JPEG_NOISE, np.median(bright) // 2 if bright.size else 0))
        values = _one_channel(pixels)
        if isinstance(self._label, int):
            codes = _colors(pixels) * (values > 0) if self._label >= _COLOR else values
            return Mask.from_array(codes == self._label)
        mask = Mask.from_array(values > 0)
        if not mask:
            return mask
        x0, y0, x1, y1 = mask.box
        inside = values[y0:y1, x0:x1]
        top = np.nanmax(inside)
        is_flat = np.count_nonzero(inside == top) == mask.area
        if not is_flat and _is_soft(inside, top):
            return self._unblurred(values, top / 2)
        if self._label is None and not (values.dtype.kind == "f" and top < 1):
            is_one_grey = is_flat and pixels.ndim == 2
            self._check_one(np.array([top]) if is_one_grey else _colors(pixels[y0:y1, x0:x1])[mask.pixels])
        return mask

    def _check_one(self, codes: NDArray[Any]) -> None:
        self._seen.update([codes[0].item()] if (codes == codes[0]).all() else np.unique(codes).tolist())
        if len(self._seen) > 1:
            names = [
                f"#{int(code) - _COLOR:06x}" if code >= _COLOR else f"{code:g}" for code in sorted(self._seen)
            ]
            listed = ", ".join(names[:12]) + ", …" * (len(names) > 12)
            raise SeveralLabelsError(
                f"it has several labels. Choose one by label: {listed}, or {ALL} to merge them.",
                [*names, ALL],
            )

    def _unblurred(self, values: NDArray[Any], threshold: float) -> Mask:
        if values.dtype == np.uint8 and _count_plateaus(values) > 1:
            if self._label != ALL:
                raise SeveralLabelsError(
                    "it has several labels, blurred together. Save it as PNG with hard edges, "
                    f"or give the label {ALL} to merge them.",
                    [ALL],
                )
            threshold = _JPEG_NOISE
        return Mask.from_array(values > threshold)


def choices_of(names: Mapping[int, str]) -> list[object]:
    """The `names` of a file's segments or lesions, or their numbers where names would not tell them apart."""
    are_clear = len({name for name in names.values() if name and not name.isdecimal()}) == len(names)
    return list(names.values() if are_clear else names)


def _one_channel(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels
    values = brightest_channel(pixels) if pixels.shape[2] > 2 else pixels[..., 0]
    if pixels.shape[2] in (2, 4) and not (alpha := pixels[..., -1]).all():
        # A layer painted over a transparent background, in any colour, black included.
        painted = values * (alpha > alpha.max() // 2)
        return painted if painted.any() else alpha
    return values


def _colors(pixels: NDArray[Any]) -> NDArray[Any]:
    """One number for each grey level and colour."""
    if pixels.ndim == 2 or pixels.shape[2] < 3:
        return np.atleast_3d(pixels)[..., 0]
    red, green, blue = np.moveaxis(pixels[..., :3].astype(np.int64), -1, 0)
    return np.where((red == green) & (red == blue), red, _COLOR + (red << 16) + (green << 8) + blue)


def _is_soft(values: NDArray[Any], top: float) -> bool:
    """Whether the values below `top` are probabilities or a smoothed edge, and not other labels."""
    from scipy.ndimage import maximum_filter

    if values.dtype.kind == "f" and top <= 1:
        return True
    if top < 128:
        return False
    if len(np.unique(values)) > _BLURRED_LEVELS:
        return True
    return bool(maximum_filter(values == top, _SOFT_EDGE)[values > 0].all())


def _count_plateaus(values: NDArray[np.uint8]) -> int:
    """The grey levels that whole areas have."""
    from scipy.ndimage import morphological_gradient

    x0, y0, x1, y1 = Mask.from_array(values > _JPEG_NOISE).box
    inside = values[y0:y1, x0:x1]
    if not inside.size:
        return 0
    is_flat = (morphological_gradient(inside, _SOFT_EDGE) <= _FLAT) & (inside > _JPEG_NOISE)
    counts = np.bincount(inside[is_flat])
    levels = np.flatnonzero(counts >= max(_LEAST_PLATEAU, 0.02 * counts.sum()))
    return len(levels) and 1 + int((np.diff(levels) > _JPEG_NOISE).sum())
