"""The compact result: one SQLite file, so that a crash at any moment leaves the last commit whole."""

import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.core.job import Answer, Checkpoint, Engine, Job
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.plan import Plan, Route, plan
from emasam.core.settings import Settings

FILE_NAME = "result.emasam"
FORMAT_VERSION = 1
_APPLICATION_ID = int.from_bytes(b"EMAS")
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE record (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, settings TEXT NOT NULL, engine TEXT NOT NULL, UNIQUE (settings, engine)
);
CREATE TABLE outlines (
    label INTEGER, frame INTEGER, mask BLOB NOT NULL, confidence REAL NOT NULL, state TEXT NOT NULL,
    prompted INTEGER NOT NULL, source TEXT NOT NULL, soft BLOB, run INTEGER REFERENCES runs,
    PRIMARY KEY (label, frame)
);
CREATE TABLE checkpoints (source TEXT PRIMARY KEY, frame INTEGER NOT NULL, memory BLOB NOT NULL, run INTEGER);
COMMIT;
"""
_SELECT_OUTLINES = "SELECT label, frame, mask, confidence, state, prompted, source, soft FROM outlines"


@dataclass(frozen=True)
class Run:
    """The settings and the engine that made some of a result's outlines."""

    settings: Settings
    engine: Engine


class Result:
    """A clip's outlines, with the job that asked for them. Changes reach the file on `commit` or `close`."""

    def __init__(self, database: sqlite3.Connection, path: Path | None) -> None:
        """Use `create`, `open` or `load`."""
        self._database = database
        self.path = path
        self._run: int | None = None
        self._job: Job | None = None

    @classmethod
    def create(cls, job: Job) -> Self:
        """An empty result in memory."""
        result = cls(sqlite3.connect(":memory:"), None)
        result._database.executescript(_SCHEMA)
        result.job = job
        return result

    @classmethod
    def open(cls, path: Path | str) -> Self:
        """A result file, or the folder that holds it, to read or add to in place."""
        file = Path(path) / FILE_NAME if Path(path).is_dir() else Path(path)
        if not file.is_file():
            raise EmasamError(f"{file}: there is no such result.")
        with _naming(file):
            result = cls(sqlite3.connect(file), file)
        try:
            result._check_format()
        except EmasamError:
            result._database.close()
            raise
        return result

    @classmethod
    def load(cls, path: Path | str) -> Self:
        """A copy in memory, which leaves the file alone."""
        with cls.open(path) as stored, _naming(stored.path):
            result = cls(sqlite3.connect(":memory:"), None)
            stored._database.backup(result._database)
        return result

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        # By way of a file, because Slicer 5.10's SQLite may lack `deserialize`.
        with TemporaryDirectory() as folder:
            Path(folder, FILE_NAME).write_bytes(data)
            return cls.load(folder)

    def to_bytes(self) -> bytes:
        self.commit()
        # A hundred times faster, and Slicer waits on this after each click.
        if hasattr(self._database, "serialize"):
            return self._database.serialize()
        with TemporaryDirectory() as folder:
            self.save(Path(folder, FILE_NAME))
            return Path(folder, FILE_NAME).read_bytes()

    def save(self, path: Path) -> None:
        """Write a copy. What was at `path` stays until the copy is whole."""
        self.commit()
        with replacing(path) as partial:
            partial.unlink(missing_ok=True)
            with _naming(path), closing(sqlite3.connect(partial)) as copy:
                self._database.backup(copy)
            # SQLite would roll a killed run's journal back into the new file.
            path.with_name(path.name + "-journal").unlink(missing_ok=True)

    @property
    def job(self) -> Job:
        if self._job is None:
            self._job = Job.from_json(self.recorded("job"))
        return self._job

    @job.setter
    def job(self, job: Job) -> None:
        """Outlines of lesions that are gone are dropped. The others stay until they are tracked again."""
        self._job = job
        self.record("job", job.to_json())
        labels = ",".join("?" * len(job.lesions))
        self._execute(f"DELETE FROM outlines WHERE label NOT IN ({labels})", *job.lesions)

    def record(self, name: str, value: Any) -> None:
        self._execute("REPLACE INTO record VALUES (?, ?)", name, json.dumps(value))

    def recorded(self, name: str) -> Any:
        row = self._execute("SELECT json FROM record WHERE name = ?", name).fetchone()
        return row and json.loads(row[0])

    def outline(self, frame: int, label: int = 1) -> Outline | None:
        """None where the frame has not been tracked."""
        row = self._execute(f"{_SELECT_OUTLINES} WHERE label = ? AND frame = ?", label, int(frame)).fetchone()
        return row and _outline(*row)

    def outlines(self, label: int = 1) -> Iterator[Outline]:
        """One lesion's outlines in the order of frames, decoded one at a time."""
        with _naming(self.path):
            for row in self._execute(f"{_SELECT_OUTLINES} WHERE label = ? ORDER BY frame", label):
                yield _outline(*row)

    def timeline(self, label: int = 1) -> list[tuple[int, float, State]]:
        """Frame, confidence and state of each outline, without decoding a mask."""
        rows = self._execute(
            "SELECT frame, confidence, state FROM outlines WHERE label = ? ORDER BY frame", label
        )
        return [(frame, confidence, State(state)) for frame, confidence, state in rows]

    def tracked_frames(self) -> list[int]:
        """The frames on which any lesion has an outline, empty or not."""
        return [frame for (frame,) in self._execute("SELECT DISTINCT frame FROM outlines ORDER BY frame")]

    def runs(self) -> list[Run]:
        rows = self._execute(
            "SELECT settings, engine FROM runs WHERE id IN (SELECT run FROM outlines) ORDER BY id"
        )
        return [
            Run(Settings.from_json(json.loads(settings)), Engine(**json.loads(engine)))
            for settings, engine in rows
        ]

    def pending(self, frames: range | None = None) -> Plan:
        """What remains to be tracked. It has no visits when `frames` are all up to date."""
        return plan(self.job, self.sources(), (), frames)

    def begin(self, engine: Engine, frames: range | None = None) -> Plan:
        """Credit the outlines that follow to `engine`, and plan them, resuming what it left unfinished."""
        run = json.dumps(self.job.settings.to_json()), json.dumps(asdict(engine))
        self._execute("INSERT OR IGNORE INTO runs (settings, engine) VALUES (?, ?)", *run)
        (self._run,) = self._execute("SELECT id FROM runs WHERE settings = ? AND engine = ?", *run).fetchone()
        rows = self._execute("SELECT source, frame, memory FROM checkpoints WHERE run = ?", self._run)
        return plan(self.job, self.sources(), [Checkpoint(*row) for row in rows], frames)

    def add(self, answer: Answer) -> None:
        for outline in answer.outlines:
            soft = None if outline.soft is None else outline.soft.to_bytes()
            self._execute(
                "REPLACE INTO outlines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(outline.label, outline.frame, outline.mask.to_bytes(), outline.confidence),
                *(str(outline.state), outline.prompted, outline.source, soft, self._run),
            )
        for checkpoint in answer.checkpoints:
            values = checkpoint.source, checkpoint.frame, checkpoint.memory, self._run
            self._execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", *values)

    def remove(self, label: int, frames: Iterable[int]) -> None:
        for frame in frames:
            self._execute("DELETE FROM outlines WHERE label = ? AND frame = ?", label, frame)

    def end(self) -> None:
        """Close a run, finished or not: keep only the checkpoints that a later one can resume from."""
        sources = self.sources()
        unfinished = [
            stretch.source
            for label in self.job.lesions
            for stretch in Route(self.job, label).stretches
            if sources[label].get(stretch.frames[-1]) != stretch.source
        ]
        for (source,) in self._execute("SELECT source FROM checkpoints").fetchall():
            if source not in unfinished:
                self._execute("DELETE FROM checkpoints WHERE source = ?", source)
        self._run = None
        self.commit()

    def commit(self) -> None:
        with _naming(self.path):
            self._database.commit()

    def close(self) -> None:
        with closing(self._database):
            self.commit()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def sources(self) -> dict[int, dict[int, str]]:
        """Each outline's digest, by label and frame."""
        query = "SELECT frame, source FROM outlines WHERE label = ?"
        return {label: dict(self._execute(query, label)) for label in self.job.lesions}

    def _check_format(self) -> None:
        if self._execute("PRAGMA application_id").fetchone() != (_APPLICATION_ID,):
            raise EmasamError(f"{self.path} is not an emasam result.")
        if self._execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
            raise EmasamError(f"{self.path} was written by a later version of emasam. Upgrade to open it.")

    def _execute(self, statement: str, *values: Any) -> sqlite3.Cursor:
        with _naming(self.path):
            return self._database.execute(statement, values)


def _outline(
    label: int,
    frame: int,
    mask: bytes,
    confidence: float,
    state: str,
    prompted: int,
    source: str,
    soft: bytes | None,
) -> Outline:
    soft_mask = None if soft is None else SoftMask.from_bytes(soft)
    return Outline(
        label, frame, Mask.from_bytes(mask), confidence, State(state), bool(prompted), source, soft_mask
    )


@contextmanager
def _naming(path: Path | None) -> Iterator[None]:
    """Turn a full disk or a damaged file into a message that names it."""
    try:
        yield
    except sqlite3.DatabaseError as error:
        raise EmasamError(f"{path or 'The result'}: {error}.") from error
