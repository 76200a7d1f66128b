"""Bring one clip's folder up to date, whatever an earlier run left in it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from emasam.cohort.entries import Entry
from emasam.cohort.summary import LesionSummary, summarise
from emasam.core.errors import EmasamError
from emasam.core.job import Run
from emasam.core.listener import Listener
from emasam.core.outlines import Author
from emasam.core.prompts import Lesion, new_lesion
from emasam.core.settings import Method, Picture, Quality, Settings
from emasam.core.video import Video
from emasam.editing.editor import Editor
from emasam.editing.merging import OtherPromptsError, merge_listed
from emasam.exporting import exports
from emasam.io.readers.opening import open_video
from emasam.parallel.tasks import Station
from emasam.running import api, changing
from emasam.running.arguments import check_trackable
from emasam.store.lock import alone_in
from emasam.store.records import Record
from emasam.store.result import FILE_NAME, Result, abandoned_on_error
from emasam.store.runs import settings_to_load
from emasam.tracking.finding import find

UNMARKED = "no prompts"
NOTHING_FOUND = "no lesion found"
_WAIT_SECONDS = 120  # a file server takes about 90 to free a dead machine's locks


@dataclass(frozen=True)
class CohortRequest:
    """What is the same for every clip."""

    settings: Settings
    out: Path
    formats: Sequence[str]
    soft: bool
    overwrite: bool
    find: bool = False
    quality: Quality = Quality.AUTO
    """What the settings' quality comes to, where the workers might not agree on it."""
    earlier: tuple[Run, Picture] | None = None
    """What made the cohort's earlier results, and their kind of picture."""

    def settings_for(self, result: Result) -> Settings:
        """To load the model with. All the clips of a cohort get one size and, for one picture, one model."""
        settings = settings_to_load(result)
        if result.serving_runs():
            return settings
        if self.earlier is None:
            return replace(settings, quality=self.quality)
        run, picture = self.earlier
        return run.pin(settings) if picture is settings.picture else replace(settings, quality=run.quality)


@dataclass(frozen=True)
class Tracked:
    how: str
    """What this run had to do: "tracked", "resumed" or "already finished". Or why it could do nothing."""
    lesions: list[LesionSummary]


def track_entry(entry: Entry, request: CohortRequest, station: Station) -> Tracked:
    if entry.problem or entry.video is None:
        raise EmasamError(entry.problem)
    folder, listener = request.out / entry.folder, station.listener
    if not (entry.prompts or request.find or (folder / FILE_NAME).exists()):
        return Tracked(UNMARKED, [])
    with open_video(entry.video, entry.spacing_mm, listener) as video:
        listed, frames = entry.lesions(video.info), entry.frames(video.info)
        with alone_in(folder, _WAIT_SECONDS):  # a worker that is taken for dead may still be writing
            formats = exports.check_export(
                video, folder, exports.formats_for(video, request.formats, listener)
            )
            earlier = changing.earlier_result(folder / FILE_NAME, video, request.overwrite)
            result = earlier or Result.create(
                api.make_job(video, listed, request.settings, request.soft, listener)
            )
            with abandoned_on_error(result):
                _follow_list(Editor(result), entry, video, listed, request, listener)
                if not (
                    entry.prompts or _has_prompts(result) or _find(result, video, frames, request, station)
                ):
                    result.abandon()
                    return Tracked(NOTHING_FOUND if request.find else UNMARKED, [])
                check_trackable(result.job, frames)
                how, wanted = _what_is_left(result, frames), request.settings_for(result)
                result = api.finish(
                    result, video, folder / FILE_NAME, frames, station.model, listener, wanted
                )
            with result:
                _export(result, video, folder, formats, listener)
                labels = [label for label, lesion in result.job.lesions.items() if lesion.prompts]
                return Tracked(how, [summarise(result, label) for label in labels])


def _follow_list(
    editor: Editor,
    entry: Entry,
    video: Video,
    listed: dict[int, Lesion],
    request: CohortRequest,
    listener: Listener,
) -> None:
    result = editor.result
    with editor.step("Follow the cohort's list"):
        try:
            merge_listed(editor, listed, request.overwrite)
        except OtherPromptsError:
            raise changing.refusal(result.path, "other prompts") from None
        changing.change_settings(editor, request.settings, request.soft, request.overwrite)
        if entry.spacing_mm or not result.job.video.is_calibrated:  # or else a ruler's would be lost
            changing.change_geometry(editor, video, request.overwrite, listener)
    if result.path is None:
        result.history.clear()


def _find(result: Result, video: Video, frames: range, request: CohortRequest, station: Station) -> bool:
    """Give `result` the likeliest lesion that the model finds on `frames`, if that is wanted."""
    if not request.find:
        return False
    settings = replace(
        request.settings, method=Method.GUARDED, picture=result.job.picture, quality=request.quality
    )
    found = find(video, settings, frames=frames, model=station.model(settings))
    if found:
        Editor(result).set_lesions({1: replace(new_lesion(1), prompts=found[0].prompts)})
    return bool(found)


def _has_prompts(result: Result) -> bool:
    return any(lesion.prompts for lesion in result.job.lesions.values())


def _what_is_left(result: Result, frames: range) -> str:
    if not result.pending(frames).visits:
        return "already finished"
    statuses = (status for label in result.job.lesions for status in result.statuses(label))
    return "resumed" if any(s.up_to_date and s.author is Author.MODEL for s in statuses) else "tracked"


def _export(result: Result, video: Video, folder: Path, formats: list[str], listener: Listener) -> None:
    """The result notes its exports once they are whole: files alone might show it as it was earlier."""
    files = {exports.FRAMES_TABLE, *(exports.FORMATS[name].name for name in formats)}
    noted, digest = result.records[Record.EXPORTED], result.content_digest()
    written = (
        {f for f in noted["files"] if (folder / f).exists()} if noted and noted["of"] == digest else set()
    )
    if not files <= written:
        exports.write_exports(result, video, folder, formats, listener)
        result.records[Record.EXPORTED] = {"of": digest, "files": sorted(files | written)}
