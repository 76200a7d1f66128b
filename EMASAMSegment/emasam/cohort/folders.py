"""A cohort as a folder of clips, each of which may have a prompts file beside it."""

import re
import warnings
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from emasam.cohort.entries import INDEX, SUMMARY, Entry, legible, name_of
from emasam.core.files import IMAGE_SUFFIXES, VOLUME_SUFFIXES, has_suffix, visible_files
from emasam.core.listener import Listener
from emasam.exporting.exports import FORMATS
from emasam.store.result import FILE_NAME

_FOLDERS_OWN = ("prompts.json", "prompt.json")
_MOVIES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".gif", ".ts")
_WHOLE_CLIPS = (*_MOVIES, *VOLUME_SUFFIXES)
_VIDEOS = (*_WHOLE_CLIPS, ".dcm", ".tif", ".tiff")
_EXPORTS = {export.name for export in FORMATS.values()}
_LABELS = re.compile(r"(.*[-_.])?(gt|masks?|seg|labels?)", re.IGNORECASE)


def find_entries(root: Path, listener: Listener) -> list[Entry]:
    """At any depth. A clip's patient is the folder in `root` that it lies under."""
    entries = list(_entries_under(root, root, listener))
    counts = Counter(entry.folder.casefold() for entry in entries)
    return [
        # Such as a.mp4 beside a.dcm.
        replace(entry, name=entry.name + entry.video.suffix)
        if entry.prompts is None and entry.video and counts[entry.folder.casefold()] > 1
        else entry
        for entry in entries
    ]


def _entries_under(folder: Path, root: Path, listener: Listener) -> Iterator[Entry]:
    files = visible_files(folder)
    folders = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))
    folders = [path for path in folders if not (path / INDEX).exists()]
    videos = [file for file in files if _may_be_video(file)]
    own_name = folder.relative_to(root).as_posix() if folder != root else root.resolve().name
    if own := [file for file in files if file.name.lower() in _FOLDERS_OWN]:
        for prompts in own:
            yield _entry(own_name, prompts, _folders_own(folder, videos, folders))
        if folder != root:
            return
        videos, folders = [], [path for path in folders if path.name != "frames"]
    unmarked = [*videos, *folders]
    for prompts in (file for file in files if has_suffix(file, (".json",)) and file not in own):
        stem = prompts.stem.removesuffix(".prompts")
        matches = [p for p in videos if stem in (p.name, name_of(p))] or [
            p for p in folders if p.name == stem
        ]
        unmarked = [path for path in unmarked if path not in matches]
        if matches or stem != prompts.stem:
            yield _entry((folder / stem).relative_to(root).as_posix(), prompts, matches)
        elif not ((folder / FILE_NAME).exists() or prompts.name == INDEX):
            listener.notice(f"{prompts} has no video of the same name, and is passed over.")
    clips = _unmarked_clips(
        folder, [] if own else files, [path for path in unmarked if path in videos], listener
    )
    below = [path for path in unmarked if path in folders]
    for video in clips + [path for path in below if path.name.lower() == "frames"]:
        is_own = video == folder or video.name.lower().split(".")[0] == "frames"
        yield _entry(
            own_name if is_own else (folder / name_of(video)).relative_to(root).as_posix(), None, [video]
        )
    for path in below:
        if not (path.name.lower() == "frames" or path.name in _EXPORTS or _LABELS.fullmatch(path.name)):
            yield from _entries_under(path, root, listener)


def _unmarked_clips(folder: Path, files: list[Path], videos: list[Path], listener: Listener) -> list[Path]:
    """Those of `videos` that are clips of their own, and `folder` if its other `files` are frames."""
    videos = [video for video in videos if not _LABELS.fullmatch(name_of(video))]
    lengths = {video: 2 if has_suffix(video, _WHOLE_CLIPS) else _frame_count(video) for video in videos}
    clips = [video for video in videos if lengths[video] > 1]
    stills = sum(length == 1 for length in lengths.values())
    if clips and stills:
        listener.notice(f"Single pictures beside the clips in {folder} are passed over: {stills}.")
    stills += sum(has_suffix(file, IMAGE_SUFFIXES) and not _may_be_video(file) for file in files)
    is_ours = any(file.name in (FILE_NAME, SUMMARY) for file in files)
    return clips or ([folder] if stills > 1 and not is_ours else [])


def _frame_count(file: Path) -> int:
    """Of a DICOM or TIFF file, or 0 if it is neither. A damaged one counts as a clip, and fails later."""
    from PIL import Image, ImageSequence
    from pydicom import dcmread
    from pydicom.errors import InvalidDicomError

    try:
        # Libraries warn about headers that bend a standard, and may quote a patient's name as they do.
        with warnings.catch_warnings(action="ignore"):
            if has_suffix(file, IMAGE_SUFFIXES):
                with Image.open(file) as image:
                    return sum(1 for _ in zip(range(2), ImageSequence.Iterator(image), strict=False))
            header = dcmread(file, stop_before_pixels=True, specific_tags=["NumberOfFrames", "Rows"])
            return int(header.get("NumberOfFrames") or 1) if "Rows" in header else 0
    except (InvalidDicomError, OSError, ValueError, EOFError):
        return 2 if has_suffix(file, _VIDEOS) else 0


def _may_be_video(file: Path) -> bool:
    """DICOM files often have no suffix."""
    is_labels = file.name in _EXPORTS or name_of(file).lower() == "masks"
    return not is_labels and (has_suffix(file, _VIDEOS) or not file.suffix.strip(".0123456789"))


def _folders_own(folder: Path, videos: list[Path], folders: list[Path]) -> list[Path]:
    if frames := [path for path in (*folders, *videos) if path.name.lower().split(".")[0] == "frames"]:
        return frames
    # Several DICOM or TIFF files are the frames of one clip.
    is_series = len(videos) != 1 and not any(has_suffix(file, _WHOLE_CLIPS) for file in videos)
    return [folder] if is_series else videos


def _entry(name: str, prompts: Path | None, videos: list[Path]) -> Entry:
    name, place = legible(name), str(prompts or videos[0])
    patient = name.partition("/")[0] if "/" in name else ""
    if len(videos) == 1:
        return Entry(name, place, videos[0], prompts, patient=patient)
    found = " and ".join(video.name for video in videos) or "none"
    problem = f"{prompts} needs one video beside it, and has {found}."
    return Entry(name, place, prompts=prompts, problem=problem, patient=patient)
