"""A stream kept as an ordinary video and result."""

import json
import shutil
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, replace
from operator import index
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import MALFORMED, decoding, reading
from emasam.core.geometry import Matrix, VideoInfo
from emasam.core.job import Answer, Job, ModelInfo, Run
from emasam.core.outlines import Outline
from emasam.core.prompts import Lesion
from emasam.core.video import ArrayVideo, Frame
from emasam.editing.editor import Editor
from emasam.io.readers.file_video import MAX_FRAMES
from emasam.io.readers.opening import open_video
from emasam.live.picture_only import PictureOnly, TimedFrame
from emasam.live.recorded_video import RecordedVideo, writing_to
from emasam.store.result import FILE_NAME, Result

if TYPE_CHECKING:
    from emasam.imaging.zoom import ZoomWatch

VIDEO_NAME = "recording.mkv"
LOG_NAME = "unfinished.jsonl"
_BLANK = 10  # grey levels
_SPARE_BYTES = 200_000_000  # left free, so that the video can be finished and the outlines saved


class Recording:
    """Frames go to disk as they come, without loss. So does a log, from which `close` makes the result."""

    def __init__(self, folder: Path, whole_screen: bool = False, has_spacing: bool = False) -> None:
        """In `folder`. Unless `whole_screen`, all around the picture is blacked out.

        With `has_spacing`, the first change of depth is noted, at which that pixel size ends.
        """
        self.folder = folder = folder.absolute()
        self.frames = 0
        self._path = folder / VIDEO_NAME
        self._picture = None if whole_screen else PictureOnly()
        self._zoom: ZoomWatch | None = None
        self._at_first_depth = 0 if has_spacing else None
        with writing_to(self._path), ExitStack() as stack:
            if self._path.exists() or (folder / FILE_NAME).exists():
                raise EmasamError(f"{folder} already holds a recording or a result. Choose another folder.")
            folder.mkdir(parents=True, exist_ok=True)
            self._log = stack.enter_context((folder / LOG_NAME).open("w+b"))
            self._video = RecordedVideo(self._path, self._picture, self._watch_depth)
            self._open = stack.pop_all()

    def add_frame(self, image: Frame, seconds: float, pose: Matrix | None = None) -> None:
        """`image` must not change afterwards. It arrived at `seconds`, on any clock, and lies at `pose`."""
        if self.frames >= MAX_FRAMES:
            raise EmasamError(f"The recording has reached the limit of {MAX_FRAMES:,} frames.")
        with writing_to(self._path):
            if shutil.disk_usage(self.folder).free < _SPARE_BYTES:
                raise EmasamError("The recording's disk is nearly full.")
        if pose is not None:
            self._note("pose", [self.frames, pose.tolist()])
        self._video.add(TimedFrame(image, seconds))
        self.frames += 1

    def add_outline(self, outline: Outline) -> None:
        if self._picture and (mask := outline.mask or outline.expected):
            self._picture.keep(mask)
        self._note("outline", outline.to_json())

    def forget(self, label: int) -> None:
        self._note("forget", label)

    def set_job(self, job: Job) -> None:
        if self._picture:
            # The tracker's scan area can lag behind a picture that grows.
            self._picture.job = replace(job, scan_area=None, set_aside_area=None)
        self._note("job", job.to_json())

    def set_model(self, model: ModelInfo) -> None:
        self._note("engine", asdict(model))

    def close(self) -> None:
        with writing_to(self._path), self._open:
            if video := self._video.close():
                self._log.seek(0)
                _save_result(self._log, video, self.folder)
        (self.folder / LOG_NAME).unlink(missing_ok=True)
        if not self.frames:
            self._path.unlink(missing_ok=True)

    def _watch_depth(self, image: Frame) -> None:
        if self._at_first_depth is None:
            return
        from emasam.imaging.zoom import ZoomWatch  # needs OpenCV, which a fresh Slicer lacks

        if self._zoom is None and np.ptp(image) > _BLANK:
            self._zoom = ZoomWatch(ArrayVideo([image]))
        if self._zoom and self._zoom.is_change(image):
            self._note("depth", self._at_first_depth)
            self._at_first_depth = None
        else:
            self._at_first_depth += 1

    def _note(self, kind: str, value: object) -> None:
        with writing_to(self._path):
            self._log.write(json.dumps([kind, value]).encode() + b"\n")
            self._log.flush()


