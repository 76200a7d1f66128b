"""Which file to import, and which of its frames."""

from collections.abc import Callable
from pathlib import Path

import qt
import slicer

from emasam.io.readers.file_video import MAX_FRAMES
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.scene.translation import _


class ImportDialog:
    def __init__(self, onAccepted: Callable[[Path, slice], None]) -> None:
        self._onAccepted = onAccepted
        self._dialog = qt.QDialog(slicer.util.mainWindow())
        self._dialog.setWindowTitle(_("Import video"))
        self._dialog.setModal(True)
        self._dialog.setMinimumWidth(480)
        self._path = qt.QLineEdit()
        file, folder, self._accept, cancel = map(
            qt.QPushButton, (_("File…"), _("Folder…"), _("Import"), _("Cancel"))
        )
        self._first, self._last = controls.spinBox(0, MAX_FRAMES), controls.spinBox(-1, MAX_FRAMES)
        self._last.setSpecialValueText(_("the end"))
        self._step = controls.spinBox(1, 1000)
        names = {
            "path": self._path,
            "first": self._first,
            "last": self._last,
            "step": self._step,
            "go": self._accept,
        }
        for name, widget in names.items():
            widget.setObjectName(f"Import {name}")

        form = qt.QFormLayout(self._dialog)
        form.addRow(_("Video:"), controls.row(self._path, file, folder, stretch=0))
        frames = (
            self._first,
            controls.caption(_("to")),
            self._last,
            controls.caption(_("in steps of")),
            self._step,
        )
        form.addRow(_("Frames:"), controls.row(*frames, qt.QWidget(), stretch=5))
        form.addRow(controls.row(qt.QWidget(), self._accept, cancel, stretch=0))
        self._accept.setDefault(True)
        file.clicked.connect(
            lambda *values: self._setPath(controls.askFile(_("A video, DICOM or volume file")))
        )
        folder.clicked.connect(
            lambda *values: self._setPath(controls.askFolder(_("A folder of images or DICOM files")))
        )
        self._path.textChanged.connect(lambda text: self._accept.setEnabled(bool(text.strip())))
        self._accept.clicked.connect(lambda *values: self._import())
        cancel.clicked.connect(lambda *values: self._dialog.hide())

    def show(self) -> None:
        self._path.clear()
        self._accept.setEnabled(False)
        for box, value in ((self._first, 0), (self._last, -1), (self._step, 1)):
            box.setValue(value)
        self._dialog.show()

    def _setPath(self, path: Path | None) -> None:
        if path:
            self._path.setText(str(path))

    def _import(self) -> None:
        self._dialog.hide()
        for box in (self._first, self._last, self._step):
            box.interpretText()
        first, last, step = (box.property("value") for box in (self._first, self._last, self._step))
        path = self._path.property("text").strip().strip('"')  # Windows quotes the paths that it copies
        self._onAccepted(Path(path).expanduser(), slice(first, last + 1 or None, step))
