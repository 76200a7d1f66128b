"""What every reader offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Frame = NDArray[np.uint8]
"""One picture: (height, width) if grey, else (height, width, 3) in RGB."""


@dataclass(frozen=True)
class VideoInfo:
    frames: int
    width: int
    height: int
    fps: float | None = None
    spacing_mm: tuple[float, float] | None = None
    """A pixel's width and height, or None if the clip is not calibrated."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        spacing = record["spacing_mm"]
        return cls(**{**record, "spacing_mm": spacing and tuple(spacing)})


class Video(ABC):
    """Frames by number, decoded on demand. Reading in order is fast in either direction."""

    info: VideoInfo

    @abstractmethod
    def read(self, index: int) -> Frame: ...

    def seconds(self, index: int) -> float | None:
        """When the frame was taken, counted from the first, if the clip says."""
        return index / self.info.fps if self.info.fps else None

    def close(self) -> None:  # noqa: B027 (most readers hold nothing open)
        pass

    def __len__(self) -> int:
        return self.info.frames

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class ArrayVideo(Video):
    """Frames that are in memory already."""

    def __init__(
        self,
        frames: Sequence[Frame] | NDArray[np.uint8],
        fps: float | None = None,
        spacing_mm: tuple[float, float] | None = None,
    ) -> None:
        self._frames = frames
        height, width = frames[0].shape[:2]
        self.info = VideoInfo(len(frames), width, height, fps, spacing_mm)

    def read(self, index: int) -> Frame:
        return self._frames[index]
