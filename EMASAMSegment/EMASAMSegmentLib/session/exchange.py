"""Results out of the module: as files, as training data, and as ordinary sequences."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from emasam.core.calipers import MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.job import Answer
from emasam.core.listener import Listener
from emasam.core.pixels import spread
from emasam.core.prompts import Prompt
from emasam.core.video import Video
from emasam.datasets.training_sets.choices import FINETUNE, Include
from emasam.datasets.training_sets.writing import TrainingSet, choose_labels, write_training_set
from emasam.exporting import exports, sheets
from emasam.exporting.tracked_clip import TrackedClip
from emasam.io.prompts_file import write_prompts
from emasam.store.clip_identity import remember_clip
from emasam.store.result import FILE_NAME, Result
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.importing import toSequence
from EMASAMSegmentLib.scene.sources import Excerpt
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.timeline import TimelineState
from EMASAMSegmentLib.session.tracking import Tracking

PROMPTS_FILE = "prompts.json"


def unfinishedFrames(tracking: Tracking, frames: range | None = None) -> int:
    """How many of `frames`, or of all, lack an up-to-date outline for some marked lesion."""
    part = slice(frames.start, frames.stop) if frames else slice(None)
    marked = [
        tracking.timeline(label).status[part] for label, one in tracking.job.lesions.items() if one.origin
    ]
    return int(np.isin(marked, (TimelineState.UNTRACKED, TimelineState.OUTDATED)).any(axis=0).sum())


def holdsResult(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or (folder / PROMPTS_FILE).exists()


def export(
    tracking: Tracking,
    folder: Path,
    formats: Iterable[str],
    overwrite: bool,
    frames: range | None,
    listener: Listener,
) -> None:
    """What `emasam track --out` leaves, and the prompts."""
    if holdsResult(folder) and not overwrite:
        sentence = _("{folder} already holds a result. Choose another folder, or overwrite it.")
        raise EmasamError(sentence.format(folder=folder))
    video, result = _toExport(tracking, frames)
    formats = list(formats)
    if formats == ["dicom-seg"] and tracking.clip.original is None:
        raise EmasamError(_("A DICOM segmentation refers to the clip's DICOM file. Use Locate video."))
    remember_clip(result, video, frames=())
    exports.write_exports(result, video, folder, formats, listener)
    result.save(folder / FILE_NAME)
    saveMarks(result, folder / PROMPTS_FILE)


def _toExport(tracking: Tracking, frames: range | None) -> tuple[Video, Result]:
    """The result is a copy, on which the export may leave its records."""
    tracking.clip.finishDecoding()
    # The file knows more than the scene: its DICOM header, and where a volume lies.
    original = tracking.clip.original
    video = original.whole if original and original.isWholeFile else tracking.clip
    if frames is None and (original is None or original.isWholeFile):
        return video, Result.from_bytes(tracking.result.to_bytes())
    part = Excerpt(video, frames)
    part.dicom_headers, part.is_sequence = original.whole.dicom_headers if original else (), video.is_sequence
    if video.ijk_to_lps is not None:
        toWhole = np.eye(4)
        toWhole[2, 2:] = (1, 0) if video.is_sequence else (part.frames.step, part.frames.start)
        part.ijk_to_lps = video.ijk_to_lps @ toWhole
    if frames is None:
        return part, Result.from_bytes(tracking.result.to_bytes())
    return part, _resultOfExcerpt(tracking, frames, staysCurrent=True)


def saveMarks(result: Result, path: Path) -> None:
    """Without the lesions that have no marks, which `emasam track` would refuse."""
    write_prompts(path, {label: lesion for label, lesion in result.job.lesions.items() if lesion.prompts})


def trainingFrames(tracking: Tracking, kind: str, include: Include, step: int) -> int:
    """How many of the clip's frames a training set in the format `kind` would label."""
    return len(choose_labels(tracking.result, kind, include, step))


def exportForTraining(
    tracking: Tracking, folder: Path, kind: str, include: Include | str, step: int, listener: Listener
) -> TrainingSet:
    """For `emasam finetune`, which takes one lesion in a folder, only the selected one."""
    tracking.clip.finishDecoding()
    result, label = tracking.result, tracking.marks.label
    if kind == FINETUNE and len(tracking.job.lesions) > 1:
        result = Result.from_bytes(result.to_bytes())
        result.job = replace(result.job, lesions={label: result.job.lesions[label]})
    clip = TrackedClip(tracking.clip.name, result, tracking.clip)
    return write_training_set([clip], folder, kind, include, step, listener=listener)


def saveContactSheet(tracking: Tracking, path: Path, frames: range | None) -> None:
    """Spread over `frames`, or over those that are tracked."""
    tracking.clip.finishDecoding()
    shown = [frames[place] for place in spread(len(frames), sheets.DEFAULT_COUNT)] if frames else None
    sheets.save_picture(sheets.sheet(sheets.rows_of(tracking.clip, tracking.result, shown)), path)


def copyOfRange(tracking: Tracking, frames: range, listener: Listener) -> tuple[Clip, Result]:
    """An ordinary sequence of `frames`, and the result that goes with it."""
    if len(frames) > sequences.MAX_ITEMS:
        raise EmasamError(f"Choose at most {sequences.MAX_ITEMS} frames: Slicer saves more too slowly.")
    excerpt = Excerpt(tracking.clip, frames)
    name = f"{tracking.clip.name} {frames[0]}-{frames[-1]}"
    return toSequence(excerpt, name, listener), _resultOfExcerpt(tracking, frames)


def _resultOfExcerpt(tracking: Tracking, frames: range, staysCurrent: bool = False) -> Result:
    """The prompts and outlines on `frames`, numbered from the first of them.

    An outline whose prompts were left behind becomes out of date, unless `staysCurrent`.
    """
    job, whole = tracking.job, tracking.result
    lesions = {
        label: replace(lesion, prompts=tuple(_within(lesion.prompts, frames)), measuring=MeasuringChoices())
        for label, lesion in job.lesions.items()
    }
    result = Result.create(replace(job, video=job.video.excerpt(frames), lesions=lesions))
    for label, lesion in lesions.items():
        keepsAllPrompts = len(lesion.prompts) == len(job.lesions[label].prompts) and frames.step == 1
        for status in whole.statuses(label, frames):
            if status.frame in frames and (outline := whole.outline(status.frame, label)):
                isCurrent = status.up_to_date and (staysCurrent or keepsAllPrompts or outline.prompted)
                answer = Answer((replace(outline, frame=frames.index(status.frame)),))
                result.add(answer, whole.run_of(status.frame, label), isCurrent)
        accepted = [frames.index(frame) for frame in whole.accepted_frames(label) if frame in frames]
        result.set_accepted(label, accepted, True)
    return result


def _within(prompts: Iterable[Prompt], frames: range) -> Iterator[Prompt]:
    for prompt in prompts:
        if kept := [frames.index(frame) for frame in prompt.frames if frame in frames]:
            backTo = (
                None if prompt.back_to is None else min(bisect_left(frames, prompt.back_to), len(frames) - 1)
            )
            yield replace(prompt, frame=kept[0], stop=prompt.stop and kept[-1] + 1, back_to=backTo)
