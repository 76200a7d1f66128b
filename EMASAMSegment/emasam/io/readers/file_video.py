"""What the readers of files share: limits, times, one window for the clip, and errors that name the file."""

import math
from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.geometry import Spacing, VideoInfo
from emasam.core.pixels import Frame, Window, to_frame
from emasam.core.video import Video

MAX_SIDE = 8192
MAX_FRAMES = 1_000_000


class FileVideo(Video):
    path: Path
    why_uncalibrated: str | None = None
    """Set where the file states a spacing that cannot be trusted."""

    def __init__(
        self,
        path: Path,
        frames: int,
        width: int,
        height: int,
        *,
        times: ArrayLike | None = None,
        fps: float | None = None,
        spacing_mm: Spacing | None = None,
        pixel_aspect: float = 1.0,
    ) -> None:
        """`times` are in seconds. Where they cover every frame and run forward, they settle the rate."""
        check_limits(frames, width, height)
        self.path, self.files = path, [path]
        fps = round(fps, 6) if fps and 0 < fps < math.inf else None
        self.info = VideoInfo(frames, width, height, fps, spacing_mm, pixel_aspect=pixel_aspect)
        if times is not None:
            self.info = self.info.with_times(times)

    @abstractmethod
    def _decode(self, index: int) -> NDArray[Any]: ...

    def stored(self, index: int) -> NDArray[Any]:
        """A frame's values as the file has them, before any window."""
        if not 0 <= index < len(self):
            raise IndexError(f"{self.path} has frames 0 to {len(self) - 1}, and no frame {index}.")
        with reading(self.path, f"frame {index}"):
            pixels = self._decode(index)
            self.info.check_frame_size(f"frame {index}", pixels.shape[1], pixels.shape[0])
        return pixels

    def read(self, index: int) -> Frame:
        pixels = self.stored(index)
        return to_frame(pixels, None if pixels.dtype == np.uint8 else self._window)

    @cached_property
    def _window(self) -> Window:
        return Window.of_clip(self.stored, len(self))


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
