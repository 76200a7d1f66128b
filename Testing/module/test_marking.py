"""Placing, moving, listing and undoing marks."""

import numpy as np
import pytest
import slicer

from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from support.clips import rectangle
from support.slicer_app import scenes
from support.slicer_app.scenes import centre
from support.slicer_app.stand_ins import dialogs


def markupsOnShow():
    nodes = slicer.util.getNodesByClass("vtkMRMLMarkupsNode")
    return {node.GetName(): count for node in nodes if (count := node.GetNumberOfDefinedControlPoints())}


def listed(user):
    marks = user.find("Marks")
    return [marks.item(row).text() for row in range(marks.property("count"))]


def test_a_click_outside_the_image_gives_a_message_and_one_inside_a_mask(user, video, sequence):
    user.view.node.SetFieldOfView(200, 150, 1)
    user.press("Include")
    user.click((-40, 100))
    assert "outside the 320×240 image" in user.read("Message")
    assert markupsOnShow() == {}

    user.click(centre(video.truth(0)))
    user.finish()
    assert user.read("Message") == ""
    assert scenes.dice(scenes.shownMask(user.logic, 0), video.truth(0)) > 0.7


def test_hovering_places_nothing(user, sequence):
    user.press("Include")
    user.view.hover(user.inWorld((100, 100)))
    user.press("Next frame")
    assert user.logic.marks.lesion.prompts == ()


def test_marks_show_only_on_their_own_frame_and_the_list_leads_back(user, video, sequence):
    user.set("Frame", 4)
    empty = user.view.render()
    user.set("Frame", 3)
    user.drawBox(video.truth(3).box)
    user.press("Exclude")
    user.click((20, 20))
    user.press("Exclude")
    assert markupsOnShow() == {"Box": 1, "Exclude": 1}
    assert listed(user) == ["Frame 3: box, 1 exclude"]

    user.finish()
    user.set("Frame", 4)
    assert markupsOnShow() == {}
    assert np.array_equal(user.view.render(), empty)
    user.pick("Marks", 0)
    assert user.logic.clip.frame == 3
    assert markupsOnShow() == {"Box": 1, "Exclude": 1}


def test_dragging_a_click_or_a_corner_moves_the_mark(user, sequence):
    user.logic.marks.setPoints(0, (100, 80, 160, 140), [(40, 40)])
    user.view.drag(user.inWorld((40, 40)), user.inWorld((130, 110)))
    user.finish()
    user.view.drag(user.inWorld((159.5, 139.5)), user.inWorld((179.5, 149.5)))
    user.finish()
    prompt = user.logic.marks.lesion.prompt_on(0)
    assert np.allclose(prompt.include, [(130, 110)], atol=1)
    assert np.allclose(prompt.box, (100, 80, 180, 150), atol=1)
    assert user.logic.result.outline(0).prompted


def test_deleting_a_click_in_the_view_removes_the_mark(user, sequence):
    user.logic.marks.setPoints(0, None, [(40, 40), (50, 50)])
    user.view.pressDelete(user.inWorld((40, 40)))
    user.finish()
    assert user.logic.marks.lesion.prompt_on(0).include == ((50, 50),)


def test_a_second_box_replaces_the_first(user, video, sequence):
    user.drawBox((10, 10, 60, 60))
    user.drawBox(video.prompt.box)
    assert np.allclose(user.logic.marks.lesion.prompt_on(0).box, video.prompt.box, atol=0.6)
    assert markupsOnShow() == {"Box": 1}


def test_a_correcting_click_starts_from_the_outline_and_undo_brings_that_back(user, tracked):
    before = tracked.result.outline(6)
    tracked.place(6, None, [centre(before.mask)])
    assert tracked.marks.lesion.prompt_on(6).mask == before.mask
    assert tracked.result.outline(6).prompted

    user.press("Undo")
    assert tracked.result.outline(6) == before
    assert tracked.track().total == 0


def test_a_click_far_from_a_wrong_outline_starts_afresh(tracked, video):
    tracked.tracking.add(Answer((Outline(1, 6, rectangle(260, 110, 300, 145), 1, State.VISIBLE),)))
    tracked.place(6, None, [centre(video.truth(6))])
    assert scenes.dice(scenes.shownMask(tracked, 6), video.truth(6)) > 0.8


def test_clearing_the_last_mark_takes_its_outlines_along_until_undone(tracked):
    before = list(tracked.result.outlines())
    tracked.marks.clear(0)
    assert not scenes.shownMask(tracked, 5)
    tracked.marks.undo()
    assert list(tracked.result.outlines()) == before


def test_removing_the_last_click_drops_a_borrowed_outline_but_not_a_painted_one(tracked):
    painted = rectangle(100, 100, 130, 120)
    tracked.marks.setMask(8, painted)
    for frame in (6, 8):
        tracked.marks.addClick(frame, (110, 110), include=False)
        tracked.marks.setPoints(frame, None)
    assert tracked.marks.lesion.prompt_on(6) is None
    assert scenes.shownMask(tracked, 8) == painted


def test_a_mark_outside_the_scan_area_sets_it_aside_until_the_mark_goes(logic, video):
    logic.open(scenes.addClip(np.pad(picture, 60) for picture in scenes.picturesOf(video)))
    area = logic.result.job.scan_area
    assert area
    logic.marks.addClick(0, (5, 5))
    assert logic.result.job.scan_area is None
    logic.marks.clear(0)
    assert logic.result.job.scan_area == area


