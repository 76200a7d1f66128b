"""References."""

import numpy as np
import pytest
import slicer

from emasam.core.errors import EmasamError
from emasam.core.outlines import Outline, State
from support.clips import rectangle, save, simulated
from support.slicer_app import scenes


def truth(video, frame):
    return video.truth(frame).to_array(240, 320)


def ious(scores):
    return {row.frame: round(row.iou, 2) for row in scores.comparison.rows}


def test_a_sparse_reference_in_its_own_browser_is_paired_by_index_value(user, exact, video):
    items = {
        frame: scenes.segmentationOf({"Vessel": truth(video, 0)[::-1, ::-1], "Nodule": truth(video, frame)})
        for frame in (2, 8)
    }
    items[5] = scenes.segmentationOf({"Nodule": np.zeros((240, 320))})
    items[6] = slicer.vtkMRMLSegmentationNode()
    scenes.addSequence(items, "Expert")
    user.expand("Compare")
    user.choose("Reference", "Expert")
    user.choose("Reference part", "Nodule")
    user.press("Compare")
    table = slicer.util.getNode("Clip Lesion 1 scores")
    assert (scenes.column(table, "Frame"), scenes.column(table, "IoU")) == ([2, 5, 8], [1, 0, 1])
    user.press("Worst frame")
    assert exact.clip.frame == 5


def test_a_labelmap_reference_on_another_grid_is_resampled(exact, video):
    finer = scenes.DICOM @ [[0.5, 0, 0, -0.25], [0, 0.5, 0, -0.25], [0, 0, 1, 0], [0, 0, 0, 1]]
    labels = {f: np.kron(truth(video, f), np.full((1, 2, 2), 3, np.uint8)) for f in (1, 9)}
    items = {f: scenes.volumeOf(array, finer, "vtkMRMLLabelMapVolumeNode") for f, array in labels.items()}
    assert ious(exact.compare(scenes.addSequence(items, "Labels")[0])) == {1: 1, 9: 1}


@pytest.mark.parametrize("moved", ["clip", "reference", "clip on each frame"])
def test_scores_follow_transforms(exact, video, moved):
    def pose(frame):
        return scenes.rigid(20, (7, frame * (moved == "clip on each frame"), 3), (1, 1, 1))

    def placed(frame):
        return (np.linalg.inv(pose(frame)) if moved == "reference" else pose(frame)) @ scenes.DICOM

    items = {frame: scenes.segmentationOf({"Nodule": truth(video, frame)}, placed(frame)) for frame in (3, 9)}
    reference, browser = scenes.addSequence(items, "Expert")
    assert max(ious(exact.compare(reference)).values()) < 0.2

    poses, _ = scenes.addSequence(
        {f: scenes.addTransform(pose(f)) for f in range(10)}, "Poses", exact.clip.browser
    )
    node = browser.GetProxyNode(reference) if moved == "reference" else exact.clip.volume
    node.SetAndObserveTransformNodeID(exact.clip.browser.GetProxyNode(poses).GetID())
    assert ious(exact.compare(reference)) == {3: 1, 9: 1}


def test_a_reference_whose_index_cannot_be_paired_is_refused(exact, video):
    reference, _ = scenes.addSequence({2: scenes.segmentationOf({"Nodule": truth(video, 2)})}, "Expert")
    reference.SetIndexUnit("")
    with pytest.raises(EmasamError, match="Expert cannot be paired"):
        exact.compare(reference)


def test_a_kept_copy_is_a_reference_and_both_outlines_and_the_spike_show(user, exact, video):
    user.expand("Compare")
    user.press("Keep a copy")
    scenes.addOutlines(exact, Outline(1, 5, rectangle(10, 10, 50, 50), 1, State.VISIBLE))
    user.press("Compare")
    assert scenes.column(slicer.util.getNode("Clip spikes"), "Frame") == [5]

    user.press("Worst frame")
    x, y = video.truth(5).box[0], scenes.centre(video.truth(5))[1]

    def brightest():
        return max(user.colorAt((x + shift, y)).min() for shift in (-1, -0.5, 0, 0.5, 1))

    assert brightest() > 240
    assert user.colorAt((9.75, 30))[1] > user.colorAt((9.75, 30))[0] + 15
    user.press("Hide")
    assert brightest() < 240


def test_another_clips_outlines_are_a_reference_only_once_they_are_chosen(user, exact, video):
    exact.open(scenes.addClip(scenes.picturesOf(video)[::-1], "Other"))
    exact.marks.setMask(0, video.truth(0))
    user.expand("Compare")
    assert "Choose a reference" in user.whyDisabled("Compare")
    user.choose("Reference", "Clip lesions")
    assert user.find("Compare").isEnabled()


def test_the_reference_part_follows_the_selected_lesion(user, exact):
    exact.marks.addLesion("Cyst")
    exact.marks.setMask(2, rectangle(5, 5, 20, 20))
    user.expand("Compare")
    user.press("Keep a copy")
    for lesion in ("Lesion 1", "Cyst"):
        user.choose("Lesion", lesion)
        assert user.find("Reference part").property("currentText") == lesion


def test_using_outlines_that_are_out_of_date_gives_a_notice(user, exact):
    exact.marks.setNotVisible(7)
    exact.measure()
    assert user.read("Message").startswith("2 of these outlines are out of date.")


def test_masks_on_disk_are_matched_to_an_excerpts_frames(logic, tmp_path):
    clip = simulated()
    folder = save(clip, tmp_path / "clip", first_number=1)
    logic.importVideo(folder, slice(3, None, 4))
    scenes.addOutlines(logic, *(Outline(1, f, clip.reference[3 + 4 * f], 1, State.VISIBLE) for f in range(3)))
    assert ious(logic.compare(folder)) == {0: 1, 1: 1, 2: 1}


def test_scores_follow_an_edited_reference_and_not_the_frame_on_show(user, exact, video):
    items = {frame: scenes.segmentationOf({"Nodule": truth(video, frame)}) for frame in (2, 8)}
    reference, _ = scenes.addSequence(items, "Expert", exact.clip.browser)
    exact.compare(reference)
    for frame in range(10):
        exact.clip.seek(frame)
    assert not exact.comparing.isOutOfDate
    reference.SetDataNodeAtValue(
        scenes.segmentationOf({"Nodule": np.zeros((240, 320))}), exact.clip.indexValues[8]
    )
    exact.comparing.renewIfQuick()
    assert (ious(exact.comparing.scores), exact.comparing.isOutOfDate) == ({2: 1, 8: 0}, False)


def test_a_sequence_with_several_labels_is_not_compared_until_one_is_chosen(user, exact, video):
    item = scenes.segmentationOf({"Vessel": truth(video, 0)[::-1, ::-1], "Nodule": truth(video, 2)})
    scenes.addSequence({2: item}, "Expert")
    user.expand("Compare")
    assert user.find("Reference part").property("currentText") == "Which label?"
    assert not user.find("Compare").property("enabled")


def test_the_scores_of_a_removed_lesion_go_with_it(exact, video):
    exact.marks.addLesion("Cyst")
    exact.marks.select(1)
    exact.compare(scenes.addSequence({2: scenes.segmentationOf({"Nodule": truth(video, 2)})}, "Expert")[0])
    exact.tracking.edit().remove_lesion(1)
    assert (exact.comparing.scores, exact.workspace.reference) == (None, None)
