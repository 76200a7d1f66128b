"""The default settings on a few real clips, so that a loss of accuracy fails the tests."""

import numpy as np
import pytest

import emasam
from emasam import Prompt, Settings, load_model
from emasam.core.masks import dice
from emasam.datasets.clips import open_clip
from support.data import DATA, needs_data

SETTINGS = Settings(quality="balanced")


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


@needs_data
@pytest.mark.parametrize(
    ("name", "kind", "least_dice", "most_false"),
    [
        ("ultrasound/vtus_0002", "box", 0.853, 0),
        ("sweeps/plexus_5850", "mask", 0.85, 0.15),
        ("changes/vtus_0002_needle", "mask", 0.87, 0),
        ("traps/vtus_0002_twin-faded", "mask", 0.87, 0.05),
        ("traps/vtus_0002_flame-covered", "mask", 0.87, 0.05),
        ("polyps/cvc612_01", "box", 0.815, 0),
    ],
)
def test_real_video(model, name, kind, least_dice, most_false):
    with open_clip(DATA / name) as clip:
        labels, frame = dict(clip.reference), clip.prompt.frame
        truth = labels.pop(frame)
        prompt = Prompt(frame, mask=truth) if kind == "mask" else Prompt(frame, box=truth.box)
        with emasam.track(clip.video, prompt, SETTINGS, model=model) as result:
            pairs = [(result.outline(frame).mask, label) for frame, label in labels.items()]
    scores = [dice(ours, its) for ours, its in pairs if its]
    assert np.mean(scores) >= least_dice
    assert np.mean(np.equal(scores, 0)) <= 0.03
    assert np.mean([bool(ours) for ours, its in pairs if not its] or [0]) <= most_false
