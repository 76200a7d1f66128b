"""The whole panel, top to bottom. With EMASAM_SCREENSHOTS=FOLDER each step leaves a picture there."""

import json

import numpy as np
import slicer

from emasam.core.settings import Settings
from emasam.io.references.opening import open_reference
from EMASAMSegmentLib.session import sample
from support.data import DATA, needs_data
from support.slicer_app import scenes
from support.slicer_app.scenes import centre
from support.slicer_app.user import waitUntil


def test_a_box_in_the_slice_view_and_track_give_a_segmentation_sequence(user, video):
    sequence = scenes.addClip(scenes.picturesOf(video))
    user.choose("Clip", "Clip")
    user.drawBox(video.prompt.box)
    assert np.allclose(user.logic.marks.lesion.origin.box, video.prompt.box, atol=0.6)
    assert scenes.dice(scenes.shownMask(user.logic, 0), video.truth(0)) > 0.8

    user.press("Track")
    user.finish()

    output = slicer.util.getFirstNodeByClassByName("vtkMRMLSequenceNode", "Clip lesions")
    assert user.logic.clip.browser.IsSynchronizedSequenceNode(output)
    assert (output.GetIndexName(), output.GetIndexUnit()) == (
        sequence.GetIndexName(),
        sequence.GetIndexUnit(),
    )
    assert [output.GetNthIndexValue(f) for f in range(10)] == [scenes.seconds(f) for f in range(10)]
    for frame in range(10):
        assert scenes.dice(scenes.shownMask(user.logic, frame), video.truth(frame)) > 0.8
    red, green, _ = user.colorAt(centre(video.truth(9)))
    assert green > red + 15
    assert user.read("Status") == "Lesion 1: 10 visible."


def test_the_sample_from_import_to_export(user, answers, tmp_path):
    logic = user.logic
    user.screenshot("empty")
    logic.loadSample(frames=30)
    truth = logic.workspace.run(sample.REFERENCE).masks(1)
    user.drawBox(truth[0].box)
    user.screenshot("box")

    user.press("Track")
    waitUntil(lambda: logic.runner.run.done >= 5)
    assert "frames a second" in user.find("Progress").property("format")
    user.screenshot("tracking")
    user.finish()
    user.press("Doubtful ▶")
    assert 6 < logic.clip.frame <= 16
    user.clickOn("Timeline", 0.55)
    assert logic.clip.frame == 16
    assert not scenes.shownMask(logic, 16)
    user.screenshot("review")

    user.set("Frame", 27)
    user.press("Include")
    user.click(centre(truth[27]))
    user.finish()
    user.press("Include")
    assert "2 out of date" in user.read("Status")
    user.screenshot("correct")
    user.press("Track")
    user.finish()

    user.press("Heat map")
    waitUntil(lambda: user.view.logic.GetSliceCompositeNode().GetForegroundVolumeID())
    user.screenshot("heat-map")
    user.press("Heat map")

    for title in ("Mark", "Track"):
        user.expand(title, False)
    for title in ("Measure", "Compare", "Export"):
        user.expand(title)
    user.press("Table and plot")
    user.press("Largest")
    assert "mm²" in user.read("Size")
    user.press("Run plain SAM 2")
    user.finish()
    scores = user.find("Scores")
    assert [scores.horizontalHeaderItem(column).text() for column in (1, 2)] == ["Lesion 1", "plain SAM 2"]
    assert float(scores.item(0, 1).text()) > 0.7
    user.set("Frame", 26)
    user.screenshot("compare")

    answers += [tmp_path / "report", tmp_path / "export"]
    user.press("Save report")
    user.press("Export")
    assert (tmp_path / "report" / "comparison-report.html").is_file()
    assert len(list((tmp_path / "export" / "masks").iterdir())) == 30

    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    user.expand("Track")
    assert user.find("Clip").property("currentText") == sample.NAME
    assert logic.track().total == 0
    user.screenshot("reopened")


@needs_data
def test_a_real_nodule_reaches_a_dice_of_088_with_the_default_settings(user, answers, tmp_path):
    folder = DATA / "ultrasound" / "vtus_0002"
    prompt = json.loads((folder / "prompt.json").read_text())
    user.logic.setSettings(**Settings().to_json())
    user.press("Import video")
    user.find("Import path").setText(str(folder))
    user.press("Import go")
    user.set("Frame", prompt["frame"])
    user.drawBox(prompt["box"])
    user.press("Track")
    user.finish()

    answers += [folder / "masks" / "00000.png", tmp_path]
    for title in ("Measure", "Compare", "Export"):
        user.expand(title)
    user.press("From disk")
    user.press("Compare")
    user.press("Worst frame")
    user.screenshot("real-nodule")
    assert float(user.find("Scores").item(0, 1).text()) >= 0.88
    assert "px²" in user.read("Size")

    user.press("Export")
    info = user.logic.clip.info
    exported, truth = open_reference(tmp_path / "masks", info), open_reference(folder, info)
    assert np.mean([scenes.dice(exported[frame], truth[frame]) for frame in truth]) >= 0.88