def test_not_visible_empties_the_frame_and_clearing_it_tracks_it_again(user, tracked):
    user.set("Frame", 5)
    user.press("Not visible")
    tracked.track()
    assert not scenes.shownMask(tracked, 5)
    assert tracked.result.outline(5).state is State.HIDDEN
    assert listed(user) == ["Frame 0: box", "Frame 5: not visible"]

    user.press("Clear frame")
    tracked.track()
    assert scenes.shownMask(tracked, 5)


def test_a_name_and_a_colour_change_on_every_frame_and_nothing_is_tracked_again(user, tracked, answers):
    user.type("Lesion", "<b>=1+1")
    answers.append("#0000ff")
    user.press("Colour")
    for frame in range(10):
        item = tracked.tracking.mirror.output.GetNthDataNode(frame)
        segment = item.GetSegmentation().GetNthSegment(0)
        assert (segment.GetName(), segment.GetColor()) == ("<b>=1+1", (0, 0, 1))
    assert user.read("Status") == "<b>=1+1: 10 visible."
    assert tracked.track().total == 0


def test_removing_a_lesion_can_be_undone_with_its_outlines(user, tracked):
    before = list(tracked.result.outlines())
    user.press("Add lesion")
    user.choose("Lesion", "Lesion 1")
    user.press("Remove lesion")
    assert tracked.tracking.mirror.node.GetSegmentation().GetSegmentIDs() == ("EMASAMSegment_2",)

    user.press("Undo")
    assert list(tracked.result.outlines()) == before
    assert scenes.shownMask(tracked, 7) == before[7].mask
    assert tracked.result.runs()


def test_paint_opens_segment_editor_on_the_lesion_and_what_is_drawn_there_is_tracked(user, video, sequence):
    logic = user.logic
    user.press("Paint")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert dialogs.selectedModules == ["SegmentEditor"]
    assert editor.GetSegmentationNode() is logic.tracking.mirror.node
    assert (editor.GetSourceVolumeNode(), editor.GetSelectedSegmentID()) == (
        logic.clip.volume,
        "EMASAMSegment_1",
    )

    scenes.paint(logic, video.truth(0))
    logic.track()
    assert listed(user) == ["Frame 0: painted outline"]
    assert scenes.shownMask(logic, 0) == video.truth(0)
    assert scenes.dice(scenes.shownMask(logic, 9), video.truth(9)) > 0.8


def test_erasing_a_whole_outline_says_not_visible(drawn):
    drawn.clip.seek(4)
    scenes.paint(drawn, Mask())
    assert drawn.result.job.lesions[1].prompt_on(4).is_absence


def test_segment_editor_can_rename_a_lesion_and_add_segments_of_its_own(drawn):
    segmentation = drawn.tracking.mirror.node.GetSegmentation()
    segmentation.AddEmptySegment("Needle")
    segmentation.GetSegment("EMASAMSegment_1").SetName("Nodule")
    assert drawn.result.job.lesions[1].name == "Nodule"
    assert segmentation.GetSegment("Needle")
    drawn.clip.seek(9)
    assert drawn.tracking.mirror.node.GetSegmentation().GetNthSegment(0).GetName() == "Nodule"


@pytest.mark.parametrize(("key", "button"), [("B", "Box"), ("I", "Include"), ("X", "Exclude")])
def test_a_key_picks_its_tool(user, sequence, key, button):
    user.key(key)
    assert user.find(button).property("checked")
    user.key(key)
    assert not user.find(button).property("checked")


def test_keys_and_markups_stay_out_of_other_modules(user, sequence):
    user.logic.marks.setBox(1, (10, 10, 50, 50))
    assert user.key(".")
    assert markupsOnShow() == {"Box": 1}
    user.widget.exit()
    assert not user.key(".")
    assert markupsOnShow() == {}


def test_paint_leaves_segment_editor_on_the_selected_lesion_with_the_clip_as_its_source(user, sequence):
    user.press("Add lesion")
    user.press("Paint")
    editor = slicer.mrmlScene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")
    assert editor.GetSelectedSegmentID() == "EMASAMSegment_2"
    slicer.util.selectModule("SegmentEditor")
    assert editor.GetSourceVolumeNode() is user.logic.clip.volume
    assert dialogs.toolbarBrowser is user.logic.clip.browser


@pytest.mark.parametrize("button", ["Ruler", "Paint"])
def test_a_tool_brings_the_clip_back_after_another_image_was_loaded(user, sequence, button):
    other = slicer.mrmlScene.AddNode(scenes.volumeOf(np.zeros((1, 50, 50), np.uint8)))
    layers = user.view.logic.GetSliceCompositeNode()
    layers.SetBackgroundVolumeID(other.GetID())
    user.expand("Measure")
    user.press(button)
    assert layers.GetBackgroundVolumeID() == user.logic.clip.volume.GetID()


def test_a_segment_of_another_segmentation_becomes_a_mark_where_it_is_seen(user, sequence):
    assert not user.find("Use segment").isVisible()
    arrays = {"Blank": np.zeros((240, 320)), "Nodule": rectangle(100, 80, 160, 140).to_array(240, 320)}
    node = slicer.mrmlScene.AddNode(scenes.segmentationOf(arrays))
    node.SetName("Mine")
    node.SetAndObserveTransformNodeID(scenes.addTransform(scenes.rigid(0, (-2, 0, 0))).GetID())
    user.set("Frame", 3)
    user.press("Use segment")
    assert "nothing on frame 3" in user.read("Message")
    user.choose("Segment", "Nodule (Mine)")
    user.press("Use segment")
    assert user.logic.marks.lesion.prompt_on(3).mask == rectangle(110, 80, 170, 140)
