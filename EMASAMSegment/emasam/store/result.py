"""The compact result: one SQLite file, so that a crash at any moment leaves the last commit whole."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from enum import StrEnum
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import MALFORMED
from emasam.core.geometry import VideoInfo
from emasam.core.job import Answer, Checkpoint, Job, Run
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.outlines import Author, FrameStatus, Outline, State
from emasam.core.plan import LesionPlan, Plan, plan
from emasam.core.prompts import Lesion, Prompt
from emasam.store import version_1
from emasam.store.database import OUTLINE_COLUMNS, DamagedResultError, Database
from emasam.store.history import History, Place
from emasam.store.notebook import result_html
from emasam.store.outline_rows import AUTHORS, STATES, from_row, to_row
from emasam.store.tables import frame_rows, hidden_rows

FILE_NAME = "result.emasam"
_OUT_OF_DATE = "out of date"  # a digest that no job gives
_AT = "WHERE label = ? AND frame = ?"
_FRAMES_AT_ONCE = 256


class Record(StrEnum):
    """What a result keeps beside its job. docs/result-format.md describes each."""

    FINGERPRINT = "fingerprint"
    FILE_DIGEST = "file_digest"
    LISTED_LESIONS = "listed_lesions"
    EXPORTED = "exported"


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
        self._plans: dict[int, LesionPlan] = {}
        self._runs = {
            number: Run.from_row(*row)
            for number, *row in database.rows("SELECT id, settings, engine, quality, live FROM runs")
        }
        self._job = job or self._stored_job()

    @classmethod
    def create(cls, job: Job) -> Self:
        """A result of `job` in memory, with no outlines but those that its prompts give pixel for pixel."""
        result = cls(Database.create(), replace(job, lesions={}))
        result._write_job(job, with_geometry=True)
        result.job = job
        return result

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """The result file at `path`, or in that folder, to read or change in place."""
        file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        if not file.is_file():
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

    @property
    def has_checkpoints(self) -> bool:
        return bool(self._database.value("SELECT count(*) FROM checkpoints"))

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
        rows = self._database.rows(f"SELECT {OUTLINE_COLUMNS} FROM outlines {_AT}", label, int(frame))
        return from_row(rows[0]) if rows else None

    def outlines(self, label: int = 1) -> Iterator[Outline]:
        """The outlines of the lesion `label` in the order of frames, decoded one at a time."""
        query = f"SELECT {OUTLINE_COLUMNS} FROM outlines WHERE label = ? AND frame > ? ORDER BY frame LIMIT ?"
        last = -1
        while rows := self._database.rows(query, label, last, _FRAMES_AT_ONCE):
            yield from map(from_row, rows)
            last = rows[-1][1]

    def masks(self, label: int = 1, frames: Iterable[int] | None = None) -> NDArray[np.bool_]:
        """The masks of the lesion `label` on `frames`, or on all, as an array of frames, rows and columns.

        A frame is blank if the lesion is hidden, untracked or out of date there. `statuses` says which.
        """
        video = self.job.video
        wanted = range(video.frames) if frames is None else list(frames)
        masks = np.zeros((len(wanted), video.height, video.width), bool)
        out_of_date = self.out_of_date(label)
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
        rows = self._database.rows(
            "SELECT frame, confidence, state FROM outlines WHERE label = ? ORDER BY frame", label
        )
        return [(frame, confidence, State(state)) for frame, confidence, state in rows]

    def statuses(self, label: int = 1, frames: range | None = None) -> list[FrameStatus]:
        """The state, author and `up_to_date` of each outline of the lesion `label`, on `frames` or on all.

        An outline is up to date if a person accepted it, or if no prompt or setting behind it has changed.
        """
        if label not in self.job.lesions:
            return []
        frames = range(self.job.video.frames) if frames is None else frames
        rows = self._database.rows(
            "SELECT frame, confidence, state, author, accepted, examined, source, run FROM outlines "
            "WHERE label = ? AND frame >= ? AND frame < ? ORDER BY frame",
            *(label, frames.start, frames.stop),
        )
        digests, runs = self.lesion_plan(label).digests(frames), {None, *self._serving_runs()}
        return [
            FrameStatus(
                frame,
                confidence,
                STATES[state],
                Author.ACCEPTED if accepted else AUTHORS[author],
                bool(accepted) or (digest == (digests[frame - frames.start] or "") and run in runs),
                bool(examined),
            )
            for frame, confidence, state, author, accepted, examined, digest, run in rows
        ]

    def out_of_date(self, label: int = 1) -> set[int]:
        """The frames whose outline of the lesion `label` tracking would replace."""
        return {status.frame for status in self.statuses(label) if not status.up_to_date}

    def accepted_frames(self, label: int = 1) -> list[int]:
        """The frames on which a person has accepted the outline of the lesion `label`."""
        query = "SELECT frame FROM outlines WHERE label = ? AND accepted ORDER BY frame"
        return [row[0] for row in self._database.rows(query, label)]

    def is_unreviewed(self, label: int = 1) -> bool:
        """Whether the model found the lesion `label` by itself, and no person has prompted or accepted it."""
        prompts = self.job.lesions[label].prompts
        return (
            bool(prompts) and all(prompt.proposed for prompt in prompts) and not self.accepted_frames(label)
        )

    def tracked_frames(self) -> list[int]:
        """The frames on which any lesion has an outline, empty or not."""
        return [row[0] for row in self._database.rows("SELECT DISTINCT frame FROM outlines ORDER BY frame")]

    def pending(self, frames: range | None = None, run: Run | None = None) -> Plan:
        """What remains to be tracked. It has no visits when `frames` are all up to date.

        With a `run`, it resumes what that left unfinished.
        """
        rows = self._database.rows(
            "SELECT source, frame, memory FROM checkpoints WHERE run = ?", self._number_of(run)
        )
        needed = None if rows else frames  # a checkpoint holds only if the frames before it are done too
        done = {
            label: {status.frame for status in self.statuses(label, needed) if status.up_to_date}
            for label in self.job.lesions
        }
        return plan(self.job, done, [Checkpoint(*row) for row in rows], frames)

    def runs(self) -> list[Run]:
        """The weights, size, device and settings that made the outlines, the oldest first."""
        used = {row[0] for row in self._database.rows("SELECT DISTINCT run FROM outlines")}
        return [run for number, run in self._runs.items() if number in used]

    def serving_runs(self, unaccepted: bool = False) -> list[Run]:
        """The `runs` of a model that the settings ask for. If `unaccepted`, only those outlines count."""
        rows = self._database.rows("SELECT DISTINCT run FROM outlines WHERE NOT (accepted AND ?)", unaccepted)
        return [self._runs[number] for number in self._serving_runs() if (number,) in rows]

    def run_of(self, frame: int, label: int = 1) -> Run | None:
        """What made the outline of the lesion `label` on `frame`. None if no model did."""
        return self._runs.get(self._database.value(f"SELECT run FROM outlines {_AT}", label, int(frame)))

    def places_of(self, run: Run) -> list[Place]:
        """Where the outlines are that `run` made."""
        return self._database.rows("SELECT label, frame FROM outlines WHERE run = ?", self._number_of(run))

    def lesion_plan(self, label: int) -> LesionPlan:
        if label not in self._plans:
            self._plans[label] = LesionPlan(self.job, label)
        return self._plans[label]

    def recorded(self, name: Record) -> Any:
        """The value of the `Record` called `name`, or None."""
        return self._read_record(name)

    def frame_checksums(self) -> dict[int, int]:
        """Of the pixels of the clip's frames, as far as they have been seen."""
        return dict(self._database.rows("SELECT frame, checksum FROM frames ORDER BY frame"))

    def content_digest(self) -> str:
        """Changes with the job, and with any outline."""
        rows = self._database.rows("SELECT checksum, source, accepted FROM outlines ORDER BY label, frame")
        return _digest([self.job.to_json(), rows])

    def outlines_digest(self) -> str:
        """As `content_digest`, but accepting an outline that is up to date leaves it as it is."""
        rows = self._database.rows("SELECT checksum, source FROM outlines ORDER BY label, frame")
        stale = [sorted(self.out_of_date(label)) for label in self.job.lesions]
        return _digest([self.job.to_json(), rows, stale])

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
        self._write_job(job, with_geometry=job.video != old.video)
        self._job, self._plans = job, {}
        places: set[Place] = set()
        for label in old.lesions.keys() - job.lesions.keys():
            places |= self.remove(label, [frame for frame, _, _ in self.timeline(label)])
        for label, lesion in job.lesions.items():
            places |= self._follow_prompts(label, old.lesions.get(label, Lesion()), lesion)
        return places

    def add(self, answer: Answer, run: Run | None = None, up_to_date: bool = True) -> set[Place]:
        """Store what `run` answered to the present job, and return where outlines changed.

        Painted and accepted outlines stay. Unless `up_to_date`, tracking will replace the new ones.
        """
        number, places = self.note_run(run), set()
        for outline in answer.outlines:
            place = outline.label, int(outline.frame)
            stored = self._database.rows(f"SELECT accepted, source FROM outlines {_AT}", *place)
            lesion = self.lesion_plan(outline.label)
            prompt, digest = lesion.prompt_on(place[1]), lesion.digest(place[1]) or ""
            is_painted = prompt is not None and not prompt.has_points
            if stored and (stored[0][0] or (is_painted and stored[0][1] == digest)):
                continue
            if prompt and is_painted:
                self._paint(*place, prompt)
            else:
                made = replace(outline, prompted=False) if prompt and prompt.proposed else outline
                self._write(made, digest if up_to_date else _OUT_OF_DATE, number)
            places.add(place)
        for checkpoint in answer.checkpoints:
            values = checkpoint.digest, checkpoint.frame, checkpoint.memory, number
            self._database.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", *values)
        return places

    def remove(self, label: int, frames: Iterable[int]) -> set[Place]:
        """Take away the outlines of the lesion `label` on `frames`, and return where there were any."""
        return self._change("DELETE FROM outlines", "1", label, frames)

    def outdate(self, label: int, frames: Iterable[int]) -> set[Place]:
        """Have the model's outlines of the lesion `label` on `frames` tracked again. Returns their places."""
        condition = f"source != '{_OUT_OF_DATE}' AND author != '{Author.PAINTED}'"
        return self._change(f"UPDATE outlines SET source = '{_OUT_OF_DATE}'", condition, label, frames)

    def set_accepted(self, label: int, frames: Iterable[int], accepted: bool) -> set[Place]:
        """Say whether the outlines of the lesion `label` on `frames` are `accepted`. Returns what changed."""
        flag = int(accepted)
        return self._change(f"UPDATE outlines SET accepted = {flag}", f"accepted != {flag}", label, frames)

    def step_through_history(self, undo: bool) -> set[Place] | None:
        """Undo or else redo a step. Returns where outlines changed, or None if there is no such step."""
        places = self.history.swap(undo)
        self._job, self._plans = self._stored_job(), {}
        return places

    def note_run(self, run: Run | None) -> int | None:
        """The number that `run` has in this result."""
        if run is not None and self._number_of(run) is None:
            self._runs[
                self._database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", *run.to_row())
            ] = run
        return self._number_of(run)

    def keep_checkpoints(self, digests: set[str]) -> None:
        """Drop those of all stretches but the ones with these `digests`."""
        for (digest,) in self._database.rows("SELECT source FROM checkpoints"):
            if digest not in digests:
                self._database.execute("DELETE FROM checkpoints WHERE source = ?", digest)

    def record(self, name: Record, value: Any) -> None:
        """Set the `Record` called `name` to `value`, which is anything that JSON can hold."""
        self._write_record(name, value)

    def add_frame_checksums(self, checksums: Iterable[tuple[int, int]]) -> None:
        """`checksums` are pairs of a frame and the checksum of its pixels."""
        for pair in checksums:
            self._database.execute("INSERT OR IGNORE INTO frames VALUES (?, ?)", *pair)

    @classmethod
    def _from_version_1(cls, database: Database, file: Path) -> Self:
        result = cls.create(version_1.job(database))
        result.record(Record.FINGERPRINT, version_1.record(database, Record.FINGERPRINT))
        for outline, run, up_to_date in version_1.outlines(database, result.job):
            result.add(Answer((outline,)), run, up_to_date)
        result._database.replace_on_change(file)
        return result

    def _follow_prompts(self, label: int, old: Lesion, new: Lesion) -> set[Place]:
        if old.prompts == new.prompts:
            return set()
        before, after = _by_frame(old), _by_frame(new)
        changed = [frame for frame, prompt in after.items() if prompt != before.get(frame)]
        places = self.set_accepted(label, changed, False)
        for frame in changed:
            if not after[frame].has_points:
                self._paint(label, frame, after[frame])
                places.add((label, frame))
        gone = before.keys() - after.keys() if after else [frame for frame, _, _ in self.timeline(label)]
        return places | self._change("DELETE FROM outlines", "NOT accepted", label, gone)

    def _paint(self, label: int, frame: int, prompt: Prompt) -> None:
        mask = prompt.mask or Mask()
        state = State.VISIBLE if mask else State.HIDDEN
        outline = Outline(label, frame, mask, float(bool(mask)), state, not prompt.proposed, examined=False)
        author = Author.MODEL if prompt.proposed else Author.PAINTED
        self._write(outline, self.lesion_plan(label).digest(frame) or "", None, author)

    def _write(self, outline: Outline, digest: str, run: int | None, author: Author | None = None) -> None:
        author = author or (Author.MARKED if outline.prompted else Author.MODEL)
        row = to_row(outline, author, digest, run)
        self.history.keep_outline(*row[:2])
        self._database.execute(
            f"REPLACE INTO outlines ({OUTLINE_COLUMNS}) VALUES ({', '.join('?' * len(row))})", *row
        )

    def _change(self, statement: str, condition: str, label: int, frames: Iterable[int]) -> set[Place]:
        places = set()
        for frame in map(int, frames):
            if self._database.value(f"SELECT {condition} FROM outlines {_AT}", label, frame):
                self.history.keep_outline(label, frame)
                self._database.execute(f"{statement} {_AT}", label, frame)
                places.add((label, frame))
        return places

    def _serving_runs(self) -> list[int]:
        """A run that asked for something else serves too, if the very same model ran."""
        asked = [run for run in self._runs.values() if run.was_asked_for(self.job.settings)]
        return [number for number, run in self._runs.items() if any(map(run.is_same_model, asked))]

    def _number_of(self, run: Run | None) -> int | None:
        return next((number for number, known in self._runs.items() if known == run), None)

    def _stored_job(self) -> Job:
        return Job.from_json(self._read_record("job") | {"video": self._read_record("geometry")})

    def _write_job(self, job: Job, with_geometry: bool) -> None:
        """The geometry is kept apart because it can be large, and few edits change it."""
        video = job.video
        brief = VideoInfo(video.frames, video.width, video.height, video.fps, video.spacing_mm)
        self._write_record("job", replace(job, video=brief).to_json(), undoable=True)
        if with_geometry:
            self._write_record("geometry", video.to_json(), undoable=True)

    def _read_record(self, name: str) -> Any:
        return json.loads(self._database.value("SELECT json FROM record WHERE name = ?", str(name)) or "null")

    def _write_record(self, name: str, value: Any, undoable: bool = False) -> None:
        text = json.dumps(value)
        if text != self._database.value("SELECT json FROM record WHERE name = ?", str(name)):
            if undoable:
                self.history.keep_record(name)
            self._database.execute("REPLACE INTO record VALUES (?, ?)", str(name), text)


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


def _by_frame(lesion: Lesion) -> dict[int, Prompt]:
    """What each frame's own outline depends on."""
    absent = Prompt.not_visible(0)
    return {
        frame: absent if prompt.is_absence else replace(prompt.essence, proposed=prompt.proposed)
        for prompt in lesion.prompts
        for frame in prompt.frames
    }
