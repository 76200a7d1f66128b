"""What every clip offers, wherever its frames come from."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emasam.core.errors import EmasamError
from emasam.core.geometry import Matrix, VideoInfo
from emasam.core.pixels import Frame, Window, spread, to_frame

_MAX_CHANNELS = 4

PixelSize = float | Sequence[float]
"""A pixel's width in millimetres, or its width and height."""


@dataclass(frozen=True)
class GivenSpacing:
    """Pixel sizes that a person gave in place of a file's. Each ends where the depth or zoom changes."""

    sizes: Mapping[int | None, PixelSize]
    """By the frame that each is for. None stands for the first prompted frame."""
    stated: VideoInfo
    """What the file itself says."""


class Video(ABC):
    """Frames by number, decoded on demand. Reading in order is fast in either direction."""

    info: VideoInfo
    """Its length, size, times and pixel sizes."""
    given_spacing: GivenSpacing | None = None
    """Results take their pixel sizes from this, if it is set, and not from `info`."""
    path: Path | None = None
    """The file or folder that it is read from."""
    files: Sequence[Path] = ()
    """Those that hold its pixels, where it is all of them and nothing else."""
    frame_numbers: Sequence[int] | None = None
    """The number in each frame's own file name, which may be a date. References are matched by it."""
    dicom_headers: Sequence[Any] = ()
    """One for each file. They name the patient, so only a DICOM segmentation may copy from them."""
    ijk_to_lps: Matrix | None = None
    """Where a volume file puts column, row and frame in space, as a 4×4 matrix."""
    is_sequence = False
    """Whether the frames are a volume file's fourth axis, and not its third."""

    @abstractmethod
    def read(self, index: int) -> Frame:
        """The picture of frame `index`, as an array of 8-bit grey or RGB values."""

    @property
    def pixel_aspect(self) -> float:
        """A pixel's width over its height."""
        return self.info.aspect()

    def seconds(self, index: int) -> float | None:
        """When frame `index` was taken, counted from the first, if the clip says."""
        return self.info.seconds(index)

    def samples(self, count: int) -> list[int]:
        """Up to `count` frames from all over the clip that are quick to reach."""
        return spread(len(self), count)

    def close(self) -> None:  # noqa: B027 (most readers hold nothing open)
        """Release its files. `with` does this."""

    def __len__(self) -> int:
        return self.info.frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayVideo(Video):
    """A `Video` of frames that are in memory already."""

    def __init__(
        self,
        frames: Sequence[ArrayLike] | NDArray[Any],
        fps: float | None = None,
        spacing_mm: PixelSize | None = None,
        poses: Sequence[ArrayLike | None] | None = None,
        slice_spacing_mm: float | None = None,
    ) -> None:
        """The frames are not copied.

        Args:
            frames: Grey, RGB or RGBA pictures of any type of number, with the channels last.
            fps: The number of frames a second.
            spacing_mm: A pixel's width, or its width and height, on every frame.
            poses: For each frame, the 4×4 matrix from its pixels to millimetres in space, or None.
            slice_spacing_mm: The distance from each frame to the next, if they are parallel slices.
        """
        if not len(frames):
            raise EmasamError("A clip needs at least one frame.")
        self._frames = frames
        height, width = self._pixels(0).shape[:2]
        self.info = VideoInfo(len(frames), width, height, fps)
        if spacing_mm is not None:
            self.info = self.info.calibrated(spacing_mm)
        if slice_spacing_mm is not None:
            self.info = self.info.with_slice_spacing(slice_spacing_mm)
        if poses is not None:
            self.info = self.info.with_poses(poses)

    def read(self, index: int) -> Frame:
        pixels = self._pixels(index)
        self.info.check_frame_size(f"frame {index}", pixels.shape[1], pixels.shape[0])
        if pixels.dtype == np.uint8 and pixels.shape[2:] in ((), (3,)):
            return pixels
        return to_frame(pixels, self._window)

    @cached_property
    def _window(self) -> Window:
        return Window.of_clip(self._pixels, len(self))

    def _pixels(self, index: int) -> NDArray[Any]:
        pixels = np.asarray(self._frames[index])
        is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= _MAX_CHANNELS)
        if not (is_picture and pixels.size and pixels.dtype.kind in "buif"):
            raise EmasamError(
                f"Frame {index} has the shape {pixels.shape} and the type {pixels.dtype}. "
                "A frame is numbers shaped (height, width), or (height, width, 1 to 4 channels)."
            )
        return pixels
