"""Tracking from Python. The command line and cohorts call this too."""

import reprlib
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Settings
from emasam.core.video import Frame, Video
from emasam.editing.editor import Editor
from emasam.imaging.calibration import with_given_spacing
from emasam.imaging.picture_kind import clip_kind
from emasam.imaging.scan_area import find_scan_area
from emasam.io.readers.opening import GivenVideo, as_video
from emasam.running.arguments import Prompts, check_prompts, check_trackable, frame_range, lesions_by_label
from emasam.running.changing import change_result, earlier_result
from emasam.store.clip_identity import frame_checksum, remember_clip
from emasam.store.lock import alone_in
from emasam.store.result import FILE_NAME, Result, abandoned_on_error, set_aside
from emasam.store.runs import TrackingRun, settings_to_load

if TYPE_CHECKING:
    from emasam.model.network import Model

_COMMIT_SECONDS = 1.0
_DEFAULTS = Settings()


def track(
    video: GivenVideo,
    lesions: Prompts = (),
    settings: Settings = _DEFAULTS,
    *,
    out: Path | str | None = None,
    frames: range | tuple[int, int] | None = None,
    soft: bool = False,
    overwrite: bool = False,
    model: "Model | None" = None,
    listener: Listener = LOG,
) -> Result:
    """Outline lesions on every frame of a clip, outward from their prompts.

    If `out` holds a result already, new prompts are added to it as corrections, and only the frames that
    they affect are tracked again. After a stop, the same call goes on where it was.

    Args:
        video: The clip: its file or folder, an open `Video`, or an array of frames.
        lesions: A `Prompt`, a `Lesion`, a list of either, or a dictionary of lesions by label.
        settings: How to track. A correction that leaves them out goes on with the result's own.
        out: The folder to keep the result in. Without it, the result stays in memory.
        frames: Track only these, such as `range(10, 50)`. They must hold each lesion's first prompt.
        soft: Keep each pixel's probability too.
        overwrite: Replace prompts or settings in `out`. Accepted outlines stay, and it can be undone.
        model: One from `load_model`, which saves loading it again for each clip.
        listener: Hears of downloads, progress and anything doubtful.
    """
    if not isinstance(settings, Settings):
        raise EmasamError(f"settings must be a Settings object, not {reprlib.repr(settings)}.")

    def load(wanted: Settings) -> "Model":
        from emasam.model.loading import load_model

        return load_model(wanted, listener, model)

    with as_video(video, listener) as clip, ExitStack() as stack:
        given, wanted = lesions_by_label(lesions), frame_range(frames, len(clip))
        check_prompts(given, clip)
        path = None if out is None else Path(out) / FILE_NAME
        if path is None or not path.exists():
            check_trackable(Job(clip.info, given), wanted)  # before the folder is made
        if path:
            stack.enter_context(alone_in(path.parent))
        earlier = earlier_result(path, clip, overwrite) if path else None
        result = earlier or Result.create(make_job(clip, given, settings, soft, listener))
        with abandoned_on_error(result):
            if earlier:
                change_result(Editor(result), clip, given, settings, soft, overwrite, wanted, listener)
            check_trackable(result.job, wanted)
            return finish(result, clip, path, wanted, load, listener)


def make_job(
    video: Video,
    lesions: Prompts,
    settings: Settings = _DEFAULTS,
    soft: bool = False,
    listener: Listener = LOG,
) -> Job:
    """Check the prompts of `lesions` against `video`, and find its scan area and its kind of picture."""
    job = Job(video.info, lesions_by_label(lesions), settings, soft=soft)
    info = with_given_spacing(video, job.first_prompted_frame, listener)
    return replace(job, video=info, scan_area=find_scan_area(video), found_picture=clip_kind(video))


def finish(
    result: Result,
    video: Video,
    path: Path | None,
    frames: range | None,
    load: Callable[[Settings], "Model"],
    listener: Listener,
    settings: Settings | None = None,
) -> Result:
    """Track what `result` lacks on `frames` of `video`, and return it, kept at `path` if that is given.

    `load` gives the model for `settings`, which are by default `settings_to_load`. Nothing is written until
    it has. The run is undone together with any changes that led to it.
    """
    model, joined = None, result.has_uncommitted_changes
    if result.pending(frames).visits:
        if result.job.found_picture is None:
            result.job = replace(result.job, found_picture=clip_kind(video))
        settings = settings or settings_to_load(result)
        model = load(settings)
        remember_clip(result, video, ())
    if path and result.path is None:
        set_aside(path, listener)
        with result:
            result.save(path)
        result = Result.open(path)
    with abandoned_on_error(result):
        result.commit()
        if model:
            run = TrackingRun(result, model.engine, frames, loaded_with=settings, joined=joined)
            _run(run, result, video, model, listener)
        return result


def _run(run: TrackingRun, result: Result, video: Video, model: "Model", listener: Listener) -> None:
    from emasam.tracking.tracker import Tracker

    checksums: dict[int, int] = {}

    def read(frame: int) -> Frame:
        image = video.read(frame)
        checksums[frame] = frame_checksum(image)
        return image

    committed = time.monotonic()
    try:
        with closing(Tracker(model, run.job, run.checkpoints, listener=listener)) as tracker:
            answers = zip(run.visits, tracker.run(run.visits, read), strict=True)
            for done, (visit, answer) in enumerate(answers, start=1):
                run.add(answer)
                if visit.frame in checksums:
                    result.add_frame_checksums([(visit.frame, checksums.pop(visit.frame))])
                listener.progress(done, len(run.visits))
                if time.monotonic() - committed > _COMMIT_SECONDS:
                    result.commit()
                    committed = time.monotonic()
    finally:
        run.finish()
