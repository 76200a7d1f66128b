"""The dialogs that other tests answer for the user."""

import pytest
import qt
import slicer

from EMASAMSegmentLib.panel import controls, feedback
from support.slicer_app.binding import IS_PYTHONQT, emit
from support.slicer_app.user import descendants


def openDialog(className):
    dialogs = descendants(slicer.util.mainWindow())
    return next((one for one in dialogs if one.inherits(className) and one.isVisible()), None)


def whenOpen(className, action):
    qt.QTimer.singleShot(0, lambda: action(openDialog(className)))


def test_slow_work_shows_its_progress_and_cancelling_leaves_nothing(user, monkeypatch):
    def cancel(done, total):
        if done == 3:
            emit(openDialog("QProgressDialog").canceled)

    monkeypatch.setattr(feedback, "_PATIENCE_SECONDS", 0)
    user.logic.reporter.progressed.connect(cancel)
    user.press("Sample")
    user.logic.reporter.progressed.disconnect(cancel)
    assert user.read("Message") == "Cancelled."
    assert user.choices("Clip") == ["Choose a clip…"]
    assert openDialog("QProgressDialog") is None


@pytest.mark.skipif(not IS_PYTHONQT, reason="PySide's file dialogs return tuples, and Slicer's a string")
def test_file_dialogs_give_a_path_or_none(tmp_path):
    def choose(path):
        def accept(dialog):
            field = next(one for one in descendants(dialog) if one.property("objectName") == "fileNameEdit")
            field.setText(str(path))
            dialog.accept()

        whenOpen("QFileDialog", accept)
        return path

    (tmp_path / "ü.json").touch()
    assert choose(tmp_path / "ü.json") == controls.askFile("Open", "Prompts (*.json)")
    assert choose(tmp_path / "new.json") == controls.askNewFile("Save", "prompts.json")
    assert choose(tmp_path) == controls.askFolder("Folder")
    whenOpen("QFileDialog", lambda dialog: dialog.reject())
    assert controls.askFile("Open") is None


def test_the_colour_dialog_gives_a_colour_or_none():
    whenOpen("QColorDialog", lambda dialog: dialog.accept())
    assert controls.askColor("#2ee66b") == "#2ee66b"
    whenOpen("QColorDialog", lambda dialog: dialog.reject())
    assert controls.askColor("#2ee66b") is None
