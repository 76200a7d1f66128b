"""Gives the worker one task at a time, and keeps the view on the frame being tracked."""

from pathlib import Path
from typing import Any, TypeVar

from emasam.core.errors import EmasamError
from emasam.core.settings import Settings
from emasam.model.catalog import NAMES
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.drawing_pace import DrawingPace
from EMASAMSegmentLib.session.live import LiveRun
from EMASAMSegmentLib.session.proposals import FindTask
from EMASAMSegmentLib.session.reporter import Reporter
from EMASAMSegmentLib.session.tasks import HeatMapTask, TrackTask, WorkerTask
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.setup import installer, preferences
from EMASAMSegmentLib.worker_client.client import WorkerClient
from EMASAMSegmentLib.worker_client.process import Process

T = TypeVar("T", bound=WorkerTask)


class Runner:
    """With `wait`, a method returns once its task has ended, or raises. Without, errors go to `failed`."""

    def __init__(self, reporter: Reporter, process: Process) -> None:
        self.changed = Signal()
        self.failed = Signal()
        self.worker = WorkerClient(reporter, process)
        self.drawingPace = DrawingPace()
        self.task: WorkerTask | None = None
        self.run: TrackTask | None = None
        """The latest task that tracks, as against outlining one prompt."""
        self._downloaded: tuple[int, int] | None = None
        self._followedFrame: int | None = None
        """Where the view was last put, until the user has moved it."""
        reporter.downloading.connect(self._onDownload)

    @property
    def isBusy(self) -> bool:
        return bool(self.task and self.task.isActive)

    @property
    def isLoading(self) -> bool:
        return bool(self.task and self.task.isActive and self.task.engine is None)

    @property
    def isTracking(self) -> bool:
        return bool(self.run and self.run.isActive)

    @property
    def isOutlining(self) -> bool:
        """Whether the outline of the prompt that was just made is still on its way."""
        task = self.task
        return isinstance(task, TrackTask) and task.isActive and task.engine is not None and task.done == 0

    @property
    def download(self) -> tuple[int, int] | None:
        """The bytes received and expected, while weights are on their way."""
        return self._downloaded if self.isLoading else None

    @property
    def canStop(self) -> bool:
        return self.isTracking or self.download is not None

    @property
    def live(self) -> LiveRun | None:
        return self.task if isinstance(self.task, LiveRun) and self.task.isActive else None

    def startLive(self, settings: Settings, volume: Any, record: Path | str | None, maxAge: float) -> LiveRun:
        live = LiveRun(self.worker, settings, volume, record, maxAge)
        live.changed.connect(self.changed.emit)
        return self._start(live, wait=False)

    def loadModel(self, settings: Settings, wait: bool) -> WorkerTask:
        return self._start(WorkerTask(self.worker, settings), wait)

    def track(self, tracking: Tracking, frames: range | None, wait: bool) -> TrackTask:
        """The view follows, and then goes back, unless the user moves it meanwhile."""
        self.run = run = TrackTask(self.worker, tracking, frames)
        self._followedFrame = tracking.clip.frame
        run.advanced.connect(lambda frame: self._follow(run, frame))
        run.outlinedAll.connect(lambda: self._goBack(run))
        return self._start(run, wait)

    def correct(self, tracking: Tracking, frames: range) -> None:
        """Track what the last edit put out of date, and go on with a run that it stopped."""
        label: int | None = tracking.marks.label
        if stopped := self.stoppedByEdit(tracking):
            frames = range(min(frames.start, stopped.frames.start), max(frames.stop, stopped.frames.stop))
            label = label if stopped.label == label else None
        task = TrackTask(self.worker, tracking, frames, label, isCorrection=True)
        if len(frames) > 1:
            self.run = task
        self._start(task, wait=False)

    def stoppedByEdit(self, tracking: Tracking) -> TrackTask | None:
        return self.run if self.run and self.run.wasOutdated and self.run.tracking is tracking else None

    def heatMap(self, tracking: Tracking) -> HeatMapTask:
        return self._start(HeatMapTask(self.worker, tracking), wait=False)

    def find(self, tracking: Tracking, frames: range, wait: bool) -> FindTask:
        return self._start(FindTask(self.worker, tracking, frames), wait)

    @property
    def isFinding(self) -> bool:
        return isinstance(self.task, FindTask) and self.task.isActive

    def stopFollowing(self) -> None:
        self._followedFrame = None

    def stop(self) -> None:
        """What is done stays."""
        if self.task and self.task.isActive:
            self.task.cancel()
            self.worker.abandon()

    def interrupt(self) -> None:
        """End the work on a clip, but let the model go on downloading or loading."""
        if isinstance(self.task, TrackTask | HeatMapTask | FindTask):
            self.task.cancel()

    def release(self) -> None:
        """Let go of the clip, whose frames would otherwise stay in memory after its scene has closed."""
        self.interrupt()
        self.task, self.run = self.task if self.isBusy else None, None

    def shutDown(self) -> None:
        """End the worker, which frees its memory. The next task starts another."""
        self.stop()
        self.worker.close()

    def _start(self, task: T, wait: bool) -> T:
        if reason := installer.whyNoWorker():
            task.cancel()
            raise EmasamError(reason)
        if self.task:
            self.task.cancel()
        self.task = task
        task.finished.connect(lambda ended: self._onFinished(task, wait))
        task.start()
        self.changed.emit()
        if wait:
            task.wait()
        return task

    def _onFinished(self, task: WorkerTask, isAwaited: bool) -> None:
        self._downloaded = None
        if task.error and not isAwaited:
            self.failed.emit(task.error)
        self.changed.emit()

    def _onDownload(self, done: int, total: int) -> None:
        self._downloaded = done, total
        self.changed.emit()

    def _goBack(self, run: TrackTask) -> None:
        if run.tracking.clip.frame == self._followedFrame:
            run.tracking.clip.seek(run.startFrame)

    def _follow(self, run: TrackTask, frame: int) -> None:
        if run.tracking.clip.frame != self._followedFrame:
            self.stopFollowing()
        elif self.drawingPace.takeTurn():
            self._followedFrame = frame
            run.tracking.clip.seek(frame)


def whyNoModel(settings: Settings) -> str | None:
    """The panel downloads nothing until the user has said so."""
    isFile = settings.model is not None and settings.model not in NAMES
    isEnough = isFile and not installer.releasedBase(settings.model or "")
    hasWeights = preferences.workerCommand() or isEnough or installer.downloadedReleases()
    return installer.whyNoWorker() or (None if hasWeights else _("Download the weights under Set-up first."))
