"""A cohort as a folder, in which each prompts file lies beside its video."""

from collections.abc import Iterator
from pathlib import Path

from emasam.cohort.entries import Entry, name_of
from emasam.core.files import VOLUME_SUFFIXES, has_suffix, visible_files
from emasam.core.listener import Listener
from emasam.exporting.exports import FORMATS
from emasam.store.result import FILE_NAME

_FOLDERS_OWN = ("prompts.json", "prompt.json")
_MOVIES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".gif")
_VIDEOS = (*_MOVIES, *VOLUME_SUFFIXES, ".dcm", ".tif", ".tiff")
_EXPORTS = {export.name for export in FORMATS.values()}


def find_entries(root: Path, listener: Listener) -> list[Entry]:
    return list(_entries_under(root, root, listener))


def _entries_under(folder: Path, root: Path, listener: Listener) -> Iterator[Entry]:
    files = visible_files(folder)
    folders = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))
    videos = [file for file in files if _may_be_video(file)]
    if own := [file for file in files if file.name.lower() in _FOLDERS_OWN]:
        name = folder.relative_to(root).as_posix() if folder != root else root.resolve().name
        for prompts in own:
            yield _entry(name, prompts, _folders_own(folder, videos, folders))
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
        elif not (folder / FILE_NAME).exists():
            listener.notice(f"{prompts} has no video of the same name, and is passed over.")
    for path in unmarked:
        if path in folders:
            yield from _entries_under(path, root, listener)
        elif has_suffix(path, (*_MOVIES, ".dcm")):
            listener.notice(f"{path} has no prompts file, and is passed over.")


def _may_be_video(file: Path) -> bool:
    """DICOM files often have no suffix."""
    is_labels = file.name in _EXPORTS or name_of(file).lower() == "masks"
    return not is_labels and (has_suffix(file, _VIDEOS) or not file.suffix.strip(".0123456789"))


def _folders_own(folder: Path, videos: list[Path], folders: list[Path]) -> list[Path]:
    if frames := [path for path in (*folders, *videos) if path.name.lower().split(".")[0] == "frames"]:
        return frames
    # Several DICOM or TIFF files are the frames of one clip.
    is_series = len(videos) != 1 and not any(has_suffix(file, _MOVIES + VOLUME_SUFFIXES) for file in videos)
    return [folder] if is_series else videos


def _entry(name: str, prompts: Path, videos: list[Path]) -> Entry:
    if len(videos) == 1:
        return Entry(name, str(prompts), videos[0], prompts)
    found = " and ".join(video.name for video in videos) or "none"
    return Entry(name, str(prompts), problem=f"{prompts} needs one video beside it, and has {found}.")
