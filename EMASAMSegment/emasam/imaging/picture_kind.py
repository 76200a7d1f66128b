"""Tells ultrasound from a camera's picture, such as an endoscope's.

Ultrasound has one value at each pixel, so its colours lie on one curve, whatever map paints them. Along most
maps the brightness rises, and so decides the colour. The others, such as jet, run through blue and green,
which living tissue does not. A camera shows the colour of tissue, in tints that brightness leaves open.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from emasam.core.pixels import spread
from emasam.core.settings import Picture
from emasam.core.video import Frame, Video

_SAMPLES = 5
_PATCHES = 16  # along each side
_PATCH_SIDE = 12  # pixels taken along each side of one
_REACH = 1  # patches
_KNOTS = 16  # of the curve from brightness to colour
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)

# Grey levels.
_DARK = 24
_TINTED = 8
_VIVID = 20
_SPENT = 12
CAMERA_SCATTER = 0.85

# Shares of the picture that is not dark.
_MIN_FLESHY = 0.4
_MAX_COLD = 0.1


def clip_kind(video: Video) -> Picture:
    """What `video` shows, judged on a few frames from its start to its end."""
    return picture_kind(video.read(index) for index in spread(len(video), _SAMPLES))


def picture_kind(frames: Iterable[Frame]) -> Picture:
    """What `frames` show: one or more of a clip's, whole or cropped, at any size. Ultrasound, if in doubt."""
    scatters = [colour_scatter(frame) for frame in frames]
    return Picture.CAMERA if np.median(scatters) > CAMERA_SCATTER else Picture.ULTRASOUND


def colour_scatter(frame: Frame) -> float:
    """How many grey levels the colours of `frame` lie off one curve. 0 unless they could be tissue's."""
    if frame.ndim == 2:
        return 0.0
    patches = _patches(frame)
    red, green, blue = np.moveaxis(patches, 2, 0)
    lit = (patches.max(axis=2) > _DARK).mean(axis=1) > 0.9
    warm, cold = red > np.minimum(green, blue) + _TINTED, np.maximum(green, blue) > red + _VIVID
    # Flame and Doppler use up one channel before the next, and compression clips such colours unevenly.
    pure = (blue < _SPENT) | (red > 255 - _SPENT)
    fleshy = lit & ((warm & ~cold & ~pure).mean(axis=1) > 0.8)
    if fleshy.sum() < max(2 * _KNOTS, _MIN_FLESHY * lit.sum()) or cold[lit].mean() > _MAX_COLD:
        return 0.0
    patches = patches[fleshy]
    # Compression keeps each pixel's brightness, but only a neighbourhood's colour. So a patch's mean colour
    # is foretold from all its brightnesses, not from their mean.
    luma = patches @ _LUMA
    knots = np.linspace(luma.min(), luma.max() + 1, _KNOTS, dtype=np.float32)
    shares = (1 - np.abs(luma[..., None] - knots) / (knots[1] - knots[0])).clip(0).mean(axis=1)
    colours = (patches - luma[..., None]).mean(axis=1)
    kept = np.ones(len(patches), bool)
    for _ in range(2):  # without the patches that fit worst, such as those under coloured text
        misses = colours - shares @ np.linalg.lstsq(shares[kept], colours[kept])[0]
        distances = np.linalg.norm(misses, axis=1)
        kept = distances <= np.quantile(distances, 0.75)
    # Tissue's tints span many patches. What compression adds does not, and averages out.
    places = np.argwhere(fleshy.reshape(_PATCHES, _PATCHES))
    near = np.abs(places[:, None] - places).max(axis=2) <= _REACH
    return float(np.median(np.linalg.norm(near @ misses, axis=1) / near.sum(axis=1)))


def _patches(frame: Frame) -> NDArray[np.float32]:
    """Patch, pixel and channel."""
    side = _PATCHES * _PATCH_SIDE
    rows, columns = (np.arange(side) * length // side for length in frame.shape[:2])
    grid = frame[rows[:, None], columns].reshape(_PATCHES, _PATCH_SIDE, _PATCHES, _PATCH_SIDE, 3)
    return grid.swapaxes(1, 2).reshape(_PATCHES**2, _PATCH_SIDE**2, 3).astype(np.float32)
