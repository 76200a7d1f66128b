"""Exports, and results that come back in."""

import csv

import numpy as np
import pytest
import SimpleITK
import slicer
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion, Prompt
from emasam.datasets.clips import open_clip
from emasam.exporting.exports import FORMATS
from emasam.io.prompts_file import read_prompts
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from emasam.store.result import Result
from support.clip_files import cine, noise, save_dicom
from support.clips import rectangle, save, simulated
from support.command import emasam
from support.slicer_app import scenes
from support.slicer_app.stand_ins import dialogs


def truth(video, frame):
    return video.truth(frame).to_array(240, 320)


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
    assert exact.exportForTraining(tmp_path / "checked") == 2
    assert exact.exportForTraining(tmp_path / "all", include="visible") == 9
    with open_clip(tmp_path / "all") as clip:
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


def test_a_range_without_the_prompt_keeps_its_outlines_and_the_recordings_numbers(exact, video, tmp_path):
    exact.export(tmp_path, ["png"], frames=range(4, 7))
    with (tmp_path / "frames.csv").open() as table:
        rows = [(row["frame"], row["source_frame"], row["state"]) for row in csv.DictReader(table)]
    assert rows == [("0", "4", "visible"), ("1", "5", "visible"), ("2", "6", "visible")]
    assert np.array_equal(np.array(Image.open(tmp_path / "masks" / "00002.png")) > 0, truth(video, 6))


def test_the_segmentation_of_an_imported_range_refers_to_the_files_own_frames(logic, tmp_path):
    logic.importVideo(save_dicom(tmp_path / "cine.dcm", cine(noise(8))), slice(2, 8, 2))
    logic.marks.setMask(1, rectangle(5, 5, 20, 20))
    logic.export(tmp_path / "out", ["dicom-seg"])
    with open_video(tmp_path / "cine.dcm") as whole:
        reference = open_reference(tmp_path / "out" / "segmentation.dcm", whole.info)
    assert dict(reference) == {4: rectangle(5, 5, 20, 20)}


def test_a_range_of_a_volume_is_exported_where_it_lies(logic, tmp_path):
    volume = SimpleITK.GetImageFromArray(noise(8))
    volume.SetSpacing((0.2, 0.2, 0.5))
    volume.SetOrigin((3, 4, 5))
    SimpleITK.WriteImage(volume, tmp_path / "volume.nrrd")
    logic.importVideo(tmp_path / "volume.nrrd")
    logic.marks.setMask(4, rectangle(5, 5, 20, 20))
    logic.export(tmp_path / "out", ["nrrd"], frames=range(4, 6))
    assert SimpleITK.ReadImage(tmp_path / "out" / "labels.nrrd").GetOrigin() == pytest.approx((3, 4, 7))
