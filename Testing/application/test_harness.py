"""The harness notices what it is there to notice, and its input is real."""

import pytest

from support.application.process import SlicerError


def test_the_module_comes_from_the_installed_archive(app):
    assert app.run("slicer.modules.emasamsegment.path").startswith(str(app.process.folder))
    assert app.run("import emasam; emasam.__file__").startswith(str(app.process.folder))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("qt.QTimer.singleShot(0, lambda: 1 / 0)", "ZeroDivisionError"),
        ("slicer.mrmlScene.AddNode(None)", "AddNode"),
    ],
    ids=["traceback in a slot", "error from VTK"],
)
def test_an_error_in_the_log_fails_a_test(app, code, words):
    with pytest.raises(SlicerError, match=words):  # noqa: PT012 (either call may be the first to see it)
        app.run(code)
        app.settle()


def test_a_crash_fails_a_test(newSlicer):
    user = newSlicer()
    user.start()
    with pytest.raises(SlicerError, match="crashed"):
        user.run("import signal; signal.raise_signal(signal.SIGSEGV)")


def test_the_mouse_and_keys_reach_controls_in_a_dialog(app, tmp_path):
    app.begin(
        """
        form = qt.QDialog(slicer.util.mainWindow())
        rows = qt.QVBoxLayout(form)
        parts = dict(field=qt.QLineEdit(), box=qt.QComboBox())
        parts |= dict(tick=qt.QCheckBox("Tick"), done=qt.QPushButton("Done"))
        for key, part in parts.items():
            part.objectName = key
            rows.addWidget(part)
        parts["box"].addItems(["one", "two", "three"])
        parts["done"].clicked.connect(lambda *_: form.accept())
        form.exec_()
        picked = qt.QFileDialog.getSaveFileName(slicer.util.mainWindow())
        """
    )
    app.waitUntil("bool(dialog()) and dialog().isActiveWindow")
    app.type("field", "a Nodule_1", then=None)
    app.choose("box", "three")
    app.tick("Tick")
    app.press("Done")
    app.answerFile(tmp_path / "a file.txt")
    entered = app.run("parts['field'].text, parts['box'].currentText, parts['tick'].checked, picked")
    assert entered == ("a Nodule_1", "three", True, str(tmp_path / "a file.txt"))


def test_the_mouse_lands_on_the_pixel_that_was_asked_for(app):
    app.run("logic.loadSample(frames=2, width=160, height=128); None")
    app.settle()
    app.hover((40, 100))
    assert app.run(
        """
        world, toPixel = [0.0] * 3, vtk.vtkMatrix4x4()
        slicer.util.getNode("Crosshair").GetCursorPositionRAS(world)
        logic.clip.volume.GetRASToIJKMatrix(toPixel)
        toPixel.MultiplyPoint([*world, 1])[:2]
        """
    ) == pytest.approx((40, 100), abs=0.5)
