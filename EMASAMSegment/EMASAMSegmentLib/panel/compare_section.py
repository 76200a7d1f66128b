"""Scores against a reference."""

from pathlib import Path

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.session import comparing
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.tasks import Task
from EMASAMSegmentLib.session.tracking import Tracking


class CompareSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("Compare", logic, feedback)
        self._sources: dict[str, comparing.Source] = {}
        self._files: dict[str, Path] = {}
        self._listedFor: tuple[comparing.Source, str] = None, ""
        self._scores: comparing.Scores | None = None
        tip = "A segmentation or labelmap sequence, another run, or masks on disk."
        self._reference = self.add(controls.comboBox(), "Reference", tip, self._hasSources)
        self.on(self._reference.currentIndexChanged, self._hide)
        self._part = self.add(
            controls.comboBox(), "Reference part", "The segment or label to compare with.", self._hasSources
        )
        browse = self.button(
            "From disk…", "A label volume, a result, or one image of a folder of masks.", self._browse
        )
        self.form.addRow(controls.row(self._reference, self._part, browse))

        score = self.button(
            "Compare",
            "Score the selected lesion. Marked frames are left out.",
            self._compare,
            self._canCompare,
        )
        baseline = self.button(
            "Run plain SAM 2",
            "Track the same marks without the EMA pointer, and compare.",
            self._runBaseline,
            self._canRun,
        )
        keep = self.button(
            "Keep a copy",
            "Keep this run, to compare it with one under other settings.",
            self._keep,
            self.needsOutlines,
        )
        self.form.addRow(controls.row(score, baseline, keep))

        self._table = qt.QTableWidget()
        self._table.setObjectName("Scores")
        self._table.setEditTriggers(qt.QAbstractItemView.NoEditTriggers)
        self._table.verticalHeader().hide()
        self._table.verticalHeader().setDefaultSectionSize(20)
        self._table.horizontalHeader().setSectionResizeMode(qt.QHeaderView.Stretch)
        self._table.setFixedHeight(170)
        self.form.addRow(self._table)
        worst = self.button(
            "Worst frame", "Go to the lowest IoU. The reference is white.", self._goToWorst, self._hasScores
        )
        report = self.button(
            "Save report…", "A page with plots, and its tables.", self._saveReport, self._hasScores
        )
        hide = self.button(
            "Hide", "Take the scores and the reference's outline away.", self._hide, self._hasScores
        )
        self.form.addRow(controls.row(worst, report, hide))

    def switch(self) -> None:
        self._files, self._listedFor = {}, (None, "")
        self._part.clear()
        self._hide()

    def _hide(self) -> None:
        self._scores = None
        if self.logic.workspace:
            self.logic.workspace.showReference(None)

    def refresh(self) -> None:
        self._sources = comparing.sources(self.logic.workspace) | self._files if self.logic.workspace else {}
        self._select(self._reference.property("currentText"))
        self._table.setVisible(self._scores is not None)
        super().refresh()

    def _select(self, name: str) -> None:
        names = list(self._sources)
        controls.showItems(self._reference, names, names.index(name) if name in names else 0)
        source = self._source()
        lesion = self.logic.marks.lesion.name if self.logic.workspace else ""
        # Listing a labelmap sequence's labels reads all of it, so that waits until the section is open.
        if (source, lesion) != self._listedFor and self.isOpen:
            self._listedFor = source, lesion
            parts = [] if source is None else comparing.parts(source)
            controls.showItems(self._part, parts, parts.index(lesion) if lesion in parts else 0)
            self._part.setEditable(isinstance(source, Path))

    def _source(self) -> comparing.Source:
        return self._sources.get(self._reference.property("currentText"))

    def _hasSources(self) -> str | None:
        return self.needsClip() or (None if self._sources else "The scene holds no reference.")

    def _canCompare(self) -> str | None:
        return self.needsOutlines() or self._hasSources()

    def _canRun(self) -> str | None:
        if self.logic.runner.isTracking:
            return "Stop tracking first."
        return self.needsOutlines() or self.logic.whyNoModel() or self.logic.whyNotTrack()

    def _hasScores(self) -> str | None:
        return None if self._scores else "Compare first."

    def _browse(self) -> None:
        if path := controls.askFile("A label volume, a result, or one image of a folder of masks"):
            path = comparing.maskSource(path)
            self._files[path.name] = self._sources[path.name] = path
            self._select(path.name)

    def _keep(self) -> None:
        assert self.logic.workspace
        self.feedback.say(
            f"Kept in the list of references, as “{self.logic.workspace.keepCopy().store.title}”."
        )

    def _runBaseline(self) -> None:
        self.logic.runBaseline(wait=False).then(self._onBaseline)

    def _onBaseline(self, task: Task) -> None:
        if task.isComplete:
            if isinstance(self._source(), Tracking):  # the baseline may have gained a lesion
                self._listedFor = None, ""
            self.refresh()
            self.feedback.attempt(self._compare)

    def _compare(self) -> None:
        part = self._part.property("currentText") if self._source() is self._listedFor[0] else ""
        self._scores = self.logic.compare(self._source(), part or None)
        summary = self._scores.summary()
        self._table.setColumnCount(len(summary))
        self._table.setRowCount(len(summary[""]))
        self._table.setHorizontalHeaderLabels(list(summary))
        for column, texts in enumerate(summary.values()):
            for line, text in enumerate(texts):
                self._table.setItem(line, column, qt.QTableWidgetItem(text))
        self.logic.changed.emit()

    def _goToWorst(self) -> None:
        assert self._scores
        self.logic.clip.seek(self._scores.comparison.worst_frame)

    def _saveReport(self) -> None:
        if self._scores and (folder := controls.askFolder("A folder for the report")):
            self._compare()  # the outlines may have been corrected since
            self.feedback.say(f"Saved {self._scores.writeReport(folder)}.")
