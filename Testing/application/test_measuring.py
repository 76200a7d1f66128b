"""Calipers, volumes and follow-up, with a real mouse."""

import csv

import numpy as np
import pytest

from emasam import Mask
from emasam.simulation.sweep import SimulatedSweep
from support.application.user import ON_CLOSING
from support.nodules import plane

ADD_CLIP = """
from emasam import Mask
sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
for frame, (picture, toRas) in enumerate(zip(pictures, placements)):
    volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.array(toRas)))
    slicer.util.updateVolumeFromArray(volume, picture[None])
    sequence.SetDataNodeAtValue(volume, str(frame))
clip = logic.open(sequence)
"""
OUTLINE = """
from emasam import Mask, Prompt
editor = logic.tracking.edit()
with editor.step("Paint"):
    for frame, mask in enumerate(masks):
        editor.set_prompt(1, Prompt(frame, mask=Mask.from_bytes(mask)))
"""
CALIPERS = """
nodes = slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode")
lines = [node for node in nodes if node.GetDisplayVisibility()]
[(node.GetNthControlPointLabel(0) + node.GetNthControlPointLabel(1)).strip() for node in lines]
"""
SURFACE = """
import SegmentStatistics
node = slicer.util.getNode("* 3D*")
statistics = SegmentStatistics.SegmentStatisticsLogic()
statistics.getParameterNode().SetParameter("Segmentation", node.GetID())
statistics.computeStatistics()
plugins = "LabelmapSegmentStatisticsPlugin", "ClosedSurfaceSegmentStatisticsPlugin"
volumes = [statistics.getStatistics()["Lesion", plugin + ".volume_cm3"] for plugin in plugins]
volumes, node.GetClosedSurfaceInternalRepresentation("Lesion").GetCenter()
"""
SURFACE_NAMES = """
names = [node.GetName() for node in slicer.util.getNodesByClass("vtkMRMLSegmentationNode")]
[name for name in names if " 3D" in name]
"""


def addPlanes(app, name, *sizes, spacing=0.1):
    masks = [mask for size in sizes for mask in plane(*size)]
    noise = np.random.default_rng(0).normal(0, 12, (300, 400))
    # A lone ellipse that grows would pass for a change of zoom, which ends a ruler's calibration.
    shown = masks if spacing != 1 else [masks[3]] * len(masks)
    pictures = [(140 + noise - 80 * mask.to_array(300, 400)).astype(np.uint8) for mask in shown]
    placements = [np.diag([-spacing, -spacing, 1, 1])] * len(masks)
    app.run(ADD_CLIP, name=name, pictures=pictures, placements=placements)
    app.run(OUTLINE, masks=[mask.to_bytes() for mask in masks])
    app.settle()


def reopen(app, path):
    app.run("assert slicer.util.saveScene(path); slicer.mrmlScene.Clear()", path=str(path))
    app.run("slicer.util.loadScene(path); None", path=str(path))
    app.settle()


def cells(app, column):
    code = """
    table = slicer.mrmlScene.GetNodeByID(slicer.app.applicationLogic().GetSelectionNode().GetActiveTableID())
    [table.GetCellText(row, table.GetColumnIndex(column)) for row in range(table.GetNumberOfRows())]
    """
    return app.run(code, column=column)


