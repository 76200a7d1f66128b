"""Score one lesion's outlines against a reference, frame by frame and as a whole."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline
from emasam.core.video import VideoInfo
from emasam.evaluation.events import Recovery, Spike, find_recoveries, find_spikes
from emasam.evaluation.frame_metrics import FrameScore, score_frame
from emasam.evaluation.soft_metrics import CURVES, Floats, joint_box, soft_score
from emasam.imaging.measurements import unit_of


@dataclass(frozen=True)
class Metric:
    """How an interface presents one figure of a `Summary`."""

    label: str
    style: str
    """A format specification."""
    higher_is_better: bool | None

    def text(self, value: float | str | None) -> str:
        return "–" if value is None else format(value, self.style)


def _metric(label: str, style: str = ".3f", higher_is_better: bool | None = True) -> Any:
    return field(metadata={"metric": Metric(label, style, higher_is_better)})


@dataclass(frozen=True)
class Summary:
    """One clip's figures, or several clips'. None stands for a figure that no frame defines."""

    dice: float | None = _metric("Dice")
    iou: float | None = _metric("IoU")
    true_positive: float | None = _metric("True positive")
    false_positive: float | None = _metric("False positive", ".3f", False)
    false_masks: float | None = _metric("False masks", ".1%", False)
    missed: float | None = _metric("Missed", ".1%", False)
    hd95: float | None = _metric("HD95", ".2f", False)
    mean_distance: float | None = _metric("Mean distance", ".2f", False)
    distance_unit: str | None = _metric("Unit of distance", "", None)
    frames_to_recover: float | None = _metric("Frames to recover", ".1f", False)
    never_recovered: int = _metric("Never recovered", ".0f", False)
    spikes: int = _metric("IoU spikes", ".0f", False)
    max_dice: float = _metric("maxDice")
    max_specificity: float = _metric("maxSpe")
    max_iou: float = _metric("maxIoU")
    s_measure: float = _metric("S-measure")
    e_measure_mean: float = _metric("E-measure, mean")
    e_measure_max: float = _metric("E-measure, max")
    mae: float = _metric("MAE", ".4f", False)
    visible_frames: int = _metric("Frames with the lesion", ".0f", None)
    absent_frames: int = _metric("Frames without it", ".0f", None)
    untracked_frames: int = _metric("Labelled, but not tracked", ".0f", None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def lines(self) -> list[tuple[str, str]]:
        """Each figure's label and value, as people read them."""
        return [(metric.label, metric.text(getattr(self, name))) for name, metric in METRICS.items()]


METRICS: dict[str, Metric] = {figure.name: figure.metadata["metric"] for figure in fields(Summary)}


@dataclass(frozen=True, eq=False)
class Comparison:
    rows: list[FrameScore]
    """The scored frames, in order."""
    spikes: list[Spike]
    recoveries: list[Recovery]
    untracked_frames: int
    distance_unit: str
    curves: Floats = field(repr=False)
    """The frames' mean of `SoftScore.curves`."""

    @cached_property
    def summary(self) -> Summary:
        return summarise([self])

    @property
    def worst_frame(self) -> int:
        return min(self.rows, key=lambda row: row.iou).frame

    @cached_property
    def totals(self) -> dict[str, Any]:
        """This clip's means and counts, which `summarise` combines."""
        shown = [row for row in self.rows if row.visible]
        scopes = dict.fromkeys(_OVER_VISIBLE, shown) | dict.fromkeys(_OVER_ALL, self.rows)
        return {name: _mean(getattr(row, name) for row in rows) for name, rows in scopes.items()} | {
            "visible": len(shown),
            "absent": len(self.rows) - len(shown),
            "missed": sum(not row.outlined for row in shown),
            "false": sum(row.outlined and not row.visible for row in self.rows),
        }


_OVER_VISIBLE = ("dice", "iou", "true_positive", "false_positive", "hd95", "mean_distance")
_OVER_ALL = ("s_measure", "mae")


