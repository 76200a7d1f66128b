"""Tracking into a folder that holds a result: what is added, what is replaced, and what is refused."""

from dataclasses import replace
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.listener import Listener
from emasam.core.outlines import Author
from emasam.core.prompts import Lesions, Prompt
from emasam.core.settings import Settings
from emasam.core.video import Video
from emasam.editing.editor import Editor
from emasam.editing.merging import OtherPromptsError, merge_given
from emasam.imaging.calibration import with_given_spacing
from emasam.model import catalog
from emasam.store.clip_identity import has_same_files, is_same_clip
from emasam.store.result import Result, abandoned_on_error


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


def change_result(
    editor: Editor,
    video: Video,
    given: Lesions,
    settings: Settings,
    soft: bool,
    overwrite: bool,
    frames: range | None,
    listener: Listener,
) -> None:
    """Add the `given` prompts to the editor's result, as one step. The other arguments are `track`'s."""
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
        if settings != Settings() or soft or (is_whole and (overwrite or not is_correction)):
            change_settings(editor, settings, soft, overwrite)
        change_geometry(editor, video, overwrite, listener)
        if overwrite and was_finished and result.job == before and (is_whole or not given):
            editor.discard_outlines()
    if dropped := sorted({frame for _, frame in _prompts(before).keys() - _prompts(result.job).keys()}):
        listener.notice(
            f"The earlier prompts on frames {', '.join(map(str, dropped))} are not among those given, and "
            "are removed. emasam undo brings them back."
        )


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
    read = with_given_spacing(video, result.job.first_prompted_frame, listener, stored)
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


def refusal(path: Path | None, difference: str) -> EmasamError:
    return EmasamError(
        f"{path.parent if path else 'The folder'} holds a result for {difference}. "
        "Choose another folder, or change it with --overwrite, which keeps what it replaces."
    )


def _out_of_date(result: Result) -> set[tuple[int, int]]:
    """Without the prompted frames, which cost a moment to outline again."""
    return {
        (label, status.frame)
        for label in result.job.lesions
        for status in result.statuses(label)
        if not status.up_to_date and status.author is Author.MODEL
    }


def _prompts(job: Job) -> dict[tuple[int, int], Prompt]:
    return {(label, p.frame): p for label, lesion in job.lesions.items() for p in lesion.prompts}
