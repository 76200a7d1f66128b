"""References, exports, and results that come back in."""

import csv

import numpy as np
import pytest
import slicer
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion, Prompt
from emasam.datasets.clips import open_clip
from emasam.exporting.exports import FORMATS
from emasam.io.prompts_file import read_prompts
from emasam.store.result import Result
from support.clips import rectangle, save, simulated
from support.command import emasam
from support.slicer_app import scenes
from support.slicer_app.stand_ins import dialogs


@pytest.fixture
def exact(logic, video, sequence):
    """As if tracking from a mark on frame 0 had been perfect."""
    logic.marks.setMask(0, video.truth(0))
    scenes.addOutlines(logic, *(Outline(1, f, video.truth(f), 1, State.VISIBLE) for f in range(1, 10)))
    return logic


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


def test_export_writes_every_frame_where_the_clip_lies(user, exact, video, answers, tmp_path):
    user.expand("Export")
    user.press("nrrd")
    answers.append(tmp_path)
    user.press("Export")
    user.press("nrrd")
    assert dialogs.questions == []
    for frame in range(10):
        assert np.array_equal(
            np.array(Image.open(tmp_path / "masks" / f"{frame:05}.png")) > 0, truth(video, frame)
        )
    with (tmp_path / "frames.csv").open() as table:
        assert [row["seconds"] for row in csv.DictReader(table)][3:5] == ["0.3", "1.4"]
    assert read_prompts(tmp_path / "prompts.json") == exact.marks.lesions

    labels = slicer.modules.volumes.logic().AddArchetypeVolume(str(tmp_path / "labels.nrrd"), "Labels", 1)
    assert labels.GetSpacing()[:2] == pytest.approx((0.2, 0.2))
    assert np.array_equal(slicer.util.arrayFromVolume(labels)[7] > 0, truth(video, 7))


def test_every_format_but_dicom_is_written_from_a_sequence_beside_a_blank_lesion(exact, tmp_path):
    exact.marks.addLesion()
    formats = [name for name in FORMATS if name != "dicom-seg"]
    exact.export(tmp_path, formats)
    assert all((tmp_path / FORMATS[name].name).exists() for name in formats)
    assert list(read_prompts(tmp_path / "prompts.json")) == [1]
    with pytest.raises(EmasamError, match="DICOM"):
        exact.export(tmp_path / "more", ["dicom-seg"])


def test_export_asks_before_it_writes_an_unfinished_result_or_replaces_one(user, exact, answers, tmp_path):
    exact.export(tmp_path)
    with pytest.raises(EmasamError, match="already holds a result"):
        exact.export(tmp_path)
    user.expand("Export")
    dialogs.agree = False
    answers.append(tmp_path)
    user.press("Export")
    exact.marks.setNotVisible(7)
    user.press("Export")
    assert "Replace the result" in dialogs.questions[0]
    assert "2 frames are not tracked, or out of date" in dialogs.questions[1]
    assert not (tmp_path / "masks").exists()


def test_the_training_export_is_a_labelled_clip_without_the_models_doubts(exact, video, tmp_path):
    exact.marks.setNotVisible(9)
    scenes.addOutlines(exact, Outline(1, 4, video.truth(4), 0.6, State.UNCERTAIN))
    assert exact.exportForTraining(tmp_path) == 9
    with open_clip(tmp_path) as clip:
        assert (len(clip.video), clip.prompt.box) == (10, video.truth(0).box)
        assert (4 in clip.reference, bool(clip.reference[9]), clip.reference[5]) == (
            False,
            False,
            video.truth(5),
        )
    with pytest.raises(EmasamError, match="not empty"):
        exact.exportForTraining(tmp_path)


def test_a_command_line_result_opens_and_equals_what_the_module_tracks(user, answers, tmp_path):
    logic, folder = user.logic, save(simulated(frames=5, width=320, height=240), tmp_path / "clip")
    logic.importVideo(folder)
    logic.loadMarks(folder / "prompt.json")
    logic.track()
    logic.saveMarks(tmp_path / "marks.json")
    own = [outline.mask for outline in logic.result.outlines()]
    options = ["--prompts", tmp_path / "marks.json", "--model", "tiny", "--size", "256", "--device", "cpu"]
    assert emasam("track", folder, "--out", tmp_path / "out", *options).returncode == 0

    logic.marks.setNotVisible(2)
    answers.append(tmp_path / "out" / "result.emasam")
    user.expand("Export")
    user.press("Open result")
    assert [scenes.shownMask(logic, frame) for frame in range(5)] == own
    assert logic.track().total == 0
    assert logic.workspace.run("earlier").job.lesions[1].prompt_on(2).is_absence


def test_a_result_of_other_pixels_opens_with_a_notice(user, exact, video, tmp_path):
    exact.export(tmp_path)
    exact.openResult(tmp_path)
    assert user.read("Message") == ""
    exact.open(scenes.addClip(scenes.picturesOf(video)[::-1], "Reversed"))
    exact.openResult(tmp_path)
    assert "Check that it belongs to this clip" in user.read("Message")


def test_another_clips_result_is_refused(exact, tmp_path):
    Result.create(Job(simulated().video.info, {1: Lesion((Prompt(0, (1, 1, 5, 5)),))})).save(
        tmp_path / "r.emasam"
    )
    with pytest.raises(EmasamError, match="12 frames of 160×128, but the clip has 10 frames of 320×240"):
        exact.openResult(tmp_path / "r.emasam")
