"""The cohort's table, with a row for each lesion, and one for each clip that has no result."""

import math
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from emasam.cohort.entries import Entry, legible, name_of
from emasam.cohort.listing import is_summary
from emasam.core.errors import EmasamError
from emasam.core.outlines import Author, State
from emasam.imaging.measurements import measure_mask
from emasam.imaging.sizes import TrackedLesion, lesion_size
from emasam.io.tables import write_csv
from emasam.store.result import Result

_COLUMNS = (
    *("clip", "folder", "status", "label", "lesion", "frames", "visible", "uncertain", "hidden"),
    *(
        "mean_confidence",
        "largest_frame",
        "area_px",
        "longest_px",
        "area_mm2",
        "longest_mm",
        "model",
        "error",
    ),
    *("patient", "nodule", "visit", "date", "accepted", "unreviewed", "volume_ml"),
)
_FILE_LIKE = re.compile(r"[/\\]|\w\.[a-z]\w{1,4}\b", re.IGNORECASE)


@dataclass(frozen=True)
class LesionSummary:
    label: int
    lesion: str
    frames: int
    visible: int
    uncertain: int
    hidden: int
    mean_confidence: float
    largest_frame: int | None
    """The frame on which the sizes are measured: the largest section, or the one that the user chose."""
    area_px: float | None
    longest_px: float | None
    area_mm2: float | None
    longest_mm: float | None
    model: str
    accepted: int
    unreviewed: bool
    """The model found this lesion, and no person has prompted or accepted it."""
    volume_ml: float | None


@dataclass(frozen=True)
class Cohort:
    """What `batch` did, by clip name."""

    clips: dict[str, list[LesionSummary]]
    """For each finished clip, its rows of the summary, with the columns as attributes."""
    failed: dict[str, str]
    """Why each bad clip has no result."""
    table: Path
    """The path of summary.csv."""
    unmarked: dict[str, str] = field(default_factory=dict)
    """The clips that have "no prompts", and those with "no lesion found"."""


def summarise(result: Result, label: int) -> LesionSummary:
    statuses, lesion = result.statuses(label), TrackedLesion.of(result, label)
    counts, size = Counter(status.state for status in statuses), lesion_size(lesion)
    section = size.sections[0] if size.sections else None
    pixels = section and measure_mask(lesion.outlines[section.frame].mask)
    millimetres = section.size if section and section.size.unit == "mm" else None
    return LesionSummary(
        label,
        lesion.name,
        len(statuses),
        counts[State.VISIBLE],
        counts[State.UNCERTAIN],
        counts[State.HIDDEN],
        math.fsum(status.confidence for status in statuses) / len(statuses),
        section.frame if section else None,
        pixels.area if pixels else None,
        pixels.longest if pixels else None,
        millimetres.area if millimetres else None,
        millimetres.longest if millimetres else None,
        "; ".join(dict.fromkeys(f"{run.engine.model} at {run.engine.size}" for run in result.runs())),
        sum(status.author is Author.ACCEPTED for status in statuses),
        result.is_unreviewed(label),
        size.volume_ml,
    )


def check_replaceable(table: Path) -> None:
    if table.exists() and not is_summary(table):
        raise EmasamError(f"{table} is not a cohort's summary. Move it, or choose another folder.")


def write_summary(cohort: Cohort, entries: Sequence[Entry]) -> None:
    rows = (row for entry in entries for row in _rows(cohort, entry))
    write_csv(cohort.table, _COLUMNS, (map(row.get, _COLUMNS) for row in rows))


def _rows(cohort: Cohort, entry: Entry) -> Iterator[dict[str, Any]]:
    about = vars(entry) | {"clip": entry.name, "folder": entry.folder}
    if entry.name in cohort.failed:
        cause = _without_file_names(cohort.failed[entry.name], entry, cohort.table.parent)
        yield about | {"status": "failed", "error": cause}
    if entry.name in cohort.unmarked:
        yield about | {"status": cohort.unmarked[entry.name]}
    for lesion in cohort.clips.get(entry.name, ()):
        yield about | {"status": "finished"} | asdict(lesion)


def _without_file_names(cause: str, entry: Entry, out: Path) -> str:
    """The table is shared, and a file may be named after a patient. If one might remain, nothing is said."""
    known = {out / entry.folder: "Its folder", entry.video: "The video", entry.prompts: "The prompts file"}
    for path, words in known.items():
        cause = cause.replace(str(path), words) if isinstance(path, Path) else cause
    cause = re.sub(r"^.*? (line \d+: )", r"Manifest \1", cause) if entry.problem else cause
    is_named = (
        entry.video is not None and name_of(entry.video) not in entry.name and name_of(entry.video) in cause
    )
    if is_named or _FILE_LIKE.search(cause):
        return "The cause names a file, so only the command's own message gives it."
    return legible(cause)
