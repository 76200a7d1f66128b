"""The results that a user names, each paired with its clip."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from emasam.cohort.entries import Entry
from emasam.cohort.listing import is_cohort, list_all, read_index
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.video import Video
from emasam.exporting.tracked_clip import TrackedClip
from emasam.io.readers.opening import GivenVideo, as_video, open_video
from emasam.store.clip_identity import check_clip
from emasam.store.result import FILE_NAME, Result

Results = Result | Path | str | Sequence[Result | Path | str]
"""Results, their folders, or the folders of cohorts."""
Videos = GivenVideo | Sequence[GivenVideo] | None
"""For each of some `Results`: its clip, or for a cohort the manifest or folder that was tracked."""


def is_result(path: Path) -> bool:
    return (path / FILE_NAME).is_file() or path.suffix == Path(FILE_NAME).suffix


def holds_results(path: Path) -> bool:
    """Whether `path` is a cohort's folder."""
    return not is_result(path) and any(path.glob(f"*/{FILE_NAME}"))


def names_a_cohort(results: Results) -> bool:
    return any(not isinstance(source, Result) and holds_results(Path(source)) for source in _each(results))


def _each(results: Results) -> list[Result | Path | str]:
    return [results] if isinstance(results, Result | Path | str) else list(results)


def tracked_clips(results: Results, videos: Videos, listener: Listener) -> list[TrackedClip]:
    """Their names tell them apart, and are safe as relative paths."""
    sources = _each(results)
    given = [videos] if isinstance(videos, Video | Path | str | np.ndarray) else list(videos or ())
    if not sources:
        raise EmasamError("No result was given.")
    if given and len(given) != len(sources):
        raise EmasamError(f"Give one --video for each of the {len(sources)} results, in the same order.")
    clips, entries_in = [], cache(_entries)
    for number, source in enumerate(sources, start=1):
        video = given[number - 1] if given else None
        if isinstance(source, Result):
            clips.append(_paired(TrackedClip(f"result-{number}", source), video, listener))
        elif holds_results(Path(source)):
            clips += _of_cohort(Path(source).resolve(), video, listener)
        elif is_result(Path(source)):
            path = Path(source).resolve()
            path = path.parent if path.name == FILE_NAME else path
            # One clip of a cohort has its patient and its video from there.
            clip = _listed(path, entries_in(path.parent).get(path.name), listener)
            clips.append(clip if video is None else _paired(clip, video, listener))
        else:
            raise EmasamError(f"{source} is neither a result nor the folder of a cohort's results.")
    return _named(clips)


def _paired(clip: TrackedClip, video: GivenVideo | None, listener: Listener) -> TrackedClip:
    if video is not None and not isinstance(video, Video):
        return replace(clip, video=partial(as_video, video, listener))
    if video is not None:
        with clip.open_result() as result:
            check_clip(result, video)
    return replace(clip, video=video)


def _of_cohort(folder: Path, listing: GivenVideo | None, listener: Listener) -> list[TrackedClip]:
    if not isinstance(listing, Path | str | None):
        raise EmasamError(f"{folder} holds a cohort. Give its manifest or its folder of clips as the video.")
    entries = _entries(folder) | {
        entry.folder: entry for entry in (list_all(listing, listener) if listing else ())
    }
    found = {file.parent.name for file in folder.glob(f"*/{FILE_NAME}")}
    if missing := [entry.name for entry in entries.values() if entry.folder not in found]:
        listener.notice(f"Left out, because they have no result yet: {', '.join(missing)}.")
    return [_listed(folder / name, entries.get(name), listener) for name in sorted(found)]


def _entries(folder: Path) -> dict[str, Entry]:
    """By their folders, if `folder` is a cohort's."""
    return {entry.folder: entry for entry in read_index(folder)} if is_cohort(folder) else {}


def _listed(result: Path, entry: Entry | None, listener: Listener) -> TrackedClip:
    if entry is None:
        return TrackedClip("", result)
    video = partial(open_video, entry.video, listener=listener) if entry.video else None
    return TrackedClip("", result, video, entry.patient, entry.name)


def _named(clips: list[TrackedClip]) -> list[TrackedClip]:
    """Each stored result by as much of its path as sets it apart."""
    places = {number: clip.result for number, clip in enumerate(clips) if isinstance(clip.result, Path)}
    if len(set(places.values())) < len(places):
        raise EmasamError("A result is given twice.")
    root = places and os.path.commonpath([place.parent for place in places.values()])
    named = list(clips)
    for number, place in places.items():
        name, listed = place.relative_to(str(root)), clips[number].listed_as
        # Clips of two cohorts may be listed alike, so the cohort's folder stays in front.
        listed = listed and "/".join((*name.parent.parts, listed))
        named[number] = replace(clips[number], name=name.as_posix(), listed_as=listed)
    return named
