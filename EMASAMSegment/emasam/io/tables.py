"""The one CSV reader and the one writer."""

import csv
import io
import math
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, reading, replacing

_FORMULA_STARTS = ("=", "+", "-", "@")
# For each delimiter, the marks that may group thousands in the countries that use it.
_GROUPING = {",": ",", ";": ".", "\t": ".,"}

_NO_NUMBER = ("na", "n/a", "nan")  # as R, people and pandas write it
_TOTALS = re.compile(r"(grand |sub ?)?totals?|sum|mean|average|median|count", re.IGNORECASE)


@dataclass(frozen=True)
class Row:
    line: int
    header: list[str]
    cells: list[str]
    delimiter: str

    def text(self, column: str) -> str:
        """Empty where the table or the row lacks the column."""
        return dict(zip(self.header, self.cells, strict=False)).get(column, "")

    def number(self, column: str) -> float | None:
        """With a decimal point or a decimal comma. None for an empty cell."""
        if not (text := self.text(column)) or text.lower() in _NO_NUMBER:
            return None
        text = text.removesuffix("mm").rstrip() if column.endswith("_mm") else text
        if re.fullmatch(rf"[1-9]\d{{0,2}}[{_GROUPING[self.delimiter]}]\d{{3}}", text):
            whole = re.sub(r"\D", "", text)
            raise EmasamError(
                f"{column} is {text}, which is ambiguous. Write {whole}, or {text}0 for a fraction."
            )
        if not re.fullmatch(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d\d?)?", text):
            raise EmasamError(f"{column} must be a number, not {text!r}.")
        return float(text.replace(",", "."))

    def path(self, column: str, folder: Path) -> Path:
        """The file that the cell names, from `folder` unless its path is absolute."""
        path = portable_path(text := self.text(column))
        if os.name != "nt" and PureWindowsPath(path).drive:
            raise EmasamError(f"{text} is on a Windows drive. Give its path from the table's folder.")
        return folder / (path.expanduser() if path.parts[:1] == ("~",) else path)

    def check_length(self) -> None:
        """An unquoted delimiter in one cell moves all that follow."""
        if any(self.cells[len(self.header) :]):
            raise EmasamError(f"it has more cells than the header. Quote any that hold {self.delimiter!r}.")


def portable_path(text: str) -> Path:
    """With either kind of slash. Explorer's "Copy as path" adds the quotes."""
    return Path(text.strip('"').replace("\\", "/"))


def read_csv(path: Path, columns: Sequence[str]) -> tuple[list[str], list[Row]]:
    """A table as spreadsheets save it: the header in lower case, and the rows below it that list something.

    The header is the first row to have `columns[0]` and another of `columns`. It also settles the delimiter.
    `columns[0]` holds a path, counted from the table's folder.
    """
    with reading(path), decoding(csv.Error):
        try:
            text = path.read_text(encoding="utf-8-sig")
        except UnicodeDecodeError:
            raise EmasamError('it is not UTF-8 text. Save it as "CSV UTF-8".') from None
        for delimiter in _GROUPING:
            reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
            lines = ([cell.strip() for cell in cells] for cells in reader)
            for cells in lines:
                header = [re.sub(r"[\W_]+", "_", cell.lower()).strip("_") for cell in cells]
                if columns[0] in header and set(columns[1:]) & set(header):
                    if twice := [column for column in columns if header.count(column) > 1]:
                        raise EmasamError(f"it has the column {twice[0]} twice.")
                    rows = (Row(reader.line_num, header, row, delimiter) for row in lines)
                    return header, [row for row in rows if _lists_something(row, columns[0], path.parent)]
        raise EmasamError(f"it needs a header with {columns[0]} and some of {', '.join(columns[1:])}.")


def _lists_something(row: Row, path_column: str, folder: Path) -> bool:
    """Not if it is blank, a rule, or a spreadsheet's row of totals."""
    cells = [cell for cell in row.cells if cell == "." or re.search(r"\w", cell)]
    if not cells or not _TOTALS.fullmatch(cells[0].rstrip(":")):
        return bool(cells)
    path = row.text(path_column)
    return (folder / path).exists() if path == cells[0] else bool(re.search(r"[^\d.,]", path))


def write_csv(
    path: Path | str, columns: Sequence[str], rows: Iterable[Iterable[object]], for_editing: bool = False
) -> None:
    """Write rows as they come. None and NaN are empty cells, and truth values are 1 and 0.

    A table `for_editing` is marked as UTF-8, or Excel would garble the accents in it and save them so.
    """
    encoding = "utf-8-sig" if for_editing else "utf-8"
    with replacing(Path(path)) as partial, partial.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file)
        writer.writerow(map(_cell, columns))
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        # The apostrophe keeps a spreadsheet from running a name as a formula.
        return f"'{value}" if value.lstrip().startswith(_FORMULA_STARTS) else value
    if isinstance(value, bool | np.bool_):
        return int(value)
    if isinstance(value, float | np.floating):
        return None if math.isnan(value) else round(float(value), 6)
    return value
