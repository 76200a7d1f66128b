"""Export any number of results: each by itself, or together as a training set."""

import re
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from emasam.cohort.tracked_clips import Results, Videos, names_a_cohort, tracked_clips
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.threads import Threads
from emasam.datasets.training_sets.choices import DEFAULT_FOLDS, TRAINING_FORMATS, Include
from emasam.datasets.training_sets.writing import TrainingSet, write_training_set
from emasam.exporting.exports import FORMATS, check_folder, format_names, formats_for, write_exports
from emasam.exporting.tracked_clip import TrackedClip


@dataclass(frozen=True)
class Exported:
    """What `export_study` did."""

    folders: dict[str, Path] = field(default_factory=dict)
    """Where each clip's own files are, by its name."""
    failed: dict[str, str] = field(default_factory=dict)
    """Why each other clip has none."""
    training_sets: dict[Path, TrainingSet] = field(default_factory=dict)
    """What each training set holds, by its folder."""


def export_study(
    results: Results,
    out: Path | str,
    formats: Iterable[str] | str,
    *,
    video: Videos = None,
    include: Include | str = Include.ACCEPTED,
    step: int = 1,
    folds: int = DEFAULT_FOLDS,
    listener: Listener = LOG,
) -> Exported:
    """Write any number of results as masks, tables, videos or a training set, as `emasam export` does.

    Args:
        results: One or more results, their folders, or the folders of cohorts.
        out: The folder to write to. With several clips or training sets, each gets a folder in it.
        formats: Those of `emasam.export`, or the training sets nnunet, coco, yolo and finetune.
        video: Each result's clip. For a cohort whose clips have moved, their manifest or folder.
        include: "accepted", or "visible" to train on the model's own outlines too.
        step: Take frames at least this far apart into a training set.
        folds: The number of parts that the patients are dealt into. The first is for validation.
        listener: Hears of progress, and of what is left out.
    """
    names, out = format_names(formats, [*FORMATS, *TRAINING_FORMATS]), Path(out)
    if not names:
        raise EmasamError(f"Choose a format from {', '.join([*FORMATS, *TRAINING_FORMATS])}.")
    listener = Threads(listener)  # a training set opens several clips at once
    clips, done = tracked_clips(results, video, listener), Exported()
    for name in (name for name in names if name in TRAINING_FORMATS):
        folder = out if len(names) == 1 else out / name
        done.training_sets[folder] = write_training_set(clips, folder, name, include, step, folds, listener)
        if name == "nnunet" and not re.fullmatch(r"Dataset\d{3}_.+", folder.resolve().name):
            listener.notice(
                f"For nnU-Net, move {folder} into nnUNet_raw, and name it like Dataset501_Thyroid."
            )
    if own := [name for name in names if name in FORMATS]:
        if len(clips) == 1 and not names_a_cohort(results):
            (clip,) = clips
            with clip.open_result() as result:
                check_folder(result, out)
                # A clip that was given is checked, needed or not.
                is_wanted = video is not None or _needs_video(own)
                with clip.open_video(result) if is_wanted else nullcontext() as opened:
                    write_exports(result, opened, out, own, listener)
            done.folders[clip.title] = out
        else:
            _export_each(clips, out, own, done, listener)
    return done


def _export_each(
    clips: Sequence[TrackedClip], out: Path, names: list[str], done: Exported, listener: Listener
) -> None:
    """A clip that fails does not stop the others."""
    for clip in clips:
        try:
            with (
                clip.open_result() as result,
                clip.open_video(result) if _needs_video(names) else nullcontext() as video,
            ):
                check_folder(result, out / clip.name)
                own = names if video is None else formats_for(video, names, listener)
                write_exports(result, video, out / clip.name, own, listener)
        except EmasamError as error:
            done.failed[clip.title] = str(error)
        else:
            done.folders[clip.title] = out / clip.name


def _needs_video(names: Iterable[str]) -> bool:
    return any(FORMATS[name].write_with_video for name in names)
