"""A clip too long for a sequence works like any other. A lowered limit makes a short one long."""

import numpy as np
import pytest
import slicer

from emasam.core.errors import EmasamError
from emasam.core.masks import dice
from emasam.datasets.clips import LabelledClip
from EMASAMSegmentLib.scene import sequences
from support.clips import rectangle, save, simulated
from support.slicer_app import scenes


@pytest.fixture(autouse=True)
def _lowLimit(monkeypatch):
    monkeypatch.setattr(sequences, "MAX_ITEMS", 6)


@pytest.fixture
def folder(logic, video, tmp_path):
    path = save(LabelledClip("long", video, video.reference, video.prompt), tmp_path / "long")
    logic.importVideo(path)
    return path


def test_it_is_marked_tracked_and_compared_with_no_sequence_in_the_scene(user, folder, video):
    logic = user.logic
    user.set("Frame", 2)
    user.drawBox(video.truth(2).box)
    user.press("Track")
    user.finish()
    assert not slicer.util.getNodesByClass("vtkMRMLSequenceNode")
    assert dice(scenes.shownMask(logic, 8), video.truth(8)) > 0.8
    assert np.array_equal(slicer.util.arrayFromVolume(logic.clip.volume)[0, ..., 0], video.read(8))
    assert logic.compare(folder).comparison.summary.dice > 0.8


def test_a_long_sequence_keeps_its_results_in_one_node(logic, video, sequence):
    logic.marks.setMask(3, video.truth(3))
    assert len(slicer.util.getNodesByClass("vtkMRMLSequenceNode")) == 1
    assert [bool(scenes.shownMask(logic, frame)) for frame in (2, 3, 4)] == [False, True, False]


def test_painting_belongs_to_its_frame_even_if_the_next_step_comes_at_once(logic, folder):
    painted = rectangle(10, 20, 40, 30)
    logic.clip.seek(4)
    scenes.paint(logic, painted)
    assert not scenes.shownMask(logic, 5)
    assert scenes.shownMask(logic, 4) == painted
    assert [prompt.frame for prompt in logic.marks.lesion.prompts] == [4]


def test_a_moved_video_keeps_its_results_and_can_be_pointed_to_again(user, folder, video, answers, tmp_path):
    logic = user.logic
    logic.marks.setMask(7, video.truth(7))
    logic.clip.seek(7)
    scenes.saveAndClear(tmp_path / "scene.mrb")
    moved = folder.rename(tmp_path / "moved")
    scenes.load(tmp_path / "scene.mrb")
    assert "no longer at" in user.whyDisabled("Track")
    assert scenes.shownMask(logic, 7) == video.truth(7)

    answers += [
        save(simulated(10, seed=5, width=320, height=240), tmp_path / "other"),
        moved / "frames" / "00003.png",
    ]
    user.press("Locate video")
    assert "is not the video" in user.read("Message")
    user.press("Locate video")
    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    user.set("Frame", 3)
    assert np.array_equal(logic.clip.read(3), video.read(3))


def test_a_range_converts_to_ordinary_sequences(user, folder, video):
    logic = user.logic
    for frame in (1, 5):
        logic.marks.setMask(frame, video.truth(frame))
    with pytest.raises(EmasamError, match="at most 6 frames"):
        logic.toSequences(range(10))
    user.expand("Export")
    logic.review.select(range(4, 8))
    user.press("To sequences")
    assert (
        logic.clip.node.GetNumberOfDataNodes() == logic.tracking.segments.output.GetNumberOfDataNodes() == 4
    )
    assert np.array_equal(logic.clip.read(1), video.read(5))
    assert scenes.shownMask(logic, 1) == video.truth(5)
    assert [frame for frame, _, _ in logic.result.timeline()] == [1]


def test_undo_in_segment_editor_brings_no_outline_from_another_frame(logic, folder):
    logic.marks.setMask(0, rectangle(10, 10, 30, 30))
    logic.prepareSegmentEditor()
    editor = slicer.vtkSlicerSegmentEditorLogic()
    editor.SetMRMLScene(slicer.mrmlScene)
    editor.SetSegmentEditorNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLSegmentEditorNode"))
    editor.SaveStateForUndo()
    scenes.paint(logic, rectangle(10, 10, 40, 40))
    assert editor.CanUndo()
    logic.clip.seek(5)
    editor.Undo()
    assert logic.result.outline(5) is None
    assert scenes.shownMask(logic, 0) == rectangle(10, 10, 40, 40)


def test_a_long_table_is_made_but_only_its_plot_is_shown(user, folder, video):
    for frame in range(len(video)):
        user.logic.marks.setMask(frame, video.truth(frame))
    table = user.logic.measure()
    assert table.GetNumberOfRows() == len(video)
    assert slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID() != table.GetID()
    assert "too long to show" in user.read("Message")
