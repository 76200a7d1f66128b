"""The module leaves the rest of Slicer as it found it."""

import zipfile

import numpy as np

from emasam.core.masks import dice
from support.application import clips
from support.application.clips import VIDEO
from support.data import ROOT

RED = "slicer.app.layoutManager().sliceWidget('Red')"
ORPHANS = """
tree, items = slicer.mrmlScene.GetSubjectHierarchyNode(), vtk.vtkIdList()
tree.GetItemChildren(tree.GetSceneItemID(), items)
ids = map(items.GetId, range(items.GetNumberOfIds()))
[tree.GetItemName(one) for one in ids if not tree.GetItemDataNode(one)]
"""
MODIFIED = """
nodes = vtk.vtkCollection()
slicer.mrmlScene.GetModifiedSinceRead(nodes), slicer.mrmlScene.GetStorableNodesModifiedSinceRead(nodes)
[node.GetID() for node in nodes]
"""


def showHeatMap(app):
    app.press("Heat map")
    app.waitUntil("logic.review.heat.image is not None")
    app.settle()


def test_the_heat_map_leaves_no_layer_behind(app):
    clips.openTracked(app)
    app.key("Escape", "period")
    plain = app.colorAt(middle := clips.centre(VIDEO.truth(1).box))
    showHeatMap(app)
    assert app.colorAt(middle)[0] > plain[0] + 40
    app.press("Heat map")
    assert np.array_equal(app.colorAt(middle), plain)
    layers = app.run(
        f"view = {RED}.mrmlSliceCompositeNode(); view.GetForegroundVolumeID(), view.GetForegroundOpacity()"
    )
    assert layers == (None, 0)


def test_comparing_keeps_the_picture_large_and_gives_the_layout_back(app):
    app.run("logic.loadSample(frames=6, width=320, height=240); None")
    app.drawBox(app.run("logic.workspace.run('reference').mask(0, 1).box"))
    app.press("Track")
    app.finish()
    app.run("layouts = slicer.app.layoutManager(); layouts.setLayout(3)")
    app.press("Compare")
    assert (
        app.run(f"{RED}.width * {RED}.height / layouts.viewport().width / layouts.viewport().height") > 0.55
    )
    app.press("Hide")
    assert app.run("layouts.layout") == 3
    app.press("Compare")
    app.run("slicer.util.selectModule('Data')")
    assert app.run("layouts.layout") == 3

    app.run("slicer.util.selectModule(MODULE)")
    app.press("Compare")
    clips.openSample(app)
    assert clips.countColor(app, "#ffffff") < 400  # the reference's outline has gone with its clip


def test_a_saved_scene_is_not_modified_and_reopens_whole(app, tmp_path):
    clips.openTracked(app)
    app.press("Keep a copy")
    app.press("Compare")
    showHeatMap(app)
    before = clips.masks(app)
    app.run("slicer.mrmlScene.SetRootDirectory(folder)", folder=str(tmp_path))
    app.key("ctrl+s")
    app.waitUntil("bool(dialog())")
    app.press("Save")
    app.waitUntil("not dialog()")
    app.hover((100, 100))
    assert app.run(MODIFIED) == []

    app.run("slicer.mrmlScene.Clear(); slicer.util.loadScene(path); None", path=str(*tmp_path.glob("*.mrml")))
    app.settle()
    assert app.run(ORPHANS) == []
    assert clips.masks(app) == before
    assert app.run("logic.review.timeline.isComplete")
    app.key("ctrl+z")
    assert not any(clips.masks(app)[1:])


def test_a_scene_of_version_1_opens_whole_and_up_to_date(app):
    app.run("slicer.util.loadScene(path); None", path=str(ROOT / "Testing/fixtures/1.0.0/scene.mrb"))
    app.settle()
    assert app.read("Status") == "Knötchen: 5 visible, 1 hidden."
    assert [mask.area for mask in clips.masks(app)] == [922, 902, 895, 928, 914, 0]
    red, green, _ = app.colorAt((85, 64))
    assert green > red + 15
    app.press("Track")
    app.finish()
    assert app.run("logic.runner.run.total") == 0


