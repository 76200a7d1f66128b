"""An evaluation, or one comparison, as CSV tables and one self-contained HTML page."""

from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path

from emasam.core.masks import Mask
from emasam.core.video import Video
from emasam.evaluation import events
from emasam.evaluation.comparison import Comparison
from emasam.evaluation.figures import iou_plot, outline_strip, telling_frames
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.frame_metrics import FrameScore
from emasam.evaluation.pages import write_page
from emasam.evaluation.summary import METRICS, PAPER_METRICS
from emasam.imaging.shown_area import shown_area
from emasam.io.tables import write_csv
from emasam.store.result import Result

PAGE, SUMMARY, CLIPS, FRAMES = FILES = "report.html", "summary.csv", "clip-scores.csv", "frame-scores.csv"


def write_report(evaluation: Evaluation, folder: Path | str, prefix: str = "") -> Path:
    """Write `FILES` in `folder`, each with `prefix` before its name, and give the page's path."""
    folder = Path(folder)
    page = write_page(
        folder / (prefix + PAGE),
        PAGE,
        evaluation=evaluation,
        metrics=METRICS,
        paper_metrics=PAPER_METRICS,
        iou_plot=iou_plot,
        events=events,
    )
    write_csv(
        folder / (prefix + SUMMARY),
        [
            "method",
            "metric",
            "value",
            "low_95",
            "high_95",
            "difference",
            "difference_low_95",
            "difference_high_95",
        ],
        (
            (method, name, value, *_uncertainty(evaluation, method, name))
            for method, summary in evaluation.summaries.items()
            for name, value in summary.to_json().items()
        ),
    )
    runs = [(clip, *item) for clip in evaluation.clips for item in clip.comparisons.items()]
    write_csv(
        folder / (prefix + CLIPS),
        ["clip", "method", *METRICS, "patient"],
        (
            (clip.name, method, *astuple(comparison.summary), clip.patient)
            for clip, method, comparison in runs
        ),
    )
    columns = [column.name for column in fields(FrameScore)]
    write_csv(
        folder / (prefix + FRAMES),
        ["clip", "method", *columns, "distance_unit"],
        (
            (clip.name, method, *(getattr(row, column) for column in columns), comparison.distance_unit)
            for clip, method, comparison in runs
            for row in comparison.rows
        ),
    )
    return page


def write_comparison(
    folder: Path | str,
    runs: Mapping[str, tuple[Result, Comparison]],
    label: int,
    reference: Mapping[int, Mask],
    video: Video | None = None,
) -> Path:
    """One lesion's report, in files named comparison-*. Gives the page's path.

    Args:
        folder: Where they go.
        runs: By name, each result of the clip and its scores.
        label: The lesion's, in those results.
        reference: What they were scored against.
        video: The clip, if the page is to have pictures.
    """
    comparisons, strip = {name or "Outlines": one for name, (_, one) in runs.items()}, []
    if video is not None:
        truths = {frame: reference[frame] for frame in telling_frames(list(comparisons.values()))}
        results = [result for result, _ in runs.values()]
        masks = {
            name: {frame: one.mask if (one := result.outline(frame, label)) else Mask() for frame in truths}
            for name, result in zip(comparisons, results, strict=True)
        }
        strip = outline_strip(video, shown_area(video, results[0].job, truths.values()), truths, masks)
    return write_report(Evaluation([ClipFindings("", "", comparisons, strip)]), folder, "comparison-")


def _uncertainty(evaluation: Evaluation, method: str, name: str) -> tuple[float | None, ...]:
    unknown, difference = (None, None), evaluation.differences.get(method, {}).get(name)
    paired = (difference.value, *(difference.interval or unknown)) if difference else (None, *unknown)
    return *evaluation.intervals[method].get(name, unknown), *paired
