"""Bring one clip's folder up to date, whatever an earlier run left in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from emasam.cohort.entries import Entry
from emasam.cohort.summary import LesionSummary, summarise
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.prompts import Lesion
from emasam.core.settings import Settings
from emasam.core.video import Video
from emasam.exporting import exports
from emasam.io.prompts_file import read_prompts
from emasam.io.readers.opening import open_video
from emasam.parallel.tasks import Station
from emasam.store.lock import alone_in
from emasam.store.result import FILE_NAME, Result
from emasam.tracking import api

_WAIT_SECONDS = 120  # a file server takes about 90 to free a dead machine's locks


@dataclass(frozen=True)
class Request:
    """What is the same for every clip."""

    settings: Settings
    out: Path
    formats: Sequence[str]
    soft: bool
    overwrite: bool


@dataclass(frozen=True)
class Tracked:
    how: str
    """What this run had to do: "tracked", "resumed" or "already finished"."""
    lesions: list[LesionSummary]


def track_entry(entry: Entry, request: Request, station: Station) -> Tracked:
    if entry.prompts is None:
        raise EmasamError(entry.problem)
    folder, listener = request.out / entry.folder, station.listener
    with open_video(entry.video, entry.spacing_mm, listener) as video:
        if isinstance(entry.prompts, Path):
            lesions = read_prompts(entry.prompts, video.info)
        else:
            lesions = {1: Lesion((entry.prompts,), "Lesion 1")}
        with alone_in(folder, _WAIT_SECONDS):  # a worker that is taken for dead may still be writing
            formats = exports.check_export(video, folder, request.formats)
            how = _what_to_do(folder, video, request.overwrite)
            with api.track(
                video,
                lesions,
                request.settings,
                out=folder,
                soft=request.soft,
                overwrite=request.overwrite and how != "already finished",
                model=None if how == "already finished" else station.model(request.settings),
                listener=listener,
            ) as result:
                _export(result, video, folder, formats, listener)
                return Tracked(how, [summarise(result, label) for label in result.job.lesions])


def _what_to_do(folder: Path, video: Video, overwrite: bool) -> str:
    if (earlier := api.earlier_result(folder / FILE_NAME, video, overwrite)) is None:
        return "tracked"
    with earlier:
        return "resumed" if earlier.pending().visits else "already finished"


def _export(result: Result, video: Video, folder: Path, formats: list[str], listener: Listener) -> None:
    """The result notes its exports once they are whole: files alone might be an earlier result's."""
    files = {exports.FRAMES_TABLE, *(exports.FORMATS[name].name for name in formats)}
    written = {file for file in result.recorded("exported") or () if (folder / file).exists()}
    if not files <= written:
        exports.export(result, video, folder, formats, listener)
        result.record("exported", sorted(files | written))
