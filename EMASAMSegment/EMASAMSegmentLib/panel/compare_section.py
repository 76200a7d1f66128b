"""Scores against a reference."""

from pathlib import Path

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.score_table import ScoreTable
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import score_sources
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.score_sources import Source
from EMASAMSegmentLib.session.scoreboard import Figures
from EMASAMSegmentLib.session.tasks import WorkerTask


class CompareSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Compare"), logic, feedback)
        self._sources: dict[str, Source] = {}
        self._files: dict[str, Path] = {}
        self._listedFor: object = None
        self._parts: list[str | None] = []
        tip = _("A segmentation or labelmap sequence, another run, or masks on disk.")
        self._reference = self.add(controls.comboBox(), "Reference", tip, self._hasSources)
        self.on(self._reference.currentIndexChanged, logic.comparing.hide)
        tip = _("The segment or label to compare with.")
        self._part = self.add(controls.comboBox(), "Reference part", tip, self._hasSources)
        self.on(self._part.currentIndexChanged, logic.comparing.hide)
        tip = _("A label volume, a result, or one image of a folder of masks.")
        browse = self.button(_("From disk…"), tip, self._browse)
        self.form.addRow(controls.row(self._reference, self._part, browse))

        tip = _("Score the selected lesion. Frames with a prompt are left out.")
        score = self.button(_("Compare"), tip, self._compare, self._canCompare)
        tip = _("Track from the same prompts without the EMA pointer, and compare.")
        baseline = self.button(_("Run plain SAM 2"), tip, self._runBaseline, self._canRun)
        tip = _("Keep this run, to compare it with one under other settings.")
        keep = self.button(_("Keep a copy"), tip, self._keep, self.needsOutlines)
        self.form.addRow(controls.row(score, baseline, keep))

        self._table = ScoreTable()
        self.form.addRow(self._table.widget)
        choices = [_("Main"), _("Paper's six"), _("All")]
        self._figures = self.add(controls.comboBox(choices), "Figures", _("Which to show."), self._hasScores)
        self.on(self._figures.currentIndexChanged, lambda: None)
        tip = _("Go to the lowest IoU. The reference is white.")
        worst = self.button(_("Worst frame"), tip, self._goToWorst, self._hasScores)
        tip = _("A page with plots, and its tables.")
        report = self.button(_("Save report…"), tip, self._saveReport, self._hasScores)
        tip = _("Take the scores and the reference's outline away.")
        hide = self.button(_("Hide"), tip, logic.comparing.hide, self._hasScores)
        self._scoreRow = controls.row(self._figures, worst, report, hide, stretch=0)
        self.form.addRow(self._scoreRow)
        tip = _("Write how well the open study, or any reader's work, agrees with another reader's.")
        self._readers = self.button(_("Two readers…"), tip, self._compareReaders, self.notLive)
        self.form.addRow(self._readers)

    def switch(self) -> None:
        self._files, self._listedFor = {}, None
        controls.showItems(self._reference, [], -1)  # one clip's reference says nothing about the next one's

    def refresh(self) -> None:
        workspace, comparing = self.logic.workspace, self.logic.comparing
        self._sources = score_sources.sources(workspace) | self._files if workspace else {}
        self._select(self._reference.property("currentText"))
        # Listing a labelmap sequence's labels reads all of it, so that waits until the tab is open.
        if self.isOpen:
            self.feedback.attempt(self._listParts, clears=False)
            self.feedback.attempt(comparing.renewIfQuick, clears=False)
        which = list(Figures)[self._figures.property("currentIndex")]
        self._table.show(comparing.scores, which, comparing.caveat(), comparing.isOutOfDate)
        self._scoreRow.setVisible(comparing.scores is not None)
        self._readers.setVisible(comparing.scores is None)
        super().refresh()

    def _select(self, name: str) -> None:
        names = list(self._sources)
        chosen = name if name in names else score_sources.likelySource(self._sources)
        controls.showItems(self._reference, names, names.index(chosen) if chosen else -1)

    def _listParts(self) -> None:
        source, workspace = self._source(), self.logic.workspace
        if source is None or workspace is None:
            self._listedFor = None
            self._showParts([], None)
            return
        listedFor = source, score_sources.revisionOf(source), self.logic.marks.lesion.name
        if listedFor != self._listedFor:
            isSameAsked = isinstance(self._listedFor, tuple) and self._listedFor[::2] == listedFor[::2]
            chosen, self._listedFor = self._chosenPart() if isSameAsked else None, listedFor
            self._showParts([], None)  # in case a file cannot be read
            names = score_sources.parts(source, workspace.tracking)
            self._showParts(
                names, chosen if chosen in names else score_sources.likelyPart(names, workspace.tracking)
            )

    def _showParts(self, names: list[str], chosen: str | None) -> None:
        self._parts = [*([None] if names and chosen is None else []), *names]
        titles = [_("Which label?") if name is None else name for name in self._parts]
        controls.showItems(self._part, titles, self._parts.index(chosen) if names else 0)
        self._part.setVisible(bool(names))

    def _source(self) -> Source:
        return self._sources.get(self._reference.property("currentText"))

    def _chosenPart(self) -> str | None:
        return self._parts[self._part.property("currentIndex")] if self._parts else None

    def _hasSources(self) -> str | None:
        return self.needsClip() or (None if self._sources else _("The scene holds no reference."))

    def _canCompare(self) -> str | None:
        if reason := self.needsOutlines() or self._hasSources():
            return reason
        if self._source() is None:
            return _("Choose a reference. The scene holds only other clips' outlines.")
        isOpenQuestion = self._parts and self._chosenPart() is None
        return _("The reference has several labels. Choose the lesion's.") if isOpenQuestion else None

    def _canRun(self) -> str | None:
        if self.logic.runner.isTracking:
            return _("Stop tracking first.")
        return self.needsOutlines() or self.logic.whyNoModel() or self.logic.whyNotTrack()

    def _hasScores(self) -> str | None:
        return None if self.logic.comparing.scores else _("Compare first.")

    def _browse(self) -> None:
        if path := controls.askFile(_("A label volume, a result, or one image of a folder of masks")):
            path = score_sources.maskSource(path)
            self._files[path.name] = self._sources[path.name] = path
            self.logic.comparing.hide()
            self._select(path.name)
            self._listedFor = None
            self._listParts()
            if self._parts:
                self.feedback.say(_("The reference has several labels. Choose the lesion's."))

    def _keep(self) -> None:
        assert self.logic.workspace
        title = self.logic.workspace.keepCopy().store.title
        self.feedback.say(_("Kept in the list of references, as “{title}”.").format(title=title))

    def _runBaseline(self) -> None:
        self.logic.runBaseline(wait=False).then(self._onBaseline)

    def _onBaseline(self, task: WorkerTask) -> None:
        if task.isComplete:
            self.refresh()
            self.feedback.attempt(self._compare)

    def _compare(self) -> None:
        self._listParts()
        self.logic.compare(self._source(), self._chosenPart())

    def _goToWorst(self) -> None:
        assert self.logic.comparing.scores
        self.logic.clip.seek(self.logic.comparing.scores.comparison.worst_frame)

    def _saveReport(self) -> None:
        if (folder := controls.askFolder(_("A folder for the report"))) and self.logic.comparing.scores:
            self.feedback.say(_("Saved {page}.").format(page=self.logic.comparing.saveReport(folder)))

    def _compareReaders(self) -> None:
        if study := self.logic.study:
            study.save()
        first = study.folder if study else controls.askFolder(_("One reader's results, or masks"))
        second = first and controls.askFolder(_("The other reader's results, or masks"))
        if first and second and (out := controls.askFolder(_("A folder for the report"))):
            self.feedback.say(self.logic.comparing.compareReaders(first, second, out))