def test_a_caliper_is_dragged_saved_and_undone(app, tmp_path):
    addPlanes(app, "Transverse", (20, 12))
    app.press("Largest")
    assert (app.run("logic.clip.frame"), app.run(CALIPERS)) == (3, ["20.0 mm", "12.0 mm"])
    app.click((199.5, 209.5))
    assert not app.isEnabled("Reset calipers")

    app.drag((199.5, 209.5), (199.5, 220), (199.5, 229.5))
    app.hover((20, 20))
    app.screenshot("calipers")
    assert app.run(CALIPERS) == ["20.0 mm", "14.0 mm (yours)"]
    assert "20.0 × 14.0 mm" in app.read("Size")
    app.key("ctrl+z")
    assert app.run(CALIPERS) == ["20.0 mm", "12.0 mm"]
    app.run("logic.tracking.edit().redo()")

    app.run("logic.clip.seek(0)")
    assert app.run(CALIPERS) == ["14.0 mm", "8.4 mm"]
    app.tick("Use this frame")
    reopen(app, tmp_path / "calipers.mrb")
    app.run("logic.clip.seek(3)")
    app.settle()
    assert app.run(CALIPERS) == ["20.0 mm", "14.0 mm (yours)"]
    app.press("Reset calipers")
    assert app.run(CALIPERS) == ["20.0 mm", "12.0 mm"]
    app.press("Largest")
    assert app.run("logic.clip.frame") == 0
    app.reveal("Ruler")
    assert app.run('len(slicer.util.getNodesByClass("vtkMRMLMarkupsLineNode"))') == 0


def test_an_open_table_follows_the_ruler_and_a_correction(app):
    addPlanes(app, "Screen", (20, 12), spacing=1)
    app.press("Table and plot")
    assert float(cells(app, "Longest diameter (px)")[3]) == pytest.approx(200, abs=1)
    app.press("Ruler")
    app.drag((50, 50), (350, 50))
    app.type("Ruler length", 15, then="Tab")
    app.press("Calibrate")
    app.screenshot("calibrated")
    assert float(cells(app, "Longest diameter (mm)")[3]) == pytest.approx(10, abs=0.1)
    app.run("logic.marks.setMask(3, Mask())")
    app.settle()
    assert cells(app, "Longest diameter (mm)")[3] == "nan"


def test_two_ranges_of_one_clip(app):
    addPlanes(app, "Both", (20, 12), (30, 13))
    assert "neither poses nor a slice spacing" in app.read("Volume")
    assert not app.isEnabled("Show in 3D")
    app.choose("Second plane", "Two ranges of this clip")
    app.screenshot("two ranges")
    assert "30.0 × 20.0 × 12.5 mm" in app.read("Volume")
    app.type("Second plane from", 3)
    assert "overlap" in app.read("Message")
    app.type("Second plane from", 13)
    assert "on frame 13" in app.read("Volume")


def test_two_planes_at_two_visits_give_the_reduction(app, tmp_path):
    for visit, scale in (("6 months", 0.5), ("baseline", 1)):
        addPlanes(app, f"Transverse {visit}", (20 * scale, 12 * scale))
        addPlanes(app, f"Longitudinal {visit}", (30 * scale, 12 * scale))
        app.reveal("Second plane")
        app.choose("Second plane", f"Transverse {visit}")
        assert "which differ by 0%" in app.read("Volume")
        app.screenshot("two planes")
        app.type("Patient", "P01")
        app.type("Visit", visit)
    reopen(app, tmp_path / "visits.mrb")
    app.press("Follow-up table")
    app.screenshot("follow-up")
    assert cells(app, "Visit") == ["baseline", "6 months"]
    assert [*map(float, cells(app, "Reduction (%)"))] == pytest.approx([0, 87.5], abs=0.2)
    app.press("Save follow-up", settles=False)
    (folder := tmp_path / "study").mkdir()
    app.answerFile(folder)
    with (folder / "follow_up.csv").open(encoding="utf-8-sig") as file:
        assert [float(row["volume_ml"]) for row in csv.DictReader(file)] == pytest.approx(
            [3.77, 0.47], rel=0.01
        )
    assert not app.run("b'P01' in logic.result.to_bytes()")


