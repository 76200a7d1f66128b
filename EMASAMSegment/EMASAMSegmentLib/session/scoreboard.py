"""One lesion's scores against a reference, beside plain SAM 2's: in words, as tables and as a report."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import Enum, auto
from pathlib import Path
from typing import Any

from emasam.core.masks import Mask
from emasam.evaluation.comparison import Comparison
from emasam.evaluation.frame_metrics import FrameScore
from emasam.evaluation.summary import METRICS, PAPER_METRICS
from EMASAMSegmentLib.scene import charts
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.tracking import Tracking

CHART = "IoU"
_FRAME_TABLES, _LINES = ("Scores0", "Scores1"), ("IoULine0", "IoULine1")
_SUMMARY, _SPIKES = "Summary", "Spikes"


class Figures(Enum):
    MAIN = auto()
    PAPER = auto()
    ALL = auto()


@dataclass(frozen=True)
class Figure:
    title: str
    explanation: str
    values: list[str]
    """One for each run."""


@dataclass(frozen=True)
class Scoreboard:
    tracking: Tracking
    label: int
    reference: Mapping[int, Mask]
    runs: dict[str, tuple[Tracking, Comparison]]
    """By name: the lesion, and then the baseline if there is one."""

    @property
    def comparison(self) -> Comparison:
        """The lesion's own."""
        return next(iter(self.runs.values()))[1]

    def figures(self, which: Figures = Figures.MAIN) -> list[Figure]:
        wording = {} if which is Figures.PAPER else _mainFigures()
        more = {Figures.MAIN: (), Figures.PAPER: PAPER_METRICS, Figures.ALL: METRICS}[which]
        wording |= {n: (METRICS[n].label, "") for n in more if METRICS[n].style and n not in wording}
        return [
            Figure(*words, [comparison.summary.text(name) for _run, comparison in self.runs.values()])
            for name, words in wording.items()
        ]

    def writeReport(self, folder: Path | str) -> Path:
        """A page and its tables. Returns the page."""
        from emasam.evaluation.report import write_comparison

        runs = {name: (run.result, comparison) for name, (run, comparison) in self.runs.items()}
        return write_comparison(folder, runs, self.label, self.reference, self.tracking.clip)

    def tabulate(self) -> tuple[Any, Any]:
        """Make the tables and a plot of IoU. Returns the summary's table, and the plot."""
        owner, clipName = self.tracking.store.node, self.tracking.clip.name
        figures = self.figures(Figures.ALL)
        summary = {name: [figure.values[place] for figure in figures] for place, name in enumerate(self.runs)}
        charts.table(owner, _SUMMARY, f"{clipName} scores", {"Metric": [f.title for f in figures]} | summary)
        colors, series = (self.tracking.job.lesions[self.label].color, "#808080"), []
        for place, (name, (_run, one)) in enumerate(self.runs.items()):
            charts.table(owner, _FRAME_TABLES[place], f"{clipName} {name} scores", _columns(one.rows, one))
            points: dict[str, Any] = dict(zip((charts.FRAME, "IoU"), one.iou_line(), strict=True))
            line = charts.table(owner, _LINES[place], f"{clipName} {name} IoU", points)
            line.SetHideFromEditors(True)
            # A scored frame between two that are not has no line to lie on.
            series.append(charts.Series(name, line, "IoU", colors[place], hasMarkers=True, markerSize=4))
        unused = [*_FRAME_TABLES[len(self.runs) :], *_LINES[len(self.runs) :]]
        deepest = {spike.deepest for spike in self.comparison.spikes}
        if rows := [row for row in self.comparison.rows if row.frame in deepest]:
            spikes = charts.table(owner, _SPIKES, f"{clipName} spikes", _columns(rows, self.comparison))
            series.append(charts.Series(_("Spikes"), spikes, "IoU", "#e02020", isPoints=True))
        else:
            unused.append(_SPIKES)
        chart = charts.chart(owner, CHART, f"{clipName} IoU", _("Overlap (IoU)"), series)
        chart.SetYAxisRangeAuto(False)
        chart.SetYAxisRange(-0.05, 1.05)
        chart.SetLegendVisibility(len(self.runs) > 1)
        removeNodes(charts.findAll(owner, unused))
        charts.markOutOfDate(nodesOf(self.tracking), False)
        return charts.find(owner, _SUMMARY), chart


def nodesOf(tracking: Tracking) -> list[Any]:
    """The tables and the plot that scoring has left in the scene."""
    return charts.findAll(tracking.store.node, (_SUMMARY, *_FRAME_TABLES, *_LINES, _SPIKES, CHART))


def _mainFigures() -> dict[str, tuple[str, str]]:
    return {
        "dice": (_("Overlap (Dice)"), _("1 is a perfect match. The mean over frames that show the lesion.")),
        "hd95": (
            _("Edge is off by (HD95)"),
            _("95% of the outline lies within this distance of the reference's, on average over frames."),
        ),
        "diameter_error": (
            _("Diameter is off by"),
            _("The mean difference between the outline's longest diameter and the reference's."),
        ),
        "missed": (_("Frames missed"), _("Of the frames that show the lesion, those with no outline.")),
        "false_masks": (
            _("False outlines"),
            _("Of the frames without the lesion, those with an outline. A dash: it is on every frame."),
        ),
    }


def _columns(rows: list[FrameScore], comparison: Comparison) -> dict[str, list[Any]]:
    """The figures that matter most come first, since a table's view is narrow."""
    names = dict.fromkeys(["frame", "dice", "iou", "hd95", *(column.name for column in fields(FrameScore))])
    columns = {}
    for name in names:
        metric = METRICS.get(name)
        unit = f" ({comparison.distance_unit})" if metric and metric.is_length else ""
        columns[metric.label + unit if metric else name.capitalize()] = [getattr(row, name) for row in rows]
    return columns
