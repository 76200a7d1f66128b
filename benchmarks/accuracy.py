"""Accuracy on real and simulated video, and on stills. Exits with 1 if the default misses a target.

    python benchmarks/accuracy.py DATA [--part confirm] [--rows default ...] [--sets SET ...] [--quality Q]

split.json divides every set by patient. Choose on one part, and look at the other only when you are done.
"""

import argparse
import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import cases
import numpy as np
from rivals import RIVALS
from scipy import ndimage, stats

from emasam import ArrayVideo, Listener, Outline, Prompt, Settings, find, load_model
from emasam.core.masks import dice
from emasam.core.plan import plan
from emasam.core.settings import Device, Method, Precision, Quality
from emasam.core.video import Video
from emasam.datasets.stills import Still
from emasam.model.catalog import chosen
from emasam.model.network import Model
from emasam.running.api import make_job
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.stretch_tracker import StretchTracker
from emasam.tracking.tracker import Tracker

POOR_DICE = 0.7  # an outline that needs correcting
Figures = dict[str, dict[str, list[float]]]
"""Each figure's values, by patient."""


class Row(NamedTuple):
    method: Method = Method.GUARDED
    model: str | None = None
    gamma: float = Settings().gamma
    rule: type[StretchTracker] | None = None


ROWS = {
    "default": Row(),
    "no EMA pointer": Row(gamma=0),
    "weights alone": Row(Method.SAM2, "ultrasound"),
    "released weights": Row(model="small"),
    "paper": Row(Method.PAPER),
    "sam2": Row(Method.SAM2),
} | {name: Row(Method.SAM2, rule=rule) for name, rule in RIVALS.items()}
AT_LEAST = {
    "nodule, box": {"Dice": 0.853},
    "nodule, hurried": {"Dice": 0.87},
    "changes": {"Dice": 0.87},
    "polyps": {"Dice": 0.815},
    "stills": {"box": 0.91, "loose box": 0.89, "click": 0.83, "3 corrections": 0.92, "find": 0.68},
}
AT_MOST = {
    "nodule, box": {"missed": 0.03},
    "sweeps": {"false": 0.15, "missed": 0.04},
    "changes": {"missed": 0.03},
    "traps": {"false": 0.05},
    "sudden": {"false": 0.05},
    "gradual": {"false": 0.10},
    "stills": {"worse": 0.10, "find on normal": 0.30},
}


class Quiet(Listener):
    def notice(self, message: str) -> None:
        pass


class Bench:
    def __init__(self, settings: Settings, rows: list[str]) -> None:
        self.settings, self.rows = settings, rows
        self._models: dict[str | None, Model] = {}
        self._caches: dict[Model, FeatureCache] = defaultdict(lambda: FeatureCache(1 << 30))
        self.trust: list[tuple[float, float]] = []
        """The default's confidence and Dice, on each outline in real video."""

    def outlines(self, name: str, video: Video, prompt: Prompt) -> dict[int, Outline]:
        row = ROWS[name]
        job = make_job(
            video, prompt, replace(self.settings, method=row.method, model=row.model, gamma=row.gamma)
        )
        model = self.model(replace(job.settings, picture=job.picture))
        with closing(Tracker(model, job, (), self._caches[model], row.rule, listener=Quiet())) as tracker:
            answers = tracker.run(plan(job).visits, video.read)
            return {outline.frame: outline for answer in answers for outline in answer.outlines}

    def model(self, settings: Settings) -> Model:
        name = chosen(settings)
        self._models[name] = self._models.get(name) or load_model(settings)
        return self._models[name]

    def on_clips(self, data: Path, name: str, part: str) -> dict[str, Figures]:
        figures: dict[str, Figures] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for clip, prompts in cases.clips(data, name, part):
            patient, labels = cases.patient_of(clip.name), dict(clip.reference)
            for row, prompt in ((row, prompt) for row in self.rows for prompt in prompts):
                outlines = self.outlines(row, clip.video, prompt)
                shown = [frame for frame, truth in labels.items() if truth and frame != prompt.frame]
                scores = {frame: dice(outlines[frame].mask, labels[frame]) for frame in shown}
                figures[row]["Dice"][patient].append(float(np.mean(list(scores.values()))))
                figures[row]["missed"][patient] += [not outlines[frame].mask for frame in shown]
                figures[row]["false"][patient] += [bool(outlines[f].mask) for f in labels if not labels[f]]
                if row == "default" and cases.CLIP_SETS[name][0] == "ultrasound":
                    self.trust += [(outlines[f].confidence, scores[f]) for f in shown if outlines[f].mask]
        return figures

    def on_stills(self, data: Path, part: str) -> dict[str, Figures]:
        figures: dict[str, Figures] = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
        for still in cases.stills(data, "stills", part) + cases.stills(data, "breast", part):
            for row in self.rows if ndimage.label(still.mask.pixels)[1] < 2 else ():
                for figure, value in self._on_still(row, still):
                    figures[row][figure][still.name.split("_")[0]].append(value)
        return figures

    def _on_still(self, row: str, still: Still) -> Iterator[tuple[str, float]]:
        video, truth, rng = ArrayVideo([still.image]), still.mask, cases.chance(still.name)
        if row == "default":
            found = [
                lesion.prompts[0].mask
                for lesion in find(video, self.settings, model=self.model(self.settings))
            ]
            first = found[0] if found else None
            yield (("find", dice(first, truth) if first else 0) if truth else ("find on normal", bool(first)))
        if not truth:
            return
        for kind in ("box", "loose box", "click"):
            prompt = cases.prompt(kind, 0, truth, rng)
            drawn = self.outlines(row, video, prompt)[0].mask
            yield kind, dice(drawn, truth)
        for _ in range(3):
            before = dice(drawn, truth)
            prompt = cases.corrected(
                prompt, *(each.to_array(*still.image.shape[:2]) for each in (drawn, truth))
            )
            drawn = self.outlines(row, video, prompt)[0].mask
            yield "worse", dice(drawn, truth) < before
        yield "3 corrections", dice(drawn, truth)


