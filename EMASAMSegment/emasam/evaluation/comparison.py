"""Score one lesion's outlines against a reference, frame by frame and as a whole."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import fmean
from typing import Any

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Author, Outline, State
from emasam.evaluation.events import Recovery, Spike, find_recoveries, find_spikes
from emasam.evaluation.frame_metrics import FrameScore, length_unit, score_frame
from emasam.evaluation.resampling import weighted_mean
from emasam.evaluation.soft_metrics import CURVES, Floats, joint_box, soft_score
from emasam.evaluation.summary import METRICS, Summary
from emasam.imaging.sizes import MeasuredSection, PackedOutline, TrackedLesion
from emasam.store.result import Result

_OVER_VISIBLE = (
    *("dice", "iou", "true_positive", "false_positive"),
    *("hd95", "mean_distance", "diameter_error", "area_error"),
)
_OVER_ALL = ("s_measure", "mae")
_MEANS = (*_OVER_VISIBLE, *_OVER_ALL, "largest_diameter_error", "largest_area_error")
_COUNTS = (
    *("never_recovered", "spikes"),
    *("visible_frames", "absent_frames", "untracked_frames", "out_of_date_frames"),
)


@dataclass(frozen=True, eq=False)
class Comparison:
    """One lesion's scores in one clip."""

    rows: list[FrameScore]
    """The scored frames, in order."""
    spikes: list[Spike]
    """The runs of frames on which the IoU drops sharply."""
    recoveries: list[Recovery]
    """How long the outline took to come back after each absence."""
    untracked_frames: int
    distance_unit: str
    curves: Floats = field(repr=False)
    """The frames' mean of `SoftScore.curves`."""
    largest: MeasuredSection | None = None
    """The scored frame on which the outline is largest."""
    reference_largest: MeasuredSection | None = None
    out_of_date_frames: int = 0

    @cached_property
    def summary(self) -> Summary:
        """The clip's figures, by the keys that `emasam compare --json` prints."""
        return summarise([self])

    @property
    def worst_frame(self) -> int:
        """The frame with the lowest IoU."""
        return min(self.rows, key=lambda row: row.iou).frame

    @property
    def left_out(self) -> list[str]:
        """Sentences on labelled frames that have no score."""
        counts = {"were not tracked": self.untracked_frames, "are out of date": self.out_of_date_frames}
        return [
            f"Labelled frames that {why} are left out: {count}." for why, count in counts.items() if count
        ]

    def iou_line(self) -> tuple[list[int], list[float]]:
        """Frames and their IoU, for a plot. NaN breaks the line wherever a frame has no score."""
        points: list[tuple[int, float]] = []
        for row in self.rows:
            if points and row.frame > points[-1][0] + 1:
                points.append((points[-1][0] + 1, math.nan))
            points.append((row.frame, row.iou))
        return [frame for frame, _ in points], [iou for _, iou in points]

    @cached_property
    def totals(self) -> dict[str, float | None]:
        """This clip's means and counts, which `combine` weighs."""
        shown = [row for row in self.rows if row.visible]
        scopes = dict.fromkeys(_OVER_VISIBLE, shown) | dict.fromkeys(_OVER_ALL, self.rows)
        diameter = area = None
        if self.largest and self.reference_largest:
            ours, theirs = self.largest.size, self.reference_largest.size
            if ours.unit == theirs.unit == self.distance_unit:
                diameter, area = abs(ours.longest - theirs.longest), abs(ours.area / theirs.area - 1)
        return {name: _mean_size(getattr(row, name) for row in rows) for name, rows in scopes.items()} | {
            "largest_diameter_error": diameter,
            "largest_area_error": area,
            "visible_frames": len(shown),
            "absent_frames": len(self.rows) - len(shown),
            "untracked_frames": self.untracked_frames,
            "out_of_date_frames": self.out_of_date_frames,
            "missed": sum(not row.outlined for row in shown),
            "false_masks": sum(row.outlined and not row.visible for row in self.rows),
            "returns": len(self.recoveries),
            "frames_to_recover": sum(recovery.delay for recovery in self.recoveries),
            "never_recovered": sum(not recovery.recovered for recovery in self.recoveries),
            "spikes": len(self.spikes),
        }


