"""A scene that version 1.1.0 saved in the Slicer application. Every later version must open it so."""

from emasam.core.calipers import Caliper, Diameter
from emasam.core.prompts import Prompt
from emasam.core.settings import Settings
from EMASAMSegmentLib.session import follow_up
from support.data import ROOT
from support.slicer_app import scenes

AREAS = [937, 915, 939, 915, 923, 902, 0, 0, 0, 0, 0, 908, 907, 0]


def test_its_outlines_measurements_copy_and_history_come_back(user, logic):
    scenes.load(ROOT / "Testing" / "fixtures" / "1.1.0" / "scene.mrb")
    assert (user.read("Message"), user.read("Status")) == ("", "Knötchen: 2 accepted, 6 visible, 6 hidden.")
    assert (logic.clip.name, logic.clip.frame, logic.settings) == ("Simulated", 1, Settings())
    assert (logic.tracking.modelInfo.model, logic.tracking.modelInfo.version) == ("ultrasound", "1.1.0")
    assert logic.result.job.video.spacing_mm == (0.3125, 0.3125)
    assert follow_up.visitOf(logic.clip.node) == ("P1", "2026-01-15")
    box, painted, absent = logic.marks.lesion.prompts
    assert (box, painted.frame, absent) == (Prompt(0, (64, 50, 104, 80)), 2, Prompt.not_visible(13))

    assert [scenes.shownMask(logic, frame).area for frame in range(14)] == AREAS
    expected = {one.frame: one.expected.area for one in logic.result.outlines() if one.expected}
    assert expected == {6: 949, 7: 908, 8: 908, 9: 908, 10: 908}
    copy = logic.workspace.run("copy").result
    assert [outline.mask.area for outline in copy.outlines()] == AREAS
    assert logic.result.pending().visits == copy.pending().visits == []

    assert logic.marks.lesion.measuring.calipers == (
        (0, Diameter.LONGEST, Caliper((64, 65), (104, 65), True)),
    )
    logic.marks.undo()
    assert logic.marks.lesion.measuring.calipers == ()