def with_interval(by_patient: dict[str, list[float]]) -> tuple[float, str]:
    """The mean, and its 95% interval from drawing patients again."""
    sums, counts = np.array([(sum(values), len(values)) for values in by_patient.values() if values]).T
    drawn = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.percentile(sums[drawn].sum(axis=1) / counts[drawn].sum(axis=1), [2.5, 97.5])
    return sums.sum() / counts.sum(), f" ({low:.3f}–{high:.3f})" if len(sums) > 2 else ""


def report(name: str, rows: dict[str, Figures]) -> int:
    """Prints a line for each row, and counts the default's misses."""
    misses = 0
    for row, figures in rows.items():
        cells = []
        for figure, by_patient in ((key, values) for key, values in figures.items() if any(values.values())):
            mean, interval = with_interval(by_patient)
            within = AT_LEAST.get(name, {}).get(figure, 0) <= mean <= AT_MOST.get(name, {}).get(figure, 1)
            misses += (missed := row == "default" and not within)
            cells.append(f"{figure} {mean:.3f}{interval}" + " MISSED" * missed)
        print(f"{name} | {row} | {' | '.join(cells)}", flush=True)
    return misses


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--part", choices=cases.PARTS, default="choose")
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=["default"])
    parser.add_argument("--sets", nargs="+", choices=(sets := [*cases.CLIP_SETS, "stills"]), default=sets)
    parser.add_argument("--quality", type=Quality, default=Quality.BALANCED)
    parser.add_argument("--device", type=Device, default=Device.AUTO)
    parser.add_argument("--precision", type=Precision, default=Precision.AUTO)
    options, misses = parser.parse_args(), 0
    bench = Bench(
        Settings(quality=options.quality, device=options.device, precision=options.precision), options.rows
    )
    for name in options.sets:
        data, part = options.data, options.part
        misses += report(
            name, bench.on_stills(data, part) if name == "stills" else bench.on_clips(data, name, part)
        )
    confidence, scores = np.array(bench.trust).reshape(-1, 2).T
    if (poor := scores < POOR_DICE).any() and not poor.all():
        area = stats.mannwhitneyu(confidence[~poor], confidence[poor]).statistic / poor.sum() / (~poor).sum()
        flagged = (np.mean(confidence[which] < 0.75) for which in (poor, ~poor))
        print(
            f"confidence, {poor.sum()} poor of {len(poor)} outlines: area under the curve {area:.2f}", end=""
        )
        print(", uncertain on {:.0%} of the poor and {:.0%} of the others".format(*flagged))
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
