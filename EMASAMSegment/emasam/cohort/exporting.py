"""Export any number of results: each by itself, or together as a training set."""

import re
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from emasam.cohort.tracked_clips import Results, Videos, tracked_clips
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.datasets.training_sets.choices import DEFAULT_FOLDS, TRAINING_FORMATS, Include
from emasam.datasets.training_sets.writing import TrainingSet, write_training_set
from emasam.exporting.exports import FORMATS, format_names, formats_for, write_exports
from emasam.exporting.tracked_clip import TrackedClip


@dataclass(frozen=True)
class Exported:
    """What `export_study` did."""

    folders: dict[str, Path] = field(default_factory=dict)
    """Where each clip's own files are, by its name."""
    failed: dict[str, str] = field(default_factory=dict)
    """Why each other clip has none."""
    training_sets: dict[Path, TrainingSet] = field(default_factory=dict)
    """What each holds, by its folder."""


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
    """Write `results` to the folder `out`, as `emasam export` does.

    `results` are one or more results, their folders, or the folders of cohorts.
    `formats` are those of `export`, which give each clip a folder if there are several, and the training sets
    nnunet, coco, yolo and finetune, which get a folder each unless one is the only format.
    `video` has each result's clip. For a cohort that has lost its clips, it is their manifest or folder.
    `include` is "accepted", or "visible" to train on the model's own outlines too.
    `step` takes every so many frames into a training set.
    `folds` is the number of parts that its patients are dealt into. The first is for validation.
    `listener` hears of progress, and of what is left out.
    """
    names, out = format_names(formats, [*FORMATS, *TRAINING_FORMATS]), Path(out)
    if not names:
        raise EmasamError(f"Choose a format from {', '.join([*FORMATS, *TRAINING_FORMATS])}.")
    clips, done = tracked_clips(results, video, listener), Exported()
    for name in (name for name in names if name in TRAINING_FORMATS):
        folder = out if len(names) == 1 else out / name
        done.training_sets[folder] = write_training_set(clips, folder, name, include, step, folds, listener)
        if name == "nnunet" and not re.fullmatch(r"Dataset\d{3}_.+", folder.resolve().name):
            listener.notice(
                f"For nnU-Net, move {folder} into nnUNet_raw, and name it like Dataset501_Thyroid."
            )
    if own := [name for name in names if name in FORMATS]:
        _export_each(clips, out, own, done, listener)
    return done


def _export_each(
    clips: Sequence[TrackedClip], out: Path, names: list[str], done: Exported, listener: Listener
) -> None:
    """Among several clips, one that fails does not stop the others."""
    needs_video, is_alone = any(FORMATS[name].write_with_video for name in names), len(clips) == 1
    for clip in clips:
        folder = out if is_alone else out / clip.name
        try:
            with clip.open_result() as result, ExitStack() as stack:
                # A clip that was given is checked, needed or not.
                is_wanted = needs_video or (is_alone and clip.video is not None)
                video = stack.enter_context(clip.open_video(result)) if is_wanted else None
                own = names if is_alone or video is None else formats_for(video, names, listener)
                write_exports(result, video, folder, own, listener)
        except EmasamError as error:
            if is_alone:
                raise
            done.failed[clip.name] = str(error)
        else:
            done.folders[clip.name] = folder
