"""Working through a study: one clip at a time in the scene, saved as one goes, in `batch`'s folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol

import qt

from emasam.cohort.listing import is_cohort
from emasam.cohort.worklist import ClipStatus, WorkItem, Worklist
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings
from emasam.core.video import Video
from emasam.store.result import Result
from EMASAMSegmentLib.scene import charts, importing
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.reporter import Reporter
from EMASAMSegmentLib.session.review import Review
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.tasks import TrackTask, WorkerTask
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace

RESULTS = "emasam-results"
_OTHER_RUNS = "other-runs"  # in a clip's folder: its copies and baselines
_SAVE_MILLISECONDS = 1000


class StudyHost(Protocol):
    """What a study needs of the module's logic."""

    changed: Signal
    reporter: Reporter
    runner: Runner
    workspace: Workspace | None

    @property
    def settings(self) -> Settings: ...

    @property
    def review(self) -> Review: ...

    def open(self, source: Clip | Any) -> Clip: ...

    def track(self, frames: range | None = None, wait: bool = True) -> TrackTask: ...


class Study:
    """Only the open clip is in the scene, so memory stays flat however many there are.

    study = logic.openStudy("clips")
    logic.marks.setBox(0, (70, 50, 98, 72))
    study.step(1)
    study.trackMarked()
    """

    def __init__(self, host: StudyHost, clips: Path, out: Path | None = None) -> None:
        """`clips` is a folder of clips, a manifest, or the folder of a study's results."""
        self._host = host
        if out is None and is_cohort(clips):
            self.worklist = Worklist.open(clips)
        else:
            out = out or (clips if clips.is_dir() else clips.parent) / RESULTS
            self.worklist = Worklist.start(clips, out, host.reporter)
        self.name: str | None = None
        """Of the clip that was last opened."""
        self._order = [item.name for item in self.worklist.items]
        self._workspace: Workspace | None = None
        self._queue: Iterator[str] | None = None
        self._failures: list[str] = []
        self._savedRevision = 0
        self._savedRuns: dict[Path, tuple[Tracking, int]] = {}
        self._saver = qt.QTimer()
        self._saver.setSingleShot(True)
        self._saver.timeout.connect(self._saveUnasked)

    @property
    def folder(self) -> Path:
        """Of the results."""
        return self.worklist.out

    @property
    def items(self) -> list[WorkItem]:
        return [self.worklist[name] for name in self._order]

    @property
    def isOnShow(self) -> bool:
        """Whether the module's open clip is the study's."""
        return self._workspace is not None and self._host.workspace is self._workspace

    @property
    def isTrackingAll(self) -> bool:
        return self._queue is not None

    def begin(self) -> None:
        """Open the first clip that still needs work."""
        usable = [item for item in self.items if not item.problem] or self.items
        self.goTo(next((item for item in usable if item.status is not ClipStatus.ACCEPTED), usable[0]).name)

    def goTo(self, name: str) -> None:
        """Save the open clip and take it out of the scene, then open the one called `name`."""
        self._queue = None
        self._open(name)

    def neighbour(self, step: int) -> str | None:
        place = self._order.index(self.name) + step if self.name else 0
        return self._order[place] if 0 <= place < len(self._order) else None

    def step(self, step: int) -> None:
        """To the next clip, or with a `step` of -1 the one before."""
        if name := self.neighbour(step):
            self.goTo(name)

    def putDoubtfulFirst(self) -> None:
        self.save()
        self._order = [item.name for item in self.worklist.doubtful_first()]
        self.goTo(self._order[0])

    def whyNotAccept(self) -> str | None:
        if not (self.isOnShow and self._workspace):
            return _("Choose one of the study's clips first.")
        tracking, frames = self._workspace.tracking, self._frames
        labels = [label for label, lesion in tracking.job.lesions.items() if lesion.prompts]
        isWhole = labels and not any(tracking.timeline(label).isDue(frames) for label in labels)
        return None if isWhole else _("Track this clip first.")

    def acceptAndGoOn(self) -> None:
        """Accept every outline of the open clip, and open the next one that is not yet accepted."""
        if reason := self.whyNotAccept():
            raise EmasamError(reason)
        assert self._workspace
        editor = self._workspace.tracking.edit()
        with editor.step("Accept"):
            for label in editor.result.job.lesions:
                editor.accept(label, self._frames)
        self.save()
        place, items = self._order.index(self.name or ""), self.items
        left = [
            i for i in items[place:] + items[:place] if i.status is not ClipStatus.ACCEPTED and not i.problem
        ]
        if left:
            self.goTo(left[0].name)
        else:
            self._host.reporter.notice(
                _("Every clip is accepted. The Export tab makes a training set of them.")
            )

    def trackMarked(self) -> None:
        """Track each marked clip in turn, in the background. Then the doubtful ones are put first."""
        self.save()
        if not (names := [item.name for item in self.items if item.status is ClipStatus.MARKED]):
            raise EmasamError(_("No clip is waiting to be tracked. Mark some first."))
        self._queue, self._failures = iter(names), []
        self._trackNext(self._queue)

    def save(self) -> None:
        """The open clip's result. This happens by itself a second after each change."""
        self._saver.stop()
        if (
            self._workspace
            and self.name
            and (tracking := self._workspace.tracking).revision != self._savedRevision
        ):
            self.worklist.save(self.name, tracking.result, _fileOf(tracking.clip), self._host.reporter)
            self._savedRevision = tracking.revision
            self._host.changed.emit()
        if self._workspace:
            self._saveOtherRuns(self._workspace)

    def close(self) -> None:
        """Save the open clip, and take it out of the scene."""
        self._queue = None
        self._leave()

    @property
    def _frames(self) -> range:
        assert self._workspace
        return self.worklist[self.name or ""].entry.frames(self._workspace.clip.info)

    @property
    def _otherRunsFolder(self) -> Path:
        return self.worklist[self.name or ""].folder / _OTHER_RUNS

    def _saveOtherRuns(self, workspace: Workspace) -> None:
        for other in workspace.others:
            file = self._otherRunsFolder / f"{other.store.title}.emasam"
            if self._savedRuns.get(file) != (other, other.revision):
                file.parent.mkdir(parents=True, exist_ok=True)
                other.result.save(file)
                self._savedRuns[file] = other, other.revision

    def _open(self, name: str) -> None:
        host, entry = self._host, self.worklist.refresh(name).entry
        self._leave()
        self.name = name
        if entry.problem or entry.video is None:
            raise EmasamError(
                entry.problem or _("Open the study from its clips: they are no longer where they were.")
            )
        clip = importing.importFile(entry.video, slice(None), host.reporter, entry.spacing_mm)
        try:
            result, frames = self.worklist.load(name, _fileOf(clip), host.settings), entry.frames(clip.info)
        except EmasamError:
            clip.close()
            removeNodes(clip.nodes)
            raise
        for node in clip.nodes:
            node.SetName(name)
        host.open(clip)
        assert host.workspace
        self._workspace = workspace = host.workspace
        workspace.adoptResult(result)
        self._savedRuns = {}
        for file in sorted(self._otherRunsFolder.glob("*.emasam")):
            try:
                other = workspace.addRun(file.stem, Result.load(file))
            except EmasamError as error:
                host.reporter.notice(str(error))
            else:
                self._savedRuns[file] = other, other.revision
        self._savedRevision = workspace.tracking.revision  # to look at a clip changes no file
        workspace.changed.connect(self._saveSoon)
        workspace.closed.connect(self._onClosed)
        host.review.select(frames if len(frames) < len(clip) else None)
        origin = workspace.tracking.marks.lesion.origin
        doubt = host.review.timeline.nextDoubt(frames.start - 1, 1)
        host.review.goTo(doubt if doubt is not None else origin.frame if origin else frames.start)

    def _leave(self) -> None:
        if (workspace := self._workspace) is None:
            return
        if self.isOnShow:
            self._host.runner.interrupt()
        workspace.tracking.edit()
        self.save()  # if this fails, the clip stays
        nodes = charts.ownedBy(workspace.tracking.store.node)
        nodes += [node for tracking in (workspace.tracking, *workspace.others) for node in tracking.nodes]
        nodes += workspace.clip.nodes
        workspace.close("")
        removeNodes(nodes)

    def _onClosed(self, reason: str) -> None:
        if reason:  # by the user, with the scene or one of its nodes
            self._queue = None
            self._saveUnasked()
        self._workspace = None

    def _saveSoon(self) -> None:
        if not self._saver.property("active"):
            self._saver.start(_SAVE_MILLISECONDS)

    def _saveUnasked(self) -> None:
        if self.isOnShow and self._host.runner.isTracking:
            self._saveSoon()
            return
        try:
            self.save()
        except (EmasamError, OSError) as error:
            self._host.runner.failed.emit(_("The study could not be saved: {cause}").format(cause=error))

    def _trackNext(self, queue: Iterator[str]) -> None:
        if queue is not self._queue:  # the user has gone elsewhere
            return
        for name in queue:
            try:
                self._open(name)
                task = self._host.track(self._frames, wait=False)
            except (EmasamError, OSError) as error:
                self._failures.append(f"{name}: {error}")
            else:
                task.then(self._onTracked)
                return
        self._finishTracking()

    def _onTracked(self, task: WorkerTask) -> None:
        if task.error:
            self._failures.append(f"{self.name}: {task.error}")
        if (queue := self._queue) is not None and (task.isComplete or task.error):
            # Not from within the task's own signal, whose other slots still use the clip.
            qt.QTimer.singleShot(0, lambda: self._trackNext(queue))
        else:
            self._queue = None

    def _finishTracking(self) -> None:
        self._queue = None
        try:
            self.putDoubtfulFirst()
        except (EmasamError, OSError) as error:
            self._failures.append(str(error))
        if self._failures:
            self._host.runner.failed.emit(" ".join(dict.fromkeys(self._failures)))
        else:
            self._host.reporter.notice(_("The marked clips are tracked. The doubtful ones now come first."))


def _fileOf(clip: Clip) -> Video:
    """A result knows its clip by the file, as `emasam batch` reads it."""
    clip.finishDecoding()
    return clip.original.whole if clip.original else clip
