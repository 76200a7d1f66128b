"""Fits the parameters of `guarded`'s confidence, on stills set in motion and on the simulator.

    python Utilities/fit_confidence.py DATA --work DIR

DATA holds `stills/`. The cases that its test clips were made from are left out, and no clip is read.
Tracking the episodes takes about ten minutes on two cores. They are kept in DIR, which must be emptied if
the tracker changes.
"""

import argparse
import json
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from rich.progress import track
from torch import Tensor

from emasam import ArrayVideo, Lesion, Mask, Prompt, Settings, load_model
from emasam.core.job import Job, Visit
from emasam.core.settings import Quality
from emasam.datasets.choices import Kind
from emasam.model.network import Model
from emasam.simulation.labels import STILL_CLEAR
from emasam.tracking.confidence import PARAMETERS, Cues, Head
from emasam.tracking.guarded import GuardedFollower
from emasam.tracking.tracker import Tracker
from emasam.training.episodes import make_episode
from emasam.training.sweeps import Still


class Way(NamedTuple):
    """One way to lose a lesion."""

    cues: tuple[str, ...]
    prior: float
    """How likely it is on a frame that follows a visible one. The probabilities are calibrated for this."""
    fades: bool


EPISODES = 216
WAYS = {
    "covered": Way(
        (
            "presence",
            "sharpness",
            "presence_kept",
            "sharpness_kept",
            "likeness",
            "recent_likeness",
            "scene_change",
            "shadow",
        ),
        prior=0.015,
        fades=False,
    ),
    "faded": Way(
        (
            "constancy",
            "return_constancy",
            "return_identity",
            "echo_kept",
            "last_echo_kept",
            "last_contrast_kept",
        ),
        prior=0.04,
        fades=True,
    ),
}
HALF_HIDDEN = 0.2  # the weight of a frame on which no answer is wrong
SHRINKAGE = 4e-4
CREDIT = "Fitted on the simulator and on the DDTI stills (Pedraza et al.), with their radiologists' outlines."

Record = dict[str, np.ndarray]


def read_stills(data: Path) -> list[Still]:
    tested = {clip.name.split("_")[1] for clip in data.glob("*/ddti_*")}
    images = sorted(image for image in data.glob("stills/images/*") if image.name.split("_")[0] not in tested)
    return [
        still for image in images if (still := Still.read(image, data / "stills/masks" / f"{image.stem}.png"))
    ]


def quality_of(seed: int) -> Quality:
    return Quality.FAST if seed % 4 == 3 else Quality.BALANCED


def record(stills: list[Still], seed: int, model: Model) -> Record:
    """Track one episode, and note each frame's cues beside the truth.

    What enters memory is left to chance. Otherwise a stale memory would betray a hidden lesion and a fresh
    one a visible lesion, and the head would learn to lock itself out.
    """
    episode, rng = make_episode(stills, seed), np.random.default_rng([seed, 1])
    tolerance, freezes_at = rng.uniform(0.2, 1.3), rng.integers(1, 3 * len(episode.frames))
    noted: dict[int, Tensor] = {}

    class Recorder(GuardedFollower):
        def judge(self, frame: int, cues: Tensor) -> float:
            noted[frame] = cues
            return 1.0

        def trusts(self, frame: int, confidence: float) -> bool:
            return bool(frame < freezes_at and episode.hiding[frame] < tolerance)

    settings = Settings(alpha0=rng.choice([0.5, 0.8, 0.9]))  # a low one stands for a slower event
    job = Job(ArrayVideo(episode.frames).info, {1: Lesion((Prompt(0, mask=episode.masks[0]),))}, settings)
    tracker = Tracker(model, job, follower=Recorder)
    masks = [
        tracker.visit(Visit(frame, (1,)), image).outlines[0].mask
        for frame, image in enumerate(episode.frames)
    ]
    return {
        "cues": np.array([cues.numpy() for cues in noted.values()]).reshape(-1, len(Cues._fields)),
        "hiding": np.array([episode.hiding[frame] for frame in noted]),
        "fades": np.full(len(noted), episode.kind == Kind.FADE),
        "dice": np.array([_dice(masks[frame], episode.masks[frame]) for frame in noted]),
    }


