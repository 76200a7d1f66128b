"""An evaluation, or one comparison, as CSV tables and one self-contained HTML page."""

import base64
from collections.abc import Mapping
from dataclasses import astuple, fields
from pathlib import Path

from emasam import __version__
from emasam.core.files import replacing
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.video import Video
from emasam.evaluation import events
from emasam.evaluation.comparison import METRICS, Comparison, mask_of
from emasam.evaluation.figures import iou_plot, outline_strip, telling_frames
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.frame_metrics import FrameScore
from emasam.imaging.scan_area import find_shown_area
from emasam.io.tables import write_csv

PAGE, SUMMARY, CLIPS, FRAMES = FILES = "report.html", "summary.csv", "clip-scores.csv", "frame-scores.csv"


def write_report(evaluation: Evaluation, folder: Path | str, prefix: str = "") -> Path:
    """Write `FILES`, and give the page's path."""
    page = _page(evaluation)
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    runs = [(clip.name, *item) for clip in evaluation.clips for item in clip.comparisons.items()]
    write_csv(
        folder / (prefix + SUMMARY),
        ["method", "metric", "value", "low_95", "high_95"],
        (
            (method, name, value, *evaluation.intervals[method].get(name, (None, None)))
            for method, summary in evaluation.summaries.items()
            for name, value in summary.to_json().items()
        ),
    )
    write_csv(
        folder / (prefix + CLIPS),
        ["clip", "method", *METRICS],
        ((clip, method, *astuple(comparison.summary)) for clip, method, comparison in runs),
    )
    columns = [column.name for column in fields(FrameScore)]
    write_csv(
        folder / (prefix + FRAMES),
        ["clip", "method", *columns, "distance_unit"],
        (
            (clip, method, *(getattr(row, column) for column in columns), comparison.distance_unit)
            for clip, method, comparison in runs
            for row in comparison.rows
        ),
    )
    with replacing(folder / (prefix + PAGE)) as partial:
        partial.write_text(page, encoding="utf-8")
    return folder / (prefix + PAGE)


def write_comparison(
    folder: Path | str,
    comparison: Comparison,
    outlines: Mapping[int, Mask | Outline],
    reference: Mapping[int, Mask | Outline],
    video: Video | None = None,
    name: str = "",
    scan_area: Mask | None = None,
) -> Path:
    """One lesion's report, in files named comparison-*. It has pictures if there is a `video`."""
    name, strip = name or "Outlines", []
    if video is not None:
        frames = telling_frames([comparison])
        truths, masks = (
            {frame: mask_of(source[frame]) for frame in frames} for source in (reference, outlines)
        )
        strip = outline_strip(video, scan_area or find_shown_area(video), truths, {name: masks})
    return write_report(Evaluation([ClipFindings("", "", {name: comparison}, strip)]), folder, "comparison-")


def _page(evaluation: Evaluation) -> str:
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters["base64"] = lambda data: base64.b64encode(data).decode()
    return pages.get_template(PAGE).render(
        evaluation=evaluation, metrics=METRICS, iou_plot=iou_plot, events=events, version=__version__
    )
