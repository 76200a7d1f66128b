"""Files out, and results in."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import qt

from emasam.cohort.exporting import export_study
from emasam.cohort.showing import show
from emasam.core.errors import EmasamError
from emasam.datasets.training_sets.choices import Include
from emasam.exporting.exports import FORMATS
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.training_dialog import TrainingDialog
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import exchange
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class ExportSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Export"), logic, feedback)
        grid = qt.QGridLayout()
        grid.setVerticalSpacing(0)
        self._formats = {}
        for place, (name, kind) in enumerate(FORMATS.items()):
            tip = _("Writes {name}.").format(name=kind.name)
            self._formats[name] = self.add(qt.QCheckBox(_(kind.description)), name, tip, self.always)
            self._formats[name].setChecked(name in ("png", "csv"))
            grid.addWidget(self._formats[name], *divmod(place, 2))
        tip = _("Export the open clip, or every clip of the study.")
        self._scope = self.add(
            controls.comboBox([_("This clip"), _("Whole study")]), "Export scope", tip, self.always
        )
        self._scopedStudy: object = None
        self.on(self._scope.currentTextChanged, lambda: None)
        grid.addWidget(self._scope, *divmod(len(FORMATS), 2))
        self.form.addRow(grid)

        tip = _("Write the ticked formats to a folder: of the selected range, or of every frame.")
        self._exportButton = self.button(_("Export…"), tip, self._export, self._needsWork)
        tip = _("A training set for nnU-Net, COCO, YOLO or emasam finetune, from the accepted frames.")
        training = self.button(_("Export for training…"), tip, self._askForTraining, self._needsWork)
        tip = _("A picture of frames from all over the clip or the range, with their outlines.")
        sheet = self.button(_("Contact sheet…"), tip, self._saveContactSheet, self._needsWork)
        self.form.addRow(controls.row(self._exportButton, training, sheet))
        self._training = TrainingDialog(
            lambda *choices: feedback.attempt(partial(self._exportForTraining, *choices))
        )

        save = self.button(_("Save marks…"), _("A prompts file for emasam track."), self._saveMarks)
        load = self.button(
            _("Load marks…"), _("Replace the lesions with those of a prompts file."), self._loadMarks
        )
        result = self.button(
            _("Open result…"), _("Go on from what emasam track wrote for this clip."), self._openResult
        )
        tip = _(
            "Copy the selected range, or the clip, to ordinary sequences, which open without this extension."
        )
        convert = self.button(_("To sequences"), tip, self._toSequences, self.needsFrames)
        self.form.addRow(controls.row(save, load, result, convert))

    def refresh(self) -> None:
        if self._scopedStudy is not self.logic.study:
            self._scopedStudy = self.logic.study
            with controls.quietly(self._scope):
                self._scope.setCurrentIndex(int(self.logic.study is not None))
        super().refresh()
        hasRange = self.logic.workspace and self.logic.review.selection and not self._isForStudy()
        self._exportButton.setText(_("Export range…") if hasRange else _("Export…"))

    def _isForStudy(self) -> bool:
        return bool(self._scope.property("currentIndex"))

    def _needsWork(self) -> str | None:
        return None if self._isForStudy() else self.needsOutlines()

    def _export(self) -> None:
        formats = [name for name, box in self._formats.items() if box.property("checked")]
        (self._exportStudy if self._isForStudy() else self._exportClip)(formats)

    def _exportClip(self, formats: list[str]) -> None:
        frames = self.logic.review.selection
        question = _("{count} frames are not tracked, or out of date, and get no mask. Export anyway?")
        count = exchange.unfinishedFrames(self.logic.tracking, frames)
        if count and not controls.confirm(question.format(count=count)):
            return
        if "dicom-seg" in formats and self.logic.clip.original is None:
            if not (source := controls.askFile(_("The DICOM file that this clip came from"))):
                return
            self.logic.locateVideo(source)
        if not (folder := controls.askFolder(_("A folder for the export"))):
            return
        question = _("Replace the result in {folder}?").format(folder=folder)
        if not exchange.holdsResult(folder) or controls.confirm(question):
            self._write(folder, partial(self.logic.export, folder, formats, overwrite=True, frames=frames))

    def _exportStudy(self, formats: list[str]) -> None:
        def work(study: Path, folder: Path) -> None:
            if failed := export_study(study, folder, formats, listener=self.logic.reporter).failed:
                causes = " ".join(f"{name}: {cause}" for name, cause in failed.items())
                raise EmasamError(_("All clips were exported but these. {causes}").format(causes=causes))

        if (study := self._study()) and (folder := controls.askFolder(_("A folder for the export"))):
            self._write(folder, partial(work, study, folder))

    def _askForTraining(self) -> None:
        self._training.show(
            None if self._isForStudy() else partial(exchange.trainingFrames, self.logic.tracking)
        )

    def _exportForTraining(self, kind: str, include: Include, step: int) -> None:
        askFolder = partial(controls.askFolder, _("An empty folder for the training set"))
        if not self._isForStudy():
            if folder := askFolder():
                self._write(folder, partial(self.logic.exportForTraining, folder, kind, include, step))
        elif (study := self._study()) and (folder := askFolder()):
            work = partial(export_study, include=include, step=step, listener=self.logic.reporter)
            self._write(folder, partial(work, study, folder, kind))

    def _saveContactSheet(self) -> None:
        def askFile() -> Path | None:
            path = controls.askNewFile(_("Save a contact sheet"), "sheet.png")
            return path and path.with_suffix(path.suffix or ".png")

        if not self._isForStudy():
            if path := askFile():
                self._write(path, partial(self.logic.saveContactSheet, path, self.logic.review.selection))
        elif (study := self._study()) and (path := askFile()):
            self._write(path, partial(show, study, out=path, listener=self.logic.reporter))

    def _study(self) -> Path | None:
        if self.logic.study is None:
            return controls.askFolder(_("The folder of the study's results"))
        self.logic.study.save()
        return self.logic.study.folder

    def _write(self, path: Path, work: Callable[[], object]) -> None:
        """Then say so, with all the notices of what was left out."""
        sentences = [_("Exported to {folder}.").format(folder=path)]
        self.logic.reporter.noticed.connect(note := sentences.append)
        try:
            work()
        finally:
            self.logic.reporter.noticed.disconnect(note)
        self.feedback.say(" ".join(dict.fromkeys(sentences)))

    def _toSequences(self) -> None:
        self.logic.toSequences(self.logic.review.selection or range(len(self.logic.clip)))

    def _saveMarks(self) -> None:
        if path := controls.askNewFile(_("Save marks"), exchange.PROMPTS_FILE):
            self.logic.saveMarks(path)

    def _loadMarks(self) -> None:
        if path := controls.askFile(_("Load marks"), _("Prompts (*.json)")):
            self.logic.loadMarks(path)

    def _openResult(self) -> None:
        if path := controls.askFile(_("Open result"), _("Results (*.emasam)")):
            self.logic.openResult(path)
