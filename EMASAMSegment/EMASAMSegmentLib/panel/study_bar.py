# ruff: noqa: PLW0108 (the lambdas wait until there is a study)
"""A study's clips, and the way from one to the next. It shows only while a study is open."""

from collections import Counter
from functools import partial
from pathlib import Path
from typing import Any

import qt

from emasam.cohort.worklist import ClipStatus, WorkItem
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.study import Study

_STATUSES = {
    ClipStatus.TO_DO: _("to do"),
    ClipStatus.MARKED: _("marked"),
    ClipStatus.TRACKED: _("tracked"),
    ClipStatus.ACCEPTED: _("accepted"),
}


class StudyBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Study"), logic, feedback)
        tip = _(
            "The study's clips, each with its patient and how far it has come. Your work is saved as you go."
        )
        self._clips = self.add(controls.comboBox(), "Study clip", tip, self._hasStudy)
        controls.ignoreWheel(self._clips)
        self.on(self._clips.currentIndexChanged, self._choose)
        back, on = (
            self.iconButton(name, icon, tip, partial(self._step, step), partial(self._canStep, step), key)
            for name, icon, tip, step, key in (
                ("Previous clip", "Previous", _("Open the clip before."), -1, "Ctrl+PgUp"),
                ("Next clip", "Next", _("Open the next clip."), 1, "Ctrl+PgDown"),
            )
        )
        tip = _("Close the study. Everything is saved.")
        close = self.iconButton("Close study", "Close", tip, logic.closeStudy, self._hasStudy)
        self.form.addRow(controls.row(back, self._clips, on, close, stretch=1))

        tip = _("Track every marked clip, one after the other. Stop ends that.")
        track = self.button(_("Track all"), tip, lambda: self._study.trackMarked(), self._canTrackAll)
        tip = _("Put the tracked clips first, by their share of doubtful frames, and open the first.")
        sort = self.button(_("Doubtful first"), tip, lambda: self._study.putDoubtfulFirst(), self._hasStudy)
        tip = _("Vouch for every outline of this clip, and open the next that is not yet accepted.")
        accept = self.button(
            _("Accept, next"), tip, lambda: self._study.acceptAndGoOn(), self._canAccept, "Shift+A"
        )
        self._progress = controls.line()
        self._progress.setObjectName("Study progress")
        self.form.addRow(controls.row(track, sort, accept, self._progress, stretch=3))

    def refresh(self) -> None:
        super().refresh()
        self.box.setVisible((study := self.logic.study) is not None)
        if study is None:
            return
        items = study.items
        names = [item.name for item in items]
        controls.showItems(
            self._clips, list(map(_text, items)), names.index(study.name) if study.name else -1
        )
        counts = Counter(item.status for item in items)
        self._progress.setText(
            _("{count} to track").format(count=counts[ClipStatus.MARKED])
            if study.isTrackingAll
            else _("{done} of {all} done").format(done=counts[ClipStatus.ACCEPTED], all=len(items))
        )
        each = ", ".join(f"{counts[status]} {text}" for status, text in _STATUSES.items())
        controls.setTip(
            self._progress,
            _("{counts}. The results are in {folder}.").format(counts=each, folder=study.folder),
        )

    def exit(self) -> None:
        if study := self.logic.study:
            self.feedback.attempt(study.save, clears=False)

    @property
    def _study(self) -> Study:
        assert self.logic.study
        return self.logic.study

    def _hasStudy(self) -> str | None:
        return self.notLive() or (None if self.logic.study else _("Open a study first."))

    def _canStep(self, step: int) -> str | None:
        return self._hasStudy() or (None if self._study.neighbour(step) else _("There is no further clip."))

    def _canTrackAll(self) -> str | None:
        if reason := self._hasStudy() or self.logic.whyNoModel():
            return reason
        return _("The clips are being tracked.") if self._study.isTrackingAll else None

    def _canAccept(self) -> str | None:
        return self._hasStudy() or self._study.whyNotAccept()

    def _step(self, step: int) -> None:
        self._study.step(step)

    def _choose(self) -> None:
        self._study.goTo(self._study.items[self._clips.property("currentIndex")].name)


def openStudyButton(section: PanelSection) -> Any:
    """For the row in which a clip is chosen."""

    def ask() -> None:
        box = qt.QMessageBox(section.box)
        box.setWindowTitle(_("Open a study"))
        box.setText(_("A study is a folder of clips, or a CSV manifest that lists them with their patients."))
        for name, text in (("Study folder", _("Folder…")), ("Study manifest", _("Manifest…"))):
            box.addButton(text, qt.QMessageBox.AcceptRole).setObjectName(name)
        box.addButton(qt.QMessageBox.Cancel)
        box.exec_()
        chosen = box.clickedButton().property("objectName")
        box.deleteLater()
        if chosen == "Study folder":
            _open(section.logic, controls.askFolder(_("The folder of the study's clips, or of its results")))
        elif chosen == "Study manifest":
            _open(section.logic, controls.askFile(_("The study's manifest"), "*.csv *.tsv *.txt"))

    tip = _("Work through a study: a folder of clips, or a manifest.")
    return section.iconButton("Open study", "Study", tip, ask, section.notLive)


def _open(logic: EMASAMSegmentLogic, clips: Path | None) -> None:
    if clips is None:
        return
    try:
        logic.openStudy(clips)
    except OSError:  # the clips' folder is read-only
        if out := controls.askFolder(_("A folder for the study's results")):
            logic.openStudy(clips, out)


def _text(item: WorkItem) -> str:
    patient = item.entry.patient
    notes = [_("unusable") if item.problem else _STATUSES[item.status]]
    if item.unreviewed:
        notes.append(_("found, unreviewed"))
    if item.doubtful:
        notes.append(_("{count} doubtful").format(count=item.doubtful))
    name = item.name if not patient or item.name.startswith(f"{patient}/") else f"{item.name} ({patient})"
    return f"{name}: {', '.join(notes)}"
