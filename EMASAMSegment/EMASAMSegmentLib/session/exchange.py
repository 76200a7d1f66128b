"""Results out of the module: as files, as training data, and as ordinary sequences."""

import json
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from emasam.core.calipers import MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.core.job import Answer
from emasam.core.listener import Listener
from emasam.core.prompts import Prompt
from emasam.core.video import Video
from emasam.exporting import exports
from emasam.imaging.shown_area import shown_area_of
from emasam.io.prompts_file import write_prompts
from emasam.store.clip_identity import remember_clip
from emasam.store.result import FILE_NAME, Result
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.importing import toSequence
from EMASAMSegmentLib.scene.sources import Excerpt
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.timeline import Status
from EMASAMSegmentLib.session.tracking import Tracking

PROMPTS_FILE = "prompts.json"


def unfinishedFrames(tracking: Tracking, frames: range | None = None) -> int:
    """How many of `frames`, or of all, lack an up-to-date outline for some marked lesion."""
    part = slice(frames.start, frames.stop) if frames else slice(None)
    marked = [
        tracking.timeline(label).status[part] for label, one in tracking.job.lesions.items() if one.origin
    ]
    return int(np.isin(marked, (Status.UNTRACKED, Status.OUTDATED)).any(axis=0).sum())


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
    if "dicom-seg" in formats and video.path is None:
        isWhole = tracking.clip.numbering.isWhole and frames is None
        advice = _("Use Locate video.") if isWhole else _("Import and export all its frames.")
        raise EmasamError(f"{_('A DICOM segmentation refers to the file of the whole DICOM clip.')} {advice}")
    remember_clip(result, video, frames=())
    exports.export(result, video, folder, formats, listener)
    result.save(folder / FILE_NAME)
    saveMarks(result, folder / PROMPTS_FILE)


def _toExport(tracking: Tracking, frames: range | None) -> tuple[Video, Result]:
    """The result is a copy, on which the export may leave its records."""
    tracking.clip.finishDecoding()
    if frames is not None:
        excerpt = Excerpt(tracking.clip, frames)
        return excerpt, _resultOfExcerpt(tracking, frames, staysCurrent=True)
    # The file knows more than the scene: its DICOM header, and where a volume lies.
    original = tracking.clip.original
    video = original.whole if original and original.isWholeFile else tracking.clip
    return video, Result.from_bytes(tracking.result.to_bytes())


def saveMarks(result: Result, path: Path) -> None:
    """Without the lesions that have no marks, which `emasam track` would refuse."""
    write_prompts(path, {label: lesion for label, lesion in result.job.lesions.items() if lesion.prompts})


def exportForTraining(tracking: Tracking, folder: Path, listener: Listener) -> int:
    """The selected lesion as a labelled clip for `emasam finetune`. Returns the number of labelled frames.

    Doubtful frames are left unlabelled, so that the model does not learn from its own guesses.
    """
    from PIL import Image

    clip, label = tracking.clip, tracking.marks.label
    timeline = tracking.timeline(label)
    labelled = set(np.flatnonzero(timeline.status <= Status.VISIBLE).tolist()).union(*timeline.prompted)
    masks = {frame: mask for frame, mask in tracking.masks(label).items() if frame in labelled}
    first = next((frame for frame, mask in masks.items() if mask), None)
    if first is None:
        raise EmasamError(f"{tracking.marks.lesion.name} has no outline yet.")
    if folder.exists() and any(folder.iterdir()):
        raise EmasamError(f"{folder} is not empty. Give each clip a folder of its own.")
    size = clip.info.height, clip.info.width
    outside = ~shown_area_of(tracking.result, clip).to_array(*size)  # names are often burned in there
    for name in ("frames", "masks"):
        (folder / name).mkdir(parents=True)
    for frame in range(len(clip)):
        picture = clip.read(frame).copy()
        picture[outside] = 0
        Image.fromarray(picture).save(folder / "frames" / f"{frame:05d}.jpg", quality=95)
        if frame in masks:
            Image.fromarray(masks[frame].to_array(*size) * np.uint8(255)).save(
                folder / "masks" / f"{frame:05d}.png"
            )
        listener.progress(frame + 1, len(clip))
    # Written last: a folder without it is not taken for a whole clip.
    with replacing(folder / "prompt.json") as partial:
        partial.write_text(json.dumps({"frame": first, "box": masks[first].box}), encoding="utf-8")
    return len(masks)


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
