"""The lesions' sizes frame by frame, the user's calipers and sections, and calibration."""

import math
from dataclasses import replace
from typing import Any

from emasam.core.calipers import Caliper, Diameter, MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.prompts import Point
from emasam.imaging.measurements import Measurement
from emasam.imaging.sizes import TrackedLesion, measure_outline
from EMASAMSegmentLib.scene import charts, layouts, sequences
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.tracking import Tracking

QUANTITIES = {
    "area": "Area ({unit}²)",
    "longest": "Longest diameter ({unit})",
    "across": "Diameter across it ({unit})",
    "height_over_width": "Height over width",
}
_CHART = "Sizes"
_PLOTTED = "EMASAMSegment.Plotted"


def titles(tracking: Tracking) -> dict[str, str]:
    return {quantity: title.format(unit=_unit(tracking)) for quantity, title in QUANTITIES.items()}


def measureFrame(tracking: Tracking, frame: int) -> Measurement | None:
    """Of the selected lesion, or None if it has no outline there."""
    outline = tracking.result.outline(frame, tracking.marks.label)
    return measure_outline(tracking.result, outline) if outline else None


def describe(size: Measurement | None) -> str:
    if size is None:
        return _("No outline on this frame.")
    sentence = _("{area:,.1f} {unit}², {longest:.1f} × {across:.1f} {unit}, height over width {shape:.2f}")
    return sentence.format(**vars(size), shape=size.height_over_width)


def tabulate(tracking: Tracking, plotted: str, listener: Listener) -> Any:
    """Show a table for the selected lesion and a plot of one quantity for all. Returns the table's node."""
    if plotted not in QUANTITIES:
        raise EmasamError(f"The quantity must be one of {', '.join(QUANTITIES)}, not {plotted!r}.")
    chart = _fillTables(tracking, plotted, listener)
    table = charts.find(tracking.store.node, f"{_CHART}{tracking.marks.label}")
    isShort = table.GetNumberOfRows() <= sequences.MAX_ITEMS  # a view makes all its cells at once
    layouts.showCharts(table if isShort else None, chart)
    if not isShort:
        listener.notice(_("The table is too long to show here. The Export tab writes it as CSV."))
    return table


def tables(tracking: Tracking) -> list[Any]:
    """The tables and the chart that `tabulate` has made."""
    roles = _CHART, *(f"{_CHART}{label}" for label in tracking.job.lesions)
    return charts.findAll(tracking.store.node, roles)


def renewTables(tracking: Tracking, listener: Listener) -> None:
    """If there are any. The views stay as they are."""
    if nodes := tables(tracking):
        _fillTables(tracking, nodes[0].GetAttribute(_PLOTTED) or "area", listener)


def largestFrame(tracking: Tracking) -> int:
    """The section that is measured, in the plane on show: the user's, or else the largest."""
    lesion = TrackedLesion.of(tracking.result, tracking.marks.label)
    if section := lesion.section(lesion.choices.plane_of(tracking.clip.frame)):
        return section.frame
    raise EmasamError(_("{name} has no outline yet.").format(name=lesion.name))


def choices(tracking: Tracking) -> MeasuringChoices:
    return tracking.marks.lesion.measuring


def setChoices(tracking: Tracking, changed: MeasuringChoices) -> None:
    if changed != choices(tracking):
        tracking.edit().set_measuring(tracking.marks.label, changed)


def moveCaliper(tracking: Tracking, frame: int, diameter: Diameter, start: Point, end: Point) -> None:
    setChoices(tracking, choices(tracking).with_caliper(frame, diameter, Caliper(start, end)))


def resetCalipers(tracking: Tracking, frame: int) -> None:
    setChoices(tracking, choices(tracking).without_calipers(frame))


def useSection(tracking: Tracking, frame: int, isUsed: bool = True) -> None:
    """Measure on `frame`, or go back to the largest section."""
    present = choices(tracking)
    if isUsed and present.planes and present.plane_of(frame) is None:
        raise EmasamError(_("Frame {frame} lies in neither plane.").format(frame=frame))
    setChoices(tracking, present.with_section(frame) if isUsed else present.without_section(frame))


def calibrate(
    tracking: Tracking, start: Point, end: Point, millimetres: float, listener: Listener = LOG
) -> range:
    """Set the size of a pixel from a line of known length. The pixel keeps its shape, and outlines stay.

    Returns the frames that it holds for: those around the one on show that have the same depth and zoom.
    """
    from emasam.imaging.zoom import steady_frames

    if math.dist(start, end) < 2 or not 0 < millimetres < math.inf:
        raise EmasamError(_("Draw the ruler along a known distance, and give that distance in millimetres."))
    info, frame = tracking.job.video, tracking.clip.frame
    aspect, frames = info.aspect(frame), steady_frames(tracking.clip, frame, listener)
    height = millimetres / math.hypot((end[0] - start[0]) * aspect, end[1] - start[1])
    tracking.edit().set_video(info.calibrated((height * aspect, height), frames))
    return frames


def setSliceSpacing(tracking: Tracking, millimetres: float | None) -> None:
    """Say that the frames are evenly spaced parallel slices, or with None that they are not."""
    info = tracking.job.video
    changed = info.with_slice_spacing(millimetres) if millimetres else replace(info, slice_spacing_mm=None)
    if changed != info:
        tracking.edit().set_video(changed)


def _unit(tracking: Tracking) -> str:
    return "mm" if tracking.job.video.is_calibrated else "px"


def _fillTables(tracking: Tracking, plotted: str, listener: Listener) -> Any:
    title = titles(tracking)[plotted]
    series = [
        charts.Series(lesion.name, _table(tracking, label, listener), title, lesion.color)
        for label, lesion in tracking.job.lesions.items()
    ]
    chart = charts.chart(tracking.store.node, _CHART, f"{tracking.clip.name} sizes", title, series)
    chart.SetAttribute(_PLOTTED, plotted)
    charts.markOutOfDate(tables(tracking), False)
    return chart


def _table(tracking: Tracking, label: int, listener: Listener) -> Any:
    names, unit, total = titles(tracking), _unit(tracking), len(tracking.masks(label))
    stale = tracking.result.out_of_date(label)
    columns: dict[str, list[Any]] = {one: [] for one in (charts.FRAME, "State", *names.values(), "Calipers")}
    for done, outline in enumerate(tracking.result.outlines(label), start=1):
        size = measure_outline(tracking.result, outline)
        columns[charts.FRAME].append(outline.frame)
        columns["State"].append("out of date" if outline.frame in stale else str(outline.state))
        for quantity, title in names.items():
            # A frame that lacks a pixel size must not put pixels among millimetres.
            isKnown = size and (size.unit == unit or quantity == "height_over_width")
            columns[title].append(float(getattr(size, quantity)) if isKnown else None)
        columns["Calipers"].append("yours" if size and size.by_user else "")
        listener.progress(done, total)
    name = f"{tracking.clip.name} {tracking.job.lesions[label].name} sizes"
    return charts.table(tracking.store.node, f"{_CHART}{label}", name, columns)
