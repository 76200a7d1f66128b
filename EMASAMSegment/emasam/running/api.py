"""Tracking from Python. The command line and cohorts call this too."""

import reprlib
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.listener import LOG, Listener
from emasam.core.outlines import Author
from emasam.core.prompts import Lesion, Lesions, Prompt, default_color
from emasam.core.settings import Settings
from emasam.core.video import Frame, Video
from emasam.editing.editor import Editor
from emasam.editing.merging import OtherPromptsError, merge_given
from emasam.imaging.calibration import with_given_spacing
from emasam.imaging.picture_kind import clip_kind
from emasam.imaging.scan_area import find_scan_area
from emasam.io.readers.opening import GivenVideo, as_video
from emasam.model import catalog
from emasam.store.clip_identity import frame_checksum, has_same_files, is_same_clip, remember_clip
from emasam.store.lock import alone_in
from emasam.store.result import FILE_NAME, Result, abandoned_on_error, set_aside
from emasam.store.runs import TrackingRun, settings_to_load

if TYPE_CHECKING:
    from emasam.model.network import Model

Prompts = Prompt | Lesion | Sequence[Prompt] | Sequence[Lesion] | Lesions
"""One lesion's prompts, or several lesions."""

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
        given, wanted = _by_label(lesions), _frame_range(frames, len(clip))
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
                _change(Editor(result), clip, given, settings, soft, overwrite, wanted, listener)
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
    job = Job(video.info, _by_label(lesions), settings, soft=soft)
    info = with_given_spacing(video, _first_prompted(job), listener)
    return replace(job, video=info, scan_area=find_scan_area(video), found_picture=clip_kind(video))


def earlier_result(path: Path, video: Video, overwrite: bool) -> Result | None:
    """The result of `video` at `path`. With `overwrite`, a damaged one or another clip's counts as none."""
    if not path.exists():
        return None
    try:
        with abandoned_on_error(Result.open(path)) as result:
            if not is_same_clip(result, video):
                raise refusal(path, "another clip")
            return result
    except EmasamError:
        if overwrite:
            return None
        raise


def change_settings(editor: Editor, settings: Settings, soft: bool, overwrite: bool) -> None:
    """Go on with `settings` and `soft`. If that outdates any outline, it takes `overwrite`."""
    result = editor.result
    before = _out_of_date(result)
    editor.set_job(replace(result.job, settings=settings, soft=soft), "Change settings")
    if outdated := _out_of_date(result) - before:
        if not overwrite:
            raise refusal(result.path, "other settings")
        editor.discard_outlines(outdated)  # or frames that this run leaves out would show the old settings'
    runs = result.serving_runs()
    if runs and settings.model and catalog.identity(settings.model) != runs[-1].engine.weights:
        if not overwrite:
            raise refusal(result.path, "other weights")
        editor.discard_outlines()


def change_geometry(editor: Editor, video: Video, overwrite: bool, listener: Listener) -> None:
    """Take what `video` says of its sizes and times, and keep what it leaves open.

    To replace the result's pixel size takes `overwrite`.
    """
    result, stored = editor.result, editor.result.job.video
    read = with_given_spacing(video, _first_prompted(result.job), listener, stored)
    if any(stored.regions(n) not in ((), read.regions(n)) for n in range(stored.frames)):
        # Where the file is as it was, the difference is a person's calibration.
        if not video.given_spacing and (not read.is_calibrated or has_same_files(result, video)):
            read = read.with_sizes_of(stored)
        elif overwrite:
            listener.notice("The result's pixel size is replaced. emasam undo brings it back.")
        else:
            raise refusal(result.path, "another pixel size")
    places = read if read.is_sweep else stored
    editor.set_video(replace(read, poses=places.poses, slice_spacing_mm=places.slice_spacing_mm))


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


def check_prompts(lesions: Lesions, video: Video) -> None:
    """Raise unless the prompts of `lesions` are in the pixels of `video`."""
    info = video.info
    for prompt in (prompt for lesion in lesions.values() for prompt in lesion.prompts):
        prompt.check_inside(info.frames, info.width, info.height)
        prompt.check_in_pixels(info.width, info.height)


