"""A study from a folder of clips to accepted results, with the mouse and the keyboard."""

import numpy as np
import pytest

from emasam import Result, Settings, Worklist, batch
from emasam.simulation import SimulatedClip
from support.clip_files import save_movie

NAMES = ("P00/cine", "P01/cine", "P02/cine")


@pytest.fixture
def clips(tmp_path):
    videos = {name: SimulatedClip(6, 320, 240, seed, ablation=False) for seed, name in enumerate(NAMES)}
    for name, video in videos.items():
        (tmp_path / name).parent.mkdir()
        save_movie(tmp_path / f"{name}.mp4", np.array([video.read(frame) for frame in range(6)]))
    return videos


def openStudy(app, folder):
    app.press("Open study")
    app.press("Study folder", settles=False)
    app.answerFile(folder)
    app.waitUntil("logic.study is not None and logic.study.isOnShow")
    app.settle()


def test_a_folder_is_marked_tracked_unattended_and_accepted(app, clips, tmp_path):
    out = tmp_path / "emasam-results"
    assert not app.isVisible("Study clip")
    openStudy(app, tmp_path)
    assert app.choices("Study clip") == [f"{name}: to do" for name in NAMES]
    nodes = []
    for name in NAMES[:2]:
        app.drawBox(clips[name].prompt.box)
        app.finish()
        app.key("ctrl+Next")
        nodes.append(app.run("slicer.mrmlScene.GetNumberOfNodes()"))
    assert nodes[0] == nodes[1]
    assert [item.status for item in Worklist.open(out).items] == ["marked", "marked", "to do"]

    app.press("Track all")
    app.waitUntil("not logic.study.isTrackingAll")
    app.settle()
    assert "are tracked" in app.read("Message")
    app.screenshot("study")
    app.key("shift+a")
    app.press("Accept, next")
    assert (app.get("Study clip", "currentText"), app.read("Study progress")) == (
        "P02/cine: to do",
        "2 of 3 done",
    )
    assert not app.isEnabled("Accept, next")
    app.press("Close study")
    assert not [entry for entry in app.log() if entry.startswith("[WARNING]")]
    assert not app.run("slicer.util.getNodesByClass('vtkMRMLSequenceNode')")

    result = Result.load(out / "P01_cine")
    truth = clips["P01/cine"].truth(5).to_array(240, 320)
    assert result.accepted_frames() == list(range(6))
    assert (result.masks()[5] & truth).sum() > 0.7 * truth.sum()
    cohort = batch(tmp_path, Settings(), out=out)
    assert (list(cohort.clips), cohort.failed) == (list(NAMES[:2]), {})


def test_a_copy_is_still_there_after_a_visit_to_another_clip(app, clips, tmp_path):
    openStudy(app, tmp_path)
    app.run("logic.marks.setMask(0, mask)", mask=(mask := clips[NAMES[0]].truth(0)))
    app.press("Keep a copy")
    app.run("logic.marks.clear(0)")
    app.press("Next clip")
    assert app.run("len(logic.workspace.others)") == 0
    app.press("Previous clip")
    assert app.run("logic.workspace.run('copy').mask(0, 1)") == mask
    app.press("Close study")


def test_work_is_saved_when_the_scene_closes_and_a_bad_clip_stops_nothing(app, clips, tmp_path):
    (tmp_path / "P01" / "cine.mp4").write_bytes(b"no movie")
    openStudy(app, tmp_path)
    app.run("logic.marks.setBox(2, (100, 80, 160, 130)); slicer.mrmlScene.Clear()")
    assert Result.load(tmp_path / "emasam-results" / "P00_cine").job.lesions[1].origin.frame == 2
    app.press("Next clip")
    assert "cine.mp4" in app.read("Message")
    app.press("Next clip")
    assert app.run("logic.clip.name") == "P02/cine"
    app.choose("Study clip", "P00/cine: marked")
    assert app.run("logic.clip.frame") == 2
    app.press("Close study")
