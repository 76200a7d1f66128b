"""A result's job, and the few other values that it keeps by name, each as JSON."""

import json
from dataclasses import replace
from enum import StrEnum
from typing import Any

from emasam.core.geometry import VideoInfo
from emasam.core.job import Job
from emasam.store.database import Database
from emasam.store.history import History


class Record(StrEnum):
    """What a result keeps beside its job. docs/result-format.md describes each."""

    FINGERPRINT = "fingerprint"
    FILE_DIGEST = "file_digest"
    LISTED_LESIONS = "listed_lesions"
    EXPORTED = "exported"


class Records:
    """`records[name]` is anything that JSON can hold, and None until it is set."""

    def __init__(self, database: Database, history: History) -> None:
        self._database, self._history = database, history

    def __getitem__(self, name: Record) -> Any:
        return self._read(name)

    def __setitem__(self, name: Record, value: Any) -> None:
        self._write(name, value)

    def read_job(self) -> Job:
        return Job.from_json(self._read("job") | {"video": self._read("geometry")})

    def write_job(self, job: Job, with_geometry: bool) -> None:
        """The geometry is kept apart because it can be large, and few edits change it."""
        video = job.video
        brief = VideoInfo(video.frames, video.width, video.height, video.fps, video.spacing_mm)
        self._write("job", replace(job, video=brief).to_json(), undoable=True)
        if with_geometry:
            self._write("geometry", video.to_json(), undoable=True)

    def _text(self, name: str) -> str | None:
        return self._database.value("SELECT json FROM record WHERE name = ?", str(name))

    def _read(self, name: str) -> Any:
        return json.loads(self._text(name) or "null")

    def _write(self, name: str, value: Any, undoable: bool = False) -> None:
        if (text := json.dumps(value)) != self._text(name):
            if undoable:
                self._history.keep_record(name)
            self._database.execute("REPLACE INTO record VALUES (?, ?)", str(name), text)