def check_trackable(job: Job, frames: range | None) -> None:
    """Raise unless the prompts of `job` are enough to track `frames`."""
    lesions = [lesion for lesion in job.lesions.values() if lesion.prompts]
    if not lesions:
        raise EmasamError("There is no prompt. Mark the lesion with a box, a click or a mask.")
    for lesion in lesions:
        if lesion.origin is None:
            raise EmasamError(
                f"No prompt shows where {lesion.name!r} is. It needs a box, a click on it or a mask."
            )
        if frames is not None and lesion.origin.frame not in frames:
            raise EmasamError(
                f"The first prompt of {lesion.name!r} is on frame {lesion.origin.frame}, "
                f"outside frames {frames.start}:{frames.stop}."
            )


def refusal(path: Path | None, difference: str) -> EmasamError:
    return EmasamError(
        f"{path.parent if path else 'The folder'} holds a result for {difference}. "
        "Choose another folder, or change it with --overwrite, which keeps what it replaces."
    )


def _change(
    editor: Editor,
    video: Video,
    given: Lesions,
    settings: Settings,
    soft: bool,
    overwrite: bool,
    frames: range | None,
    listener: Listener,
) -> None:
    result = editor.result
    before, was_finished = result.job, not result.pending(frames).visits
    with editor.step("Add prompts" if given and not overwrite else "Change prompts or settings"):
        try:
            merge_given(editor, given, overwrite)
        except OtherPromptsError:
            raise refusal(result.path, "other prompts") from None
        is_correction = _prompts(result.job) != _prompts(before)
        # A correction that names no settings goes on with the result's own, and so does repeating it.
        is_whole = any(new.origin == before.lesions.get(label, new).origin for label, new in given.items())
        if settings != _DEFAULTS or soft or (is_whole and (overwrite or not is_correction)):
            change_settings(editor, settings, soft, overwrite)
        change_geometry(editor, video, overwrite, listener)
        if overwrite and was_finished and result.job == before and (is_whole or not given):
            editor.discard_outlines()
    if dropped := sorted({frame for _, frame in _prompts(before).keys() - _prompts(result.job).keys()}):
        listener.notice(
            f"The earlier prompts on frames {', '.join(map(str, dropped))} are not among those given, and "
            "are removed. emasam undo brings them back."
        )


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


def _out_of_date(result: Result) -> set[tuple[int, int]]:
    """Without the prompted frames, which cost a moment to outline again."""
    return {
        (label, status.frame)
        for label in result.job.lesions
        for status in result.statuses(label)
        if not status.up_to_date and status.author is Author.MODEL
    }


def _first_prompted(job: Job) -> int:
    return next((lesion.origin.frame for lesion in job.lesions.values() if lesion.origin), 0)


def _prompts(job: Job) -> dict[tuple[int, int], Prompt]:
    return {(label, p.frame): p for label, lesion in job.lesions.items() for p in lesion.prompts}


def _by_label(given: Any) -> dict[int, Lesion]:
    if isinstance(given, Mapping):
        return {label: item if isinstance(item, Lesion) else Lesion(item) for label, item in given.items()}
    items = list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]
    if not all(isinstance(item, Prompt | Lesion) for item in items):
        raise EmasamError(
            "Give the lesions as Prompt or Lesion objects, such as Prompt(0, box=(10, 20, 60, 50)), "
            f"not {reprlib.repr(given)}."
        )
    lesions = [item for item in items if isinstance(item, Lesion)]
    if prompts := tuple(item for item in items if isinstance(item, Prompt)):
        lesions.insert(0, Lesion(prompts))
    plain = Lesion()
    return {
        label: replace(lesion, color=default_color(label)) if lesion.color == plain.color else lesion
        for label, lesion in enumerate(lesions, start=1)
    }


def _frame_range(frames: Any, total: int) -> range | None:
    if frames is None:
        return None
    try:
        start, stop = (frames.start, frames.stop) if isinstance(frames, range | slice) else frames
        wanted = range(start or 0, total if stop is None else stop)
    except (TypeError, ValueError):
        raise EmasamError(
            f"frames must be a range, such as range(10, 50), not {reprlib.repr(frames)}."
        ) from None
    if isinstance(frames, range | slice) and frames.step not in (None, 1):
        raise EmasamError("frames must follow each other, without a step.")
    if not 0 <= wanted.start < wanted.stop <= total:
        raise EmasamError(f"Frames {wanted.start}:{wanted.stop} are not a part of the clip's 0:{total}.")
    return wanted
