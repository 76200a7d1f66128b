"""Getting a clip in, the tutorial, and the panel on a laptop's screen."""

import pytest

from emasam.core.masks import dice
from support.application import clips
from support.application.clips import VIDEO

DROP = """
data = qt.QMimeData()
data.setUrls([qt.QUrl.fromLocalFile(path)])
view = slicer.app.layoutManager().sliceWidget("Red").sliceView()
window, where = slicer.util.mainWindow(), view.mapTo(slicer.util.mainWindow(), view.rect.center())
for kind, at in ((qt.QDragEnterEvent, where), (qt.QDropEvent, qt.QPointF(where))):
    qt.QApplication.sendEvent(window, kind(at, qt.Qt.CopyAction, data, qt.Qt.LeftButton, qt.Qt.NoModifier))
"""
DAILY = ("Clip", "Lesion", "Box", "Brush", "Track", "Timeline", "Play", "alpha0", "gamma", "threshold")


def test_a_dropped_movie_is_outlined_in_three_actions(app, tmp_path):
    app.run("slicer.util.selectModule('Welcome')")
    app.run(DROP, path=str(clips.writeMovie(tmp_path / "dropped.mp4")))
    app.waitUntil("logic.workspace is not None")
    app.drag(VIDEO.prompt.box[:2], VIDEO.prompt.box[2:])
    app.press("Track")
    app.finish()
    assert min(dice(mask, VIDEO.truth(frame)) for frame, mask in enumerate(clips.masks(app))) > 0.8


def test_a_dropped_file_that_is_no_movie_gets_a_message(app, tmp_path):
    (tmp_path / "notes.avi").write_text("Notes")
    app.run(DROP, path=str(tmp_path / "notes.avi"))
    assert "notes.avi" in app.waitUntil(lambda: app.read("Message"))


def test_add_data_reads_movies_and_plus_files_and_leaves_other_volumes_to_slicer(app, tmp_path):
    header = "NDims = 3\nDimSize = 32 32 2\nElementType = MET_UCHAR\n{}ElementDataFile = LOCAL\n"
    extras = {"a.igs.mha": "", "b.mha": "UltrasoundImageOrientation = MF\n", "c.mha": ""}
    for name, extra in extras.items():
        (tmp_path / name).write_bytes(header.format(extra).encode() + bytes(2048))
    kinds = app.run(
        "[slicer.app.ioManager().fileType(f'{folder}/{n}') for n in names]",
        folder=tmp_path,
        names=list(extras),
    )
    assert [kind == "EMASAMSegmentClip" for kind in kinds] == [True, True, False]
    path = str(clips.writeMovie(tmp_path / "added.mp4"))
    assert app.run("slicer.util.loadNodeFromFile(path, 'EMASAMSegmentClip').GetName()", path=path) == "added"


def test_a_sequence_opens_from_its_menu_in_data(app):
    clips.openSample(app)
    app.choose("Clip", "Choose a clip…")
    place = app.run(
        """
        slicer.util.selectModule("Data")
        tree = slicer.util.getModuleGui("Data").findChild("qMRMLSubjectHierarchyTreeView")
        tree.setCurrentNode(slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLScalarVolumeNode"))
        slicer.app.processEvents()
        onScreen(tree.viewport(), tree.visualRect(tree.selectionModel().selectedRows()[0]).center())
        """
    )
    app.clickAt(place, "right")
    app.clickAt(
        app.run(
            """
            menu = qt.QApplication.activePopupWidget()
            (action,) = (one for one in menu.actions() if one.visible and "EMASAMSegment" in one.text)
            onScreen(menu, menu.actionGeometry(action).center())
            """
        )
    )
    assert app.run("slicer.util.selectedModule(), logic.clip.name") == ("EMASAMSegment", "Clip")


def test_the_sample_is_in_sample_data(app):
    app.run(
        "import SampleData; source = SampleData.SampleDataLogic().sourceForSampleName('Simulated ablation')"
    )
    app.run("source.customDownloader(source); None")
    assert app.run("logic.clip.name, bool(logic.workspace.run('reference'))") == ("Simulated ablation", True)


def test_slow_work_can_be_cancelled_and_leaves_nothing(app, tmp_path):
    app.run("def dawdle(done, total): import time; time.sleep(0.1)")
    app.run("logic.reporter.progressed.connect(dawdle)")
    app.press("Sample", settles=False)
    app.waitUntil("bool(dialog()) and dialog().isActiveWindow")
    app.press("Cancel")
    app.run("logic.reporter.progressed.disconnect(dawdle)")
    assert (app.read("Message"), app.choices("Clip")) == ("Cancelled.", ["Choose a clip…"])


@pytest.mark.parametrize("theme", ["Light Slicer", "Dark Slicer"])
def test_the_daily_controls_share_a_laptops_screen_and_never_jump(app, laptop, theme):
    def places():
        app.settle()
        return app.run("[bounds(control(name)) for name in names]", names=DAILY)

    clips.useTheme(app, theme)
    clips.openSample(app)
    app.run("area = next(one for one in ancestors(panel()) if one.inherits('QScrollArea'))")
    app.run("area.verticalScrollBar().setValue(0)")
    before = places()
    assert max(bottom for *_, bottom in before) <= app.run("bounds(area.viewport())[3]")
    app.run("logic.marks.rename('nodule' * 40); logic.reporter.notice('A long message. ' * 40)")
    assert places() == before
    app.press("Brush")
    assert places() == before
    ours = app.run("control('ModulePanel').minimumSizeHint.width()")
    app.run("slicer.util.selectModule('SegmentEditor')")
    app.settle()
    assert ours <= app.run("control('ModulePanel').minimumSizeHint.width()")
    app.run("slicer.util.selectModule(MODULE)")

    ink = app.run("panel().palette.windowText().color().name()")
    assert clips.countColor(app, ink, "control('Play')") > 20


def test_scrolling_past_a_setting_leaves_it_alone(app):
    app.press("Import video")
    app.key("Escape")
    app.clickAt(app.run("place(control('gamma'))"), "wheel down")
    assert app.run("logic.settings.gamma") == 2


def test_a_reloaded_panel_works_without_being_entered_again(app):
    clips.openSample(app)
    app.run("slicer.util.reloadScriptedModule(MODULE); logic = slicer.util.getModuleLogic(MODULE)")
    app.settle()
    app.key("n")
    assert clips.prompts(app)[0].is_absence
    app.reveal("Ruler")
    assert app.isVisible("Ruler")


def test_reload_and_test_passes(app):
    app.run("import EMASAMSegment; test = EMASAMSegment.EMASAMSegmentTest(); test.messageDelay = 0")
    app.run("test.setUp(); test.test_workflow()")
    assert app.run("bool(slicer.util.getNodes('Simulated ablation*'))")