def recover(folder: Path | str) -> None:
    """Make the result of the recording in `folder`, if a crash cut it short. Any other is left as it is."""
    folder = Path(folder)
    log = folder / LOG_NAME
    if log.exists() and not (folder / FILE_NAME).exists():
        with open_video(folder / VIDEO_NAME) as video, reading(log), log.open("rb") as lines:
            _save_result(lines, video.info, folder)
        log.unlink()


class _Track(NamedTuple):
    lesion: Lesion
    outlines: dict[int, dict[str, Any]]
    """By frame. They stay packed, so that a long recording's take little memory."""


class _Log(NamedTuple):
    job: Job
    model: ModelInfo | None
    kept: dict[int, _Track]
    removed: list[_Track]
    poses: dict[int, Matrix]
    at_first_depth: int
    """How many frames there are before the depth changes."""


def _read_log(lines: Iterable[bytes]) -> _Log:
    """After a crash, it may end within a line."""
    latest: dict[str, Any] = {}
    outlines: dict[int, dict[int, dict[str, Any]]] = {}
    removed: list[_Track] = []
    poses: dict[int, Matrix] = {}
    with decoding(*MALFORMED):
        for kind, value in (json.loads(line) for line in lines if line.endswith(b"\n")):
            if kind == "outline":
                outlines.setdefault(value["label"], {})[index(value["frame"])] = value
            elif kind == "forget":
                removed.append(_Track(Job.from_json(latest["job"]).lesions[value], outlines.pop(value, {})))
            elif kind == "pose":
                poses[value[0]] = np.array(value[1], float).reshape(4, 4)
            elif kind in ("job", "engine", "depth"):
                latest[kind] = value
            else:
                raise ValueError(f"a line of the unknown kind {kind!r}")
        job, model = (
            Job.from_json(latest["job"]),
            ModelInfo(**latest["engine"]) if "engine" in latest else None,
        )
        kept = {label: _Track(lesion, outlines.get(label, {})) for label, lesion in job.lesions.items()}
        return _Log(job, model, kept, removed, poses, index(latest.get("depth", job.video.frames)))


def _save_result(lines: Iterable[bytes], video: VideoInfo, folder: Path) -> None:
    """After a crash, the video may end some frames before the log."""
    log = _read_log(lines)
    # A removed lesion's label may have gone to another since.
    free = (label for label in range(1, 256) if label not in log.kept)
    removed = dict(zip(free, log.removed, strict=False))
    tracks, lost = log.kept | removed, range(video.frames, log.job.video.frames)
    lesions = {label: track.lesion.without(lost) for label, track in tracks.items()}
    job = replace(log.job, video=_placed(video, log), lesions=lesions)
    run = Run.of(job.settings, log.model, live=True) if log.model else None
    with Result.create(job) as result:
        for label, track in tracks.items():
            for frame, record in track.outlines.items():
                with decoding(*MALFORMED):
                    outline = replace(Outline.from_json(record), label=label)
                # An outline that was carried to a frame is not what a prompt there would have given.
                if frame < video.frames and (outline.prompted or not job.lesions[label].prompt_on(frame)):
                    result.add(Answer((outline,)), run)
        for label in removed:
            Editor(result).remove_lesion(label)
        result.save(folder / FILE_NAME)


def _placed(video: VideoInfo, log: _Log) -> VideoInfo:
    """With its poses and pixel sizes. Poses whose size changes outrank the size given at the start."""
    if len({pose.tobytes() for pose in log.poses.values()}) > 1:  # a picture that never moves is no sweep
        video = video.with_poses(map(log.poses.get, range(video.frames)))
    if log.job.video.spacing_mm and not video.scales:
        video = video.calibrated(log.job.video.spacing_mm, range(min(video.frames, log.at_first_depth)))
    return video
