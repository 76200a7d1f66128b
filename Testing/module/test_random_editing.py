"""After any run of edits, the segments, the result and the timeline still agree."""

import random

import numpy as np
import pytest

from emasam.core.outlines import Outline, State
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.session.timeline import Timeline
from support.clips import rectangle
from support.slicer_app import scenes

FRAMES = 5


def actions(user, rng, scene):
    logic = user.logic

    def shape():
        x, y = rng.randrange(30), rng.randrange(20)
        return rectangle(x, y, x + rng.randint(1, 30), y + rng.randint(1, 20))

    def trackWithoutTheModel():
        for visit in logic.result.pending().visits:
            for label in visit.labels:
                isPrompted = logic.result.job.lesions[label].prompt_on(visit.frame) is not None
                scenes.addOutlines(logic, Outline(label, visit.frame, shape(), 1, State.VISIBLE, isPrompted))

    def saveAndReopen():
        scenes.load(scenes.saveAndClear(scene))
        logic.reopen()

    return [
        lambda: logic.clip.seek(rng.randrange(FRAMES)),
        lambda: logic.clip.seek(rng.randrange(FRAMES)),
        lambda: logic.marks.setBox(logic.clip.frame, shape().box),
        lambda: logic.marks.addClick(logic.clip.frame, shape().box[:2], rng.random() < 0.5),
        lambda: logic.marks.setNotVisible(logic.clip.frame),
        lambda: logic.marks.clear(logic.clip.frame),
        lambda: scenes.paint(logic, shape(), label=logic.marks.label, replace=rng.random() < 0.5),
        lambda: logic.marks.select(rng.choice(list(logic.marks.lesions))),
        lambda: logic.marks.rename(f"Lesion {rng.random()}"),
        lambda: logic.setSettings(gamma=rng.choice((2, 3))),
        *(
            lambda name=name: getattr(logic.marks, name)()
            for name in ("addLesion", "removeLesion", "undo", "undo", "redo", "accept", "unaccept")
        ),
        trackWithoutTheModel,
        saveAndReopen,
        user.settle,
    ]


@pytest.mark.parametrize(("isLong", "seed"), [(False, 1), (True, 2)])
def test_segments_result_and_timeline_agree(user, monkeypatch, tmp_path, isLong, seed):
    monkeypatch.setattr(sequences, "MAX_ITEMS", FRAMES - isLong)
    logic, rng = user.logic, random.Random(seed)
    logic.open(scenes.addClip(np.random.default_rng(seed).integers(50, 200, (FRAMES, 48, 64), np.uint8)))
    choices = actions(user, rng, tmp_path / "scene.mrb")
    for _ in range(6):
        for action in rng.choices(choices, k=15):
            action()
        user.settle()
        lesions = logic.result.job.lesions
        for label, lesion in lesions.items():
            assert np.array_equal(logic.tracking.timeline(label).status, Timeline(logic.result, label).status)
            for frame in range(FRAMES):
                shown, prompt = scenes.shownMask(logic, frame, label), lesion.prompt_on(frame)
                assert shown == logic.tracking.mask(frame, label)
                assert not prompt or prompt.has_points or shown == prompt.mask
        assert logic.result.job.lesions == lesions, "looking must change no mark"
