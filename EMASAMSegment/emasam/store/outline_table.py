"""Reading and changing a result's outlines. Each change is noted for undoing."""

from collections.abc import Iterable, Iterator

from emasam.core.outlines import Author, Outline, State
from emasam.core.stretches import stretches
from emasam.store.database import OUTLINE_COLUMNS, Database
from emasam.store.history import History, Place
from emasam.store.outline_rows import STATES, from_row, to_row
from emasam.store.status_cache import StatusCache

OUTDATED_DIGEST = "out of date"
"""No job gives this one."""

_AT = "WHERE label = ? AND frame = ?"
_FRAMES_AT_ONCE = 256


class OutlineTable:
    """Each method that changes several outlines returns the places of those that did change."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history
        self.statuses = StatusCache(database)

    def at(self, label: int, frame: int) -> Outline | None:
        rows = self._database.rows(f"SELECT {OUTLINE_COLUMNS} FROM outlines {_AT}", label, int(frame))
        return from_row(rows[0]) if rows else None

    def of(self, label: int) -> Iterator[Outline]:
        query = f"SELECT {OUTLINE_COLUMNS} FROM outlines WHERE label = ? AND frame > ? ORDER BY frame LIMIT ?"
        last = -1
        while rows := self._database.rows(query, label, last, _FRAMES_AT_ONCE):
            yield from map(from_row, rows)
            last = rows[-1][1]

    def timeline(self, label: int) -> list[tuple[int, float, State]]:
        query = "SELECT frame, confidence, state FROM outlines WHERE label = ? ORDER BY frame"
        return [(frame, sure, STATES[state]) for frame, sure, state in self._database.rows(query, label)]

    def frames(self, label: int | None = None) -> list[int]:
        """Those with an outline of the lesion `label`, or of any."""
        query = "SELECT DISTINCT frame FROM outlines WHERE label = ifnull(?, label) ORDER BY frame"
        return [frame for (frame,) in self._database.rows(query, label)]

    def run_at(self, label: int, frame: int) -> int | None:
        return self._database.value(f"SELECT run FROM outlines {_AT}", label, int(frame))

    def places_of(self, run: int | None) -> list[Place]:
        return self._database.rows("SELECT label, frame FROM outlines WHERE run = ?", run)

    def stands(self, label: int, frame: int, digest: str | None) -> bool:
        """Whether the outline there is accepted, or carries `digest`."""
        query = f"SELECT accepted OR source IS ? FROM outlines {_AT}"
        return bool(self._database.value(query, digest, label, frame))

    def checksums(self) -> list[tuple[int, str, int]]:
        """Each outline's checksum, its digest, and whether it is accepted."""
        return self._database.rows("SELECT checksum, source, accepted FROM outlines ORDER BY label, frame")

    def write(self, outline: Outline, author: Author, digest: str, run: int | None) -> None:
        """`author` is whose word `outline` is, unless it is accepted. `digest` and `run` lie behind it."""
        row = to_row(outline, author, digest, run)
        self._history.keep_outline(*row[:2])
        self.statuses.forget([row[:2]])
        self._database.execute(
            f"REPLACE INTO outlines ({OUTLINE_COLUMNS}) VALUES ({', '.join('?' * len(row))})", *row
        )

    def remove(self, label: int, frames: Iterable[int], keep_accepted: bool = False) -> set[Place]:
        return self._change("DELETE FROM outlines", "NOT accepted" if keep_accepted else "1", label, frames)

    def outdate(self, label: int, frames: Iterable[int]) -> set[Place]:
        condition = f"source != '{OUTDATED_DIGEST}' AND author != '{Author.PAINTED}'"
        return self._change(f"UPDATE outlines SET source = '{OUTDATED_DIGEST}'", condition, label, frames)

    def set_accepted(self, label: int, frames: Iterable[int], accepted: bool) -> set[Place]:
        flag = int(accepted)
        return self._change(f"UPDATE outlines SET accepted = {flag}", f"accepted != {flag}", label, frames)

    def _change(self, statement: str, condition: str, label: int, frames: Iterable[int]) -> set[Place]:
        where, places = f"WHERE label = ? AND frame BETWEEN ? AND ? AND {condition}", set[Place]()
        for run in stretches(frames):
            values = label, run.start, run[-1]
            if found := self._database.rows(f"SELECT label, frame FROM outlines {where}", *values):
                self._history.keep_outlines(where, *values)
                self.statuses.forget(found)
                self._database.execute(f"{statement} {where}", *values)
                places.update(found)
        return places
