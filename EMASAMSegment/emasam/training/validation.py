"""How a model does on clips that were kept out of training."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import cycle
from statistics import fmean

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.plan import plan
from emasam.core.settings import Settings
from emasam.datasets.choices import Kind, Occlusion
from emasam.datasets.clips import LabelledClip
from emasam.evaluation.comparison import Comparison, compare, summarise
from emasam.evaluation.occlusions import induce
from emasam.evaluation.trial import frames_needed
from emasam.model.network import Model
from emasam.running.api import make_job
from emasam.tracking.tracker import Tracker

_KINDS = (Kind.BUBBLES, Kind.SWAP, Kind.FADE)


@dataclass(frozen=True)
class Scores:
    dice: float | None
    missed: float | None
    false_masks: float | None
    """Where the clips' own masks are empty, and under one induced occlusion in each clip."""
    brier: float
    """On all those frames, the mean squared difference between the confidence and the true visibility."""

    def worse_than(self, other: "Scores") -> list[str]:
        faults = {
            "a lower Dice": (self.dice or 0) < (other.dice or 0),
            "more missed frames": (self.missed or 0) > (other.missed or 0),
            "more false masks": (self.false_masks or 0) > (other.false_masks or 0),
        }
        return [fault for fault, found in faults.items() if found]


def validate(model: Model, clips: Sequence[LabelledClip], settings: Settings) -> Scores:
    errors: list[float] = []

    def score(clip: LabelledClip, job: Job) -> Comparison:
        with closing(Tracker(model, job)) as tracker:
            answers = tracker.run(plan(job, frames=frames_needed(clip)).visits, clip.video.read)
            outlines = {outline.frame: outline for answer in answers for outline in answer.outlines}
        comparison = compare(outlines, clip.reference, job.video)
        errors.extend((outlines[row.frame].confidence - row.visible) ** 2 for row in comparison.rows)
        return comparison

    plain, occluded = [], []
    for clip, kind in zip(clips, cycle(_KINDS)):
        job = make_job(clip.video, clip.prompt, settings)
        plain.append(score(clip, job))
        with suppress(EmasamError):  # too short, or no label falls in the occlusion
            occluded.append(score(induce(clip, Occlusion(kind), job.scan_area), job))
    summary = summarise(plain)
    return Scores(summary.dice, summary.missed, summarise(plain + occluded).false_masks, fmean(errors))
