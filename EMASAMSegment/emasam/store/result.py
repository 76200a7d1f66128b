"""The compact result: one SQLite file, so that a crash at any moment leaves the last commit whole."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import MALFORMED
from emasam.core.job import Answer, Job, Run
from emasam.core.listener import Listener
from emasam.core.outlines import Author, FrameStatus, Outline, State, StatusTable
from emasam.core.plan import LesionPlan, Plan, plan
from emasam.core.prompts import Lesion
from emasam.store import version_1
from emasam.store.database import DamagedResultError, Database
from emasam.store.history import History, Place
from emasam.store.notebook import result_html
from emasam.store.outline_rules import follow_prompts, take_outline
from emasam.store.outline_table import OutlineTable
from emasam.store.records import Record, Records
from emasam.store.run_table import NO_RUN, RunTable
from emasam.store.status_cache import Columns
from emasam.store.tables import frame_rows, hidden_rows

FILE_NAME = "result.emasam"


class Result:
    """A clip's outlines, with the prompts and settings that made them. To change one, use an `Editor`.

    Example:
        with Result.open("result") as result:
            for outline in result.outlines():
                print(outline.frame, outline.state, outline.mask.area)
    """

    def __init__(self, database: Database, job: Job | None = None) -> None:
        """Use `create`, `open` or `load`."""
        self._database = database
        self.history = History(database)
        self.records = Records(database, self.history)
        self.run_table = RunTable(database)
        self._outlines = OutlineTable(database, self.history)
        self._plans: dict[int, LesionPlan] = {}
        self._job = job or self.records.read_job()

    @classmethod
    def create(cls, job: Job) -> Self:
        """A result of `job` in memory, with no outlines but those that its prompts give pixel for pixel."""
        result = cls(Database.create(), replace(job, lesions={}))
        result.records.write_job(job, with_geometry=True)
        result.job = job
        return result

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """The result file at `path`, or in that folder, to read or change in place."""
        file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        if not file.is_file():
            if any(Path(path).glob(f"*/{FILE_NAME}")):
                raise EmasamError(f"{path} holds several results. Name the folder of one clip in it.")
            raise EmasamError(f"{file}: there is no such result.")
        with ExitStack() as stack:
            database = stack.enter_context(closing(Database(file)))
            try:
                if database.version() == 1:
                    return cls._from_version_1(database, file)
                database.check_contents()
                result = cls(database)
            except MALFORMED as error:
                if isinstance(error, EmasamError) and str(error).startswith(str(file)):
                    raise
                raise DamagedResultError(file, error) from error
            stack.pop_all()
            return result

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """A copy in memory of the result at `path`, which leaves the file alone."""
        with cls.open(path) as stored:
            return cls(stored._database.copy(), stored.job)

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        # By way of a file, because Slicer's SQLite has no `deserialize`.
        with TemporaryDirectory() as folder:
            Path(folder, FILE_NAME).write_bytes(data)
            return cls.load(folder)

    @property
    def path(self) -> Path | None:
        """The file, or None for a result in memory."""
        return self._database.path

    @property
    def has_uncommitted_changes(self) -> bool:
        return self._database.has_uncommitted_changes

    def to_bytes(self) -> bytes:
        return self._database.to_bytes()

    def save(self, path: Path | str) -> None:
        """Write a copy to the file or folder `path`. What was there stays until the copy is whole."""
        self._database.save(Path(path) / FILE_NAME if Path(path).is_dir() else Path(path))

    def commit(self) -> None:
        self._database.commit()

    def close(self) -> None:
        """Write any changes, and release the file. `with` does this."""
        with closing(self._database):
            self.commit()

    def abandon(self) -> None:
        """Close without what has changed since the last commit."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    # Reading

    def outline(self, frame: int, label: int = 1) -> Outline | None:
        """The outline of the lesion `label` on `frame`, or None if that has not been tracked."""
        return self._outlines.at(label, frame)

    def outlines(self, label: int = 1) -> Iterator[Outline]:
        """The outlines of the lesion `label` in the order of frames, decoded one at a time."""
        return self._outlines.of(label)

    def masks(self, label: int = 1, frames: Iterable[int] | None = None) -> NDArray[np.bool_]:
        """The masks of the lesion `label` on `frames`, or on all, as an array of frames, rows and columns.

        A frame is blank if the lesion is hidden, untracked or out of date there. `statuses` says which.
        """
        video = self.job.video
        wanted = range(video.frames) if frames is None else list(frames)
        masks = np.zeros((len(wanted), video.height, video.width), bool)
        out_of_date = self.out_of_date(label, range(min(wanted, default=0), max(wanted, default=0) + 1))
        for mask, frame in zip(masks, wanted, strict=True):
            if frame not in out_of_date and (outline := self.outline(frame, label)):
                mask[:] = outline.mask.to_array(*mask.shape)
        return masks

    def rows(self) -> list[dict[str, Any]]:
        """What frames.csv holds: a row for each lesion and tracked frame, ready for pandas."""
        return [row for row, _ in frame_rows(self)]

    def hidden_stretches(self) -> list[dict[str, Any]]:
        """What hidden.csv holds: a row for each stretch of frames on which a lesion is hidden."""
        return list(hidden_rows(self))

    def _repr_html_(self) -> str:
        return result_html(self)

    def timeline(self, label: int = 1) -> list[tuple[int, float, State]]:
        """Frame, confidence and state of each outline of the lesion `label`, without decoding a mask."""
        return self._outlines.timeline(label)

    def statuses(self, label: int = 1, frames: range | None = None) -> list[FrameStatus]:
        """The state, author and `up_to_date` of each outline of the lesion `label`, on `frames` or on all.

        An outline is up to date if a person accepted it, or if no prompt or setting behind it has changed.
        """
        return self.status_table(label, frames).rows()

    def status_table(self, label: int = 1, frames: range | None = None) -> StatusTable:
        """The `statuses` of the lesion `label` on `frames` as arrays, which is far quicker on a long clip."""
        stored, is_known = self._columns(label, frames), label in self.job.lesions
        frame, accepted = stored["frame"], stored["accepted"]
        is_current = stored["source"] == (self.lesion_plan(label).digests[frame] if is_known else "")
        is_current &= np.isin(stored["run"], [NO_RUN, *self.run_table.serving(self.job.settings)])
        stored["author"][accepted] = np.array([Author.ACCEPTED], object)  # numpy would make it plain text
        return StatusTable(
            *(frame, stored["confidence"], stored["state"], stored["author"]),
            *(is_current | accepted, stored["examined"]),
        )

    def up_to_date(self, label: int = 1, frames: range | None = None) -> list[int]:
        """Those of `frames`, or of all, whose outline of the lesion `label` tracking would leave alone."""
        table = self.status_table(label, frames)
        return table.frame[table.up_to_date].tolist()

    def out_of_date(self, label: int = 1, frames: range | None = None) -> set[int]:
        """Those of `frames`, or of all, whose outline of the lesion `label` tracking would replace."""
        table = self.status_table(label, frames)
        return set(table.frame[~table.up_to_date].tolist())

    def accepted_frames(self, label: int = 1) -> list[int]:
        """The frames on which a person has accepted the outline of the lesion `label`."""
        stored = self._columns(label)
        return stored["frame"][stored["accepted"]].tolist()

    def is_unreviewed(self, label: int = 1) -> bool:
        """Whether the model found the lesion `label` by itself, and no person has prompted or accepted it."""
        prompts = self.job.lesions[label].prompts
        return (
            bool(prompts) and all(prompt.proposed for prompt in prompts) and not self.accepted_frames(label)
        )

    def tracked_frames(self) -> list[int]:
        """The frames on which any lesion has an outline, empty or not."""
        return self._outlines.frames()

    def pending(self, frames: range | None = None, run: Run | None = None) -> Plan:
        """What remains to be tracked. It has no visits when `frames` are all up to date.

        With a `run`, it resumes what that left unfinished.
        """
        checkpoints = self.run_table.checkpoints(run)
        needed = None if checkpoints else frames  # a checkpoint holds only if the frames before it are done
        done = {label: self.up_to_date(label, needed) for label in self.job.lesions}
        return plan(self.job, done, checkpoints, frames, self.lesion_plan)

    def runs(self) -> list[Run]:
        """The weights, size, device and settings that made the outlines, the oldest first."""
        return self._used_runs(self.run_table.by_number)

    def serving_runs(self, unaccepted: bool = False) -> list[Run]:
        """The `runs` of a model that the settings ask for. If `unaccepted`, only those outlines count."""
        return self._used_runs(self.run_table.serving(self.job.settings), unaccepted)

    def run_of(self, frame: int, label: int = 1) -> Run | None:
        """What made the outline of the lesion `label` on `frame`. None if no model did."""
        return self.run_table.by_number.get(self._outlines.run_at(label, frame) or NO_RUN)

    def places_of(self, run: Run) -> list[Place]:
        """Where the outlines are that `run` made."""
        return self._outlines.places_of(self.run_table.number_of(run))

    def lesion_plan(self, label: int) -> LesionPlan:
        if label not in self._plans:
            self._plans[label] = LesionPlan(self.job, label)
        return self._plans[label]

    def frame_checksums(self) -> dict[int, int]:
        """Of the pixels of the clip's frames, as far as they have been seen."""
        return dict(self._database.rows("SELECT frame, checksum FROM frames ORDER BY frame"))

    def content_digest(self) -> str:
        """Changes with the job, and with any outline."""
        return _digest([self.job.to_json(), self._outlines.checksums()])

    def export_digests(self) -> tuple[str, str]:
        """One that accepting an up-to-date outline leaves as it is, and the `content_digest`."""
        job, rows = self.job.to_json(), self._outlines.checksums()
        stale = [sorted(self.out_of_date(label)) for label in self.job.lesions]
        return _digest([job, [row[:2] for row in rows], stale]), _digest([job, rows])

    # Changing

    @property
    def job(self) -> Job:
        """What was asked for: the clip's geometry as `video`, the `lesions` by label, and the `settings`."""
        return self._job

    @job.setter
    def job(self, job: Job) -> None:
        self.set_job(job)

    def set_job(self, job: Job) -> set[Place]:
        """Change to `job`, and return where outlines changed with it.

        Masks and Not visible need no model, and are stored at once. An outline goes with its prompt, with its
        lesion, and with its lesion's last prompt. The others stay until they are tracked again.
        """
        old = self._job
        self.records.write_job(job, with_geometry=job.video != old.video)
        self._job, self._plans = job, {}
        places: set[Place] = set()
        for label in old.lesions.keys() - job.lesions.keys():
            places |= self.remove(label, self._outlines.frames(label))
        for label, lesion in job.lesions.items():
            if (before := old.lesions.get(label, Lesion())).prompts != lesion.prompts:
                places |= follow_prompts(self._outlines, self.lesion_plan(label), before, lesion)
        return places

    def add(self, answer: Answer, run: Run | None = None, up_to_date: bool = True) -> set[Place]:
        """Store what `run` answered to the present job, and return where outlines changed.

        Painted and accepted outlines stay. Unless `up_to_date`, tracking will replace the new ones.
        """
        number = self.run_table.note(run)
        places = {
            (outline.label, int(outline.frame))
            for outline in answer.outlines
            if take_outline(self._outlines, self.lesion_plan(outline.label), outline, number, up_to_date)
        }
        self.run_table.add_checkpoints(answer.checkpoints, number)
        return places

    def remove(self, label: int, frames: Iterable[int]) -> set[Place]:
        """Take away the outlines of the lesion `label` on `frames`, and return where there were any."""
        return self._outlines.remove(label, frames)

    def outdate(self, label: int, frames: Iterable[int]) -> set[Place]:
        """Have the model's outlines of the lesion `label` on `frames` tracked again. Returns their places."""
        return self._outlines.outdate(label, frames)

    def set_accepted(self, label: int, frames: Iterable[int], accepted: bool) -> set[Place]:
        """Say whether the outlines of the lesion `label` on `frames` are `accepted`. Returns what changed."""
        return self._outlines.set_accepted(label, frames, accepted)

    def step_through_history(self, undo: bool) -> set[Place] | None:
        """Undo or else redo a step. Returns where outlines changed, or None if there is no such step."""
        places = self.history.swap(undo)
        self._outlines.statuses.forget(places or ())
        self._job, self._plans = self.records.read_job(), {}
        return places

    def add_frame_checksums(self, checksums: Iterable[tuple[int, int]]) -> None:
        """`checksums` are pairs of a frame and the checksum of its pixels."""
        for pair in checksums:
            self._database.execute("INSERT OR IGNORE INTO frames VALUES (?, ?)", *pair)

    @classmethod
    def _from_version_1(cls, database: Database, file: Path) -> Self:
        result = cls.create(version_1.job(database))
        result.records[Record.FINGERPRINT] = version_1.record(database, Record.FINGERPRINT)
        for outline, run, up_to_date in version_1.outlines(database, result.job):
            result.add(Answer((outline,)), run, up_to_date)
        result._database.replace_on_change(file)
        return result

    def _columns(self, label: int, frames: range | None = None) -> Columns:
        total = self.job.video.frames
        part = range(total) if frames is None else range(max(frames.start, 0), max(frames.stop, 0))
        return self._outlines.statuses.columns(label, part, total)

    def _used_runs(self, numbers: Iterable[int], unaccepted: bool = False) -> list[Run]:
        used = set[int]()
        for stored in map(self._columns, self.job.lesions):
            used.update(np.unique(stored["run"][~(stored["accepted"] & unaccepted)]))
        return [self.run_table.by_number[number] for number in numbers if number in used]


@contextmanager
def abandoned_on_error(result: Result) -> Iterator[Result]:
    """Leave `result` open, unless something is raised: then close it without what was not committed."""
    try:
        yield result
    except BaseException:
        result.abandon()
        raise


def set_aside(file: Path, listener: Listener) -> None:
    """Make room for another result at `file`, and tell `listener` where the one that was there now is."""
    if file.exists():
        kept = next(other for n in count(1) if not (other := file.with_stem(f"replaced-{n}")).exists())
        file.rename(kept)
        listener.notice(f"The result that was there is kept as {kept}.")


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]
