"""Tracking from Python. The command line calls this too."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Engine, Job
from emasam.core.listener import LOG, Listener
from emasam.core.plan import Route
from emasam.core.prompts import Lesion, Lesions, Prompt, default_color
from emasam.core.settings import Settings
from emasam.core.video import Video
from emasam.imaging.picture_kind import clip_kind
from emasam.imaging.scan_area import find_scan_area
from emasam.io.readers.opening import open_video
from emasam.model import catalog
from emasam.store.lock import alone_in
from emasam.store.result import FILE_NAME, Result

if TYPE_CHECKING:
    from emasam.model.network import Model

Marks = Prompt | Lesion | Sequence[Prompt] | Sequence[Lesion] | Lesions
"""One lesion's prompts, or several lesions."""

_COMMIT_SECONDS = 1.0
_DEFAULTS = Settings()


def track(
    video: Video | Path | str,
    lesions: Marks,
    settings: Settings = _DEFAULTS,
    *,
    out: Path | str | None = None,
    frames: range | None = None,
    soft: bool = False,
    overwrite: bool = False,
    model: "Model | None" = None,
    listener: Listener = LOG,
) -> Result:
    """Outline `lesions` on every frame of `video`, or on `frames`, outward from their prompts.

    With `out`, the result is kept in that folder as it grows, and the same call resumes it after a stop.
    A different result there is an error, unless `overwrite`. If only its prompts differ, the outlines that
    they do not affect are kept. `model` saves loading it again for each clip.
    """
    with ExitStack() as stack:
        clip = (
            video if isinstance(video, Video) else stack.enter_context(open_video(video, listener=listener))
        )
        job = make_job(clip, lesions, settings, soft)
        _check_trackable(job, frames)
        path = None if out is None else Path(out) / FILE_NAME
        identity = fingerprint(clip)
        if path:
            stack.enter_context(alone_in(path.parent))
        earlier = earlier_result(path, job, identity) if path and path.exists() and not overwrite else None
        with ExitStack() as on_failure:
            if earlier:
                on_failure.enter_context(earlier)
                if not earlier.pending(frames).visits:
                    on_failure.pop_all()
                    return earlier
            from emasam.model.loading import load_model

            model = load_model(settings, listener, model)
            result = earlier or on_failure.enter_context(_new_result(path, job, clip, identity, model.engine))
            _run(result, clip, model, frames, listener)
            on_failure.pop_all()
            return result


def make_job(video: Video, lesions: Marks, settings: Settings = _DEFAULTS, soft: bool = False) -> Job:
    """Check the prompts against the clip, and find its scan area."""
    job = Job(video.info, _by_label(lesions), settings, soft=soft)
    return replace(job, scan_area=find_scan_area(video), found_picture=clip_kind(video))


def _run(result: Result, video: Video, model: "Model", frames: range | None, listener: Listener) -> None:
    from emasam.tracking.tracker import Tracker

    plan = result.begin(model.engine, frames)
    committed = time.monotonic()
    with closing(Tracker(model, result.job, plan.checkpoints)) as tracker:
        for done, answer in enumerate(tracker.run(plan.visits, video.read), start=1):
            result.add(answer)
            listener.progress(done, len(plan.visits))
            if time.monotonic() - committed > _COMMIT_SECONDS:
                result.commit()
                committed = time.monotonic()
    result.end()


def _by_label(marks: Marks) -> dict[int, Lesion]:
    if isinstance(marks, Mapping):
        return dict(marks)
    items = [marks] if isinstance(marks, Prompt | Lesion) else list(marks)
    lesions = [item for item in items if isinstance(item, Lesion)]
    if prompts := tuple(item for item in items if isinstance(item, Prompt)):
        lesions.insert(0, Lesion(prompts))
    plain = Lesion()
    return {
        label: replace(lesion, color=default_color(label)) if lesion.color == plain.color else lesion
        for label, lesion in enumerate(lesions, start=1)
    }


def _check_trackable(job: Job, frames: range | None) -> None:
    if not job.lesions:
        raise EmasamError("There is no prompt. Mark the lesion with a box, a click or a mask.")
    if frames is not None and not (frames.step == 1 and 0 <= frames.start < frames.stop <= job.video.frames):
        raise EmasamError(
            f"Frames {frames.start}:{frames.stop} are not a part of the clip's 0:{job.video.frames}."
        )
    for lesion in job.lesions.values():
        if lesion.origin is None:
            raise EmasamError(
                f"No prompt shows where {lesion.name!r} is. It needs a box, a click on it or a mask."
            )
        if frames is not None and lesion.origin.frame not in frames:
            raise EmasamError(
                f"The first prompt of {lesion.name!r} is on frame {lesion.origin.frame}, "
                f"outside frames {frames.start}:{frames.stop}."
            )


def fingerprint(video: Video) -> str:
    """Tells two clips of one size apart without storing a file name, which may be a patient's."""
    digest = hashlib.sha256()
    for frame in sorted({0, len(video) // 2, len(video) - 1}):
        digest.update(video.read(frame).tobytes())
    return digest.hexdigest()


def earlier_result(path: Path, job: Job, identity: str) -> Result:
    """The result at `path`, which must be of this job, the clip with this fingerprint, and these weights."""
    weights = {catalog.identity(job.settings.model)} if job.settings.model else None
    with ExitStack() as on_failure:
        result = on_failure.enter_context(Result.open(path))
        old, advice = result.job, "Choose another folder, or replace it with --overwrite."
        if result.recorded("fingerprint") != identity:
            difference = "another clip"
        elif (old.settings, old.soft) != (job.settings, job.soft):
            difference = "other settings"
        elif weights and not {run.engine.weights for run in result.runs()} <= weights:
            difference = "other weights"
        elif old.lesions != job.lesions:
            difference = "other prompts"
            advice = "Choose another folder, or correct it with --overwrite, which redoes what they affect."
        elif old != job:
            difference = "another length, frame rate, pixel size or scan area"
        else:
            on_failure.pop_all()
            return result
        raise EmasamError(f"{path.parent} holds a result for {difference}. {advice}")


def _new_result(path: Path | None, job: Job, video: Video, identity: str, engine: Engine) -> Result:
    result = Result.create(job)
    result.record("fingerprint", identity)
    if numbers := getattr(video, "frame_numbers", None):  # `compare` matches masks to frames by these
        result.record("frame_numbers", list(numbers))
    if path is None:
        return result
    with result:
        with suppress(EmasamError), Result.open(path) as replaced:  # there may be none, or a damaged one
            if _is_corrected_by(replaced, job, identity, engine):
                _copy_current(replaced, result, engine)
        result.save(path)
    return Result.open(path)


def _is_corrected_by(result: Result, job: Job, identity: str, engine: Engine) -> bool:
    return (
        (result.recorded("fingerprint"), result.job.video) == (identity, job.video)
        and result.job.lesions != job.lesions
        and all(run.engine == engine for run in result.runs())
    )


def _copy_current(old: Result, new: Result, engine: Engine) -> None:
    new.begin(engine, range(0))
    for label in new.job.lesions:
        route = Route(new.job, label)
        new.add(Answer(tuple(o for o in old.outlines(label) if o.source == route.source(o.frame))))
