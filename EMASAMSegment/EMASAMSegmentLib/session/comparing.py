"""Scoring the selected lesion against a reference, beside plain SAM 2 where that has been run."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.files import IMAGE_SUFFIXES, has_suffix
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.settings import Method
from emasam.evaluation.comparison import Comparison, compare
from emasam.evaluation.frame_metrics import FrameScore
from emasam.io.references.opening import open_reference
from emasam.store.result import Result
from EMASAMSegmentLib.scene import charts
from EMASAMSegmentLib.scene.references import partsOf, referenceSequences, sequenceReference
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace

BASELINE = "plain SAM 2"

Source = Tracking | Path | Any
"""Another run on the clip, a file or folder of masks, or a segmentation or labelmap sequence."""


@dataclass(frozen=True)
class Scores:
    tracking: Tracking
    label: int
    reference: Mapping[int, Mask]
    runs: dict[str, tuple[Tracking, Comparison]]
    """By name: the lesion, and then the baseline if there is one."""

    @property
    def comparison(self) -> Comparison:
        """The lesion's own."""
        return next(iter(self.runs.values()))[1]

    def summary(self) -> dict[str, list[str]]:
        """A column of labels, and one of figures for each run."""
        labels = [label for label, _ in self.comparison.summary.lines()]
        return {"": labels} | {
            name: [text for _, text in comparison.summary.lines()]
            for name, (_, comparison) in self.runs.items()
        }

    def show(self) -> None:
        """Tables for the summary and for each frame, and a plot of IoU with its spikes marked."""
        owner, clipName = self.tracking.store.node, self.tracking.clip.name
        summary = {title or "Metric": column for title, column in self.summary().items()}
        charts.table(owner, "Summary", f"{clipName} scores", summary)
        colors = (self.tracking.job.lesions[self.label].color, "#808080")
        series = [
            charts.Series(
                name,
                _frameTable(owner, f"Scores{place}", f"{clipName} {name} scores", one.rows),
                "IoU",
                color,
            )
            for place, ((name, (_, one)), color) in enumerate(zip(self.runs.items(), colors, strict=False))
        ]
        deepest = {spike.deepest for spike in self.comparison.spikes}
        if rows := [row for row in self.comparison.rows if row.frame in deepest]:
            spikes = _frameTable(owner, "Spikes", f"{clipName} spikes", rows)
            series.append(charts.Series("Spikes", spikes, "IoU", "#e02020", isPoints=True))
        charts.show(series[0].table, charts.chart(owner, "IoU", f"{clipName} IoU", "IoU", series))

    def writeReport(self, folder: Path | str) -> Path:
        """A page and its tables; the baseline's go in a subfolder. Returns the page."""
        from emasam.evaluation.report import write_comparison

        clip, area = self.tracking.clip, self.tracking.job.scan_area
        places = Path(folder), Path(folder) / "plain-sam2"
        pages = [
            write_comparison(place, comparison, run.masks(self.label), self.reference, clip, name, area)
            for place, (name, (run, comparison)) in zip(places, self.runs.items(), strict=False)
        ]
        return pages[0]


def sources(workspace: Workspace) -> dict[str, Source]:
    """What the scene offers as a reference, by name."""
    own = [node for run in (workspace.tracking, *workspace.others) for node in run.nodes]
    foreign = {node.GetName(): node for node in referenceSequences() if node not in own}
    return {run.store.title: run for run in workspace.others} | foreign


def parts(source: Source) -> list[str]:
    """The lesions, segments or labels that a source in the scene holds. A file's are not listed."""
    if isinstance(source, Path):
        return []
    if isinstance(source, Tracking):
        return [lesion.name for lesion in source.job.lesions.values()]
    return partsOf(source)


def maskSource(path: Path) -> Path:
    """One image of a folder of masks stands for the folder."""
    return (
        path.parent if has_suffix(path, IMAGE_SUFFIXES) and not has_suffix(path, (".tif", ".tiff")) else path
    )


def score(workspace: Workspace, source: Source, part: str | None, listener: Listener) -> Scores:
    tracking, label = workspace.tracking, workspace.tracking.marks.label
    reference = _reference(tracking, source, part)
    lesion = tracking.job.lesions[label]
    runs = {lesion.name: tracking}
    baseline = workspace.run(BASELINE)
    if baseline and baseline is not source and _hasSameMarks(baseline, tracking, label):
        runs[BASELINE] = baseline
    scored = {
        name: (run, compare(run.result.outlines(label), reference, tracking.job.video, listener=listener))
        for name, run in runs.items()
    }
    return Scores(tracking, label, reference, scored)


def baselineFor(workspace: Workspace) -> Tracking:
    """A run with the same marks, model and size, and no EMA pointer. It has yet to be tracked."""
    job = workspace.tracking.job
    job = replace(job, settings=replace(job.settings, method=Method.SAM2))
    if baseline := workspace.run(BASELINE):
        baseline.edit().set_job(job, "Replace prompts")
        return baseline
    return workspace.addRun(BASELINE, Result.create(job))


def _hasSameMarks(one: Tracking, other: Tracking, label: int) -> bool:
    lesion = one.job.lesions.get(label)
    return bool(
        lesion and lesion.prompts == other.job.lesions[label].prompts and one.timeline(label).isComplete
    )


def _reference(tracking: Tracking, source: Source, part: str | None) -> Mapping[int, Mask]:
    clip = tracking.clip
    if isinstance(source, Path | str):
        return _fileReference(tracking, Path(source), part)
    names = parts(source)
    if part is None:
        part = names[0] if len(names) == 1 else tracking.marks.lesion.name
    if part not in names:
        raise EmasamError(
            f"Choose what to compare with. The reference holds: {', '.join(names) or 'nothing'}."
        )
    if isinstance(source, Tracking):
        return source.masks(list(source.job.lesions)[names.index(part)])
    return sequenceReference(source, part, clip)


def _fileReference(tracking: Tracking, path: Path, part: str | None) -> Mapping[int, Mask]:
    return open_reference(path, tracking.clip.info, part, tracking.clip.frame_numbers)


def _frameTable(owner: Any, role: str, name: str, rows: list[FrameScore]) -> Any:
    titles = {"iou": "IoU", "hd95": "HD95", "mae": "MAE", "s_measure": "S-measure"}
    columns = {
        titles.get(column.name, column.name.replace("_", " ").capitalize()): [
            getattr(row, column.name) for row in rows
        ]
        for column in fields(FrameScore)
    }
    return charts.table(owner, role, name, columns)
