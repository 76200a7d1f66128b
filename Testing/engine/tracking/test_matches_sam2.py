"""`--method sam2` against the `sam2` package's own predictor."""

import shutil

import numpy as np
import pytest
from PIL import Image

from emasam import Mask, Prompt, Settings, load_model, track
from emasam.simulation import SimulatedClip
from support.data import DATA, needs_data
from support.package_predictor import build_predictor, predict

SETTINGS = Settings(method="sam2", model="tiny", size=256, device="cpu", precision="float32")
CLIP = DATA / "ultrasound" / "vtus_0002"
FIRST = 42


@pytest.fixture(scope="module")
def predictor():
    return build_predictor(SETTINGS.size)


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


@pytest.fixture(scope="module")
def real_clip(tmp_path_factory):
    """Long enough on one side to fill the bank of memories and that of pointers."""
    folder = tmp_path_factory.mktemp("real")
    for frame in range(22):
        shutil.copy(CLIP / "frames" / f"{FIRST + frame:05d}.jpg", folder / f"{frame:05d}.jpg")
    return folder


def lowest_iou(predictor, model, folder, prompts):
    expected = predict(predictor, folder, prompts)
    ious = []
    with track(folder, prompts, SETTINGS, model=model) as result:
        for frame, theirs in expected.items():
            if not any(
                prompt.frame == frame and prompt.mask for prompt in prompts
            ):  # we return those untouched
                ours = result.outline(frame).mask.to_array(*theirs.shape)
                ious.append((ours & theirs).sum() / (ours | theirs).sum() if (ours | theirs).any() else 1)
    assert any(mask.any() for mask in expected.values())
    return min(ious)


@needs_data
@pytest.mark.parametrize("kind", ["box", "click", "mask", "box and clicks on two frames"])
def test_real_clip_gives_the_packages_masks(predictor, model, real_clip, kind):
    drawn = Mask.from_array(np.array(Image.open(CLIP / "masks" / "00045.png")))
    prompts = {
        "box": [Prompt(3, box=(78, 88, 156, 142))],
        "click": [Prompt(3, include=[(115, 113)])],
        "mask": [Prompt(3, mask=drawn)],
        "box and clicks on two frames": [
            Prompt(3, box=(78, 88, 156, 142)),
            Prompt(12, include=[(115, 125)], exclude=[(200, 90)]),
        ],
    }[kind]
    assert lowest_iou(predictor, model, real_clip, prompts) >= 0.99


def test_short_oblong_clip_with_an_occlusion_gives_the_packages_masks(predictor, model, tmp_path):
    clip = SimulatedClip(frames=10, width=400, height=300)
    for frame in range(len(clip)):
        picture = clip.read(frame) * (frame not in (5, 6))
        Image.fromarray(picture).save(tmp_path / f"{frame:05d}.jpg", quality=95)
    assert lowest_iou(predictor, model, tmp_path, [clip.prompt]) >= 0.99
