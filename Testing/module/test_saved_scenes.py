"""Work goes on after the scene is saved and reopened."""

import gc
import math
import weakref
import zipfile

import psutil
import pytest
import slicer

from emasam.core.masks import dice
from emasam.core.prompts import Prompt
from EMASAMSegmentLib.session import measuring, score_sources, tasks
from EMASAMSegmentLib.setup import preferences
from support.clips import rectangle, save, simulated
from support.slicer_app import scenes
from support.slicer_app.pausing import pausedRun
from support.slicer_app.user import waitUntil


def reopen(user, tmp_path):
    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    user.settle()
    return user.logic


def test_marks_settings_and_results_come_back_and_tracking_goes_on(user, video, sequence, tmp_path):
    logic = user.logic
    logic.setSettings(gamma=3)
    logic.marks.rename("Knötchen <1>")
    logic.marks.setBox(0, video.prompt.box)
    logic.track(range(6))
    job, outlines, runs = logic.result.job, list(logic.result.outlines()), logic.result.runs()

    scenes.saveAndClear(tmp_path / "scene.mrb")
    logic.setSettings(gamma=1)
    scenes.load(tmp_path / "scene.mrb")
    assert user.find("gamma").property("value") == 3
    assert [scenes.shownMask(logic, frame) for frame in range(6)] == [outline.mask for outline in outlines]
    assert (logic.result.job, list(logic.result.outlines()), logic.result.runs()) == (job, outlines, runs)
    red, green, _ = user.colorAt(scenes.centre(outlines[5].mask))
    assert green > red + 15
    logic.track()
    assert dice(scenes.shownMask(logic, 9), video.truth(9)) > 0.8
    assert len(slicer.util.getNodesByClass("vtkMRMLSegmentationNode")) == 1


def test_a_frame_saved_without_a_lesion_can_be_painted_on(user, drawn, tmp_path):
    drawn.marks.setNotVisible(4)
    logic, painted = reopen(user, tmp_path), rectangle(50, 60, 70, 90)
    logic.clip.seek(4)
    scenes.paint(logic, painted, replace=False)
    logic.clip.seek(5)
    assert scenes.shownMask(logic, 4) == logic.result.outline(4).mask == painted


def test_lesions_that_were_saved_in_one_layer_can_overlap_afterwards(user, sequence, tmp_path):
    left, right, wide = rectangle(10, 10, 30, 30), rectangle(50, 10, 70, 30), rectangle(20, 10, 70, 30)
    user.logic.marks.setMask(0, left)
    user.logic.marks.addLesion()
    user.logic.marks.setMask(0, right)
    logic = reopen(user, tmp_path)
    logic.marks.select(2)
    logic.marks.setMask(0, wide)
    assert [scenes.shownMask(logic, 0, label) for label in (1, 2)] == [left, wide]
    assert logic.result.outline(0, 1).mask == left


