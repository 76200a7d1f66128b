"""Scoring the selected lesion against a reference, and keeping those scores honest as outlines change."""

from pathlib import Path
from typing import Protocol

from emasam.core.listener import Listener
from emasam.evaluation.comparison import compare_lesion
from emasam.evaluation.summary import METRICS
from emasam.io.references.reference import Reference
from EMASAMSegmentLib.scene import charts
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import score_sources
from EMASAMSegmentLib.session.reporter import Reporter
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.score_sources import BASELINE, Source
from EMASAMSegmentLib.session.scoreboard import CHART, Scoreboard, nodesOf
from EMASAMSegmentLib.session.workspace import Workspace

_MOST_FRAMES_UNASKED = 500  # about a second's work


class ComparingHost(Protocol):
    """What comparing needs of the logic."""

    workspace: Workspace | None
    runner: Runner
    reporter: Reporter
    changed: Signal
    switched: Signal


class Comparing:
    """Scores are marked as out of date the moment that their outlines or their reference change."""

    def __init__(self, host: ComparingHost) -> None:
        self._host = host
        self.scores: Scoreboard | None = None
        self.isOutOfDate = False
        self._asked: tuple[Source, str | None] = None, None
        self._watched: list[Source] = []
        self._scoredAt: list[int] = []
        self._renewedAt: list[int] = []
        host.switched.connect(self._onSwitched)
        host.changed.connect(self.follow)

    def compare(self, source: Source, part: str | None = None) -> Scoreboard:
        """Score the selected lesion against that `part` of `source`, and show the tables and the plot."""
        scores = self._score(source, part, self._workspace.tracking.marks.label, self._host.reporter)
        charts.show(*self._keep(scores, source, part))
        for sentence in scores.comparison.left_out:
            self._host.reporter.notice(sentence)
        return scores

    def follow(self) -> None:
        """Notice whether what was scored has changed."""
        if self._host.workspace and not self.isOutOfDate and self._revisions() != self._scoredAt:
            self.isOutOfDate = True
            charts.markOutOfDate(nodesOf(self._workspace.tracking))
        if self.scores and self.scores.label not in self.scores.tracking.job.lesions:
            self.hide()

    def renewIfQuick(self) -> None:
        """Score again unasked, once tracking has caught up, if that takes no longer than a moment."""
        self.follow()
        scores = self.scores
        if not (scores and self.isOutOfDate) or self._host.runner.isTracking:
            return
        if self._renewedAt != self._revisions() and len(scores.reference) <= _MOST_FRAMES_UNASKED:
            self._renewedAt = self._revisions()  # one that fails is not tried over and over
            if not scores.tracking.result.out_of_date(scores.label):
                self._keep(self._score(*self._asked, scores.label, Listener()), *self._asked)

    def saveReport(self, folder: Path | str) -> Path:
        """Of the outlines as they are now. Returns the page."""
        assert self.scores
        self._host.runner.interrupt()
        scores = self._score(*self._asked, self.scores.label, self._host.reporter)
        self._keep(scores, *self._asked)
        return scores.writeReport(folder)

    def compareReaders(self, first: Path | str, second: Path | str, out: Path | str) -> str:
        """Write a report in `out` on two readers' results or masks. Returns its gist, in a sentence."""
        from emasam.cohort.agreement import agreement
        from emasam.evaluation.agreement_report import PAGE

        found = agreement(first, second, out=out, listener=self._host.reporter)
        sentence = _("Dice {dice} on {count} lesions; {left} left out. Saved {page}.")
        dice, page = METRICS["dice"].text(found.overlap["dice"].value), Path(out) / PAGE
        return sentence.format(dice=dice, count=len(found.lesions), left=len(found.skipped), page=page)

    def hide(self) -> None:
        """Take away the scores and the reference's outline, and give the user's layout back."""
        scores, self.scores = self.scores, None
        if scores:
            charts.hide(charts.find(scores.tracking.store.node, CHART))
        if self._host.workspace:
            self._workspace.showReference(None)

    def caveat(self) -> str:
        """What to know before trusting the scores, in a few words."""
        if self.scores is None:
            return ""
        if self.isOutOfDate:
            return _("Out of date")
        comparison = self.scores.comparison
        scored, missing = len(comparison.rows), comparison.untracked_frames + comparison.out_of_date_frames
        sentence = _("Only {scored} of {all} frames") if missing else _("{scored} frames")
        return sentence.format(scored=scored, all=scored + missing)

    @property
    def _workspace(self) -> Workspace:
        assert self._host.workspace
        return self._host.workspace

    def _score(self, source: Source, part: str | None, label: int, listener: Listener) -> Scoreboard:
        tracking = self._workspace.tracking
        reference = score_sources.referenceOf(source, part, tracking)
        own = compare_lesion(tracking.result, label, reference, listener)
        name = tracking.job.lesions[label].name
        runs = {name: (tracking, own)}
        baseline = score_sources.finishedBaseline(self._workspace, label)
        if baseline and baseline is not source and name != BASELINE:
            same = Reference([row.frame for row in own.rows], reference.__getitem__)
            runs[BASELINE] = baseline, compare_lesion(baseline.result, label, same, listener)
        return Scoreboard(tracking, label, reference, runs)

    def _keep(self, scores: Scoreboard, source: Source, part: str | None) -> tuple[object, object]:
        self.scores, self._asked = scores, (source, part)
        self._watch([source, *(run for run, _comparison in scores.runs.values())])
        nodes = scores.tabulate()
        self._workspace.showReference(scores.reference)
        return nodes

    def _onSwitched(self) -> None:
        """A saved scene brings back its tables, which must not go stale either."""
        self.hide()
        self._asked = None, None
        self._watch([self._workspace.tracking] if self._host.workspace else [])

    def _watch(self, watched: list[Source]) -> None:
        self._watched, self.isOutOfDate = watched, False
        self._scoredAt = self._renewedAt = self._revisions()

    def _revisions(self) -> list[int]:
        return [score_sources.revisionOf(one) for one in self._watched]
