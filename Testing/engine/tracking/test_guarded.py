"""`guarded` with its default model, on simulated interruptions whose seeds it was not fitted on."""

import io

import matplotlib
import numpy as np
import pytest
import torch
from PIL import Image

import emasam
from emasam import ArrayVideo, Prompt, Settings, State, load_model, open_video
from emasam.core.job import Visit
from emasam.core.video import VideoInfo
from emasam.datasets.choices import Kind
from emasam.simulation import SimulatedClip
from emasam.simulation.occlusions import EFFECTS, Look, label
from emasam.tracking import tracker as tracker_module
from emasam.tracking.api import make_job
from emasam.tracking.confidence import Head
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.optical import is_optical
from emasam.tracking.tracker import Tracker
from emasam.tracking.view import View
from support.data import DATA, needs_data

SETTINGS = Settings(quality="balanced")
CLIP = SimulatedClip(frames=60, width=400, height=300, seed=1001, ablation=False)
LOOK = Look.draw(CLIP.read(0), CLIP.truth(0), seed=1001)


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


def interrupted(kind, strengths):
    """Frames, and the mask that belongs to each."""
    plain = [(CLIP.read(frame), CLIP.truth(frame), strength) for frame, strength in enumerate(strengths)]
    frames = [
        EFFECTS[kind](*each, LOOK.at(frame)) if each[2] else each[0] for frame, each in enumerate(plain)
    ]
    return frames, [label(kind, mask, strength, LOOK) for _, mask, strength in plain]


def follow(model, frames, *more_prompts):
    with emasam.track(ArrayVideo(frames), [CLIP.prompt, *more_prompts], SETTINGS, model=model) as result:
        return list(result.outlines())


def finds(outline, truth):
    return 2 * (outline.mask.within(truth.box) & truth.pixels).sum() / (outline.mask.area + truth.area) > 0.75


@pytest.mark.parametrize(
    ("kind", "strengths"),
    [
        *((kind, [0, 0, 0, 1, 1, 1, 0, 0]) for kind in (Kind.SWAP, Kind.SHADOW, Kind.SLIDE, Kind.LIFT)),
        *((kind, [0, *np.linspace(0, 1, 20), 1, 1, 0, 0]) for kind in (Kind.BUBBLES, Kind.FADE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hidden_lesion_gets_no_outline_and_is_found_again_within_two_frames(model, kind, strengths):
    frames, truths = interrupted(kind, strengths)
    outlines = follow(model, frames)
    hidden = [outline for outline, strength in zip(outlines, strengths, strict=True) if strength == 1]
    assert [(outline.state, outline.mask.area) for outline in hidden] == [(State.HIDDEN, 0)] * 3
    assert all(
        (outline.confidence < SETTINGS.threshold) == (outline.state is State.HIDDEN) for outline in outlines
    )
    assert finds(outlines[1], truths[1])
    assert finds(outlines[-1], truths[-1])


@pytest.mark.parametrize("kind", [Kind.GAIN, Kind.ZOOM])
def test_a_real_change_is_not_locked_out(model, kind):
    frames, truths = interrupted(kind, [0, 0, 1, 1, 1, 1])
    outlines = follow(model, frames)
    assert all(map(finds, outlines, truths))
    assert outlines[-1].state is State.VISIBLE


def test_memory_and_prototype_freeze_for_900_hidden_frames_and_the_lesion_returns_elsewhere(
    model, monkeypatch
):
    monkeypatch.setattr(tracker_module, "CHECKPOINT_SECONDS", 0)
    frames, _ = interrupted(Kind.BUBBLES, [0, 0, 0, 1])
    moved = np.roll(CLIP.read(3), (25, -70), axis=(0, 1))
    video = ArrayVideo(frames[:3] + frames[3:] * 900 + [moved] * 2)
    tracker = Tracker(model, make_job(video, CLIP.prompt, SETTINGS), cache=FeatureCache(1 << 26))

    def visit(frame):
        answer = tracker.visit(Visit(frame, (1,)), video.read(frame))
        return answer.outlines[0], [torch.load(io.BytesIO(saved.memory)) for saved in answer.checkpoints]

    *_, (_, (before,)) = map(visit, range(3))
    # Nothing changes on a hidden frame, as checked here, so most of the 900 need not be run.
    for frame in (3, 4, 5, 902):
        outline, (during,) = visit(frame)
        assert outline.state is State.HIDDEN
        for part in ("memories", "pointers", "prototype", "expectation", "_clock"):
            torch.testing.assert_close(during[part], before[part], rtol=0, atol=0)
    truth = emasam.Mask.from_array(np.roll(CLIP.truth(3).to_array(300, 400), (25, -70), axis=(0, 1)))
    assert any([finds(visit(frame)[0], truth) for frame in (903, 904)])  # noqa: C419


def test_a_new_prompt_resets_what_is_expected(model):
    frames, _ = interrupted(Kind.BUBBLES, [0, 0, 1, 1, 1, 1])
    outlines = follow(model, frames, Prompt(3, mask=CLIP.truth(3)))
    assert [bool(outline.mask) for outline in outlines] == [True, True, False, True, True, True]


def test_not_visible_sticks_while_the_picture_stays_the_same(model):
    faint, _ = interrupted(Kind.FADE, [0, 0, 0.3, 0.3, 0.3, 0, 0])
    assert all(outline.mask for outline in follow(model, faint))
    outlines = follow(model, faint, Prompt.not_visible(2))
    assert [bool(outline.mask) for outline in outlines[2:5]] == [False] * 3
    assert finds(outlines[-1], CLIP.truth(6))


def test_no_cue_counts_against_a_lesion_for_being_plainer():
    assert (Head.of().weights >= 0).all()
    assert Head.of().weights.any(dim=0).all()


def seen(image):
    return View.of(VideoInfo(1, image.shape[1], image.shape[0]), 384).pixels(image)


@pytest.mark.parametrize("tint", ["gray", "copper", "bone", "pink"])
def test_tinted_ultrasound_is_not_taken_for_a_cameras_picture(tint):
    Image.fromarray(matplotlib.colormaps[tint](CLIP.read(0), bytes=True)[..., :3]).save(
        saved := io.BytesIO(), "jpeg"
    )
    assert not is_optical(seen(np.array(Image.open(saved))))


@needs_data
def test_endoscopy_is_told_from_colour_doppler():
    assert all(
        is_optical(seen(np.array(Image.open(file)))) for file in DATA.glob("polyps/*/frames/00000.jpg")
    )
    with open_video(DATA / "formats" / "US1_J2KR.dcm") as doppler:
        assert not is_optical(seen(doppler.read(0)))