def test_a_scene_of_version_1_with_default_settings_goes_on_with_its_own_model(app):
    app.run(
        "slicer.util.loadScene(path); None", path=str(ROOT / "Testing/fixtures/1.0.0/default-settings.mrb")
    )
    app.settle()
    before = clips.masks(app)
    assert [mask.area for mask in before] == [921, 916, 910, 918, 0, 0]
    app.press("Track")
    app.finish()
    after = clips.masks(app)
    assert after[:4] == before[:4]
    assert min(dice(mask, before[3]) for mask in after[4:]) > 0.9
    assert app.run("{run.engine.model for run in logic.result.runs()}") == {"small"}


def test_the_data_probe_makes_room_on_a_small_screen_and_comes_back(app, laptop):
    assert app.get("DataProbeCollapsibleWidget", "collapsed")
    app.run("slicer.util.selectModule('Data')")
    assert not app.get("DataProbeCollapsibleWidget", "collapsed")


def test_slicers_own_keys_and_mouse_modes_keep_working(app):
    clips.openSample(app)
    app.run(f"layers = {RED}.mrmlSliceCompositeNode(); layers.SetForegroundOpacity(0.5)")
    app.click((30, 30), button="middle")
    app.key("t")
    assert app.run("layers.GetForegroundOpacity()") == 0

    app.run("markups = slicer.modules.markups.logic(); markups.AddNewFiducialNode()")
    app.run("markups.StartPlaceMode(0)")
    app.click((100, 100))
    assert not app.get("Box", "checked")
    assert app.run("slicer.util.getNode('F').GetNumberOfDefinedControlPoints()") == 1
    app.press("Include")
    app.drag((100, 100), (140, 100))  # Slicer's point is under the mouse
    assert clips.prompts(app) == ()
    assert not app.run("slicer.app.applicationLogic().GetInteractionNode().GetPlaceModePersistence()")

    app.run("slicer.util.selectModule('Data')")
    app.click((200, 200))
    app.key("n")
    assert clips.prompts(app) == ()


def test_segment_editor_paints_the_lesion_and_gets_its_overlap_mode_back(app):
    clips.openSample(app)
    app.press("Add lesion")
    app.press("Segment Editor")
    app.run(
        "editor = slicer.util.getModuleWidget('SegmentEditor').editor; editor.setActiveEffectByName('Paint')"
    )
    app.drag((100, 100), (130, 100))
    assert app.run("editor.mrmlSegmentEditorNode().GetOverwriteMode()") == 2
    app.run("slicer.util.selectModule(MODULE)")
    app.settle()
    assert app.run("editor.mrmlSegmentEditorNode().GetOverwriteMode()") == 0
    assert clips.masks(app, 2)[0].within((115, 100, 116, 101)).all()


def test_live_mode_starts_is_saved_without_a_trace_and_stops(app, tmp_path):
    clips.openSample(app)
    app.press("pushButton_VcrPlayPause")
    app.type("Hide after", 60)
    app.press("Start live")
    app.drag(VIDEO.prompt.box[:2], VIDEO.prompt.box[2:])
    app.waitUntil("logic.live.onShow is None and bool(logic.live.session.outlines())")
    red, green, _ = app.colorAt(clips.centre(VIDEO.prompt.box))
    assert green > red + 15
    app.run("slicer.util.saveScene(path)", path=str(tmp_path / "scene.mrb"))
    app.waitUntil("bool(slicer.util.getNodes('*live lesions'))")
    app.press("Start live")
    assert not app.run("slicer.util.getNodes('*live lesions')")
    with zipfile.ZipFile(tmp_path / "scene.mrb") as bundle:
        (scene,) = (bundle.read(name) for name in bundle.namelist() if name.endswith(".mrml"))
    assert b"live lesions" not in scene