def test_a_tracked_sweep_gives_a_closed_surface_where_its_frames_lie(app, tmp_path):
    app.expectError(ON_CLOSING)
    sweep = SimulatedSweep(60, 330, 248, lobed=True)
    placements = [np.diag([-1, -1, 1, 1]) @ sweep.info.pose(frame) for frame in range(60)]
    app.run(ADD_CLIP, name="Sweep", pictures=[*map(sweep.read, range(60))], placements=placements)
    app.run("logic.clip.seek(frame)", frame=sweep.prompt.frame)
    app.drawBox(sweep.prompt.box)
    app.press("Track")
    app.finish()
    volume = float(app.read("Volume").split()[1])
    assert volume == pytest.approx(sweep.volume_ml, rel=0.05)
    app.press("Show in 3D")
    app.screenshot("surface")
    volumes, centre = app.run(SURFACE)
    assert volumes == pytest.approx([volume, volume], rel=0.01)
    assert centre == pytest.approx((0, -17, 0), abs=2.5)
    app.press("Save 3D", settles=False)
    app.answerFile(tmp_path / "nodule.stl")
    loaded = app.run(
        "slicer.util.loadModel(path).GetPolyData().GetCenter()", path=str(tmp_path / "nodule.stl")
    )
    assert loaded == pytest.approx(centre, abs=0.2)

    app.expectError("invalid orientation preset name: Reformat")  # Slicer's, on loading any oblique view
    reopen(app, tmp_path / "sweep.mrb")
    app.run("from emasam import Mask; logic.marks.setMask(20, Mask())")
    app.settle()
    assert app.run(SURFACE_NAMES) == ["Sweep Lesion 1 3D (out of date)"]
    assert not app.isEnabled("Show in 3D")
    app.press("Track")
    app.finish()
    app.press("Show in 3D")
    assert app.run(SURFACE_NAMES) == ["Sweep Lesion 1 3D"]


def test_a_3d_volume_gets_its_segmentation_on_its_own_voxels(app):
    app.expectError(ON_CLOSING)
    k, j, i = np.ogrid[:60, :40, :100]
    inside = np.sqrt(((i - 45) / 30) ** 2 + ((j - 18) / 14) ** 2 + ((k - 33) / 20) ** 2) < 1
    app.run(
        """
        placement = np.array([[0.3, 0, 0, 5], [0, -0.6, 0, 9], [0, 0, 0.3, -4], [0, 0, 0, 1]])
        volume = slicer.util.addVolumeFromArray(pixels, placement, "Neck")
        clip = logic.importVolume(volume, 1, isSweep=True)
        """,
        pixels=np.where(inside, 60, 140).astype(np.uint8),
    )
    masks = [Mask() if n == 12 else Mask.from_array(inside[:, n]) for n in range(40)]
    app.run(OUTLINE, masks=[mask.to_bytes() for mask in masks])
    text = app.read("Volume")
    assert float(text.split()[1]) == pytest.approx(inside.sum() * 0.3 * 0.3 * 0.6 / 1000, rel=0.01)
    assert "hidden on frame 12" in text
    app.run("logic.clip.seek(18)")
    app.press("Show in 3D")
    app.screenshot("surface on a volume")
    read = "slicer.util.arrayFromSegmentBinaryLabelmap(slicer.util.getNode('* 3D'), 'Lesion', volume) > 0"
    differs = app.run(read) != inside
    assert not np.delete(differs, 12, axis=1).any()
    assert differs.sum() < 0.03 * inside[:, 12].sum()

    app.run("node = slicer.util.getNode('* 3D')")
    edit = "slicer.util.updateSegmentBinaryLabelmapFromArray(half, node, 'Lesion', volume)"
    app.run(edit, half=(inside & (i < 45)).astype(np.uint8))
    app.press("Show in 3D")
    assert len(app.run(SURFACE_NAMES)) == 2


def test_a_slice_spacing_gives_a_volume_until_it_is_undone(app):
    addPlanes(app, "Motor", (20, 12))
    app.type("Slice spacing", 2, then="Tab")
    assert "from the sweep" in app.read("Volume")
    assert "stops inside the lesion at frame 0" in app.read("Volume")
    app.run("logic.tracking.edit().undo()")
    app.settle()
    assert "neither poses nor a slice spacing" in app.read("Volume")
