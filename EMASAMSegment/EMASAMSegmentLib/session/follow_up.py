"""The nodules of all the clips in the scene, visit by visit."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.prompts import default_color
from emasam.imaging.follow_up import FollowUpRow, NoduleClip, follow_up_rows, plot_times
from emasam.imaging.sizes import TrackedLesion
from EMASAMSegmentLib.scene import charts, layouts
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import volumes
from EMASAMSegmentLib.session.workspace import Workspace

QUANTITIES = {"volume_ml": "Volume (mL)", "reduction_percent": "Reduction (%)"}
_PATIENT, _VISIT = "EMASAMSegment.Patient", "EMASAMSegment.Visit"
_TABLE, _CHART = "FollowUp", "FollowUpChart"
_PLOTTED = "EMASAMSegment.Plotted"


def visitOf(clipNode: Any) -> tuple[str, str]:
    """The patient and the visit. Two paired planes share them."""
    nodes = [node for node in (clipNode, volumes.otherPlane(clipNode)) if node]
    patient, visit = (
        next(filter(None, (node.GetAttribute(name) for node in nodes)), "") for name in (_PATIENT, _VISIT)
    )
    return patient, visit


def setVisit(clipNode: Any, patient: str, visit: str) -> None:
    """They stay with the scene, and out of the result, which names no patient."""
    for node in filter(None, (clipNode, volumes.otherPlane(clipNode))):
        node.SetAttribute(_PATIENT, patient.strip())
        node.SetAttribute(_VISIT, visit.strip())


def rows() -> list[FollowUpRow]:
    if not (found := follow_up_rows(_clips())):
        raise EmasamError(_("Enter the patient and the visit of a clip that has been tracked."))
    return found


def tabulate(owner: Any, plotted: str = "volume_ml") -> list[FollowUpRow]:
    """Show the table, and a plot of one of QUANTITIES. `owner` is the node that they belong to."""
    found = rows()
    _fillTables(owner, found, plotted)
    layouts.showCharts(*tables(owner))
    return found


def tables(owner: Any) -> list[Any]:
    """The table and the chart, as far as they exist."""
    return charts.findAll(owner, (_TABLE, _CHART))


def renewTables(owner: Any) -> None:
    """If there are any. The views stay as they are."""
    if nodes := tables(owner):
        _fillTables(owner, follow_up_rows(_clips()), nodes[-1].GetAttribute(_PLOTTED) or "volume_ml")


def save(folder: Path) -> None:
    from emasam.exporting.follow_up_files import write_follow_up

    write_follow_up(rows(), folder)


def _clips() -> Iterator[NoduleClip]:
    results = {node: read() for node, read in Workspace.resultsInScene() if all(visitOf(node))}
    paired = set()
    for node, result in results.items():
        (patient, visit), other = visitOf(node), volumes.otherPlane(node)
        for label, lesion in result.job.lesions.items():
            if (node, label) in paired or not lesion.origin:
                continue
            yield NoduleClip(patient, lesion.name, visit, partial(TrackedLesion.of, result, label))
            isAlone = len(result.job.lesions) == 1
            if other in results and (match := volumes.counterpart(lesion.name, isAlone, results[other])):
                paired.add((other, match))
                yield NoduleClip(
                    patient, lesion.name, visit, partial(TrackedLesion.of, results[other], match)
                )


def _fillTables(owner: Any, found: Sequence[FollowUpRow], plotted: str) -> None:
    def text(value: float | None, decimals: int) -> str:
        return "" if value is None else f"{value:.{decimals}f}"

    def diameters(row: FollowUpRow) -> str:
        return " × ".join(
            text(one, 1) for one in (row.diameter_1_mm, row.diameter_2_mm, row.diameter_3_mm) if one
        )

    columns = {
        "Patient": [row.patient for row in found],
        "Nodule": [row.nodule for row in found],
        "Visit": [row.visit for row in found],
        QUANTITIES["volume_ml"]: [text(row.volume_ml, 3) for row in found],
        QUANTITIES["reduction_percent"]: [text(row.reduction_percent, 1) for row in found],
        "Diameters (mm)": [diameters(row) for row in found],
        "From": [str(row.method or "") + (", yours" if row.by_user else "") for row in found],
        "Notes": [row.notes for row in found],
    }
    charts.table(owner, _TABLE, "Follow-up", columns)

    (xTitle, times), yTitle, series = plot_times(found), QUANTITIES[plotted], []
    nodules = groupby(zip(found, times, strict=True), lambda pair: f"{pair[0].patient}, {pair[0].nodule}")
    for number, (name, visits) in enumerate(nodules, start=1):
        points = [(time, value) for row, time in visits if (value := getattr(row, plotted)) is not None]
        values = {xTitle: [time for time, value in points], yTitle: [value for time, value in points]}
        table = charts.table(owner, f"{_TABLE}{number}", f"Follow-up of {name}", values)
        series.append(charts.Series(name, table, yTitle, default_color(number), hasMarkers=True))
    charts.chart(owner, _CHART, "Follow-up plot", yTitle, series, xTitle).SetAttribute(_PLOTTED, plotted)
    charts.markOutOfDate(tables(owner), False)