def test_an_edit_made_before_the_module_looks_is_kept(user, tracked, tmp_path):
    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    assert tracked.workspace is None
    painted = rectangle(50, 60, 70, 90)
    slicer.util.getNode("Clip browser").SetSelectedItemNumber(7)
    scenes.paintSegment(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentationNode"), painted)

    tracked.reopen()
    assert [prompt.frame for prompt in tracked.marks.lesion.prompts] == [0, 7]
    tracked.track()
    assert scenes.shownMask(tracked, 7) == painted


@pytest.mark.parametrize(("saveSeconds", "isKept"), [(-1, True), (math.inf, False)])
def test_a_scene_saved_mid_run_takes_no_tracked_frame_for_a_mark(
    user, video, sequence, tmp_path, monkeypatch, saveSeconds, isKept
):
    monkeypatch.setattr(tasks, "_SAVE_SECONDS", saveSeconds)
    user.logic.marks.setBox(0, video.prompt.box)
    with pausedRun(user.logic, after=3) as run:
        logic = reopen(user, tmp_path)
    assert (len(logic.marks.lesion.prompts), len(logic.result.timeline())) == (1, run.done if isKept else 0)


def test_a_prompt_is_saved_even_if_its_outline_never_comes(user, tracked, video, tmp_path):
    tracked.warmUp()
    user.finish()
    worker = psutil.Process(tracked.runner.worker.processId)
    worker.suspend()
    try:
        tracked.prompting.add(Prompt(6, video.truth(6).box))
        waitUntil(lambda: tracked.tracking.store.read().job == tracked.result.job)
        assert tracked.runner.isOutlining
        assert [prompt.frame for prompt in reopen(user, tmp_path).marks.lesion.prompts] == [0, 6]
    finally:
        worker.resume()


def test_a_scene_loaded_beside_itself_keeps_the_two_clips_apart(user, drawn, video, tmp_path):
    assert slicer.mrmlScene.WriteToMRB(str(tmp_path / "scene.mrb"))
    drawn.marks.setNotVisible(2)
    first = drawn.clip.node
    scenes.load(tmp_path / "scene.mrb")
    (second,) = (
        n
        for n in slicer.util.getNodesByClass("vtkMRMLSequenceNode")
        if n.GetName() == "Clip" and n is not first
    )
    drawn.open(second)
    assert scenes.shownMask(drawn, 2) == video.truth(2)
    drawn.open(first)
    assert not scenes.shownMask(drawn, 2)


def test_closing_the_scene_frees_the_clip(user, tracked):
    user.expand("Compare")
    user.press("Keep a copy")
    user.press("Compare")
    clip = weakref.ref(tracked.clip)
    slicer.mrmlScene.Clear()
    user.settle()
    gc.collect()
    assert clip() is None


def test_a_damaged_result_gives_a_message_and_spares_the_segments(user, drawn, tmp_path):
    drawn.tracking.store.node.SetText("AAAA")
    logic = reopen(user, tmp_path)
    assert "is damaged" in user.read("Message")
    assert (
        slicer.util.getFirstNodeByClassByName("vtkMRMLSequenceNode", "Clip lesions")
        is not logic.tracking.segments.output
    )


def test_a_scene_holds_neither_the_workers_command_nor_an_imported_files_path(user, tmp_path):
    preferences.setWorkerCommand("ssh gpu-host emasam worker")
    user.logic.importVideo(save(simulated(frames=3), tmp_path / "Jane Roe" / "clip"))
    user.logic.marks.setBox(0, (1, 1, 9, 9))
    with zipfile.ZipFile(scenes.saveAndClear(tmp_path / "scene.mrb")) as bundle:
        text = b"".join(bundle.read(name) for name in bundle.namelist())
    assert b"gpu-host" not in text
    assert b"Roe" not in text


def test_an_imported_range_still_pairs_with_its_files_masks_and_with_its_own_export(user, tmp_path):
    clip = simulated(frames=8)
    folder = save(clip, tmp_path / "clip", first_number=1)
    user.logic.importVideo(folder, slice(2, 6))
    for frame in range(4):
        user.logic.marks.setMask(frame, clip.reference[frame + 2])
    logic = reopen(user, tmp_path)
    logic.export(tmp_path / "out", ["png"])
    for source in (folder / "masks", tmp_path / "out" / "masks", tmp_path / "out" / "result.emasam"):
        reference = score_sources.referenceOf(source, None, logic.tracking)
        assert dict(reference) == {frame: clip.reference[frame + 2] for frame in range(4)}
    logic.locateVideo(folder)
    assert logic.clip.original.frames == range(2, 6)


def test_outlines_stay_on_their_pixels_when_the_frames_spacing_is_corrected(
    user, drawn, video, sequence, tmp_path
):
    for frame in range(len(video)):
        sequence.GetNthDataNode(frame).SetSpacing(0.3, 0.3, 1)
    assert scenes.shownMask(drawn, 4) == video.truth(4)
    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    user.settle()
    assert drawn.marks.lesion.prompt_on(7).mask == video.truth(7)
    assert scenes.shownMask(drawn, 7) == video.truth(7)


def test_sizes_follow_a_corrected_spacing_and_otherwise_keep_the_rulers(user, drawn, video, tmp_path):
    def respace(millimetres):
        for frame in range(len(video)):
            drawn.clip.node.GetNthDataNode(frame).SetSpacing(millimetres, millimetres, 1)

    respace(0.5)
    assert scenes.column(drawn.measure(), "Area (mm²)")[0] == video.truth(0).area / 4
    assert "spacing of Clip has changed" in user.read("Message")
    measuring.calibrate(drawn.tracking, (0, 0), (100, 0), 25)
    assert reopen(user, tmp_path).result.job.video.spacing_mm == (0.25, 0.25)
    respace(0.1)
    assert reopen(user, tmp_path).result.job.video.spacing_mm == (0.1, 0.1)
