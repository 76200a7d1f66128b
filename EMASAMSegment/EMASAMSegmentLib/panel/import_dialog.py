"""Which file to import, and which of its frames."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import qt
import slicer

from emasam.io.readers.file_video import MAX_FRAMES
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.scene.translation import _


class ImportDialog:
    def __init__(self, onAccepted: Callable[[Path, slice, Path | None, float | None], None]) -> None:
        self._onAccepted = onAccepted
        self._dialog = qt.QDialog(slicer.util.mainWindow())
        self._dialog.setWindowTitle(_("Import video"))
        self._dialog.setModal(True)
        self._dialog.setMinimumWidth(560)
        self._path = qt.QLineEdit()
        file, folder, self._accept, cancel = map(
            qt.QPushButton, (_("File…"), _("Folder…"), _("Import"), _("Cancel"))
        )
        self._first, self._last = controls.spinBox(0, MAX_FRAMES), controls.spinBox(-1, MAX_FRAMES)
        self._last.setSpecialValueText(_("the end"))
        self._step = controls.spinBox(1, 1000)
        self._plusConfig, configuration = qt.QLineEdit(), qt.QPushButton(_("File…"))
        self._plusConfig.setPlaceholderText(_("Only for a tracked PLUS recording"))
        controls.setTip(
            self._plusConfig, _("It calibrates the probe. NAME_config.xml beside the file is found.")
        )
        self._sliceSpacing = qt.QDoubleSpinBox()
        self._sliceSpacing.setDecimals(3)
        self._sliceSpacing.setSingleStep(0.1)
        self._sliceSpacing.setSuffix(" mm")
        self._sliceSpacing.setSpecialValueText(_("as the file says"))
        controls.setTip(
            self._sliceSpacing, _("For parallel slices, as a stepper or a motorised probe makes.")
        )
        names = {
            "PLUS configuration": self._plusConfig,
            "slice spacing": self._sliceSpacing,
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
        form.addRow(_("Slice spacing:"), controls.row(self._sliceSpacing, qt.QWidget(), stretch=1))
        form.addRow(_("PLUS configuration:"), controls.row(self._plusConfig, configuration, stretch=0))
        form.addRow(controls.row(qt.QWidget(), self._accept, cancel, stretch=0))
        self._accept.setDefault(True)
        file.clicked.connect(
            lambda *values: _setPath(self._path, controls.askFile(_("A video, DICOM or volume file")))
        )
        folder.clicked.connect(
            lambda *values: _setPath(self._path, controls.askFolder(_("A folder of images or DICOM files")))
        )
        configuration.clicked.connect(
            lambda *values: _setPath(self._plusConfig, controls.askFile(_("A PLUS configuration"), "*.xml"))
        )
        self._path.textChanged.connect(lambda text: self._accept.setEnabled(bool(text.strip())))
        self._accept.clicked.connect(lambda *values: self._import())
        cancel.clicked.connect(lambda *values: self._dialog.hide())

    def show(self) -> None:
        self._path.clear()
        self._plusConfig.clear()
        self._accept.setEnabled(False)
        for box, value in ((self._first, 0), (self._last, -1), (self._step, 1), (self._sliceSpacing, 0)):
            box.setValue(value)
        self._dialog.show()

    def _import(self) -> None:
        self._dialog.hide()
        for box in (self._first, self._last, self._step, self._sliceSpacing):
            box.interpretText()
        first, last, step = (box.property("value") for box in (self._first, self._last, self._step))
        if path := _pathIn(self._path):
            frames, sliceSpacing = slice(first, last + 1 or None, step), self._sliceSpacing.property("value")
            self._onAccepted(path, frames, _pathIn(self._plusConfig), sliceSpacing or None)


def _setPath(field: Any, path: Path | None) -> None:
    if path:
        field.setText(str(path))


def _pathIn(field: Any) -> Path | None:
    text = field.property("text").strip().strip('"')  # Windows quotes the paths that it copies
    return Path(text).expanduser() if text else None
