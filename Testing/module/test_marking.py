"""Placing, moving, listing and undoing marks."""

import numpy as np
import slicer

from emasam.core.masks import Mask, dice
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Prompt
from support.clips import rectangle
from support.slicer_app import scenes
from support.slicer_app.scenes import centre


def listed(user):
    marks = user.find("Marks")
    return [marks.item(row).text() for row in range(marks.property("count"))]


def test_a_correcting_click_starts_from_the_outline_and_undo_brings_that_back(user, tracked):
    everything, before = list(tracked.result.outlines()), tracked.result.outline(6)
    tracked.prompting.add(Prompt(6, include=[centre(before.mask)]))
    user.finish()
    assert tracked.review.timeline.isComplete
    assert tracked.marks.lesion.prompt_on(6).mask == before.mask
    assert tracked.result.outline(6).prompted

    corrected = list(tracked.result.outlines())
    assert corrected[7:] != everything[7:]
    user.press("Undo")
    assert list(tracked.result.outlines()) == everything
    assert tracked.track().total == 0
    user.press("Redo")
    assert [scenes.shownMask(tracked, frame) for frame in range(10)] == [one.mask for one in corrected]


def test_a_click_far_from_a_wrong_outline_starts_afresh(tracked, video):
    scenes.addOutlines(tracked, Outline(1, 6, rectangle(260, 110, 300, 145), 1, State.VISIBLE))
    tracked.prompting.add(Prompt(6, include=[centre(video.truth(6))]))
    tracked.runner.task.wait()
    assert dice(scenes.shownMask(tracked, 6), video.truth(6)) > 0.8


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
        tracked.marks.removePoints(frame)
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
    user.finish()
    assert not scenes.shownMask(tracked, 5)
    assert tracked.result.outline(5).state is State.HIDDEN
    assert listed(user) == ["0: box", "5: not visible"]

    user.press("Clear")
    user.finish()
    assert scenes.shownMask(tracked, 5)


def test_a_name_and_a_colour_change_on_every_frame_and_nothing_is_tracked_again(user, tracked, answers):
    user.type("Lesion", "<b>=1+1")
    answers.append("#0000ff")
    user.press("Colour")
    for frame in range(10):
        item = tracked.tracking.segments.output.GetNthDataNode(frame)
        segment = item.GetSegmentation().GetNthSegment(0)
        assert (segment.GetName(), segment.GetColor()) == ("<b>=1+1", (0, 0, 1))
    assert user.read("Status").startswith("<b>=1+1: 10 visible.")
    assert tracked.track().total == 0


def test_removing_a_lesion_can_be_undone_with_its_outlines(user, tracked):
    before = list(tracked.result.outlines())
    user.press("Add lesion")
    user.choose("Lesion", "Lesion 1")
    user.press("Remove lesion")
    assert tracked.tracking.segments.node.GetSegmentation().GetSegmentIDs() == ("EMASAMSegment_2",)

    user.press("Undo")
    assert list(tracked.result.outlines()) == before
    assert scenes.shownMask(tracked, 7) == before[7].mask
    assert tracked.result.runs()


def test_reading_changes_nothing_and_the_next_edit_comes_after_what_was_painted(drawn):
    painted, revision = rectangle(10, 10, 30, 30), drawn.tracking.revision
    scenes.paint(drawn, painted)
    assert drawn.result.outline(0).mask != painted
    assert drawn.tracking.revision == revision
    drawn.marks.setNotVisible(0)
    drawn.marks.undo()
    assert drawn.result.outline(0).mask == painted


def test_erasing_a_whole_outline_says_not_visible(user, drawn):
    drawn.clip.seek(4)
    scenes.paint(drawn, Mask())
    user.settle()
    assert drawn.result.job.lesions[1].prompt_on(4).is_absence


def test_segment_editor_can_rename_a_lesion_and_add_segments_of_its_own(user, drawn):
    segmentation = drawn.tracking.segments.node.GetSegmentation()
    segmentation.AddEmptySegment("Needle")
    segmentation.GetSegment("EMASAMSegment_1").SetName("Nodule")
    user.settle()
    assert drawn.result.job.lesions[1].name == "Nodule"
    assert segmentation.GetSegment("Needle")
    drawn.clip.seek(9)
    assert drawn.tracking.segments.node.GetSegmentation().GetNthSegment(0).GetName() == "Nodule"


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
