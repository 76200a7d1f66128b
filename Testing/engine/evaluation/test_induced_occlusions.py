from dataclasses import replace

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.core.prompts import Prompt
from emasam.core.video import ArrayVideo
from emasam.evaluation.occlusions import Kind, Occlusion, induce
from emasam.simulation.occlusions import EFFECTS, Look, label
from support.clips import rectangle, simulated

CONTROLS = [Kind.GAIN, Kind.ZOOM]
HIDING = [kind for kind in Kind if kind not in CONTROLS]
CLIP = simulated(frames=24)


def labels(clip):
    return "".join("?" if i not in clip.reference else "v" if clip.reference[i] else "h" for i in range(24))


@pytest.mark.parametrize("kind", HIDING)
def test_a_sudden_occlusion_empties_its_frames_and_leaves_the_others_alone(kind):
    clip = induce(CLIP, Occlusion(kind, frames=range(8, 14)))
    assert labels(clip) == "v" * 8 + "h" * 6 + "v" * 10
    changed = [i for i in range(24) if not np.array_equal(clip.video.read(i), CLIP.video.read(i))]
    assert changed == list(range(8, 14))


def test_half_hidden_frames_of_a_gradual_occlusion_are_unlabelled():
    clip = induce(CLIP, Occlusion(Kind.BUBBLES, ramp=5, frames=range(10, 14)))
    assert labels(clip) == "vvvvvv????hhhh????vvvvvv"


@pytest.mark.parametrize("kind", HIDING)
@pytest.mark.parametrize("seed", range(6))
def test_nothing_of_a_hidden_lesion_shows(kind, seed):
    image, mask = CLIP.video.read(0), CLIP.reference[0]
    marked = np.where(mask.to_array(128, 160), np.uint8(255), image)
    look = Look.draw(image, mask, seed)
    assert np.array_equal(EFFECTS[kind](image, mask, 1, look), EFFECTS[kind](marked, mask, 1, look))


@pytest.mark.parametrize("kind", [Kind.ZOOM, Kind.SLIDE])
@pytest.mark.parametrize("seed", range(6))
def test_the_label_moves_with_the_picture(kind, seed):
    mask = CLIP.reference[0]
    image = mask.to_array(128, 160) * np.uint8(255)
    look, strength = Look.draw(image, mask, seed), 1 if kind is Kind.ZOOM else 0.4
    moved = label(kind, mask, strength, look)
    assert moved not in (mask, None)
    assert np.array_equal(moved.to_array(128, 160), EFFECTS[kind](image, mask, strength, look) > 127)


@pytest.mark.parametrize("kind", CONTROLS)
def test_under_a_control_the_picture_changes_and_the_lesion_stays(kind):
    clip = induce(CLIP, Occlusion(kind, ramp=3))
    assert labels(clip) == "v" * 24
    assert not np.array_equal(clip.video.read(12), CLIP.video.read(12))


@pytest.mark.parametrize("kind", Kind)
def test_the_seed_decides_the_look(kind):
    first, again, other = (induce(CLIP, Occlusion(kind, seed=seed)).video.read(12) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("kind", Kind)
@pytest.mark.parametrize(
    "box", [(0, 0, 3, 2), (150, 100, 160, 128), (2, 2, 158, 126), (0, 0, 160, 128), (80, 60, 81, 61)]
)
def test_colour_frames_and_awkward_lesions_keep_the_frames_shape(kind, box):
    image, mask = np.dstack([CLIP.video.read(0)] * 3), rectangle(*box)
    for strength in (0, 0.3, 1):
        shown = EFFECTS[kind](image, mask, strength, Look.draw(image, mask, 0))
        assert (shown.shape, shown.dtype) == (image.shape, np.uint8)
        assert strength or np.array_equal(shown, image)


def test_unlabelled_frames_are_occluded_too_and_stay_unlabelled():
    sparse = replace(CLIP, reference={frame: CLIP.reference[frame] for frame in range(0, 24, 4)})
    clip = induce(sparse, Occlusion(Kind.FADE, frames=range(8, 14)))
    assert labels(clip) == "v???v???h???h???v???v???"
    assert not np.array_equal(clip.video.read(10), CLIP.video.read(10))


@pytest.mark.parametrize("kind", Kind)
def test_the_screen_around_the_scan_area_is_left_alone(kind):
    screen = ArrayVideo([np.pad(CLIP.video.read(i), 20, constant_values=7) for i in range(24)])
    reference = {i: replace(mask, x=mask.x + 20, y=mask.y + 20) for i, mask in CLIP.reference.items()}
    clip = induce(
        replace(CLIP, video=screen, reference=reference), Occlusion(kind), rectangle(20, 20, 180, 148)
    )
    plain = induce(CLIP, Occlusion(kind))
    assert np.array_equal(clip.video.read(12), np.pad(plain.video.read(12), 20, constant_values=7))
    assert np.array_equal(
        clip.reference[12].to_array(168, 200), np.pad(plain.reference[12].to_array(128, 160), 20)
    )


def test_by_default_the_occlusion_lies_on_the_longer_side_of_the_prompt():
    late = replace(CLIP, prompt=Prompt(16, box=CLIP.reference[16].box))
    assert labels(induce(late, Occlusion(Kind.LIFT))) == "v" * 4 + "h" * 8 + "v" * 12


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"ramp": 20}, "too short"),
        ({"frames": range(2, 6), "ramp": 2}, "reach its prompt"),
        ({"kind": "fog"}, "one of"),
    ],
)
def test_an_impossible_occlusion_is_refused(changes, cause):
    with pytest.raises(EmasamError, match=cause):
        induce(CLIP, Occlusion(**{"kind": Kind.FADE} | changes))
