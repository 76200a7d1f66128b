"""`guarded` with its default model, on simulated occlusions whose seeds it was not fitted on."""

from dataclasses import replace

import matplotlib
import numpy as np
import pytest

import emasam
from emasam import ArrayVideo, Prompt, Settings, State, load_model
from emasam.core.masks import dice
from emasam.datasets.choices import Kind
from emasam.imaging.false_colour import without_rainbow
from emasam.simulation import SimulatedClip
from emasam.simulation.distractions import calipers, doppler, needle, with_twin
from emasam.simulation.occlusions import EFFECTS, Look, label
from emasam.tracking.cues import Head
from emasam.tracking.visibility import TrainedVisibility

SETTINGS = Settings(quality="balanced")
CLIP = SimulatedClip(frames=60, width=400, height=300, seed=2001, ablation=False)
LOOK = Look.draw(CLIP.read(0), CLIP.truth(0), seed=2001)


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


def occluded(kind, strengths):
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
    return dice(outline.mask, truth) > 0.75


@pytest.mark.parametrize(
    ("kind", "strengths"),
    [
        *((kind, [0, 0, 0, 1, 1, 1, 0, 0]) for kind in (Kind.SWAP, Kind.SHADOW, Kind.SLIDE, Kind.LIFT)),
        *((kind, [0, *np.linspace(0, 1, 20), 1, 1, 0, 0]) for kind in (Kind.BUBBLES, Kind.FADE)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_hidden_lesion_gets_no_outline_and_is_found_again_within_two_frames(model, kind, strengths):
    frames, truths = occluded(kind, strengths)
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
    frames, truths = occluded(kind, [0, 0, 1, 1, 1, 1])
    outlines = follow(model, frames)
    assert all(map(finds, outlines, truths))
    assert outlines[-1].state is State.VISIBLE


def test_nothing_is_forgotten_in_900_hidden_frames_and_the_lesion_returns_elsewhere(model):
    frames, _ = occluded(Kind.BUBBLES, [0, 0, 0, 1])
    moved = np.roll(CLIP.read(3), (15, -50), axis=(0, 1))
    brief, long = (follow(model, frames[:3] + frames[3:] * count + [moved] * 2) for count in (1, 900))
    assert [outline.state for outline in long[3:903]] == [State.HIDDEN] * 900
    assert [(o.mask, o.confidence) for o in long[-2:]] == [(o.mask, o.confidence) for o in brief[-2:]]
    assert finds(
        long[-1], emasam.Mask.from_array(np.roll(CLIP.truth(3).to_array(300, 400), (15, -50), (0, 1)))
    )


@pytest.mark.parametrize("distraction", [needle, calipers, doppler])
def test_the_lesion_is_followed_through_what_leaves_it_in_view(model, distraction):
    frames = [
        distraction(CLIP.read(f), CLIP.truth(f), 1, LOOK.at(f)) if f > 1 else CLIP.read(f) for f in range(7)
    ]
    assert all(finds(outline, CLIP.truth(outline.frame)) for outline in follow(model, frames))


def test_a_twin_is_not_taken_for_the_lesion(model):
    frames, _ = occluded(Kind.FADE, [0, 0, 1, 1, 1, 0])
    for frame, image in enumerate(frames):
        copy = with_twin(CLIP.read(frame), CLIP.truth(frame), (-70, 70))
        frames[frame] = np.where(copy != CLIP.read(frame), copy, image)
    assert [bool(outline.mask) for outline in follow(model, frames)] == [
        True,
        True,
        False,
        False,
        False,
        True,
    ]


@pytest.mark.parametrize("colours", ["copper", "hot", "inferno", "jet", "turbo"])
def test_false_colour_is_guarded_as_grey_is(model, colours):
    frames, _ = occluded(Kind.BUBBLES, [0, 0, 1, 1, 0])
    outlines = follow(model, [matplotlib.colormaps[colours](frame, bytes=True)[..., :3] for frame in frames])
    assert [bool(outline.mask) for outline in outlines] == [True, True, False, False, True]


def test_only_a_rainbow_map_is_turned_to_grey():
    grey = CLIP.read(0)
    assert (
        abs(without_rainbow(matplotlib.colormaps["jet"](grey, bytes=True)[..., :3]) - grey.astype(int)).mean()
        < 4
    )
    for coloured in (
        doppler(grey, CLIP.truth(0), 1, LOOK),
        matplotlib.colormaps["hot"](grey, bytes=True)[..., :3],
    ):
        assert without_rainbow(coloured) is coloured


def test_a_covered_lesion_has_an_expected_outline_and_a_swapped_one_has_none(model):
    covered, swapped = (
        follow(model, occluded(kind, [0, 0, *[1] * 5, 0])[0]) for kind in (Kind.BUBBLES, Kind.SWAP)
    )
    assert [outline.expected is not None for outline in covered] == [False] * 2 + [True] * 5 + [False]
    assert all(finds(replace(each, mask=each.expected), CLIP.truth(each.frame)) for each in covered[2:7])
    assert not any(outline.expected for outline in swapped)


def test_a_lesion_in_two_pieces_stays_in_two(model):
    small = emasam.Mask.from_array(np.hypot(*np.ogrid[-11:12, -11:12]) < 11, 90, 190)
    frames = [np.where(small.to_array(300, 400), 5, CLIP.read(frame)).astype(np.uint8) for frame in range(4)]
    both = emasam.Mask.from_array(small.to_array(300, 400) | CLIP.truth(0).to_array(300, 400))
    assert small.area < 0.3 * CLIP.truth(0).area
    with emasam.track(ArrayVideo(frames), Prompt(0, mask=both), SETTINGS, model=model) as result:
        assert result.outline(3).mask.within(small.box).sum() > small.area / 2


def test_a_new_prompt_resets_what_is_expected(model):
    frames, _ = occluded(Kind.BUBBLES, [0, 0, 1, 1, 1, 1])
    outlines = follow(model, frames, Prompt(3, mask=CLIP.truth(3)))
    assert [bool(outline.mask) for outline in outlines] == [True, True, False, True, True, True]


def test_not_visible_blanks_its_own_frames_and_no_others(model):
    outlines = follow(model, [CLIP.read(frame) for frame in range(8)], Prompt.not_visible(2, 5))
    assert [bool(outline.mask) for outline in outlines] == [True] * 2 + [False] * 3 + [True] * 3


def test_the_released_weights_are_guarded_by_cues():
    frames, _ = occluded(Kind.BUBBLES, [0, 0, 1, 1, 0])
    with emasam.track(ArrayVideo(frames), CLIP.prompt, replace(SETTINGS, model="small")) as result:
        assert [bool(outline.mask) for outline in result.outlines()] == [True, True, False, False, True]


def test_no_cue_counts_against_a_lesion_for_being_plainer():
    assert (Head.of().weights >= 0).all()
    assert Head.of().weights.any(dim=0).all()


@pytest.mark.parametrize(("kind", "is_found"), [(Kind.BUBBLES, True), (Kind.SWAP, False)])
def test_only_a_lesion_that_was_followed_under_its_cover_needs_little_evidence_to_return(
    model, monkeypatch, kind, is_found
):
    monkeypatch.setattr(TrainedVisibility, "REGAINING", -99)
    frames, truths = occluded(kind, [0] * 4 + [1] * 6 + [0] * 3)
    assert finds(follow(model, frames)[-1], truths[-1]) == is_found
