"""The SQLite file under a result: its tables, opening it, and copying it whole."""

import sqlite3
import struct
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from emasam.core.errors import EmasamError
from emasam.core.files import replacing

FORMAT_VERSION = 2
_APPLICATION_ID = int.from_bytes(b"EMAS")

CHECKED_COLUMNS = "label, frame, confidence, expected_margin, state, author, mask, soft, expected"
OUTLINE_COLUMNS = f"{CHECKED_COLUMNS}, prompted, examined, accepted, source, run, checksum"
_RECORDS = (
    "SELECT name || json FROM record WHERE name != 'checksum' ORDER BY name",
    "SELECT settings || engine || quality || live FROM runs ORDER BY id",
    "SELECT records || undone FROM steps ORDER BY id",
)
_SCHEMA = f"""
BEGIN;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
CREATE TABLE record (name TEXT PRIMARY KEY, json TEXT NOT NULL);
CREATE TABLE runs (
    id INTEGER PRIMARY KEY, settings TEXT NOT NULL, engine TEXT NOT NULL, quality TEXT NOT NULL,
    live INTEGER NOT NULL
);
CREATE TABLE outlines (
    label INTEGER, frame INTEGER, mask BLOB NOT NULL, confidence REAL NOT NULL, state TEXT NOT NULL,
    prompted INTEGER NOT NULL, source TEXT NOT NULL, soft BLOB, run INTEGER REFERENCES runs,
    author TEXT NOT NULL, accepted INTEGER NOT NULL, examined INTEGER NOT NULL, expected BLOB,
    expected_margin REAL NOT NULL, checksum INTEGER NOT NULL, PRIMARY KEY (label, frame)
);
CREATE TABLE checkpoints (source TEXT PRIMARY KEY, frame INTEGER NOT NULL, memory BLOB NOT NULL, run INTEGER);
CREATE TABLE frames (frame INTEGER PRIMARY KEY, checksum INTEGER NOT NULL);
CREATE TABLE steps (
    id INTEGER PRIMARY KEY AUTOINCREMENT, title TEXT NOT NULL, undone INTEGER NOT NULL, records TEXT NOT NULL
);
CREATE TABLE replaced (step INTEGER, {OUTLINE_COLUMNS}, PRIMARY KEY (step, label, frame));
COMMIT;
"""


class DamagedResultError(EmasamError):
    def __init__(self, path: Path | None, cause: object) -> None:
        reason = " ".join(str(cause).split())[:120].rstrip(".")
        super().__init__(f"{path or 'The result'} is damaged, and cannot be read ({reason}).")


