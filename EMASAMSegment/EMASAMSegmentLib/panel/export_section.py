"""Files out, and results in."""

import qt

from emasam.exporting.exports import FORMATS
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import exchange
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class ExportSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Export"), logic, feedback)
        grid = qt.QGridLayout()
        grid.setVerticalSpacing(0)
        self._formats = {}
        for place, (name, kind) in enumerate(FORMATS.items()):
            tip = _("Writes {name}.").format(name=kind.name)
            self._formats[name] = self.add(qt.QCheckBox(_(kind.description)), name, tip)
            self._formats[name].setChecked(name in ("png", "csv"))
            grid.addWidget(self._formats[name], *divmod(place, 2))
        self.form.addRow(grid)
        tip = _("Write the selected range, or every frame, to a folder.")
        self._exportButton = self.button(_("Export…"), tip, self._export, self.needsOutlines)
        tip = _(
            "Copy the selected range, or the clip, to ordinary sequences, which open without this extension."
        )
        convert = self.button(_("To sequences"), tip, self._toSequences, self.needsFrames)
        tip = _("Frames and masks as emasam finetune reads them.")
        training = self.button(_("Export for training…"), tip, self._exportForTraining, self.needsOutlines)
        self.form.addRow(controls.row(self._exportButton, training, convert))
        save = self.button(_("Save marks…"), _("A prompts file for emasam track."), self._saveMarks)
        load = self.button(
            _("Load marks…"), _("Replace the lesions with those of a prompts file."), self._loadMarks
        )
        tip = _("Go on from what emasam track wrote for this clip.")
        self.form.addRow(controls.row(save, load, self.button(_("Open result…"), tip, self._openResult)))

    def refresh(self) -> None:
        super().refresh()
        hasRange = self.logic.workspace and self.logic.review.selection
        self._exportButton.setText(_("Export range…") if hasRange else _("Export…"))

    def _export(self) -> None:
        formats = [name for name, box in self._formats.items() if box.property("checked")]
        clip, frames = self.logic.clip, self.logic.review.selection
        question = _("{count} frames are not tracked, or out of date. Export anyway?")
        count = exchange.unfinishedFrames(self.logic.tracking, frames)
        if count and not controls.confirm(question.format(count=count)):
            return
        if "dicom-seg" in formats and clip.original is None and clip.numbering.isWhole and not frames:
            if not (source := controls.askFile(_("The DICOM file that this clip came from"))):
                return
            self.logic.locateVideo(source)
        if not (folder := controls.askFolder(_("A folder for the export"))):
            return
        question = _("Replace the result in {folder}?").format(folder=folder)
        if not exchange.holdsResult(folder) or controls.confirm(question):
            self.logic.export(folder, formats, overwrite=True, frames=frames)
            self.feedback.say(_("Exported to {folder}.").format(folder=folder))

    def _toSequences(self) -> None:
        self.logic.toSequences(self.logic.review.selection or range(len(self.logic.clip)))

    def _exportForTraining(self) -> None:
        if folder := controls.askFolder(_("An empty folder for this clip")):
            count = self.logic.exportForTraining(folder)
            self.feedback.say(
                _("Exported {count} labelled frames to {folder}.").format(count=count, folder=folder)
            )

    def _saveMarks(self) -> None:
        if path := controls.askNewFile(_("Save marks"), exchange.PROMPTS_FILE):
            self.logic.saveMarks(path)

    def _loadMarks(self) -> None:
        if path := controls.askFile(_("Load marks"), _("Prompts (*.json)")):
            self.logic.loadMarks(path)

    def _openResult(self) -> None:
        if path := controls.askFile(_("Open result"), _("Results (*.emasam)")):
            self.logic.openResult(path)
