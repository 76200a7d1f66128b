"""The network looks only where the picture calls for it, and nothing that a user can see depends on that."""

from dataclasses import replace

import pytest

import emasam
from emasam import ArrayVideo, Lesion, Listener, Prompt, Settings, load_model
from emasam.core.job import Visit
from emasam.core.masks import dice
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.simulation.occlusions import Look, bubbles
from emasam.tracking import pacing
from emasam.tracking import tracker as tracker_module

SETTINGS = Settings(quality="balanced", size=256)
CLIP = SimulatedClip(frames=20, width=400, height=300, seed=2002, ablation=False)
LOOK = Look.draw(CLIP.read(0), CLIP.truth(0), seed=1)
PLAIN = [CLIP.read(frame) for frame in range(20)]
COVERED = [
    bubbles(image, CLIP.truth(f), 1, LOOK.at(f)) if 5 <= f < 12 else image for f, image in enumerate(PLAIN)
]


@pytest.fixture(scope="module")
def follow():
    model = load_model(SETTINGS)

    def run(images, prompt=CLIP.prompt, settings=SETTINGS, **options):
        with emasam.track(ArrayVideo(images), prompt, settings, model=model, **options) as result:
            return list(result.outlines())

    run.model = model
    return run


def test_steady_video_is_examined_on_every_third_frame_at_no_cost_in_accuracy(follow):
    paced, every = follow(PLAIN), follow(PLAIN, settings=replace(SETTINGS, quality="best"))
    assert [outline.frame for outline in paced if outline.examined] == [*range(0, 20, 3), 19]
    assert all(outline.examined for outline in every)
    assert min(dice(ours.mask, theirs.mask) for ours, theirs in zip(paced, every, strict=True)) > 0.93


def test_a_frozen_picture_is_not_examined_again(follow):
    outlines = follow(PLAIN[:1] * 12)
    assert [outline.examined for outline in outlines] == [True] + [False] * 11
    assert dice(outlines[-1].mask, outlines[0].mask) > 0.97


def test_an_exit_and_a_return_are_found_to_the_frame_even_if_the_picture_gives_no_warning(
    follow, monkeypatch
):
    monkeypatch.setattr(pacing, "_CHANGE", 99)
    assert [outline.frame for outline in follow(COVERED) if not outline.mask] == list(range(5, 12))


def test_tracking_backward_gives_what_the_reversed_file_gives(follow):
    forward, backward = follow(COVERED), follow(COVERED[::-1], Prompt(19, box=CLIP.prompt.box))
    assert [(o.mask, o.confidence, o.expected) for o in forward] == [
        (o.mask, o.confidence, o.expected) for o in backward[::-1]
    ]


@pytest.mark.parametrize("stop", [5, 9, 15])
def test_a_resumed_run_gives_what_an_unbroken_one_gives(follow, tmp_path, monkeypatch, stop):
    class Stop(Listener):
        def progress(self, done, total):
            if done == stop:
                raise KeyboardInterrupt

    monkeypatch.setattr(tracker_module, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        follow(COVERED, out=tmp_path, listener=Stop())
    assert follow(COVERED, out=tmp_path) == follow(COVERED)


def test_a_range_that_ends_between_two_examined_frames_is_outlined_to_its_end(follow):
    assert [o.frame for o in follow(PLAIN, CLIP.prompt, frames=range(9)) if o.mask] == list(range(9))


def test_a_run_draws_each_frame_of_steady_video_once(follow):
    tracker = tracker_module.Tracker(follow.model, make_job(ArrayVideo(PLAIN), CLIP.prompt, SETTINGS))
    answers = tracker.run([Visit(frame, (1,)) for frame in range(20)], PLAIN.__getitem__)
    assert sorted(outline.frame for answer in answers for outline in answer.outlines) == list(range(20))


def test_starting_early_on_the_next_examined_frame_changes_nothing(follow, monkeypatch):
    lesions = [Lesion([CLIP.prompt]), Lesion([Prompt(1, box=(40, 180, 120, 240))])]
    in_turn = follow(COVERED, lesions)
    monkeypatch.setattr(follow.model.runtime, "works_ahead", True)
    assert follow(COVERED, lesions) == in_turn


def test_live_answers_never_revise(follow):
    tracker = tracker_module.Tracker(
        follow.model, make_job(ArrayVideo(COVERED), CLIP.prompt, SETTINGS), live=True
    )
    answers = [tracker.visit(Visit(frame, (1,)), image).outlines for frame, image in enumerate(COVERED[:14])]
    assert [[outline.frame for outline in answer] for answer in answers] == [[frame] for frame in range(14)]
    assert answers[9][0].expected
