"""A stream's frames on their way into a lossless video."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame
from emasam.live.picture_only import PictureOnly, TimedFrame

_TICKS_A_SECOND = 1000  # Matroska's own
_BACKLOG = 8  # frames that may wait for the thread, before `add` waits too


class RecordedVideo:
    """Writes to `path` on a thread of its own, so that the stream's outlines need not wait for it.

    There, `watch` sees each whole frame. With `picture`, frames then pass through that.
    """

    def __init__(self, path: Path, picture: PictureOnly | None, watch: Callable[[Frame], None]) -> None:
        import av

        self._path, self._picture, self._watch = path, picture, watch
        self._started, self._ticks = 0.0, list[int]()
        self._thread = ThreadPoolExecutor(1, "emasam recording")
        self._backlog: deque[Future[None]] = deque()
        with writing_to(path), ExitStack() as stack:
            file = stack.enter_context(path.open("xb"))
            self._container = stack.enter_context(av.open(file, "w", "matroska"))
            # Every frame is a keyframe, so that the clip steps backward as fast as forward.
            self._stream = self._container.add_stream("ffv1", options={"g": "1", "level": "3"})
            # Colour can come on at any time, and costs grey frames no space.
            self._stream.codec_context.pix_fmt = "bgr0"
            self._stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
            self._open = stack.pop_all()

    def add(self, frame: TimedFrame) -> None:
        """Raises the error of an earlier frame that could not be written."""
        while self._backlog and (self._backlog[0].done() or len(self._backlog) >= _BACKLOG):
            self._backlog.popleft().result()
        self._backlog.append(self._thread.submit(self._take, frame))

    def close(self) -> VideoInfo | None:
        """Finish the file, and give its size and times. None if it has no frames."""
        self._thread.shutdown()
        with writing_to(self._path), self._open:
            while self._backlog:
                self._backlog.popleft().result()
            if self._picture:
                self._picture.release()
                self._encode(self._picture.take())
            if not self._ticks:
                return None
            self._container.mux(self._stream.encode())
            codec, times = self._stream.codec_context, np.array(self._ticks) / _TICKS_A_SECOND
            return VideoInfo(len(times), codec.width, codec.height).with_times(times)

    def _take(self, frame: TimedFrame) -> None:
        self._watch(frame.image)
        if self._picture is None:
            self._encode([frame])
        else:
            self._picture.add(frame)
            self._encode(islice(self._picture.take(), 2))  # to catch up without filling the backlog

    def _encode(self, frames: Iterable[TimedFrame]) -> None:
        from av import VideoFrame

        for image, seconds in frames:
            if not self._ticks:
                self._started, codec = seconds, self._stream.codec_context
                codec.height, codec.width = image.shape[:2]
            picture = VideoFrame.from_ndarray(to_rgb(image), format="rgb24")
            earliest = self._ticks[-1] + 1 if self._ticks else 0
            picture.pts = tick = max(earliest, round((seconds - self._started) * _TICKS_A_SECOND))
            with writing_to(self._path):
                self._container.mux(self._stream.encode(picture))
            self._ticks.append(tick)


@contextmanager
def writing_to(path: Path) -> Iterator[None]:
    """Tells a failure of the disk or the encoder as one of `path`."""
    from av import FFmpegError

    try:
        yield
    except (OSError, FFmpegError) as error:
        raise EmasamError(f"{path} cannot be written: {error.strerror or error}.") from error
