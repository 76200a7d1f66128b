"""Any array of pixels as a `Frame`: 8 bits, and grey unless it has colour."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""One picture: (height, width) if grey, else (height, width, 3) in RGB."""

_WINDOW_SAMPLES = 8


@dataclass(frozen=True)
class Window:
    """The values that are spread over 256 grey levels. A clip has one, so that its frames don't flicker."""

    low: float = 0
    high: float = 256

    @classmethod
    def of_clip(cls, read: Callable[[int], NDArray[Any]], frames: int) -> Self:
        """From a few of the arrays that `read` gives. 8-bit pictures in a wider type come back exactly."""
        low = high = 0.0
        for index in spread(frames, _WINDOW_SAMPLES):
            pixels = _without_alpha(read(index))
            if pixels.dtype == np.uint8:
                return cls()
            finite = pixels[np.isfinite(pixels)]
            low, high = min(low, float(finite.min(initial=0))), max(high, float(finite.max(initial=0)))
        if low < 0:
            return cls(low, high)
        if high <= 1 and pixels.dtype.kind in "fb":
            return cls(0, 1)
        return cls(0, max(256, 2 ** int(high).bit_length()))


def to_frame(pixels: NDArray[Any], window: Window | None = None) -> Frame:
    """`pixels` is (height, width), or has 1 to 4 channels last. With no `window`, it is a clip by itself."""
    pixels = _without_alpha(pixels)
    if pixels.dtype != np.uint8:
        window = window or Window.of_clip(lambda _: pixels, 1)
        levels = (pixels.astype(np.float32) - window.low) * np.float32(256 / (window.high - window.low))
        pixels = np.nan_to_num(levels, copy=False).clip(0, 255).astype(np.uint8)
    # A glance at every 16th row settles most colour frames.
    if pixels.ndim == 3 and is_grey(pixels[::16]) and is_grey(pixels):
        pixels = pixels[..., 0]
    return np.require(pixels, requirements=["C_CONTIGUOUS", "WRITEABLE"])


def to_rgb(frame: Frame) -> Frame:
    """A new array with three channels. One clip can have both grey and colour frames."""
    return frame.copy() if frame.ndim == 3 else np.stack([frame] * 3, axis=-1)


def brightest_channel(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels
    return np.maximum(np.maximum(pixels[..., 0], pixels[..., 1]), pixels[..., 2])


def spread(frames: int, count: int) -> list[int]:
    """Up to `count` frame numbers, evenly from the first to the last."""
    return np.linspace(0, frames - 1, min(frames, count)).round().astype(int).tolist()


def middles(frames: int, count: int) -> list[int]:
    """The middle frame of each of `count` equal parts, without repeats."""
    return sorted({frames * (2 * part + 1) // (2 * count) for part in range(count)})


def _without_alpha(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.ndim == 2:
        return pixels
    return pixels[..., 0] if pixels.shape[2] < 3 else pixels[..., :3]


def is_grey(rgb: NDArray[Any]) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 0], rgb[..., 2])
