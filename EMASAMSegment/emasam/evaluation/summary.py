"""The figures that sum up one clip or several, and how they are shown."""

from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any


@dataclass(frozen=True)
class Metric:
    """How an interface presents one figure of a `Summary`."""

    label: str
    style: str
    """A format specification."""
    higher_is_better: bool | None
    is_length: bool = False

    def text(self, value: float | str | None, unit: str | None = None) -> str:
        """`value` as people read it. A length is followed by its `unit`."""
        if value is None:
            return "–"
        return format(value, self.style) + (f" {unit}" if unit and self.is_length else "")

    def difference_text(self, value: float | None, unit: str | None = None) -> str:
        """With its sign."""
        return replace(self, style=f"+z{self.style}").text(value, unit)


def _metric(label: str, style: str = ".3f", higher_is_better: bool | None = True) -> Any:
    return field(metadata={"metric": Metric(label, style, higher_is_better)})


def _length(label: str) -> Any:
    return field(metadata={"metric": Metric(label, ".2f", False, is_length=True)})


@dataclass(frozen=True)
class Summary:
    """One clip's figures, or several clips'. None stands for a figure that no frame defines."""

    dice: float | None = _metric("Dice")
    iou: float | None = _metric("IoU")
    true_positive: float | None = _metric("True positive")
    false_positive: float | None = _metric("False positive", ".3f", False)
    false_masks: float | None = _metric("False masks", ".1%", False)
    missed: float | None = _metric("Missed", ".1%", False)
    hd95: float | None = _length("HD95")
    mean_distance: float | None = _length("Mean distance")
    diameter_error: float | None = _length("Diameter error")
    area_error: float | None = _metric("Area error", ".1%", False)
    largest_diameter_error: float | None = _length("Diameter error at largest")
    largest_area_error: float | None = _metric("Area error at largest", ".1%", False)
    distance_unit: str | None = _metric("Unit of length", "", None)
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
    out_of_date_frames: int = _metric("Labelled, but out of date", ".0f", None)

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def text(self, name: str) -> str:
        """The figure called `name`, with its unit."""
        return METRICS[name].text(getattr(self, name), self.distance_unit)

    def lines(self) -> list[tuple[str, str]]:
        """Each figure's label and value, as people read them."""
        return [(metric.label, self.text(name)) for name, metric in METRICS.items() if metric.style]


METRICS: dict[str, Metric] = {figure.name: figure.metadata["metric"] for figure in fields(Summary)}

PAPER_METRICS = (
    "max_dice",
    "max_specificity",
    "max_iou",
    "s_measure",
    "e_measure_mean",
    "e_measure_max",
    "mae",
)
"""Its six. It does not say which E-measure it reports, so both are here."""
