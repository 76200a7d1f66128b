"""Files out, and results in."""

import qt

from emasam.exporting.exports import FORMATS
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import FrameRange, Section
from EMASAMSegmentLib.session import exchange
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class ExportSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("7. Export", logic, feedback)
        grid = qt.QGridLayout()
        self._formats = {}
        for place, (name, kind) in enumerate(FORMATS.items()):
            self._formats[name] = self.add(qt.QCheckBox(kind.description), name, f"Writes {kind.name}.")
            self._formats[name].setChecked(name in ("png", "csv"))
            grid.addWidget(self._formats[name], *divmod(place, 2))
        self.form.addRow(grid)
        export = self.button("Export…", "Write every frame to a folder.", self._export, self.needsOutlines)
        training = self.button(
            "Export for training…",
            "Frames and masks as emasam finetune reads them.",
            self._exportForTraining,
            self.needsOutlines,
        )
        self.form.addRow(controls.row(export, training))
        save = self.button("Save marks…", "A prompts file for emasam track.", self._saveMarks)
        load = self.button(
            "Load marks…", "Replace the lesions with those of a prompts file.", self._loadMarks
        )
        result = self.button(
            "Open result…", "Go on from what emasam track wrote for this clip.", self._openResult
        )
        self.form.addRow(controls.row(save, load, result))
        self._range = FrameRange(self, "Convert")
        tip = "Copy these frames and their outlines to ordinary sequences, which open without this extension."
        convert = self.button(
            "To sequences", tip, lambda: logic.toSequences(self._range.frames), self.needsFrames
        )
        self.form.addRow(controls.row(controls.caption("Frames"), *self._range.widgets, convert, stretch=4))
        self.setCollapsed(True)

    def switch(self) -> None:
        self._range.reset(len(self.logic.clip) if self.logic.workspace else 1)

    def _export(self) -> None:
        formats = [name for name, box in self._formats.items() if box.property("checked")]
        count = exchange.unfinishedFrames(self.logic.tracking)
        if count and not controls.confirm(f"{count} frames are not tracked, or out of date. Export anyway?"):
            return
        if "dicom-seg" in formats and self.logic.clip.original is None and self.logic.clip.numbering.isWhole:
            if not (source := controls.askFile("The DICOM file that this clip came from")):
                return
            self.logic.locateVideo(source)
        folder = controls.askFolder("A folder for the export")
        if folder and (
            not exchange.holdsResult(folder) or controls.confirm(f"Replace the result in {folder}?")
        ):
            self.logic.export(folder, formats, overwrite=True)
            self.feedback.say(f"Exported to {folder}.")

    def _exportForTraining(self) -> None:
        if folder := controls.askFolder("An empty folder for this clip"):
            self.feedback.say(f"Exported {self.logic.exportForTraining(folder)} labelled frames to {folder}.")

    def _saveMarks(self) -> None:
        if path := controls.askNewFile("Save marks", exchange.PROMPTS_FILE):
            self.logic.saveMarks(path)

    def _loadMarks(self) -> None:
        if path := controls.askFile("Load marks", "Prompts (*.json)"):
            self.logic.loadMarks(path)

    def _openResult(self) -> None:
        if path := controls.askFile("Open result", "Results (*.emasam)"):
            self.logic.openResult(path)
