"""Tracking: its direction, stopping and resuming, corrections, and what goes wrong on the way."""

import json
from itertools import cycle

import numpy as np
import psutil
import pytest
import slicer

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.masks import dice
from emasam.core.prompts import Prompt
from emasam.simulation import SimulatedClip
from support.clips import rectangle
from support.slicer_app import scenes
from support.slicer_app.pausing import pausedRun
from support.slicer_app.user import waitUntil


def trackedFrames(logic, label=1):
    return [frame for frame, _, _ in logic.result.timeline(label)]


def recordOrder(run):
    order = []
    run.advanced.connect(order.append)
    run.wait()
    return order


def startAndDo(logic, action, after=3):
    """Do something to a run once `after` frames are in."""
    with pausedRun(logic, after) as run:
        action()
    waitUntil(lambda: not run.isActive)
    return run


@pytest.fixture
def boxed(logic, video, sequence):
    logic.marks.setBox(0, video.prompt.box)
    return logic


@pytest.mark.parametrize(
    ("turns", "followed"), [([True], [5, 6, 7, 8, 9, 3, 2, 1, 0]), ([False, False, True], [6, 9, 1])]
)
def test_a_mark_mid_clip_is_tracked_outward_both_ways_and_the_view_returns(
    logic, video, sequence, monkeypatch, turns, followed
):
    monkeypatch.setattr(logic.runner.drawingPace, "takeTurn", cycle(turns).__next__)
    logic.clip.seek(4)
    logic.marks.setBox(4, video.truth(4).box)
    shown = []
    logic.clip.stepped.connect(lambda: shown.append(logic.clip.frame))
    assert recordOrder(logic.track(wait=False)) == [4, 5, 6, 7, 8, 9, 3, 2, 1, 0]
    assert shown == [*followed, 4]
    assert logic.clip.frame == 4
    assert all(dice(scenes.shownMask(logic, frame), video.truth(frame)) > 0.8 for frame in (0, 9))


def test_a_selected_range_is_tracked_alone(user, video, sequence):
    user.logic.marks.setBox(5, video.truth(5).box)
    user.logic.review.select(range(3, 7))
    user.press("Track")
    user.finish()
    assert trackedFrames(user.logic) == [3, 4, 5, 6]


def test_a_run_leaves_the_view_alone_once_the_user_has_moved_it(boxed, monkeypatch):
    monkeypatch.setattr(boxed.runner.drawingPace, "takeTurn", lambda: True)
    startAndDo(boxed, lambda: boxed.clip.seek(9), after=2)
    assert boxed.clip.frame == 9


@pytest.mark.parametrize(("frame", "after"), [(1, 3), (9, 1)])
def test_a_correction_during_a_run_lets_it_go_on(boxed, video, frame, after):
    startAndDo(boxed, lambda: boxed.review.prompting.paint(frame, video.truth(frame)), after)
    boxed.runner.task.wait()
    assert boxed.review.timeline.isComplete


def test_a_first_mark_outlines_only_its_own_frame_and_lesion(boxed, video):
    boxed.marks.addLesion()
    boxed.prompting.add(Prompt(6, video.truth(6).box))
    boxed.runner.task.wait()
    assert (trackedFrames(boxed, 1), trackedFrames(boxed, 2)) == ([], [6])


def test_a_correction_stays_and_is_followed_on_both_sides_up_to_accepted_frames(logic):
    video = SimulatedClip(frames=19, width=320, height=240, ablation=False)
    logic.open(scenes.addClip(scenes.picturesOf(video)))
    logic.marks.setBox(0, video.prompt.box)
    logic.track()
    logic.marks.accept(range(13))
    before = list(logic.result.outlines())
    logic.clip.seek(15)
    vessel = rectangle(255, 105, 295, 150)
    scenes.paint(logic, vessel)

    assert recordOrder(logic.track(wait=False)) == [15, 16, 17, 18, 14, 13]
    assert scenes.shownMask(logic, 15) == vessel
    assert list(logic.result.outlines())[:13] == before[:13]
    assert dice(scenes.shownMask(logic, 17), vessel) > 0.5


def test_a_second_overlapping_lesion_changes_nothing_of_the_first(tracked, video):
    first = [scenes.shownMask(tracked, frame) for frame in range(10)]
    tracked.marks.addLesion()
    tracked.marks.setBox(0, np.add(video.prompt.box, (-2, -2, 2, 2)).tolist())
    tracked.track()
    assert [scenes.shownMask(tracked, frame) for frame in range(10)] == first
    assert dice(scenes.shownMask(tracked, 9, label=2), first[9]) > 0.7


def test_scrubbing_adds_no_item_and_repeats_no_mask(boxed):
    boxed.track(range(4))
    shown = [scenes.shownMask(boxed, frame) for frame in (*range(10), *range(9, -1, -1))]
    assert boxed.tracking.segments.output.GetNumberOfDataNodes() == 10
    assert [bool(mask) for mask in shown[:10]] == [True] * 4 + [False] * 6
    assert shown[:10] == shown[:9:-1]
    assert len(boxed.result.job.lesions[1].prompts) == 1


