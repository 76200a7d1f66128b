"""What an evaluation found: each method's scores on each clip, and their summary with intervals."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from emasam.evaluation.comparison import METRICS, Comparison, Summary, summarise

RESAMPLES = 1000

Strip = list[tuple[str, dict[int, bytes]]]
"""Rows of a figure: a title, and a JPEG for each frame."""
Intervals = dict[str, tuple[float, float]]


@dataclass(frozen=True)
class ClipFindings:
    name: str
    source: str
    """The clip in which an occlusion was induced, or else this one."""
    comparisons: dict[str, Comparison]
    """By method."""
    outlines: Strip = field(default_factory=list, repr=False)
    heat_maps: Strip = field(default_factory=list, repr=False)

    @property
    def summaries(self) -> dict[str, Summary]:
        return {method: comparison.summary for method, comparison in self.comparisons.items()}


@dataclass(frozen=True)
class Evaluation:
    clips: list[ClipFindings]
    setup: dict[str, str] = field(default_factory=dict)
    """How the outlines were made, in words."""
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each bad clip was left out."""

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        """By method."""
        methods = self.clips[0].comparisons
        return {method: summarise([clip.comparisons[method] for clip in self.clips]) for method in methods}

    @cached_property
    def intervals(self) -> dict[str, Intervals]:
        """By method and figure, the 95% bootstrap interval over clips. One clip gives none."""
        return {method: self._bootstrap(method) for method in self.summaries}

    def to_json(self) -> dict[str, Any]:
        return {
            "setup": self.setup,
            "summary": {method: summary.to_json() for method, summary in self.summaries.items()},
            "intervals": self.intervals,
            "clips": {
                clip.name: {method: summary.to_json() for method, summary in clip.summaries.items()}
                for clip in self.clips
            },
            "skipped": self.skipped,
        }

    def _bootstrap(self, method: str) -> Intervals:
        # Occlusions induced in one clip show one patient, so they are drawn together.
        by_source = defaultdict(list)
        for clip in self.clips:
            by_source[clip.source].append(clip.comparisons[method])
        groups = list(by_source.values())
        if len(groups) < 2:
            return {}
        draws = np.random.default_rng(0).integers(len(groups), size=(RESAMPLES, len(groups)))
        samples = [summarise([clip for group in draw for clip in groups[group]]) for draw in draws]
        intervals = {}
        for name in METRICS:
            if isinstance(getattr(self.summaries[method], name), float):
                values = np.array([getattr(sample, name) for sample in samples], float)
                low, high = np.nanpercentile(values, (2.5, 97.5)).tolist()
                intervals[name] = low, high
        return intervals
