"""A cohort as a table, with one row for each clip."""

import os
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from emasam.cohort.entries import Entry, name_of
from emasam.core.errors import EmasamError
from emasam.core.files import reading
from emasam.core.listener import Listener
from emasam.core.names import Spellings
from emasam.core.prompts import Prompt
from emasam.imaging.visits import read_dates
from emasam.io.tables import Row, read_csv

_BOX = ("frame", "x0", "y0", "x1", "y1")
_ABOUT = ("patient", "nodule", "visit", "date")
_COLUMNS = ("video", "name", "prompts", *_BOX, "spacing_mm", *_ABOUT, "start", "stop", "frames")


def read_manifest(path: Path, listener: Listener) -> list[Entry]:
    """A faulty row gives an entry with a `problem`, so that the others can be tracked."""
    header, rows = read_csv(path, _COLUMNS)
    if "prompts" not in header and set() < set(_BOX) & set(header) < set(_BOX):
        raise EmasamError(f"{path} needs the column prompts, or the columns {', '.join(_BOX)}.")
    if others := [column for column in header if column and column not in _COLUMNS]:
        listener.notice(f"These columns of {path.name} are not used: {', '.join(others)}.")
    spellings = Spellings()
    entries = [_entry(row, path, spellings) for row in rows]
    with reading(path):  # now, and not after hours of tracking
        dates = read_dates(entry.date or entry.visit for entry in entries if entry.patient)
    for entry in entries:
        if entry.patient and entry.date and entry.date not in dates:
            raise EmasamError(f"{entry.place}: {entry.date} is not a date. Write dates as 2025-03-31.")
    return _told_apart(
        entries, {place for place, row in enumerate(rows) if not row.text("name")}, path.parent
    )


def _entry(row: Row, manifest: Path, spellings: Spellings) -> Entry:
    place = f"{manifest.name} line {row.line}"
    patient, nodule, visit, date = map(row.text, _ABOUT)
    patient = spellings.unified(patient)
    entry = Entry(
        row.text("name") or f"line {row.line}", place, patient=patient, nodule=nodule, visit=visit, date=date
    )
    try:
        if not row.text("video"):
            raise EmasamError("video is empty.")
        video = row.path("video", manifest.parent)
        entry = replace(entry, name=row.text("name") or name_of(video), video=video)
        row.check_length()
        start, stop = _frames(row)
        prompts, spacing = _prompts(row, manifest), row.number("spacing_mm")
        return replace(entry, prompts=prompts, spacing_mm=spacing, start=start, stop=stop)
    except EmasamError as error:
        return replace(entry, problem=f"{place}: {error}")


def _prompts(row: Row, manifest: Path) -> Path | Prompt | None:
    numbers = [number for column in _BOX if (number := row.number(column)) is not None]
    if row.text("prompts"):
        if numbers:
            raise EmasamError("give either prompts or a box, not both.")
        return row.path("prompts", manifest.parent)
    if not numbers:
        return None
    if len(numbers) < len(_BOX):
        raise EmasamError(f"it needs prompts, or all of {', '.join(_BOX)}.")
    _, x0, y0, x1, y1 = numbers
    return Prompt(_whole(row, "frame") or 0, box=(x0, y0, x1, y1))


def _frames(row: Row) -> tuple[int | None, int | None]:
    """A number alone in `frames` is the clip's length, which some studies note."""
    text = row.text("frames")
    if not text or text.isdecimal():
        return _whole(row, "start"), _whole(row, "stop")
    ends = [end.strip() for end in text.split(":")]
    if len(ends) != 2 or not all(end.isdecimal() or not end for end in ends):
        raise EmasamError(
            f"frames must be like 10:50, not {text!r}. Spreadsheets take that for a time, "
            "so the columns start and stop are safer."
        )
    if row.text("start") or row.text("stop"):
        raise EmasamError("give either frames, or start and stop.")
    return int(ends[0]) if ends[0] else None, int(ends[1]) if ends[1] else None


def _whole(row: Row, column: str) -> int | None:
    number = row.number(column)
    if number is not None and not (number.is_integer() and number >= 0):
        raise EmasamError(f"{column} must be a whole number, not {row.text(column)}.")
    return None if number is None else int(number)


def _told_apart(entries: list[Entry], unnamed: set[int], root: Path) -> list[Entry]:
    """Videos of one name, such as each patient's cine.mp4, are named by their path and then their frames."""

    def by_path(entry: Entry) -> str:
        if entry.video is None or entry.video.anchor != root.anchor:
            return entry.name
        above = entry.video.parents[entry.video.stem.lower() == "frames"]
        return "/".join(
            (*(part for part in Path(os.path.relpath(above, root)).parts if part != ".."), entry.name)
        )

    def by_frames(entry: Entry) -> str:
        is_part = entry.start is not None or entry.stop is not None
        return f"{entry.name} {entry.start or 0}-{entry.stop or 'end'}" if is_part else entry.name

    longer: Callable[[Entry], str]
    for longer in (by_path, by_frames):
        counts = Counter(entry.folder.casefold() for entry in entries)
        entries = [
            replace(entry, name=longer(entry))
            if n in unnamed and counts[entry.folder.casefold()] > 1
            else entry
            for n, entry in enumerate(entries)
        ]
    return entries
