"""Marking with the mouse, and correcting in one act."""

import numpy as np

from emasam.core.masks import dice
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Prompt
from support.application import clips
from support.application.clips import VESSEL, VIDEO, centre, masks, prompts
from support.clips import rectangle

BOX, MIDDLE = VIDEO.prompt.box, centre(VIDEO.prompt.box)


def test_a_box_is_one_stroke_and_its_corners_and_clicks_can_be_moved_and_deleted(app):
    clips.openSample(app)
    assert app.get("Box", "checked")
    app.click(MIDDLE)
    assert "drag around the lesion" in app.read("Message")
    app.drag((10, 10), (60, 60))
    app.drawBox(BOX)
    assert app.read("Message") == ""
    assert np.allclose(prompts(app)[0].box, BOX, atol=0.6)
    assert dice(masks(app)[0], VIDEO.truth(0)) > 0.8

    app.press("Exclude")
    app.click((40, 40), (80, 40))
    app.drag((40, 40), (40, 80))
    app.drag(np.subtract(BOX[2:], 0.5), np.add(BOX[2:], 4.5))
    app.hover((80, 40))
    app.key("Delete")
    app.finish()
    (prompt,) = prompts(app)
    assert np.allclose(prompt.exclude, [(40, 80)], atol=0.6)
    assert np.allclose(prompt.box, np.add(BOX, (0, 0, 5, 5)), atol=0.6)
    assert app.run("len(logic.result.timeline())") == 1


def test_a_tool_keeps_its_meaning_on_a_frame_that_has_other_marks(app):
    clips.openSample(app)
    app.run("logic.marks.setPrompt(prompt)", prompt=Prompt(1, BOX, exclude=[(30, 30)]))
    app.press("Include")
    app.key("period")
    app.click(MIDDLE)
    app.press("Box")
    app.key("comma", "period")
    app.drag((100, 80), (220, 170))
    app.finish()
    (prompt,) = prompts(app)
    assert (prompt.exclude, len(prompt.include)) == (((30, 30),), 1)
    assert np.allclose(prompt.box, (100.5, 80.5, 220.5, 170.5), atol=0.6)

    app.key("Escape")
    app.click((200, 200))
    assert prompts(app) == (prompt,)
    assert not app.run("slicer.util.getNodesByClass('vtkMRMLMarkupsNode')")


def test_lasso_and_scribble_outline_the_lesion(app):
    clips.openSample(app)
    x0, y0, x1, y1 = np.add(BOX, (-3, -3, 3, 3))
    app.key("4")
    app.drag((x0, y0), (x1, y0), (x1, y1), (x0, y1))
    app.finish()
    assert prompts(app)[0].lasso
    assert dice(masks(app)[0], VIDEO.truth(0)) > 0.75

    app.key("ctrl+z", "5")
    app.drag(np.subtract(MIDDLE, (13, 0)), np.add(MIDDLE, (13, 0)))
    app.screen.send("keydown", "shift")
    app.drag((30, 30), (60, 30))
    app.screen.send("keyup", "shift")
    app.finish()
    (prompt,) = prompts(app)
    assert (len(prompt.include), len(prompt.exclude), prompt.lasso) == (3, 3, ())
    assert dice(masks(app)[0], VIDEO.truth(0)) > 0.7


def test_the_brush_paints_and_erases_without_leaving_the_module(app):
    clips.openSample(app)
    assert not app.isVisible("Brush size")
    app.press("Brush")
    app.type("Brush size", 11)
    app.drag((50, 50), (100, 50))
    assert masks(app)[0].box == (45, 45, 106, 56)
    app.press("Erase")
    app.drag((100, 30), (100, 70))
    app.press("Erase")
    assert masks(app)[0].box == (45, 45, 95, 56)
    red, green, _ = app.colorAt((70, 50))
    assert green > red + 15
    app.key("ctrl+z")
    assert masks(app)[0].box == (45, 45, 106, 56)
    app.type("Brush size", 12)


