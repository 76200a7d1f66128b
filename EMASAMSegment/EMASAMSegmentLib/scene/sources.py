"""The files that clips come from."""

from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.pixels import brightest_channel, spread
from emasam.core.video import Frame, Video, VideoInfo
from emasam.io.readers.opening import open_video

_SIGNATURE_TOLERANCE = 3  # grey levels: decoders round differently from one computer to the next


class Excerpt(Video):
    """Some of a video's frames, numbered from 0."""

    def __init__(self, whole: Video, frames: range | None = None) -> None:
        self.whole = whole
        self.frames = range(len(whole)) if frames is None else frames
        self.info = whole.info.excerpt(self.frames)

    @property
    def isWholeFile(self) -> bool:
        """And the file is still there."""
        return len(self) == len(self.whole) and self.whole.path is not None and self.whole.path.exists()

    def read(self, index: int) -> Frame:
        return self.whole.read(self.frames[index])

    def close(self) -> None:
        self.whole.close()

    def index(self) -> tuple[str, str, list[str]]:
        """The name, unit and values of a sequence's index. They count from the start of the source."""
        times = [self.info.source_seconds(frame) for frame in range(len(self))]
        # Slicer takes values within 0.001 of each other for the same item.
        if times[0] is None or np.diff(np.array(times, float)).min(initial=1) <= 0.002:
            return "frame", "", [str(self.info.source_frame(frame)) for frame in range(len(self))]
        return "time", "s", [f"{time:.4f}" for time in times]


def signature(video: Video) -> list[int]:
    """The brightness of 8×8 patches of three frames: enough to know a clip, too little to show it."""
    return [
        round(patch.mean())
        for frame in spread(len(video), 3)
        for band in np.array_split(brightest_channel(video.read(frame)), 8)
        for patch in np.array_split(band, 8, axis=1)
    ]


def openMatching(path: Path, frames: range | None, info: VideoInfo, expected: list[int]) -> Excerpt:
    video = open_video(path)
    if len(video) == 1 < info.frames:  # one file of a folder stands for the folder
        video.close()
        video = open_video(path.parent)
    if len(video) >= (frames[-1] + 1 if frames else 1):
        excerpt = Excerpt(video, frames)
        if excerpt.info.shape == info.shape and np.allclose(
            signature(excerpt), expected, rtol=0, atol=_SIGNATURE_TOLERANCE
        ):
            return excerpt
    video.close()
    raise EmasamError(f"{path} is not the video that this clip came from.")
