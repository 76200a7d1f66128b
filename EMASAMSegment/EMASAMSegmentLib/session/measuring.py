"""The lesions' sizes, frame by frame."""

import math
from dataclasses import replace
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.prompts import Point
from emasam.imaging.measurements import Measurement, measure, unit_of
from EMASAMSegmentLib.scene import charts
from EMASAMSegmentLib.session.tracking import Tracking

QUANTITIES = {
    "area": "Area ({unit}²)",
    "longest": "Longest diameter ({unit})",
    "across": "Diameter across it ({unit})",
    "height_over_width": "Height over width",
}


def titles(tracking: Tracking) -> dict[str, str]:
    unit = unit_of(tracking.job.video.spacing_mm)
    return {quantity: title.format(unit=unit) for quantity, title in QUANTITIES.items()}


def measureFrame(tracking: Tracking, frame: int) -> Measurement | None:
    """Of the selected lesion, or None if it has no outline there."""
    mask = tracking.mask(frame, tracking.marks.label)
    return measure(mask, tracking.job.video.spacing_mm) if mask else None


def tabulate(tracking: Tracking, plotted: str, listener: Listener) -> Any:
    """Show a table for the selected lesion and a plot of one quantity for all. Returns the table's node."""
    tables = {label: _table(tracking, label, listener) for label in tracking.job.lesions}
    title = titles(tracking)[plotted]
    series = [
        charts.Series(lesion.name, tables[label], title, lesion.color)
        for label, lesion in tracking.job.lesions.items()
    ]
    chart = charts.chart(tracking.store.node, "Sizes", f"{tracking.clip.name} sizes", title, series)
    charts.show(tables[tracking.marks.label], chart)
    return tables[tracking.marks.label]


def largestFrame(tracking: Tracking) -> int:
    largest = max(tracking.result.outlines(tracking.marks.label), key=lambda one: one.mask.area, default=None)
    if largest is None or not largest.mask:
        raise EmasamError(f"{tracking.marks.lesion.name} has no outline yet.")
    return largest.frame


def calibrate(tracking: Tracking, start: Point, end: Point, millimetres: float) -> None:
    """Set the size of a pixel from a line of known length. The pixel keeps its shape, and outlines stay."""
    width, height = tracking.clip.grid(tracking.clip.frame).spacing
    length = math.hypot((end[0] - start[0]) * width, (end[1] - start[1]) * height)
    if math.dist(start, end) < 2 or not 0 < millimetres < math.inf:
        raise EmasamError("Draw the ruler along a known distance, and give that distance in millimetres.")
    spacing = width * millimetres / length, height * millimetres / length
    tracking.change(video=replace(tracking.job.video, spacing_mm=spacing))


def _table(tracking: Tracking, label: int, listener: Listener) -> Any:
    names, total = titles(tracking), len(tracking.masks(label))
    columns: dict[str, list[Any]] = {title: [] for title in (charts.FRAME, "State", *names.values())}
    for done, outline in enumerate(tracking.result.outlines(label), start=1):
        size = measure(outline.mask, tracking.job.video.spacing_mm)
        columns[charts.FRAME].append(outline.frame)
        columns["State"].append(str(outline.state))
        for quantity, title in names.items():
            # A lesion that is out of sight has no size, which is not a size of zero.
            columns[title].append(float(getattr(size, quantity)) if outline.mask else None)
        listener.progress(done, total)
    name = f"{tracking.clip.name} {tracking.job.lesions[label].name} sizes"
    return charts.table(tracking.store.node, f"Sizes{label}", name, columns)
