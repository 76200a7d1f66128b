"""The outline on a prompted frame, and proposals without a prompt, with the default weights."""

import numpy as np
import pytest

import emasam
from emasam import ArrayVideo, EmasamError, Mask, Prompt, Settings, State, load_model, read_prompts
from emasam.core.masks import dice
from emasam.simulation import SimulatedClip
from support.clips import save, simulated
from support.command import emasam as command
from support.data import DATA, needs_data
from support.notices import Notices

SETTINGS = Settings(quality="balanced")
CLIP = SimulatedClip(frames=2, width=400, height=300, seed=2003, ablation=False)
TRUTH = CLIP.truth(0)
X0, Y0, X1, Y1 = TRUTH.box
X, Y = (X0 + X1) / 2, (Y0 + Y1) / 2


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


def outline(model, prompt, video=CLIP, **options):
    with emasam.track(video, prompt, SETTINGS, model=model, **options) as result:
        return result.outline(0)


@pytest.mark.parametrize(
    "prompt",
    [
        Prompt(0, box=(X0 - 12, Y0 - 3, X1 + 5, Y1 + 10)),
        Prompt(0, include=[(X + 6, Y - 4)]),
        Prompt(0, include=[(X - 10, Y), (X, Y + 3), (X + 10, Y)]),
        Prompt(0, lasso=[(X0 - 10, Y), (X0, Y0 - 6), (X1, Y0 - 4), (X1 + 8, Y), (X1, Y1 + 8), (X0, Y1 + 5)]),
    ],
    ids=["loose box", "click", "scribble", "lasso"],
)
def test_a_hurried_prompt_gives_the_lesion(model, prompt):
    drawn = outline(model, prompt)
    assert (dice(drawn.mask, TRUTH) > 0.88, drawn.state) == (True, State.VISIBLE)


def test_an_exclude_click_takes_away_what_it_is_on_and_leaves_the_rest(model):
    bulge = Mask.from_array(np.ones((24, 30)), X1 - 6, int(Y) - 12)
    both = Mask.from_array(TRUTH.to_array(300, 400) | bulge.to_array(300, 400))
    mended = outline(model, Prompt(0, mask=both, exclude=[(X1 + 12, Y)])).mask
    assert dice(mended, TRUTH) > dice(both, TRUTH) + 0.03


def test_a_click_that_the_outline_already_agrees_with_changes_nothing(model):
    boxed = outline(model, Prompt(0, box=TRUTH.box)).mask
    assert outline(model, Prompt(0, box=TRUTH.box, include=[(X, Y)], exclude=[(20, 20)])).mask == boxed


def test_a_click_on_nothing_in_particular_is_called_uncertain(model):
    speckle = np.random.default_rng(0).rayleigh(60, (150, 100)).clip(0, 255).astype(np.uint8)
    video = ArrayVideo([speckle.repeat(2, axis=0).repeat(4, axis=1)])
    assert outline(model, Prompt(0, include=[(200, 150)]), video).state is State.UNCERTAIN


def test_a_lesion_too_small_to_follow_is_mentioned(model):
    outline(model, Prompt(0, mask=TRUTH), listener=(notices := Notices()))
    outline(model, Prompt(0, mask=Mask.from_array(np.ones((5, 5)), 200, 150)), listener=notices)
    assert [notice.split(",")[0] for notice in notices.heard] == [
        "'Lesion' is about 6 pixels across on frame 0"
    ]


def test_the_default_weights_go_by_method_and_kind_of_picture(model):
    others = [
        load_model(Settings(quality="balanced", **change), loaded=model)
        for change in ({"method": "sam2"}, {"picture": "camera"})
    ]
    assert (model.engine.model, others[0].engine.model) == ("ultrasound", "small")
    assert others[0] is others[1]
    assert load_model(SETTINGS, loaded=others[0]) is model


def test_the_command_writes_proposals_that_can_be_tracked(tmp_path):
    save(clip := simulated(frames=3), tmp_path / "clip")
    run = command("find", tmp_path / "clip" / "frames", "--out", tmp_path / "found.json")
    assert run.returncode == 0, run.stderr
    prompts = [lesion.origin for lesion in read_prompts(tmp_path / "found.json").values()]
    assert max(dice(prompt.mask, clip.reference[prompt.frame]) for prompt in prompts) > 0.8
    assert "exists" in command("find", tmp_path / "clip" / "frames", "--out", tmp_path / "found.json").stderr


def test_the_released_weights_cannot_find():
    with pytest.raises(EmasamError, match="ultrasound model"):
        emasam.find(CLIP, Settings(model="tiny", size=256))


@needs_data
def test_the_nodule_in_a_real_video_is_proposed_first(model):
    from emasam.datasets.clips import open_clip

    with open_clip(DATA / "ultrasound" / "vtus_0002") as clip:
        prompt = emasam.find(clip.video, SETTINGS, model=model)[0].origin
        assert dice(prompt.mask, clip.reference[prompt.frame]) > 0.8