def _dice(mask: Mask, truth: Mask | None) -> float:
    return 2 * (mask.within(truth.box) & truth.pixels).sum() / (mask.area + truth.area) if truth else np.nan


def _targets(recorded: Record, way: Way) -> tuple[Tensor, Tensor]:
    """How far each frame counts as visible and as lost in this way, weighted to its prior."""
    hiding = torch.tensor(recorded["hiding"]).float()
    clarity = ((1 - hiding) / (1 - STILL_CLEAR)).clamp(max=1) ** 2
    weight = torch.where((hiding > STILL_CLEAR) & (hiding < 1), HALF_HIDDEN, 1.0)
    # Where the outline has strayed from a visible lesion, neither answer is right.
    strayed = recorded["dice"] < 0.5
    lost_another_way = (recorded["hiding"] > 0) & (recorded["fades"] != way.fades)
    weight[torch.tensor(strayed | lost_another_way)] = 0
    visible, hidden = weight * clarity, weight * (1 - clarity)
    return visible, hidden * visible.sum() / hidden.sum() * way.prior / (1 - way.prior)


def fit(recorded: Record, way: Way) -> Head:
    """A logistic regression with no negative weight, so that it can't turn against an unusual lesion."""
    cues, (visible, hidden) = torch.tensor(recorded["cues"]), _targets(recorded, way)
    mean, spread = cues.mean(dim=0), cues.std(dim=0)
    used = torch.tensor([[name in way.cues] for name in Cues._fields])
    head = Head((0.3 * used).requires_grad_(), torch.tensor([3.0], requires_grad=True))
    optimiser = torch.optim.Adam(head, lr=0.03)
    for _ in range(1500):
        probability = head.probability((cues - mean) / spread).clamp(1e-6, 1 - 1e-6)
        surprise = -(visible * probability.log() + hidden * (1 - probability).log()).sum() / visible.sum()
        optimiser.zero_grad()
        (surprise + SHRINKAGE * head.weights.square().sum()).backward()
        optimiser.step()
        head.weights.data.clamp_(min=0).mul_(used)
    weights = head.weights.detach() / spread[:, None]
    return Head(weights, head.biases.detach() - mean @ weights)


def calibration(head: Head, recorded: Record, way: Way) -> str:
    probability, (visible, hidden) = head.probability(torch.tensor(recorded["cues"])), _targets(recorded, way)
    bands = []
    for low, high in pairwise((0, 0.25, 0.5, 0.75, 1)):
        weight = (visible + hidden) * ((probability >= low) & (probability <= high))
        said, found = weight @ probability / weight.sum(), visible[weight > 0].sum() / weight.sum()
        bands.append(f"said {said:.2f}, found {found:.2f}")
    return "; ".join(bands)


def _joined(records: list[Record]) -> Record:
    return {name: np.concatenate([each[name] for each in records]) for name in records[0]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    options = parser.parse_args()
    options.work.mkdir(parents=True, exist_ok=True)
    files = [options.work / f"{seed}.npz" for seed in range(EPISODES)]
    if missing := [seed for seed, file in enumerate(files) if not file.exists()]:
        stills = read_stills(options.data)
        models = {quality: load_model(Settings(quality=quality)) for quality in set(map(quality_of, missing))}
        for seed in track(missing, "Tracking episodes"):
            np.savez(files[seed], allow_pickle=False, **record(stills, seed, models[quality_of(seed)]))
    records = [dict(np.load(file)) for file in files]
    ways = {}
    for name, way in WAYS.items():
        partial = fit(_joined(records[1::3] + records[2::3]), way)
        print(
            f"{name}, on a third of the episodes kept out: {calibration(partial, _joined(records[::3]), way)}"
        )
        head = fit(_joined(records), way)
        fitted = dict(zip(Cues._fields, head.weights[:, 0].tolist(), strict=True)) | {
            "bias": float(head.biases)
        }
        ways[name] = {cue: round(fitted[cue], 3) for cue in (*way.cues, "bias")}
    Path(str(PARAMETERS)).write_text(json.dumps({"credit": CREDIT, "ways": ways}, indent=2) + "\n")


if __name__ == "__main__":
    main()
