"""A stream kept as an ordinary video and result."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.job import Answer, Engine, Job
from emasam.core.outlines import Outline
from emasam.core.pixels import to_rgb
from emasam.core.plan import Route
from emasam.core.video import Frame
from emasam.io.readers.file_video import MAX_FRAMES
from emasam.io.readers.opening import open_video
from emasam.store.result import FILE_NAME, Result

VIDEO_NAME = "recording.mkv"
LOG_NAME = "unfinished.jsonl"
_TICKS_A_SECOND = 1000  # Matroska's own
_SPARE_BYTES = 200_000_000  # left free, so that the video can be finished and the outlines saved


class Recording:
    """Frames go to disk as they come, without loss. So does a log, from which `close` makes the result."""

    def __init__(self, folder: Path) -> None:
        import av

        self.folder = folder = folder.absolute()
        self.frames = 0
        self._path = folder / VIDEO_NAME
        self._started, self._tick = 0.0, -1
        with self._writing(), ExitStack() as stack:
            if self._path.exists() or (folder / FILE_NAME).exists():
                raise EmasamError(f"{folder} already holds a recording or a result. Choose another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            file = stack.enter_context(self._path.open("xb"))
            self._log = stack.enter_context((folder / LOG_NAME).open("w+b"))
            self._container = stack.enter_context(av.open(file, "w", "matroska"))
            # Every frame is a keyframe, so that the clip steps backward as fast as forward.
            self._stream = self._container.add_stream("ffv1", options={"g": "1", "level": "3"})
            self._stream.codec_context.pix_fmt = (
                "bgr0"  # colour can come on at any time, and costs grey frames no space
            )
            self._stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
            self._open = stack.pop_all()

    def add_frame(self, image: Frame, seconds: float) -> None:
        from av import VideoFrame

        if self.frames >= MAX_FRAMES:
            raise EmasamError(f"The recording has reached the limit of {MAX_FRAMES:,} frames.")
        if not self.frames:
            self._started = seconds
            self._stream.codec_context.height, self._stream.codec_context.width = image.shape[:2]
        picture = VideoFrame.from_ndarray(to_rgb(image), format="rgb24")
        picture.pts = tick = max(self._tick + 1, round((seconds - self._started) * _TICKS_A_SECOND))
        with self._writing():
            if shutil.disk_usage(self.folder).free < _SPARE_BYTES:
                raise EmasamError("The recording's disk is nearly full.")
            self._container.mux(self._stream.encode(picture))
        self.frames, self._tick = self.frames + 1, tick

    def add_outline(self, outline: Outline) -> None:
        self._note("outline", outline.to_json())

    def forget(self, label: int) -> None:
        self._note("forget", label)

    def set_job(self, job: Job) -> None:
        self._note("job", job.to_json())

    def set_engine(self, engine: Engine) -> None:
        self._note("engine", asdict(engine))

    def close(self) -> None:
        with self._writing(), self._open:
            if self.frames:
                self._container.mux(self._stream.encode())
                fps = round((self.frames - 1) * _TICKS_A_SECOND / self._tick, 6) if self._tick else None
                self._log.seek(0)
                _save_result(self._log, self.frames, fps, self.folder)
        (self.folder / LOG_NAME).unlink(missing_ok=True)
        if not self.frames:
            self._path.unlink(missing_ok=True)

    def _note(self, kind: str, value: object) -> None:
        with self._writing():
            self._log.write(json.dumps([kind, value]).encode() + b"\n")
            self._log.flush()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        from av import FFmpegError

        try:
            yield
        except (OSError, FFmpegError) as error:
            raise EmasamError(f"{self._path} cannot be written: {error.strerror or error}.") from error


def recover(folder: Path | str) -> None:
    """Make the result of a recording that a crash cut short. Any other folder is left as it is."""
    folder = Path(folder)
    log = folder / LOG_NAME
    if log.exists() and not (folder / FILE_NAME).exists():
        with open_video(folder / VIDEO_NAME) as video, reading(log), log.open("rb") as lines:
            _save_result(lines, len(video), video.info.fps, folder)
        log.unlink()


def _save_result(log: Iterable[bytes], frames: int, fps: float | None, folder: Path) -> None:
    """After a crash, the log may end within a line, and the video some frames before the log."""
    latest: dict[str, Any] = {}
    outlines: dict[int, dict[int, dict[str, Any]]] = {}
    for kind, value in (json.loads(line) for line in log if line.endswith(b"\n")):
        if kind == "outline":
            outlines.setdefault(value["label"], {})[value["frame"]] = value
        elif kind == "forget":
            outlines.pop(value, None)
        else:
            latest[kind] = value
    job = Job.from_json(latest["job"])
    lesions = {
        label: replace(lesion, prompts=tuple(prompt for prompt in lesion.prompts if prompt.frame < frames))
        for label, lesion in job.lesions.items()
    }
    job = replace(job, video=replace(job.video, frames=frames, fps=fps), lesions=lesions)
    with Result.create(job) as result:
        if "engine" in latest:
            result.begin(Engine(**latest["engine"]), range(0))
        for label in lesions:
            route = Route(job, label)
            for frame, record in outlines.get(label, {}).items():
                if frame < frames:
                    result.add(Answer((Outline.from_json(record | {"source": route.source(frame)}),)))
        result.end()
        result.save(folder / FILE_NAME)
