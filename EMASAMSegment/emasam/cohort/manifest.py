"""A cohort as a table, with one row for each clip."""

import os
from pathlib import Path, PureWindowsPath

from emasam.cohort.entries import Entry, name_of
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.prompts import Prompt
from emasam.io.tables import Row, read_csv

_BOX = ("frame", "x0", "y0", "x1", "y1")
_COLUMNS = ("video", "name", "prompts", *_BOX, "spacing_mm")


def read_manifest(path: Path, listener: Listener) -> list[Entry]:
    """A faulty row gives an entry with a `problem`, so that the others can be tracked."""
    header, rows = read_csv(path, _COLUMNS)
    if "prompts" not in header and not set(_BOX) <= set(header):
        raise EmasamError(f"{path} needs the column prompts, or the columns {', '.join(_BOX)}.")
    if others := [column for column in header if column and column not in _COLUMNS]:
        listener.notice(f"These columns of {path.name} are not used: {', '.join(others)}.")
    return [_entry(row, path) for row in rows]


def _entry(row: Row, manifest: Path) -> Entry:
    place = f"{manifest.name} line {row.line}"
    name = row.text("name") or name_of(manifest.parent / _portable(row.text("video")))
    if not row.text("video"):
        return Entry(row.text("name") or f"line {row.line}", place, problem=f"{place}: video is empty.")
    try:
        row.check_length()
        video, prompts = _path(row.text("video"), manifest), _prompts(row, manifest)
        return Entry(name, place, video, prompts, row.number("spacing_mm"))
    except EmasamError as error:
        return Entry(name, place, problem=f"{place}: {error}")


def _prompts(row: Row, manifest: Path) -> Path | Prompt:
    numbers = [number for column in _BOX if (number := row.number(column)) is not None]
    if file := row.text("prompts"):
        if numbers:
            raise EmasamError("give either prompts or a box, not both.")
        return _path(file, manifest)
    if len(numbers) < len(_BOX):
        raise EmasamError(f"it needs prompts, or all of {', '.join(_BOX)}.")
    frame, x0, y0, x1, y1 = numbers
    if not frame.is_integer():
        raise EmasamError(f"frame must be a whole number, not {row.text('frame')}.")
    return Prompt(int(frame), box=(x0, y0, x1, y1))


def _path(text: str, manifest: Path) -> Path:
    path = _portable(text)
    if os.name != "nt" and PureWindowsPath(path).drive:
        raise EmasamError(f"{text} is on a Windows drive. Give its path from the manifest's folder.")
    return manifest.parent / (path.expanduser() if path.parts[:1] == ("~",) else path)


def _portable(text: str) -> Path:
    """Explorer's "Copy as path" adds the quotes."""
    return Path(text.strip('"').replace("\\", "/"))