def compare(
    outlines: Mapping[int, Mask | Outline] | Iterable[Outline],
    reference: Mapping[int, Mask | Outline],
    info: VideoInfo,
    prompted: Collection[int] = (),
    listener: Listener = LOG,
) -> Comparison:
    """Score the frames that are both tracked and labelled.

    Prompted frames are left out: those of outlines that say so, and those in `prompted`.
    """
    labelled, prompts = set(reference), set(prompted)
    rows, curves = [], np.zeros((len(CURVES), 256))
    for frame, outline in _by_frame(outlines):
        if isinstance(outline, Outline) and outline.prompted:
            prompts.add(frame)
        if frame in labelled and frame not in prompts:
            mask, truth = mask_of(outline), mask_of(reference[frame])
            _, _, right, bottom = joint_box(mask, truth)
            if right > info.width or bottom > info.height:
                raise EmasamError(
                    f"A mask on frame {frame} is larger than the {info.width}×{info.height} video."
                )
            soft = soft_score(_soft_of(outline), truth, info.width, info.height)
            rows.append(score_frame(frame, mask, truth, info.spacing_mm, soft))
            curves += soft.curves
            listener.progress(len(rows), len(labelled))
    if not rows:
        raise EmasamError(
            "There is nothing to compare: prompts aside, no frame is both tracked and labelled."
        )
    rows.sort(key=lambda row: row.frame)
    recoveries = find_recoveries(rows, min(prompts, default=None))
    untracked = len(labelled - prompts) - len(rows)
    return Comparison(
        rows, find_spikes(rows), recoveries, untracked, unit_of(info.spacing_mm), curves / len(rows)
    )


def summarise(clips: Sequence[Comparison]) -> Summary:
    """Means count each clip once. False masks and missed are shares of all the clips' frames."""
    means: dict[str, Any] = {
        name: _mean(clip.totals[name] for clip in clips) for name in _OVER_VISIBLE + _OVER_ALL
    }
    visible, absent, missed, false = (
        sum(clip.totals[name] for clip in clips) for name in ("visible", "absent", "missed", "false")
    )
    units = {clip.distance_unit for clip in clips}
    if len(units) > 1:  # millimetres and pixels have no mean
        means |= {"hd95": None, "mean_distance": None}
    curves = dict(zip(CURVES, np.mean([clip.curves for clip in clips], axis=0), strict=True))
    recoveries = [recovery for clip in clips for recovery in clip.recoveries]
    return Summary(
        **means,
        false_masks=false / absent if absent else None,
        missed=missed / visible if visible else None,
        distance_unit=units.pop() if len(units) == 1 else None,
        frames_to_recover=_mean(recovery.delay for recovery in recoveries),
        never_recovered=sum(not recovery.recovered for recovery in recoveries),
        spikes=sum(len(clip.spikes) for clip in clips),
        max_dice=float(curves["dice"].max()),
        max_specificity=float(curves["specificity"].max()),
        max_iou=float(curves["iou"].max()),
        e_measure_mean=float(curves["e_measure"].mean()),
        e_measure_max=float(curves["e_measure"].max()),
        visible_frames=visible,
        absent_frames=absent,
        untracked_frames=sum(clip.untracked_frames for clip in clips),
    )


def mask_of(outline: Mask | Outline) -> Mask:
    return outline.mask if isinstance(outline, Outline) else outline


def _by_frame(
    outlines: Mapping[int, Mask | Outline] | Iterable[Outline],
) -> Iterator[tuple[int, Mask | Outline]]:
    if isinstance(outlines, Mapping):
        return iter(outlines.items())
    return ((outline.frame, outline) for outline in outlines)


def _soft_of(outline: Mask | Outline) -> SoftMask:
    """Where no outline is shown, nothing was predicted, whatever the probabilities were."""
    mask = mask_of(outline)
    if mask and isinstance(outline, Outline) and outline.soft:
        return outline.soft
    return SoftMask(mask.x, mask.y, mask.pixels * np.uint8(255))


def _mean(values: Iterable[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return fmean(defined) if defined else None
