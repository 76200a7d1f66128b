"""Which format a training set has, and which frames it takes."""

from collections.abc import Callable

import qt
import slicer

from emasam.datasets.training_sets.choices import TRAINING_FORMATS, Include
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.scene.translation import _

Counter = Callable[[str, Include, int], int]
"""How many frames a set of this format, these outlines and this step would have."""


class TrainingDialog:
    def __init__(self, onAccepted: Callable[[str, Include, int], None]) -> None:
        self._onAccepted = onAccepted
        self._count: Counter | None = None
        self._dialog = qt.QDialog(slicer.util.mainWindow())
        self._dialog.setWindowTitle(_("Export for training"))
        self._dialog.setModal(True)
        self._dialog.setMinimumWidth(440)
        self._format = controls.comboBox(list(TRAINING_FORMATS.values()))
        self._include = controls.comboBox([_("Accepted or painted"), _("Also the model's own, unchecked")])
        self._step, self._summary = controls.spinBox(1, 1000), controls.label()
        self._summary.setMinimumHeight(2 * self._summary.fontMetrics().lineSpacing())
        self._accept, cancel = qt.QPushButton(_("Choose folder…")), qt.QPushButton(_("Cancel"))
        form = qt.QFormLayout(self._dialog)
        for name, caption, widget in (
            ("format", _("Format:"), self._format),
            ("outlines", _("Outlines:"), self._include),
            ("step", _("Frame step:"), self._step),
            ("summary", "", self._summary),
        ):
            widget.setObjectName(f"Training {name}")
            form.addRow(caption, widget)
        form.addRow(controls.row(qt.QWidget(), self._accept, cancel, stretch=0))
        self._accept.setObjectName("Training go")
        self._accept.setDefault(True)
        for box in (self._format, self._include):
            box.currentTextChanged.connect(lambda *values: self._refresh())
        self._step.textChanged.connect(lambda *values: self._refresh())
        self._accept.clicked.connect(lambda *values: self._export())
        cancel.clicked.connect(lambda *values: self._dialog.hide())

    def show(self, count: Counter | None) -> None:
        """`count` is None for a study, whose results are not at hand."""
        self._count = count
        self._include.setCurrentIndex(0)  # training on the model's guesses is chosen anew each time
        self._refresh()
        self._dialog.show()

    def _choices(self) -> tuple[str, Include, int]:
        kind = list(TRAINING_FORMATS)[self._format.property("currentIndex")]
        return kind, list(Include)[self._include.property("currentIndex")], self._step.property("value")

    def _refresh(self) -> None:
        count = self._count(*self._choices()) if self._count else None
        self._accept.setEnabled(count != 0)
        if count is None:
            self._summary.setText(_("Every clip of the study, with one patient in five for validation."))
        elif count:
            self._summary.setText(_("Frames that will be labelled: {count}.").format(count=count))
        else:
            self._summary.setText(_("There is no such frame yet. Accept those that you have checked."))

    def _export(self) -> None:
        self._step.interpretText()
        self._dialog.hide()
        self._onAccepted(*self._choices())
