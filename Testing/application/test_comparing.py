"""The Compare tab, its tables and its plot."""

import json

import numpy as np
import pytest
from PIL import Image

from emasam.core.masks import Mask, dice
from emasam.core.outlines import Outline, State
from support.application import clips
from support.application.clips import VIDEO
from support.nodules import plane, result_of

PLOT = "slicer.app.layoutManager().plotWidget(0).plotView()"


def scores(app):
    """The corner's text, and each figure's first value."""
    return app.run(
        """
        table = control("Scores")
        figures = {table.item(row, 0).text(): table.item(row, 1).text() for row in range(table.rowCount)}
        table.horizontalHeaderItem(0).text(), figures
        """
    )


def marked(app):
    """Whether the plot, and the table beside it, say that they are out of date."""
    return app.run(
        """
        manager = slicer.app.layoutManager()
        chart = manager.plotWidget(0).mrmlPlotViewNode().GetPlotChartNode()
        corner = manager.tableWidget(0).tableView().model().headerData(0, qt.Qt.Horizontal)
        ["out of date" in (text or "").lower() for text in (chart.GetTitle(), chart.GetName(), corner)]
        """
    )


def writeMasks(folder, frames=range(12), otherLabel=False):
    folder.mkdir()
    for frame in frames:
        labels = VIDEO.truth(frame).to_array(240, 320) * np.uint8(2)
        labels[:20, :20] = otherLabel
        Image.fromarray(labels).save(folder / f"{frame:05}.png")
    return folder


def load(app, masks):
    app.press("From disk", settles=False)
    app.answerFile(next(masks.iterdir()))


@pytest.fixture
def exact(app):
    clips.openSample(app)
    app.run("logic.marks.setMask(0, truth)", truth=VIDEO.truth(0))
    clips.addOutlines(
        app, *(Outline(1, frame, VIDEO.truth(frame), 1, State.VISIBLE) for frame in range(1, 12))
    )
    return app


def test_scores_are_marked_after_a_correction_and_renewed_after_tracking(exact, tmp_path):
    app, layout = exact, exact.run("slicer.app.layoutManager().layout")
    load(app, writeMasks(tmp_path / "masks"))
    app.press("Compare")
    corner, figures = scores(app)
    assert (corner, len(figures), figures["Overlap (Dice)"], marked(app)) == (
        "11 frames",
        5,
        "1.000",
        [False] * 3,
    )
    app.screenshot("compare")

    app.run("logic.marks.setBox(6, box)", box=clips.VESSEL)
    app.finish()
    assert (scores(app)[0], marked(app)) == ("Out of date", [True] * 3)
    app.screenshot("compare, out of date")
    app.press("Track")
    app.finish()
    found = [dice(mask, VIDEO.truth(frame)) for frame, mask in enumerate(clips.masks(app))]
    score = np.mean(found[1:6] + found[7:])
    corner, figures = scores(app)
    assert (corner, figures["Overlap (Dice)"], marked(app)) == ("10 frames", f"{score:.3f}", [False] * 3)
    assert score < 0.9

    app.press("Run plain SAM 2")
    app.finish()
    app.screenshot("compare, beside plain SAM 2")
    app.choose("Figures", "Paper's six")
    assert list(scores(app)[1])[:3] == ["maxDice", "maxSpe", "maxIoU"]
    app.choose("Figures", "Main")
    app.press("Save report", settles=False)
    app.answerFile(tmp_path)
    app.waitUntil((tmp_path / "comparison-frame-scores.csv").exists)
    assert "Paired differences from Lesion 1" in (tmp_path / "comparison-report.html").read_text("utf-8")
    app.press("Hide")
    assert (app.run("slicer.app.layoutManager().layout"), app.isVisible("Scores")) == (layout, False)


def test_the_plot_draws_no_line_across_frames_without_a_score(exact, tmp_path):
    app = exact
    clips.addOutlines(app, *(Outline(1, frame, Mask(), 0, State.HIDDEN) for frame in (10, 11)))
    app.run("logic.marks.recolor('#0000ff')")
    load(app, writeMasks(tmp_path / "masks", (1, 2, 6, 10, 11)))
    app.press("Compare")
    app.screenshot("compare, sparse")
    red, _, blue = np.array(app.picture(PLOT).convert("RGB")).astype(int).T
    columns = np.flatnonzero((blue - red > 60).any(axis=1))
    assert len(columns) / np.ptp(columns) == pytest.approx(2 / 10, abs=0.06)


def test_a_reference_with_several_labels_asks_which(exact, tmp_path):
    app = exact
    load(app, writeMasks(tmp_path / "masks", otherLabel=True))
    assert app.choices("Reference part") == ["Which label?", "1", "2", "all"]
    assert not app.isEnabled("Compare")
    assert "several labels" in app.read("Message")
    app.screenshot("compare, which label")
    app.choose("Reference part", "2")
    app.press("Compare")
    assert scores(app)[1]["Overlap (Dice)"] == "1.000"


def test_tables_of_a_reopened_scene_are_marked_when_the_outlines_change(exact, tmp_path):
    app = exact
    app.run("logic.compare(masks); None", masks=writeMasks(tmp_path / "masks"))
    scene = str(tmp_path / "scene.mrb")
    app.run(
        "slicer.util.saveScene(scene); slicer.mrmlScene.Clear(); slicer.util.loadScene(scene); None",
        scene=scene,
    )
    app.settle()
    assert marked(app) == [False] * 3
    app.run("logic.marks.setNotVisible(7)")
    app.settle()
    assert marked(app) == [True] * 3


def test_two_readers_are_compared_from_the_panel(app, tmp_path):
    for reader, scale in (("reader-a", 1), ("reader-b", 0.9)):
        for patient in range(3):
            result_of(plane(scale * (10 + patient), 8), folder=tmp_path / reader / f"P{patient}")
    app.press("Two readers", settles=False)
    for folder in (tmp_path / "reader-b", tmp_path / "reader-a", tmp_path):
        app.answerFile(folder)
    app.waitUntil("'Saved' in control('Message').text")
    dice = json.loads((tmp_path / "agreement.json").read_text())["dice"]["value"]
    assert dice == pytest.approx(1.8 / 1.9, abs=0.005)
    assert app.read("Message").startswith(f"Dice {dice:.3f} on 3 lesions")
    assert not app.run("import sys; 'torch' in sys.modules")
