"""A stream kept as an ordinary video and result."""

import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from fractions import Fraction
from itertools import islice
from operator import index
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import MALFORMED, decoding, reading
from emasam.core.geometry import Matrix, VideoInfo
from emasam.core.job import Answer, Job, ModelInfo, Run
from emasam.core.outlines import Outline
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame
from emasam.io.readers.file_video import MAX_FRAMES
from emasam.io.readers.opening import open_video
from emasam.live.picture_only import PictureOnly, TimedFrame
from emasam.store.result import FILE_NAME, Result

VIDEO_NAME = "recording.mkv"
LOG_NAME = "unfinished.jsonl"
_TICKS_A_SECOND = 1000  # Matroska's own
_SPARE_BYTES = 200_000_000  # left free, so that the video can be finished and the outlines saved


class Recording:
    """Frames go to disk as they come, without loss. So does a log, from which `close` makes the result."""

    def __init__(self, folder: Path, whole_screen: bool = False) -> None:
        """In `folder`. Unless `whole_screen`, all around the picture is blacked out."""
        import av

        self.folder = folder = folder.absolute()
        self.frames = 0
        self._path = folder / VIDEO_NAME
        self._started, self._ticks = 0.0, list[int]()
        self._picture = None if whole_screen else PictureOnly()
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

    def add_frame(self, image: Frame, seconds: float, pose: Matrix | None = None) -> None:
        """`image` must not change afterwards. It arrived at `seconds`, on any clock, and lies at `pose`."""
        if self.frames >= MAX_FRAMES:
            raise EmasamError(f"The recording has reached the limit of {MAX_FRAMES:,} frames.")
        with self._writing():
            if shutil.disk_usage(self.folder).free < _SPARE_BYTES:
                raise EmasamError("The recording's disk is nearly full.")
        if pose is not None:
            self._note("pose", [self.frames, pose.tolist()])
        self.frames += 1
        if self._picture is None:
            self._encode(TimedFrame(image, seconds))
        else:
            self._picture.add(TimedFrame(image, seconds))
            for frame in islice(self._picture.take(), 2):  # to catch up without holding up the stream
                self._encode(frame)

    def add_outline(self, outline: Outline) -> None:
        if self._picture and (mask := outline.mask or outline.expected):
            self._picture.keep(mask)
        self._note("outline", outline.to_json())

    def forget(self, label: int) -> None:
        self._note("forget", label)

    def set_job(self, job: Job) -> None:
        if self._picture:
            # The tracker's scan area was found once, and the picture may have grown since.
            self._picture.job = replace(job, scan_area=None, set_aside_area=None)
        self._note("job", job.to_json())

    def set_model(self, model: ModelInfo) -> None:
        self._note("engine", asdict(model))

    def close(self) -> None:
        with self._writing(), self._open:
            if self._picture:
                self._picture.release()
                for frame in self._picture.take():
                    self._encode(frame)
            if self.frames:
                self._container.mux(self._stream.encode())
                self._log.seek(0)
                codec, times = self._stream.codec_context, np.array(self._ticks) / _TICKS_A_SECOND
                video = VideoInfo(len(times), codec.width, codec.height).with_times(times)
                _save_result(self._log, video, self.folder)
        (self.folder / LOG_NAME).unlink(missing_ok=True)
        if not self.frames:
            self._path.unlink(missing_ok=True)

    def _encode(self, frame: TimedFrame) -> None:
        from av import VideoFrame

        if not self._ticks:
            self._started, codec = frame.seconds, self._stream.codec_context
            codec.height, codec.width = frame.image.shape[:2]
        picture = VideoFrame.from_ndarray(to_rgb(frame.image), format="rgb24")
        earliest = self._ticks[-1] + 1 if self._ticks else 0
        picture.pts = tick = max(earliest, round((frame.seconds - self._started) * _TICKS_A_SECOND))
        with self._writing():
            self._container.mux(self._stream.encode(picture))
        self._ticks.append(tick)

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
            _save_result(lines, video.info, folder)
        log.unlink()


class _Log(NamedTuple):
    job: Job
    model: ModelInfo | None
    outlines: dict[int, dict[int, dict[str, Any]]]
    """By label and frame. They stay packed, so that a long recording's take little memory."""
    poses: dict[int, Matrix]


def _read_log(lines: Iterable[bytes]) -> _Log:
    """After a crash, it may end within a line."""
    latest: dict[str, Any] = {}
    outlines: dict[int, dict[int, dict[str, Any]]] = {}
    poses: dict[int, Matrix] = {}
    with decoding(*MALFORMED):
        for kind, value in (json.loads(line) for line in lines if line.endswith(b"\n")):
            if kind == "outline":
                outlines.setdefault(value["label"], {})[index(value["frame"])] = value
            elif kind == "forget":
                outlines.pop(value, None)
            elif kind == "pose":
                poses[value[0]] = np.array(value[1], float).reshape(4, 4)
            elif kind in ("job", "engine"):
                latest[kind] = value
            else:
                raise ValueError(f"a line of the unknown kind {kind!r}")
        model = ModelInfo(**latest["engine"]) if "engine" in latest else None
        return _Log(Job.from_json(latest["job"]), model, outlines, poses)


def _save_result(log: Iterable[bytes], video: VideoInfo, folder: Path) -> None:
    """After a crash, the video may end some frames before the log."""
    job, model, outlines, poses = _read_log(log)
    if job.video.spacing_mm:
        video = video.calibrated(job.video.spacing_mm)
    if len({pose.tobytes() for pose in poses.values()}) > 1:  # a picture that never moves is no sweep
        video = video.with_poses(map(poses.get, range(video.frames)))
    lost = range(video.frames, job.video.frames)
    job = replace(job, video=video, lesions={label: one.without(lost) for label, one in job.lesions.items()})
    run = Run.of(job.settings, model, live=True) if model else None
    with Result.create(job) as result:
        for label in job.lesions:
            for frame, record in outlines.get(label, {}).items():
                with decoding(*MALFORMED):
                    outline = Outline.from_json(record)
                # An outline that was carried to a frame is not what a prompt there would have given.
                if frame < video.frames and (outline.prompted or not job.lesions[label].prompt_on(frame)):
                    result.add(Answer((outline,)), run)
        result.save(folder / FILE_NAME)
