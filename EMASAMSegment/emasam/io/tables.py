"""The one CSV writer."""

import csv
import math
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from emasam.io.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(path: Path | str, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write rows as they come. None and NaN are empty cells, and truth values are 1 and 0."""
    with replacing(Path(path)) as partial, partial.open("w", encoding="utf-8", newline="") as file:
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
