"""The cohort's table, with a row for each lesion, and one for each clip that failed."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass, fields
from pathlib import Path

from emasam.cohort.entries import Entry
from emasam.core.errors import EmasamError
from emasam.core.outlines import State
from emasam.imaging.measurements import measure
from emasam.io.tables import write_csv
from emasam.store.result import Result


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
    """The frame with the largest outline, on which the sizes are measured."""
    area_px: float
    longest_px: float
    area_mm2: float | None
    longest_mm: float | None
    model: str


@dataclass(frozen=True)
class Cohort:
    """What `batch` did, by clip name."""

    clips: dict[str, list[LesionSummary]]
    failed: dict[str, str]
    """Why each bad clip has no result."""
    table: Path


_FIGURES = [field.name for field in fields(LesionSummary)]
_FIRST = ("clip", "folder", "status")


def summarise(result: Result, label: int) -> LesionSummary:
    frames, confidences, states = zip(*result.timeline(label), strict=True)
    counts, spacing = Counter(states), result.job.video.spacing_mm
    largest = max(result.outlines(label), key=lambda outline: outline.mask.area)
    pixels, millimetres = measure(largest.mask), measure(largest.mask, spacing)
    return LesionSummary(
        label,
        result.job.lesions[label].name,
        len(frames),
        counts[State.VISIBLE],
        counts[State.UNCERTAIN],
        counts[State.HIDDEN],
        sum(confidences) / len(frames),
        largest.frame if largest.mask else None,
        largest.mask.area,
        pixels.longest,
        millimetres.area if spacing else None,
        millimetres.longest if spacing else None,
        "; ".join(dict.fromkeys(f"{run.engine.model} at {run.engine.size}" for run in result.runs())),
    )


def check_replaceable(table: Path) -> None:
    if table.exists() and not table.read_bytes().startswith(",".join(_FIRST).encode()):
        raise EmasamError(f"{table} is not a cohort's summary. Move it, or choose another folder.")


def write_summary(cohort: Cohort, entries: Sequence[Entry]) -> None:
    write_csv(cohort.table, (*_FIRST, *_FIGURES, "error"), _rows(cohort.clips, cohort.failed, entries))


def _rows(
    clips: Mapping[str, list[LesionSummary]], failed: Mapping[str, str], entries: Sequence[Entry]
) -> Iterator[tuple[object, ...]]:
    for entry in entries:
        if entry.name in failed:
            yield entry.name, entry.folder, "failed", *[None] * len(_FIGURES), failed[entry.name]
        for lesion in clips.get(entry.name, ()):
            yield entry.name, entry.folder, "finished", *astuple(lesion), None