def test_a_bad_stretch_is_mended_in_two_actions_and_one_undo_brings_it_back(app):
    clips.openTracked(app)
    clips.addOutlines(app, *(Outline(1, f, rectangle(*VESSEL), 0.6, State.UNCERTAIN) for f in range(4, 12)))
    before = masks(app)

    app.press("Timeline", across=0.6)
    frame = app.run("logic.clip.frame")
    app.drag(VIDEO.truth(frame).box[:2], VIDEO.truth(frame).box[2:])
    app.finish()
    mended = masks(app)
    assert 4 < frame < 11
    assert min(dice(mask, VIDEO.truth(f)) for f, mask in enumerate(mended)) > 0.8
    assert app.run("logic.clip.frame") == frame

    app.key("ctrl+z")
    assert masks(app) == before
    app.key("ctrl+y")
    assert masks(app) == mended


def test_uncertain_and_expected_outlines_look_like_no_other(app):
    clips.openSample(app)
    truth = VIDEO.truth(0)
    app.run("logic.marks.setMask(0, truth)", truth=truth)
    clips.addOutlines(
        app,
        Outline(1, 1, truth, 0.6, State.UNCERTAIN),
        Outline(1, 2, rectangle(0, 0, 0, 0), 0.1, State.HIDDEN, expected=truth, expected_margin=6),
    )
    seen = []
    for _ in range(4):
        red, green, _ = app.colorAt(MIDDLE)
        seen.append((green > red + 15, *(clips.countColor(app, c) > 100 for c in ("#f0a818", "#e6a8ff"))))
        app.key("period")
    assert seen == [(True, False, False), (True, True, False), (False, False, True), (False, False, False)]


def test_an_ambiguous_first_outline_says_so_before_tracking(app):
    clips.openSample(app)
    app.run("logic.marks.addClick(0, point)", point=MIDDLE)
    clips.addOutlines(app, Outline(1, 0, VIDEO.truth(0), 0.6, State.UNCERTAIN, prompted=True))
    assert "more than one thing" in app.read("Status")


def test_the_outline_shows_while_a_box_is_held_still_and_nothing_is_stored_until_it_is_let_go(app):
    clips.openSample(app)
    app.hover(BOX[:2])
    app.finish()
    app.screen.send("mousedown", 1, "mousemove", *app.placeOf(BOX[2:]))
    app.waitUntil("bool(logic.review.preview.mask)")
    held, shown = (
        app.run("logic.review.preview.mask"),
        clips.countColor(app, app.run("logic.marks.lesion.color")),
    )
    stored = prompts(app), app.run("logic.marks.canUndo")
    app.screen.send("mouseup", 1)
    app.finish()
    assert shown > 100
    assert stored == ((), False)
    assert masks(app)[0] == held


def test_the_tools_work_in_any_view_that_shows_the_clip(app):
    clips.openSample(app)
    app.run(
        """
        views = slicer.app.layoutManager()
        views.setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutSideBySideView)
        yellow = views.sliceWidget("Yellow")
        yellow.mrmlSliceCompositeNode().SetBackgroundVolumeID(logic.clip.volume.GetID())
        yellow.sliceLogic().RotateSliceToLowestVolumeAxes()
        yellow.sliceLogic().FitSliceToBackground()
        """
    )
    app.settle()
    app.drag(np.subtract(BOX[:2], 0.5), np.subtract(BOX[2:], 0.5), view="Yellow")
    app.finish()
    assert np.allclose(prompts(app)[0].box, BOX, atol=1)
    assert dice(masks(app)[0], VIDEO.truth(0)) > 0.8
    for view in ("Red", "Yellow"):
        assert clips.countColor(app, "#ffe14d", f"views.sliceWidget('{view}').sliceView()") > 50


def test_a_correction_leaves_painted_and_accepted_outlines_alone(app):
    clips.openTracked(app)
    wrong = rectangle(*VESSEL)
    clips.addOutlines(app, *(Outline(1, f, wrong, 0.6, State.UNCERTAIN) for f in range(2, 12)))
    app.run(
        "logic.marks.accept(range(3, 5)); logic.marks.accept(9); logic.marks.setMask(11, wrong)", wrong=wrong
    )
    app.type("Frame", 7)
    app.drawBox(VIDEO.truth(7).box)
    after = masks(app)
    assert [frame for frame in range(3, 12) if after[frame] == wrong] == [3, 4, 9, 11]
    assert min(dice(after[frame], VIDEO.truth(frame)) for frame in (5, 6, 7, 8)) > 0.8
