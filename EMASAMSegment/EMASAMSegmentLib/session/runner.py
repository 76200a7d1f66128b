"""Gives the worker one task at a time, and keeps the view on the frame being tracked."""

import time
from pathlib import Path
from typing import Any, TypeVar

from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.settings import Settings
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.live import LiveRun
from EMASAMSegmentLib.session.tasks import HeatMap, Run, Task
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace
from EMASAMSegmentLib.setup import installer
from EMASAMSegmentLib.worker_client.client import Worker

T = TypeVar("T", bound=Task)

_FOLLOW_SECONDS = 1 / 30  # a GPU outlines frames faster than a screen can show them


class Runner:
    """With `wait`, a method returns once its task has ended, or raises. Without, errors go to `failed`."""

    def __init__(self, listener: Listener) -> None:
        self.changed = Signal()
        self.failed = Signal()
        self.worker = Worker(listener)
        self.task: Task | None = None
        self.run: Run | None = None
        """The latest run that the user asked for, as against a preview."""
        self.follows = True
        self._followedAt = 0.0

    @property
    def isBusy(self) -> bool:
        return bool(self.task and self.task.isActive)

    @property
    def isTracking(self) -> bool:
        return bool(self.run and self.run.isActive)

    @property
    def live(self) -> LiveRun | None:
        return self.task if isinstance(self.task, LiveRun) and self.task.isActive else None

    def startLive(self, settings: Settings, volume: Any, record: Path | str | None, maxAge: float) -> LiveRun:
        live = LiveRun(self.worker, settings, volume, record, maxAge)
        live.changed.connect(self.changed.emit)
        return self._start(live, wait=False)

    def loadModel(self, settings: Settings, wait: bool) -> Task:
        return self._start(Task(self.worker, settings), wait)

    def preview(self, tracking: Tracking, frame: int, wait: bool) -> Run:
        return self._start(Run(self.worker, tracking, range(frame, frame + 1)), wait)

    def track(self, tracking: Tracking, frames: range | None, wait: bool) -> Run:
        self.run = run = Run(self.worker, tracking, frames)
        run.advanced.connect(lambda frame: self._follow(tracking, frame))
        run.finished.connect(self._goBack)
        return self._start(run, wait)

    def heatMap(self, workspace: Workspace, wait: bool) -> HeatMap:
        tracking, clip = workspace.tracking, workspace.clip
        task = HeatMap(self.worker, tracking, clip.frame, tracking.marks.label)

        def show(_: Task) -> None:
            if task.image is not None and task.frame == clip.frame:
                workspace.overlays.showHeatMap(task.image)

        task.finished.connect(show)
        return self._start(task, wait)

    def stop(self) -> None:
        """What is done stays."""
        if self.task and self.task.isActive:
            self.task.cancel()
            self.worker.abandon()

    def interrupt(self) -> None:
        """End the work on a clip, but let the model go on downloading or loading."""
        if isinstance(self.task, Run | HeatMap):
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
        task.finished.connect(lambda _: self._onFinished(task, wait))
        task.start()
        self.changed.emit()
        if wait:
            task.wait()
        return task

    def _onFinished(self, task: Task, isAwaited: bool) -> None:
        if task.error and not isAwaited:
            self.failed.emit(task.error)
        self.changed.emit()

    def _goBack(self, run: Run) -> None:
        if run.isComplete and self.follows:
            run.tracking.clip.seek(run.startFrame)

    def _follow(self, tracking: Tracking, frame: int) -> None:
        if self.follows and time.monotonic() - self._followedAt > _FOLLOW_SECONDS:
            self._followedAt = time.monotonic()
            tracking.clip.seek(frame)
