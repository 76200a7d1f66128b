"""Working through a study clip by clip, in the folders that `batch` uses. It needs no torch."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Self

from emasam.cohort.entries import Entry
from emasam.cohort.listing import is_cohort, list_all, read_index, write_index
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.outlines import Author
from emasam.core.settings import Settings
from emasam.core.video import Video
from emasam.editing.editor import Editor
from emasam.editing.merging import merge_listed
from emasam.store.clip_identity import check_clip, remember_clip, remember_frames
from emasam.store.lock import alone_in
from emasam.store.records import Record
from emasam.store.result import FILE_NAME, Result, set_aside


class ClipStatus(StrEnum):
    TO_DO = "to do"
    MARKED = "marked"
    """It has prompts, and frames that are not tracked or are out of date."""
    TRACKED = "tracked"
    ACCEPTED = "accepted"
    """Every outline is accepted or painted."""


@dataclass(frozen=True)
class WorkItem:
    """One clip. The counts are of frames, each of which counts once however many lesions it has."""

    entry: Entry
    folder: Path
    """Of its result, which need not exist yet."""
    status: ClipStatus
    frames: int = 0
    doubtful: int = 0
    accepted: int = 0
    unreviewed: bool = False
    """A lesion in it was found by the model, and no person has prompted or accepted it."""
    problem: str | None = None

    @property
    def name(self) -> str:
        return self.entry.name

    @property
    def has_result(self) -> bool:
        return (self.folder / FILE_NAME).exists()


class Worklist:
    """A study's clips, and how far each has come. It holds no frames and no outlines.

    Example:
        worklist = Worklist.start("study", "results")
        item = worklist.items[0]
        with open_video(item.entry.video, item.entry.spacing_mm) as video:
            result = worklist.load(item.name, video)
            Editor(result).set_prompt(1, Prompt(0, box=(70, 50, 98, 72)))
            worklist.save(item.name, result, video)
    """

    def __init__(self, entries: list[Entry], out: Path) -> None:
        """Use `start` or `open`."""
        self.out = out
        self._items = {entry.name: _item(entry, out) for entry in entries}
        self._seen: dict[str, str | None] = {}

    @classmethod
    def start(cls, clips: Path | str, out: Path | str, listener: Listener = LOG) -> Self:
        """Begin or go on with the manifest or folder `clips`, with results in `out`.

        `listener` hears of files and columns that are passed over.
        """
        entries, out = list_all(clips, listener), Path(out).absolute()
        write_index(out, clips, entries)
        return cls(entries, out)

    @classmethod
    def open(cls, out: Path | str) -> Self:
        """For the folder `out`, which `start` or `batch` has made."""
        out = Path(out).absolute()
        if not is_cohort(out):
            raise EmasamError(f"{out} holds no cohort's results.")
        return cls(read_index(out), out)

    @property
    def items(self) -> list[WorkItem]:
        """Each clip's `name`, `status`, and numbers of `frames`, `doubtful` frames and `accepted` ones."""
        return list(self._items.values())

    def __getitem__(self, name: str) -> WorkItem:
        return self._items[name]

    def doubtful_first(self) -> list[WorkItem]:
        """Tracked clips by their share of doubtful frames, after any unreviewed. Accepted ones come last."""
        order = ClipStatus.TRACKED, ClipStatus.MARKED, ClipStatus.TO_DO, ClipStatus.ACCEPTED
        return sorted(
            self.items, key=lambda i: (order.index(i.status), not i.unreviewed, -i.doubtful / (i.frames or 1))
        )

    def refresh(self, name: str) -> WorkItem:
        """Read again how far the clip called `name` has come."""
        item = self._items[name] = _item(self[name].entry, self.out)
        return item

    def load(self, name: str, video: Video, settings: Settings | None = None) -> Result:
        """A copy in memory of the result of the clip `name`, whose frames are `video`.

        If there is none yet, it is a new one with the listed prompts and `settings`.
        """
        from emasam.running.api import make_job  # with scipy, which `status` need not wait for

        item = self[name]
        if item.has_result:
            result = Result.load(item.folder)
            check_clip(result, video)
            self._seen[name] = result.content_digest()
            return result
        listed = item.entry.lesions(video.info)
        result = Result.create(make_job(video, listed, settings or Settings()))
        merge_listed(Editor(result), listed, overwrite=False)
        result.history.clear()
        self._seen[name] = None
        return result

    def save(self, name: str, result: Result, video: Video, listener: Listener = LOG) -> WorkItem:
        """Keep `result` as that of the clip `name`, whose frames are `video`.

        If another program has changed the stored one since `load`, that is kept too, and `listener` told.
        """
        file = self[name].folder / FILE_NAME
        if result.content_digest() == self._seen.get(name):
            return self.refresh(name)
        (remember_frames if result.records[Record.FILE_DIGEST] else remember_clip)(result, video)
        with alone_in(file.parent):
            if file.exists() and _digest_of(file) != self._seen.get(name):
                set_aside(file, listener)
            result.save(file)
        self._seen[name] = result.content_digest()
        return self.refresh(name)


def result_folders(folder: Path) -> list[Path]:
    """Those of the cohort in `folder`, or else `folder` itself."""
    if not is_cohort(folder):
        return [folder]
    folders = (folder / entry.folder for entry in read_index(folder))
    return [each for each in folders if (each / FILE_NAME).exists()]


def _digest_of(file: Path) -> str:
    try:
        with Result.open(file) as result:
            return result.content_digest()
    except EmasamError:
        return "damaged"


def _item(entry: Entry, out: Path) -> WorkItem:
    folder, listed = out / entry.folder, ClipStatus.MARKED if entry.prompts else ClipStatus.TO_DO
    if not (folder / FILE_NAME).exists():
        return WorkItem(entry, folder, listed, problem=entry.problem)
    try:
        with Result.open(folder) as result:
            return _progress(entry, folder, result)
    except EmasamError as error:
        return WorkItem(entry, folder, listed, problem=str(error))


def _progress(entry: Entry, folder: Path, result: Result) -> WorkItem:
    frames = entry.frames(result.job.video)
    labels = [label for label, lesion in result.job.lesions.items() if lesion.prompts]
    if not labels:
        return WorkItem(entry, folder, ClipStatus.TO_DO, len(frames), problem=entry.problem)
    done, checked, doubtful = set(frames), set(frames), set()
    for label in labels:
        statuses = result.statuses(label, frames)
        done &= {status.frame for status in statuses if status.up_to_date}
        checked &= {s.frame for s in statuses if s.author in (Author.ACCEPTED, Author.PAINTED)}
        doubtful |= {status.frame for status in statuses if status.is_doubtful}
    status = ClipStatus.TRACKED if len(done) == len(frames) else ClipStatus.MARKED
    status = ClipStatus.ACCEPTED if len(checked) == len(frames) else status
    unreviewed = any(map(result.is_unreviewed, labels))
    return WorkItem(
        entry, folder, status, len(frames), len(doubtful), len(checked), unreviewed, entry.problem
    )
