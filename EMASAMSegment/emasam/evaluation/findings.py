"""What an evaluation found: each method's scores on each clip, and their summary with intervals."""

from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from typing import Any, Self

from emasam.evaluation.comparison import Comparison, combine, summarise
from emasam.evaluation.resampling import Interval, interval, patient_weights
from emasam.evaluation.soft_metrics import Floats
from emasam.evaluation.summary import METRICS, Summary

Strip = list[tuple[str, dict[int, bytes]]]
"""Rows of a figure: a title, and a JPEG for each frame."""


@dataclass(frozen=True)
class ClipFindings:
    name: str
    patient: str
    comparisons: dict[str, Comparison]
    """By method."""
    outlines: Strip = field(default_factory=list, repr=False)
    heat_maps: Strip = field(default_factory=list, repr=False)

    @property
    def summaries(self) -> dict[str, Summary]:
        return {method: comparison.summary for method, comparison in self.comparisons.items()}

    def joined(self, later: Self) -> Self:
        """With the methods of `later` too, whose pictures are of the same frames."""
        outlines = [*self.outlines, *later.outlines[1:]]
        return replace(self, comparisons=self.comparisons | later.comparisons, outlines=outlines)


@dataclass(frozen=True)
class Difference:
    """One method's figure less the first method's."""

    value: float
    interval: Interval | None

    @property
    def is_clear(self) -> bool:
        """Whether its interval leaves out zero."""
        return self.interval is not None and self.interval[0] * self.interval[1] > 0


@dataclass(frozen=True)
class Evaluation:
    """The scores of several methods on the same frames of the same clips."""

    clips: list[ClipFindings]
    setup: dict[str, str] = field(default_factory=dict)
    """How the outlines were made, in words."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each bad clip was left out."""

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """Each method's figures over all the clips."""
        return {method: summarise(self._of(method)) for method in self.clips[0].comparisons}

    @cached_property
    def intervals(self) -> dict[str, dict[str, Interval]]:
        """By method and figure, the 95% bootstrap interval over patients. One patient gives none."""
        return {
            method: {name: found for name, values in figures.items() if (found := interval(values))}
            for method, figures in self._samples.items()
        }

    @cached_property
    def differences(self) -> dict[str, dict[str, Difference]]:
        """By method and figure, how it differs from the first method on the same patients."""
        (first, baseline), *others = self._samples.items()
        return {
            method: {
                name: Difference(
                    getattr(self.summaries[method], name) - getattr(self.summaries[first], name),
                    interval(values - baseline[name]),
                )
                for name, values in figures.items()
                if name in baseline
            }
            for method, figures in others
        }

    @property
    def patients(self) -> int:
        """The number of patients."""
        return len({clip.patient for clip in self.clips})

    def to_json(self) -> dict[str, Any]:
        return {
            "setup": self.setup,
            "summary": {method: summary.to_json() for method, summary in self.summaries.items()},
            "intervals": self.intervals,
            "differences": {
                method: {name: asdict(difference) for name, difference in figures.items()}
                for method, figures in self.differences.items()
            },
            "clips": {
                clip.name: {method: summary.to_json() for method, summary in clip.summaries.items()}
                for clip in self.clips
            },
            "patients": {clip.name: clip.patient for clip in self.clips},
            "skipped": self.skipped,
        }

    def _of(self, method: str) -> list[Comparison]:
        return [clip.comparisons[method] for clip in self.clips]

    @cached_property
    def _samples(self) -> dict[str, dict[str, Floats]]:
        """Every method gets the same draws, which is what pairs them. Counts have no interval."""
        weights, samples = patient_weights([clip.patient for clip in self.clips]), {}
        for method, summary in self.summaries.items():
            figures = combine(self._of(method), weights)
            samples[method] = {n: figures[n] for n in METRICS if isinstance(getattr(summary, n), float)}
        return samples
