"""A stream kept as an ordinary video and result."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from emasam.errors import EmasamError
from emasam.io.file_video import MAX_FRAMES
from emasam.io.pixels import to_rgb
from emasam.io.result import FILE_NAME, Result
from emasam.io.video import Frame
from emasam.job import Answer, Engine, Job
from emasam.outlines import Outline
from emasam.tracking.plan import Route

VIDEO_NAME = "recording.mkv"
_TICKS_A_SECOND = 1000  # Matroska's own
_SPARE_BYTES = 200_000_000  # left free, so that the video can be finished and the outlines saved


class Recording:
    """Frames go to disk as they come, without loss. Outlines wait in memory, compressed, for `close`."""

    def __init__(self, folder: Path) -> None:
        import av

        self.folder = folder = folder.absolute()
        self.frames = 0
        self._path = folder / VIDEO_NAME
        self._outlines: dict[int, dict[int, dict[str, Any]]] = {}
        self._started, self._tick = 0.0, -1
        with self._writing(), ExitStack() as stack:
            if self._path.exists() or (folder / FILE_NAME).exists():
                raise EmasamError(f"{folder} already holds a recording or a result. Choose another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(self._path.open("xb"))
            self._container = stack.enter_context(av.open(file, "w", "matroska"))
            # Every frame is a keyframe, so that the clip steps backward as fast as forward.
            self._stream = self._container.add_stream("ffv1", options={"g": "1", "level": "3"})
            self._stream.pix_fmt = "bgr0"  # colour can come on at any time, and costs grey frames no space
            self._stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
            self._open = stack.pop_all()

    def add_frame(self, image: Frame, seconds: float) -> None:
        from av import VideoFrame

        if self.frames >= MAX_FRAMES:
            raise EmasamError(f"The recording has reached the limit of {MAX_FRAMES:,} frames.")
        if not self.frames:
            self._started = seconds
            self._stream.height, self._stream.width = image.shape[:2]
        picture = VideoFrame.from_ndarray(to_rgb(image), format="rgb24")
        picture.pts = tick = max(self._tick + 1, round((seconds - self._started) * _TICKS_A_SECOND))
        with self._writing():
            if shutil.disk_usage(self.folder).free < _SPARE_BYTES:
                raise EmasamError("The recording's disk is nearly full.")
            self._container.mux(self._stream.encode(picture))
        self.frames, self._tick = self.frames + 1, tick

    def add_outline(self, outline: Outline) -> None:
        self._outlines.setdefault(outline.label, {})[outline.frame] = outline.to_json()

    def forget(self, label: int) -> None:
        self._outlines.pop(label, None)

    def close(self, job: Job | None, engine: Engine | None) -> None:
        """`job` is None if no frame came."""
        with self._writing(), self._open:
            if job and self.frames:
                self._container.mux(self._stream.encode())
                self._save_result(job, engine)
        self._outlines.clear()
        if not self.frames:
            self._path.unlink(missing_ok=True)

    def _save_result(self, job: Job, engine: Engine | None) -> None:
        fps = round((self.frames - 1) * _TICKS_A_SECOND / self._tick, 6) if self._tick else None
        job = replace(job, video=replace(job.video, frames=self.frames, fps=fps))
        with Result.create(job) as result:
            if engine:
                result.begin(engine, range(0))
            for label, records in self._outlines.items():
                route = Route(job, label)
                for frame, record in records.items():
                    result.add(Answer((Outline.from_json(record | {"source": route.source(frame)}),)))
            result.end()
            result.save(self.folder / FILE_NAME)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from av import FFmpegError

        try:
            yield
        except (OSError, FFmpegError) as error:
            raise EmasamError(f"{self._path} cannot be written: {error.strerror or error}.") from error