def test_stop_keeps_what_is_done_and_going_on_gives_the_same_as_one_run(user, boxed):
    run = startAndDo(boxed, lambda: user.press("Track"))
    assert trackedFrames(boxed) == list(range(run.done))
    boxed.track()
    resumed = list(boxed.result.outlines())

    box = boxed.marks.lesion.origin.box
    boxed.marks.removeLesion()
    boxed.marks.setBox(0, box)
    assert boxed.track().total == 10
    assert list(boxed.result.outlines()) == resumed


def test_painting_during_a_run_stops_it_and_is_not_overwritten(boxed):
    painted = rectangle(10, 10, 30, 30)

    def paintAhead():
        boxed.clip.seek(boxed.runner.run.done)
        scenes.paint(boxed, painted)

    run = startAndDo(boxed, paintAhead)
    assert not run.isComplete
    assert scenes.shownMask(boxed, run.done) == painted


def test_a_new_setting_outdates_the_outlines_and_is_recorded_with_them(user, tracked):
    user.set("gamma", 5.0)
    assert user.read("Status").startswith("Lesion 1: 10 out of date.")
    tracked.track()
    (run,) = tracked.result.runs()
    assert (run.settings.gamma, run.engine.model, run.engine.size) == (5.0, "tiny", 256)
    (recorded,) = json.loads(tracked.tracking.segments.output.GetAttribute("EMASAMSegment.Runs"))
    assert (recorded["settings"]["gamma"], recorded["engine"]["version"]) == (5.0, __version__)
    user.press("Reset settings")
    assert user.find("gamma").property("value") == tracked.settings.gamma == 2.0


def test_a_model_and_size_from_the_command_line_yield_to_a_quality_and_to_reset(user, sequence):
    user.choose("quality", "fast")
    assert (user.logic.settings.model, user.logic.settings.size) == (None, None)
    user.logic.setSettings(quality="auto", model="/tuned.safetensors", precision="int8")
    user.press("Reset settings")
    assert (user.logic.settings.model, user.logic.settings.precision) == ("/tuned.safetensors", "auto")


def test_another_clip_gets_its_own_output_even_mid_run(user, boxed, video, sequence):
    first = boxed.tracking
    scenes.addClip(scenes.picturesOf(video), "Other")
    run = startAndDo(boxed, lambda: user.choose("Clip", "Other"))
    user.finish()
    assert trackedFrames(boxed) == []
    assert not any(scenes.shownMask(boxed, frame) for frame in range(10))
    assert not first.segments.node.GetDisplayVisibility()

    user.choose("Clip", "Clip")
    assert trackedFrames(boxed) == list(range(run.done))


@pytest.mark.parametrize("part", ["node", "volume", "browser"])
def test_deleting_the_input_mid_run_gives_a_message_and_keeps_finished_frames(
    user, boxed, video, sequence, part
):
    output = boxed.tracking.segments.output
    startAndDo(boxed, lambda: slicer.mrmlScene.RemoveNode(getattr(boxed.clip, part)))
    assert "was deleted. Tracking stopped." in user.read("Message")
    kept = output.GetNthDataNode(2).GetSegmentation().GetNthSegment(0).GetRepresentation("Binary labelmap")
    assert kept.GetScalarRange() == (0, 1)

    boxed.open(scenes.addClip(scenes.picturesOf(video), "Other") if part == "node" else sequence)
    boxed.marks.setBox(0, video.prompt.box)
    assert boxed.track(range(5)).isComplete
    assert scenes.shownMask(boxed, 4)


def test_closing_the_scene_mid_run_gives_a_message_and_the_next_run_works(user, boxed, video):
    startAndDo(boxed, slicer.mrmlScene.Clear)
    assert user.read("Message") == "The scene was closed. Tracking stopped."
    assert user.choices("Clip") == ["Choose a clip…"]

    boxed.open(scenes.addClip(scenes.picturesOf(video)))
    boxed.marks.setBox(0, video.prompt.box)
    assert boxed.track(range(2)).done == 2


def test_killing_the_worker_mid_run_gives_a_message_and_the_next_run_finishes(user, boxed):
    with pausedRun(boxed, after=3) as run:
        psutil.Process(boxed.runner.worker.processId).kill()
        waitUntil(lambda: not run.isActive)
    assert user.read("Message").startswith("The worker stopped unexpectedly.")
    assert trackedFrames(boxed) == list(range(run.done))
    boxed.track()
    assert len(trackedFrames(boxed)) == 10


def test_a_gpu_that_fails_gives_a_message_and_the_run_goes_on_on_the_cpu(user, boxed):
    boxed.setSettings(device="cuda")
    boxed.track(range(2))
    if boxed.result.runs()[0].engine.device == "cuda":
        pytest.skip("this machine's GPU works")
    assert "so the CPU is used" in user.read("Message")
    assert trackedFrames(boxed) == [0, 1]


def test_the_console_gets_errors_raised(logic, video):
    with pytest.raises(EmasamError, match="Choose a clip first"):
        logic.track()
    logic.open(scenes.addClip(scenes.picturesOf(video)))
    with pytest.raises(EmasamError, match="Mark the lesion first"):
        logic.track()
    logic.marks.setBox(0, video.prompt.box)
    with pytest.raises(EmasamError, match="from 0 to 9"):
        logic.track(range(5, 11))


def test_two_logics_share_one_clips_work(tracked, sequence):
    second = type(tracked)()
    second.open(tracked.clip.volume)
    second.marks.setNotVisible(3)
    second.close()
    assert tracked.marks.lesion.prompt_on(3).is_absence