class Database:
    """A connection whose errors name the file. Changes reach the file on `commit`."""

    def __init__(self, path: Path | None = None) -> None:
        """The file at `path`, or with None an empty database in memory."""
        self.path = path
        self._unsaved_since: int | None = None
        with self._naming():
            self._connection = _connect(path)

    @classmethod
    def create(cls) -> Self:
        """Empty tables, in memory."""
        database = cls()
        database._connection.executescript(_SCHEMA)
        return database

    def version(self) -> int:
        """The format's version. Raises unless this is a sound result that we can read."""
        if self.value("PRAGMA application_id") != _APPLICATION_ID:
            raise EmasamError(f"{self.path} is not an emasam result.")
        if (version := self.value("PRAGMA user_version")) > FORMAT_VERSION:
            raise EmasamError(f"{self.path} was written by a later version of emasam. Upgrade to open it.")
        if (verdict := self.value("PRAGMA integrity_check(1)")) != "ok":
            raise DamagedResultError(self.path, verdict)
        return version

    def check_contents(self) -> None:
        """SQLite keeps no checksums, and one changed bit can move an outline."""
        tables = "SELECT name, sql FROM sqlite_master ORDER BY name"
        with closing(Database.create()) as sound:
            if self.rows(tables) != sound.rows(tables):
                raise DamagedResultError(self.path, "its tables have changed")
        if self.value("SELECT json FROM record WHERE name = 'checksum'") not in (
            None,
            self._records_checksum(),
        ):
            raise DamagedResultError(self.path, "its prompts, settings or history have changed")
        self.rows("SELECT source FROM checkpoints")  # reading text raises unless it is text
        for table in ("outlines", "replaced"):
            self.rows(f"SELECT DISTINCT source FROM {table}")
            wrong = f"checksum IS NOT NULL AND checksum IS NOT checksum_of({CHECKED_COLUMNS})"
            if rows := self.rows(f"SELECT frame FROM {table} WHERE {wrong} LIMIT 1"):
                raise DamagedResultError(self.path, f"the outline on frame {rows[0][0]} has changed")

    def replace_on_change(self, path: Path) -> None:
        """Let this copy in memory take the place of the file at `path`, once something is changed in it."""
        self.commit()
        self.path, self._unsaved_since = path, self._connection.total_changes

    def execute(self, statement: str, *values: Any) -> int:
        """Returns the number of the row that was inserted, if one was."""
        with self._naming():
            return self._connection.execute(statement, values).lastrowid or 0

    def rows(self, query: str, *values: Any) -> list[Any]:
        with self._naming():
            return self._connection.execute(query, values).fetchall()

    def value(self, query: str, *values: Any) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(query, *values)
        return rows[0][0] if rows else None

    @property
    def has_uncommitted_changes(self) -> bool:
        return self._connection.in_transaction

    def commit(self) -> None:
        if self.has_uncommitted_changes:
            self.execute("REPLACE INTO record VALUES ('checksum', ?)", self._records_checksum())
        with self._naming():
            self._connection.commit()
        if self.path and self._unsaved_since not in (None, self._connection.total_changes):
            self._write(self.path)
            self._connection.close()
            with self._naming():
                self._connection, self._unsaved_since = _connect(self.path), None

    def copy(self) -> "Database":
        """In memory."""
        self.commit()
        copy = Database()
        with self._naming():
            self._connection.backup(copy._connection)
        return copy

    def save(self, path: Path) -> None:
        """Write a copy. What was at `path` stays until the copy is whole."""
        self.commit()
        self._write(path)

    def to_bytes(self) -> bytes:
        self.commit()
        # By way of a file, because Slicer's SQLite has no `serialize`. Only waiting for the disk is slow.
        with TemporaryDirectory() as folder, self._naming():
            file = Path(folder, "copy")
            with closing(sqlite3.connect(file)) as copy:
                copy.executescript("PRAGMA synchronous = OFF; PRAGMA journal_mode = OFF;")
                self._connection.backup(copy)
            return file.read_bytes()

    def close(self) -> None:
        """Without committing."""
        self._connection.close()

    def _records_checksum(self) -> str:
        """Of all the JSON that says what was asked for, what ran and what was replaced."""
        checksum = 0
        for query in _RECORDS:
            for (text,) in self.rows(query):
                checksum = zlib.crc32(str(text).encode(), checksum)
        return str(checksum)

    def _write(self, path: Path) -> None:
        with replacing(path) as partial:
            partial.unlink(missing_ok=True)
            with self._naming(path), closing(sqlite3.connect(partial)) as copy:
                self._connection.backup(copy)
            # SQLite would roll a killed run's journal back into the new file.
            path.with_name(path.name + "-journal").unlink(missing_ok=True)

    @contextmanager
    def _naming(self, path: Path | None = None) -> Iterator[None]:
        """Turn a full disk or a damaged file into a message that names it."""
        path = path or self.path
        try:
            yield
        except (sqlite3.ProgrammingError, sqlite3.IntegrityError):
            raise  # ours, and not the file's
        except sqlite3.OperationalError as error:
            raise EmasamError(f"{path or 'The result'}: {' '.join(str(error).split())[:120]}.") from error
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            raise DamagedResultError(path, error) from error


def checksum_of(*values: Any) -> int | None:
    """Of an outline's `CHECKED_COLUMNS`. None if they are not of their types."""
    try:
        numbers = struct.pack("<2q2d", *values[:4])
        return zlib.crc32(b"".join((numbers, "".join(values[4:6]).encode(), *filter(None, values[6:]))))
    except (struct.error, TypeError):
        return None


def _connect(path: Path | None) -> sqlite3.Connection:
    connection = sqlite3.connect(path or ":memory:")
    connection.create_function("checksum_of", -1, checksum_of, deterministic=True)
    return connection
