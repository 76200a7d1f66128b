"""What each change to a result replaced, so that it can be brought back."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from emasam.store.database import OUTLINE_COLUMNS, Database

Place = tuple[int, int]
"""A lesion's label, and a frame."""

MAX_STEPS = 200
MAX_BYTES = 4_000_000
"""Of outlines, apart from those of the newest steps. Slicer copies the whole result after each click."""
_NEWEST_STEPS = 3


class History:
    """A step holds what was there before it. Undoing swaps that with what is there now, and so does redoing.

    with history.step("Paint"):
        history.keep_outline(label, frame)  # before writing it
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self._title: str | None = None
        self._step: int | None = None

    @property
    def newest(self) -> int | None:
        """The number of the step that would be undone."""
        return self._database.value("SELECT max(id) FROM steps WHERE NOT undone")

    @property
    def undo_title(self) -> str | None:
        return self._database.value("SELECT title FROM steps WHERE id = ?", self.newest)

    @property
    def redo_title(self) -> str | None:
        return self._database.value("SELECT title FROM steps WHERE id = ?", self._first_undone)

    def titles(self) -> list[str]:
        """Of the steps that can be undone, the oldest first."""
        return [row[0] for row in self._database.rows("SELECT title FROM steps WHERE NOT undone ORDER BY id")]

    @contextmanager
    def step(self, title: str, extending: int | None = None) -> Iterator[None]:
        """All changes inside are one step called `title`, or part of the step `extending` if that is newest.

        A step inside another is part of it. One that changes nothing leaves no trace.
        """
        if self._title is not None:
            yield
            return
        is_extended = extending is not None and extending == self.newest and self._first_undone is None
        self._title, self._step = title, extending if is_extended else None
        try:
            yield
        finally:
            self._title = self._step = None

    def keep_outline(self, label: int, frame: int) -> None:
        """Call before changing the outline at this place. Outside a step it does nothing."""
        if step := self._open_step():
            self._keep(step, "SELECT ? AS label, ? AS frame", label, frame)

    def keep_outlines(self, where: str, *values: int) -> None:
        """As `keep_outline`, for all that the SQL clause `where` selects with `values`."""
        if step := self._open_step():
            self._keep(step, f"SELECT label, frame FROM outlines {where}", *values)

    def keep_record(self, name: str) -> None:
        """Call before changing the record called `name`. Outside a step it does nothing."""
        if step := self._open_step():
            kept = self._records([name]) | self._kept_records(step)
            self._database.execute("UPDATE steps SET records = ? WHERE id = ?", json.dumps(kept), step)

    def swap(self, undo: bool) -> set[Place] | None:
        """Undo the newest step, or redo one. Returns where outlines changed, or None if there is no step."""
        database, step = self._database, self.newest if undo else self._first_undone
        if step is None:
            return None
        kept = self._kept_records(step)
        present = json.dumps(self._records(kept))
        database.execute("UPDATE steps SET records = ?, undone = ? WHERE id = ?", present, undo, step)
        for name, text in kept.items():
            database.execute("REPLACE INTO record VALUES (?, ?)", name, text)

        places = database.rows("SELECT label, frame FROM replaced WHERE step = ?", step)
        database.execute("UPDATE replaced SET step = 0 WHERE step = ?", step)
        swapped = "SELECT label, frame FROM replaced WHERE step = 0"
        self._keep(step, swapped)
        database.execute(f"DELETE FROM outlines WHERE (label, frame) IN ({swapped})")
        database.execute(
            f"INSERT INTO outlines ({OUTLINE_COLUMNS}) "
            f"SELECT {OUTLINE_COLUMNS} FROM replaced WHERE step = 0 AND mask IS NOT NULL"
        )
        database.execute("DELETE FROM replaced WHERE step = 0")
        return set(places)

    def clear(self) -> None:
        """Nothing before now can be undone or redone."""
        self._forget("1")

    @property
    def _first_undone(self) -> int | None:
        return self._database.value("SELECT min(id) FROM steps WHERE undone")

    def _records(self, names: Iterable[str]) -> dict[str, str]:
        query = "SELECT json FROM record WHERE name = ?"
        return {name: self._database.value(query, name) or "null" for name in names}

    def _kept_records(self, step: int) -> dict[str, str]:
        return json.loads(self._database.value("SELECT records FROM steps WHERE id = ?", step))

    def _keep(self, step: int, places: str, *values: int) -> None:
        """`places` is a query that takes `values`. A row of nulls stands for a frame without an outline."""
        self._database.execute(
            f"INSERT OR IGNORE INTO replaced (step, {OUTLINE_COLUMNS}) SELECT ?, {OUTLINE_COLUMNS} "
            f"FROM ({places}) LEFT JOIN outlines USING (label, frame)",
            *(step, *values),
        )

    def _open_step(self) -> int | None:
        if self._title is not None and self._step is None:
            self._forget("undone")
            self._forget_oldest()
            self._step = self._database.execute("INSERT INTO steps VALUES (NULL, ?, 0, '{}')", self._title)
        return self._step

    def _forget_oldest(self) -> None:
        total = 0
        sizes = self._database.rows(
            "SELECT id, length(records) + (SELECT total(length(mask)) + total(length(soft)) FROM replaced "
            "WHERE step = id) FROM steps ORDER BY id DESC"
        )
        for age, (step, size) in enumerate(sizes, start=1):
            total += size if age > _NEWEST_STEPS else 0
            if age >= MAX_STEPS or total > MAX_BYTES:
                self._forget(f"id <= {step}")
                return

    def _forget(self, condition: str) -> None:
        self._database.execute(f"DELETE FROM replaced WHERE step IN (SELECT id FROM steps WHERE {condition})")
        self._database.execute(f"DELETE FROM steps WHERE {condition}")
