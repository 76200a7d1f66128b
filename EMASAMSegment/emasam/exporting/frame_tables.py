"""The CSV files: each frame's state, each frame's measurements, and the hidden stretches."""

from collections.abc import Iterator
from pathlib import Path

from emasam.core.listener import Listener
from emasam.io.tables import write_csv
from emasam.io.writers.current_outlines import CurrentOutlines
from emasam.store.result import Result
from emasam.store.tables import FRAME_COLUMNS, HIDDEN_COLUMNS, IDENTITY, PROVENANCE, frame_rows, hidden_rows


def write_frames(result: Result, path: Path) -> None:
    write_csv(path, FRAME_COLUMNS, (row.values() for row, _ in frame_rows(result)))


def is_frames_table(path: Path) -> bool:
    """Whether `path` starts as `write_frames` starts it."""
    start = ",".join(IDENTITY).encode()
    with path.open("rb") as file:
        return file.read(len(start)) == start


def write_hidden(current: CurrentOutlines, path: Path, listener: Listener) -> None:
    write_csv(path, HIDDEN_COLUMNS, (row.values() for row in hidden_rows(current.result)))


def write_measurements(current: CurrentOutlines, path: Path, listener: Listener) -> None:
    """A column has one unit, so a calibrated clip has no sizes where its pixel size is unknown."""
    from emasam.imaging.sizes import measure_outline  # with scipy, which the other tables need not wait for

    unit, area = ("mm", "area_mm2") if current.info.is_calibrated else ("px", "area_px")

    def rows() -> Iterator[list[object]]:
        for row, outline in frame_rows(current.result):
            size = measure_outline(current.result, outline) if outline else None
            sizes = (size.area, size.longest, size.across) if size and size.unit == unit else (None,) * 3
            unitless = (size.height_over_width, size.by_user) if size else (None, None)
            yield [*(row[name] for name in IDENTITY), *sizes, *unitless, *(row[name] for name in PROVENANCE)]

    measured = area, f"longest_{unit}", f"across_{unit}", "height_over_width", "by_user"
    write_csv(path, (*IDENTITY, *measured, *PROVENANCE), rows())
