"""A scene that version 1.0.0 saved. Every later version must open it so."""

from dataclasses import replace

import emasam
from emasam.core.job import Answer
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Prompt
from emasam.core.settings import Settings
from emasam.core.video import VideoInfo
from emasam.store.runs import settings_to_load
from support.clips import rectangle
from support.data import ROOT
from support.slicer_app import scenes


def test_its_clip_marks_and_both_runs_come_back_up_to_date(user, logic):
    scenes.load(ROOT / "Testing" / "fixtures" / "1.0.0" / "scene.mrb")
    assert (user.read("Message"), user.read("Status")) == ("", "Knötchen: 5 visible, 1 hidden.")
    clip, job = logic.clip, logic.result.job
    assert (clip.name, clip.frame) == ("Simulated", 2)
    assert job.video == VideoInfo(6, 160, 128, 15.002, (0.3125, 0.3125))
    assert [clip.read(f).sum() for f in range(6)] == [1733410, 1724001, 1714384, 1704982, 1695993, 1688065]
    assert (job.settings.gamma, job.settings.model, logic.tracking.modelInfo.version) == (3, "tiny", "1.0.0")
    box, painted, absent = logic.marks.lesion.prompts
    assert (box, absent) == (Prompt(0, box=(64, 50, 104, 80)), Prompt.not_visible(5))
    assert (painted.frame, painted.mask.box, painted.mask.area) == (3, (66, 48, 105, 79), 928)

    shown = [scenes.shownMask(logic, frame) for frame in range(6)]
    assert shown == [outline.mask for outline in logic.result.outlines()]
    assert [(mask.box, mask.area) for mask in shown] == [
        ((65, 50, 104, 80), 922),
        ((65, 50, 104, 80), 902),
        ((66, 49, 104, 79), 895),
        ((66, 48, 105, 79), 928),
        ((67, 48, 106, 78), 914),
        ((0, 0, 0, 0), 0),
    ]
    copy = logic.workspace.run("copy").result
    assert [outline.mask.area for outline in copy.outlines()] == [922, 902, 895, 899, 884, 875]
    assert logic.result.pending().visits == copy.pending().visits == []


def test_one_with_default_settings_keeps_its_outlines_and_its_model_though_the_default_has_changed(
    user, logic
):
    scenes.load(ROOT / "Testing" / "fixtures" / "1.0.0" / "default-settings.mrb")
    assert (user.read("Message"), user.read("Status")) == ("", "Lesion 1: 4 visible, 2 not tracked.")
    assert logic.settings == Settings()
    logic.resetSettings()
    assert [scenes.shownMask(logic, frame).area for frame in range(6)] == [921, 916, 910, 918, 0, 0]
    assert logic.result.pending(range(4)).visits == []
    toLoad = settings_to_load(logic.result)
    assert (toLoad.model, toLoad.size) == ("small", 384)

    run = logic.tracking.edit().start_run(replace(logic.tracking.modelInfo, version=emasam.__version__))
    for visit in run.visits:  # which pass over the finished frames on their way
        run.add(Answer((Outline(1, visit.frame, rectangle(0, 0, 2, 5), 1, State.VISIBLE),)))
    assert [outline.mask.area for outline in logic.result.outlines()] == [921, 916, 910, 918, 10, 10]
