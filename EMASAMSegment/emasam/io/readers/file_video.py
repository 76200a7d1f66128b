"""What the readers of files share: limits, times, one window for the clip, and errors that name the file."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.pixels import Window, spread, to_frame
from emasam.core.video import Frame, Video, VideoInfo

MAX_SIDE = 8192
MAX_FRAMES = 1_000_000

Spacing = tuple[float, float]


class FileVideo(Video):
    frame_numbers: Sequence[int] | None = None
    """The number in each frame's own file name. References are matched by it."""
    dicom_headers: Sequence[Any] = ()
    """One for each file. They name the patient, so only a DICOM segmentation may copy from them."""
    why_uncalibrated: str | None = None
    """Set where the file states a spacing that cannot be trusted."""
    pixel_aspect = 1.0
    """A pixel's width over its height."""
    ijk_to_lps: NDArray[np.float64] | None = None
    """Where a volume file puts column, row and frame in space, as a 4×4 matrix."""
    is_sequence = False
    """Whether the frames are a volume file's fourth axis, and not its third."""

    def __init__(
        self,
        path: Path,
        frames: int,
        width: int,
        height: int,
        *,
        times: Sequence[float] | NDArray[np.float64] | None = None,
        fps: float | None = None,
        spacing_mm: Spacing | None = None,
    ) -> None:
        """`times` are in seconds. Where they cover every frame and run forward, they settle the rate."""
        check_limits(frames, width, height)
        self.path = path
        self._times = None
        if times is not None and len(times) == frames and times[-1] > times[0] and np.diff(times).min() >= 0:
            self._times = np.subtract(times, times[0])
            fps = (frames - 1) / float(self._times[-1])
        fps = round(fps, 6) if fps and 0 < fps < math.inf else None
        self.info = VideoInfo(frames, width, height, fps, spacing_mm)

    @abstractmethod
    def _decode(self, index: int) -> NDArray[Any]: ...

    def stored(self, index: int) -> NDArray[Any]:
        """A frame's values as the file has them, before any window."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.path} has frames 0 to {len(self) - 1}, and no frame {index}.")
        with reading(self.path, f"frame {index}"):
            pixels = self._decode(index)
            self._check_size(f"frame {index}", pixels.shape[1], pixels.shape[0])
        return pixels

    def read(self, index: int) -> Frame:
        pixels = self.stored(index)
        return to_frame(pixels, None if pixels.dtype == np.uint8 else self._window)

    def seconds(self, index: int) -> float | None:
        return super().seconds(index) if self._times is None else float(self._times[index])

    def samples(self, count: int) -> list[int]:
        """Up to `count` frames from all over the clip that are quick to reach."""
        return spread(len(self), count)

    @cached_property
    def _window(self) -> Window:
        return Window.of_clip(self.stored, len(self))

    def _check_size(self, name: str, width: int, height: int) -> None:
        if (width, height) != (self.info.width, self.info.height):
            raise EmasamError(
                f"the frames are of mixed sizes: {name} is {width}×{height}, "
                f"but the first is {self.info.width}×{self.info.height}."
            )


def check_limits(frames: int, width: int, height: int) -> None:
    if frames < 1 or width * height <= 1:
        raise EmasamError("there are no images in it.")
    if frames > MAX_FRAMES:
        raise EmasamError(f"it has more than the limit of {MAX_FRAMES:,} frames.")
    if max(width, height) > MAX_SIDE:
        raise EmasamError(f"its frames are {width}×{height}, above the limit of {MAX_SIDE} pixels a side.")


class CutShortError(EmasamError):
    def __init__(self) -> None:
        super().__init__("it is cut short: it ends before its last frame. Copy or export it again.")


def calibration(width_mm: float, height_mm: float) -> Spacing | None:
    """None for the 0 or 1 that programs write when they don't know a pixel's size."""
    spacing = abs(float(width_mm)), abs(float(height_mm))
    known = all(0 < side < math.inf for side in spacing) and not np.allclose(spacing, 1)
    return spacing if known else None
