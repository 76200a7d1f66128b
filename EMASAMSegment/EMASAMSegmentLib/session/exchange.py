"""Results out of the module: as files, as training data, and as ordinary sequences."""

import json
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.core.job import Answer
from emasam.core.listener import Listener
from emasam.core.plan import Route
from emasam.core.video import Video
from emasam.exporting import exports
from emasam.imaging.scan_area import find_shown_area
from emasam.io.prompts_file import write_prompts
from emasam.store.result import FILE_NAME, Result
from emasam.tracking.api import fingerprint
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.importing import toSequence
from EMASAMSegmentLib.scene.sources import Excerpt
from EMASAMSegmentLib.session.timeline import Status
from EMASAMSegmentLib.session.tracking import Tracking

PROMPTS_FILE = "prompts.json"


def unfinishedFrames(tracking: Tracking) -> int:
    """How many frames lack an up-to-date outline for some marked lesion."""
    marked = [
        tracking.timeline(label).status for label, lesion in tracking.job.lesions.items() if lesion.origin
    ]
    return int(np.isin(marked, (Status.UNTRACKED, Status.OUTDATED)).any(axis=0).sum())


def holdsResult(folder: Path) -> bool:
    return (folder / FILE_NAME).exists() or (folder / PROMPTS_FILE).exists()


def export(
    tracking: Tracking, folder: Path, formats: Iterable[str], overwrite: bool, listener: Listener
) -> None:
    """What `emasam track --out` leaves, and the marks."""
    if holdsResult(folder) and not overwrite:
        raise EmasamError(f"{folder} already holds a result. Choose another folder, or overwrite it.")
    tracking.clip.finishDecoding()
    formats, original, numbering = list(formats), tracking.clip.original, tracking.clip.numbering
    # The file knows more than the scene: its DICOM header, and where a volume lies.
    video: Video = original.whole if original and original.isWholeFile else tracking.clip
    if "dicom-seg" in formats and video is tracking.clip:
        advice = "Use Locate video." if numbering.isWhole else "Import all its frames."
        raise EmasamError(f"A DICOM segmentation refers to the whole DICOM clip's file. {advice}")
    tracking.result.record("frame_numbers", numbering.numbers if numbering.isWhole else None)
    tracking.result.record("fingerprint", fingerprint(video))
    exports.export(tracking.result, video, folder, formats, listener)
    tracking.result.save(folder / FILE_NAME)
    saveMarks(tracking.result, folder / PROMPTS_FILE)


def isMadeFrom(result: Result, clip: Clip) -> bool:
    """False is no proof of another clip: Slicer may decode a file a little differently."""
    return result.recorded("fingerprint") in (None, fingerprint(clip))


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
    labelled = {*np.flatnonzero(timeline.status == Status.VISIBLE).tolist(), *timeline.marked}
    masks = {frame: mask for frame, mask in tracking.masks(label).items() if frame in labelled}
    first = next((frame for frame, mask in masks.items() if mask), None)
    if first is None:
        raise EmasamError(f"{tracking.marks.lesion.name} has no outline yet.")
    if folder.exists() and any(folder.iterdir()):
        raise EmasamError(f"{folder} is not empty. Give each clip a folder of its own.")
    size = clip.info.height, clip.info.width
    shown = tracking.job.scan_area or find_shown_area(clip)  # names are often burned in around the picture
    outside = ~shown.to_array(*size) if shown else np.zeros(size, bool)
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
    return toSequence(excerpt, name, listener), _resultOfExcerpt(tracking, excerpt)


def _resultOfExcerpt(tracking: Tracking, excerpt: Excerpt) -> Result:
    """The marks and outlines on the excerpt's frames, numbered as it numbers them."""
    frames, job = excerpt.frames, tracking.job
    lesions = {
        label: replace(
            lesion,
            prompts=tuple(
                replace(p, frame=frames.index(p.frame)) for p in lesion.prompts if p.frame in frames
            ),
        )
        for label, lesion in job.lesions.items()
    }
    result = Result.create(
        replace(job, video=replace(excerpt.info, spacing_mm=job.video.spacing_mm), lesions=lesions)
    )
    if tracking.engine:
        result.begin(tracking.engine, range(0))
    for label, lesion in lesions.items():
        before, after = Route(job, label), Route(result.job, label)
        keepsAllMarks = frames.step == 1 and len(lesion.prompts) == len(job.lesions[label].prompts)
        for frame, original in enumerate(frames):
            if outline := tracking.result.outline(original, label):
                # An outline whose marks were left behind is still shown, but as out of date.
                isCurrent = (keepsAllMarks or outline.prompted) and outline.source == before.source(original)
                source = after.source(frame) if isCurrent else None
                result.add(Answer((replace(outline, frame=frame, source=source or ""),)))
    result.end()
    return result