def compare(
    outlines: Mapping[int, Mask | Outline] | Iterable[Outline],
    reference: Mapping[int, Mask | Outline],
    info: VideoInfo,
    prompted: Collection[int] = (),
    listener: Listener = LOG,
) -> Comparison:
    """Score the frames that are both tracked and labelled.

    Args:
        outlines: One lesion's outlines, or its masks by frame.
        reference: The right masks by frame. An empty one says that the lesion is absent.
        info: The clip's size and pixel sizes.
        prompted: Frames to leave out, besides those whose outlines say that they were prompted.
        listener: Hears of progress.
    """
    labelled, prompts = set(reference), set(prompted)
    rows, curves = [], np.zeros((len(CURVES), 256))
    found: dict[int, PackedOutline] = {}
    wanted: dict[int, PackedOutline] = {}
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
            rows.append(score_frame(frame, mask, truth, info, soft))
            curves += soft.curves
            found[frame], wanted[frame] = packed(frame, mask), packed(frame, truth)
            listener.progress(len(rows), len(labelled))
    if not rows:
        raise EmasamError(
            "There is nothing to compare: prompts aside, no frame is both tracked and labelled."
        )
    rows.sort(key=lambda row: row.frame)
    return Comparison(
        rows,
        find_spikes(rows),
        find_recoveries(rows, min(prompts, default=None)),
        len(labelled - prompts) - len(rows),
        length_unit(info),
        curves / len(rows),
        TrackedLesion("", info, found).section(),
        TrackedLesion("", info, wanted).section(),
    )


def compare_lesion(
    result: Result, label: int, reference: Mapping[int, Mask | Outline], listener: Listener = LOG
) -> Comparison:
    """Score the lesion `label` of `result` against `reference`, without outlines that are out of date."""
    prompted = {frame for prompt in result.job.lesions[label].prompts for frame in prompt.frames}
    stale = (result.out_of_date(label) - prompted) & set(reference)
    tracked = {frame for frame, _, _ in result.timeline(label)}
    if stale and stale == (tracked - prompted) & set(reference):
        raise EmasamError(
            "The outlines on all labelled frames are out of date. Track again, and then compare."
        )
    current = (outline for outline in result.outlines(label) if outline.frame not in stale)
    scored = compare(current, reference, result.job.video, prompted, listener)
    return replace(
        scored, untracked_frames=scored.untracked_frames - len(stale), out_of_date_frames=len(stale)
    )


def summarise(clips: Sequence[Comparison]) -> Summary:
    """Means count each clip once. False masks and missed are shares of all the clips' frames."""
    figures: dict[str, Any] = {
        name: None if np.isnan(value) else int(value) if name in _COUNTS else float(value)
        for name, (value,) in combine(clips, np.ones((1, len(clips)))).items()
    }
    units = {clip.distance_unit for clip in clips}
    return Summary(**figures, distance_unit=units.pop() if len(units) == 1 else None)


def combine(clips: Sequence[Comparison], weights: Floats) -> dict[str, Floats]:
    """Each figure once for each row of `weights`, which says how often each of `clips` counts.

    NaN stands for a figure that no frame defines.
    """
    totals = {name: np.array([clip.totals[name] for clip in clips], float) for name in clips[0].totals}
    figures = {name: weighted_mean(totals[name], weights) for name in _MEANS}
    figures |= {name: weights @ totals[name] for name in _COUNTS}
    shares = {"false_masks": "absent_frames", "missed": "visible_frames", "frames_to_recover": "returns"}
    with np.errstate(invalid="ignore"):
        figures |= {name: weights @ totals[name] / (weights @ totals[of]) for name, of in shares.items()}
    if len({clip.distance_unit for clip in clips}) > 1:  # millimetres and pixels have no mean
        figures |= {name: np.full(len(weights), np.nan) for name in figures if METRICS[name].is_length}
    curves = np.tensordot(weights / weights.sum(axis=1, keepdims=True), [clip.curves for clip in clips], 1)
    best, mean = (dict(zip(CURVES, each.T, strict=True)) for each in (curves.max(2), curves.mean(2)))
    return figures | {
        "max_dice": best["dice"],
        "max_specificity": best["specificity"],
        "max_iou": best["iou"],
        "e_measure_mean": mean["e_measure"],
        "e_measure_max": best["e_measure"],
    }


def packed(frame: int, mask: Mask, author: Author = Author.MODEL) -> PackedOutline:
    """`mask`, on `frame`, ready to be measured as the word of `author`."""
    return PackedOutline(Outline(1, frame, mask, 1.0, State.VISIBLE, author=author))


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


def _mean_size(values: Iterable[float | None]) -> float | None:
    """Errors too small and too large do not cancel."""
    defined = [abs(value) for value in values if value is not None]
    return fmean(defined) if defined else None
