"""All about a result's outlines but their pixels, in arrays. SQLite takes too long over a long clip's."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.stretches import stretches
from emasam.store.database import Database
from emasam.store.history import Place
from emasam.store.outline_rows import AUTHORS, STATES
from emasam.store.run_table import NO_RUN

Columns = dict[str, NDArray[Any]]

_TYPES = {
    "frame": int,
    "confidence": float,
    "accepted": bool,
    "examined": bool,
    "run": int,
    "state": object,
    "author": object,
    "source": object,
}
# No checksum covers the run and the source, so damage may have changed their types.
_QUERY = (
    f"SELECT frame, confidence, accepted, examined, CAST(ifnull(run, {NO_RUN}) AS INTEGER), state, author, "
    "CAST(source AS TEXT) FROM outlines WHERE label = ? AND frame BETWEEN ? AND ?"
)


class StatusCache:
    """Each row is read when it is first asked for, and again after `forget`."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._lesions: dict[int, Columns] = {}
        self._version: tuple[int, int] | None = None

    def columns(self, label: int, frames: range, total: int) -> Columns:
        """Of the outlines of the lesion `label` on `frames`, in a clip of `total` frames. They are copies."""
        if (version := (total, self._database.value("PRAGMA data_version"))) != self._version:
            self._lesions, self._version = {}, version  # another process has written to the file
        if label not in self._lesions:
            kinds = _TYPES | {"is_read": bool, "exists": bool}
            self._lesions[label] = {name: np.zeros(total, kind) for name, kind in kinds.items()}
        kept, part = self._lesions[label], slice(frames.start, frames.stop)
        for unread in stretches((np.flatnonzero(~kept["is_read"][part]) + frames.start).tolist()):
            self._read(label, unread)
        exists = kept["exists"][part]
        return {name: kept[name][part][exists] for name in _TYPES}

    def forget(self, places: Iterable[Place]) -> None:
        """The outlines at `places` have changed, come or gone."""
        for label, frame in places:
            if label in self._lesions:
                self._lesions[label]["is_read"][frame : frame + 1] = False

    def _read(self, label: int, frames: range) -> None:
        kept, part = self._lesions[label], slice(frames.start, frames.stop)
        kept["exists"][part] = False
        if rows := self._database.rows(_QUERY, label, frames.start, frames[-1]):
            *numbers, states, authors, digests = zip(*rows, strict=True)
            words = map(STATES.get, states), map(AUTHORS.get, authors), map(sys.intern, digests)
            found = np.array(numbers[0])
            for (name, kind), values in zip(_TYPES.items(), (*numbers, *words), strict=True):
                kept[name][found] = np.fromiter(values, kind, len(rows))
            kept["exists"][found] = True
        kept["is_read"][part] = True
