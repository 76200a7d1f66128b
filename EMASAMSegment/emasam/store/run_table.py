"""The runs that a result knows, each by a number, and the checkpoints that they left."""

from collections.abc import Iterable

from emasam.core.job import Checkpoint, Run
from emasam.core.settings import Settings
from emasam.store.database import Database

NO_RUN = 0
"""In place of a run's number, for an outline that no model made."""


class RunTable:
    def __init__(self, database: Database) -> None:
        self._database = database
        rows = database.rows("SELECT id, settings, engine, quality, live FROM runs")
        self.by_number = {number: Run.from_row(*row) for number, *row in rows}
        """The oldest first."""

    def number_of(self, run: Run | None) -> int | None:
        return next((number for number, known in self.by_number.items() if known == run), None)

    def note(self, run: Run | None) -> int | None:
        """The number of `run`, which gets one if it is new."""
        if run is not None and self.number_of(run) is None:
            number = self._database.execute("INSERT INTO runs VALUES (NULL, ?, ?, ?, ?)", *run.to_row())
            self.by_number[number] = run
        return self.number_of(run)

    def serving(self, settings: Settings) -> list[int]:
        """Those that `settings` ask for. One that asked for something else serves if the same model ran."""
        asked = [run for run in self.by_number.values() if run.was_asked_for(settings)]
        return [number for number, run in self.by_number.items() if any(map(run.is_same_model, asked))]

    @property
    def has_checkpoints(self) -> bool:
        return bool(self._database.value("SELECT count(*) FROM checkpoints"))

    def checkpoints(self, run: Run | None) -> list[Checkpoint]:
        query = "SELECT source, frame, memory FROM checkpoints WHERE run = ?"
        return [Checkpoint(*row) for row in self._database.rows(query, self.number_of(run))]

    def add_checkpoints(self, checkpoints: Iterable[Checkpoint], number: int | None) -> None:
        for checkpoint in checkpoints:
            values = checkpoint.digest, checkpoint.frame, checkpoint.memory, number
            self._database.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", *values)

    def keep_checkpoints(self, digests: set[str]) -> None:
        """Drop those of all stretches but the ones with these `digests`."""
        for (digest,) in self._database.rows("SELECT source FROM checkpoints"):
            if digest not in digests:
                self._database.execute("DELETE FROM checkpoints WHERE source = ?", digest)
