"""Conversations with the worker. Each goes on in the background, driven by the worker's replies."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import qt
import slicer

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, ModelInfo, Visit
from emasam.core.plan import plan
from emasam.core.settings import Settings
from emasam.core.video import Frame
from emasam.live.status import rate
from emasam.store.runs import TrackingRun, settings_to_load
from emasam.worker import protocol
from emasam.worker.protocol import Message
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.worker_client.client import WorkerClient

_FRAMES_AHEAD, _FRAMES_AHEAD_OF_CUDA = 9, 24  # enough that the worker does not wait while Slicer draws
_SAVE_SECONDS = 5


class WorkerTask:
    """Loads the model. Subclasses go on from there."""

    def __init__(self, worker: WorkerClient, settings: Settings) -> None:
        self.finished = Signal()
        self.isActive = True
        self.isComplete = False
        self.error: str | None = None
        self.engine: ModelInfo | None = None
        self._worker, self._settings = worker, settings

    def start(self) -> None:
        self._step(self._worker.load, self._settings, partial(self._step, self._onLoaded), self._end)

    def then(self, slot: Callable[["WorkerTask"], object]) -> None:
        """Call `slot` when the task has ended, which may be now."""
        if self.isActive:
            self.finished.connect(slot)
        else:
            slot(self)

    def cancel(self) -> None:
        self._end()

    def wait(self) -> None:
        """Return when the task has ended, or raise its error. Slicer stays responsive meanwhile."""
        while self.isActive:
            self._worker.waitForOutput(10)
            slicer.app.processEvents()
        if self.error:
            raise EmasamError(self.error)

    def _onLoaded(self, engine: ModelInfo) -> None:
        self.engine = engine
        self._begin(engine)

    def _begin(self, engine: ModelInfo) -> None:
        self._end(isComplete=True)

    def _release(self) -> None:
        """Runs once, however the task ends."""

    def _ask(self, message: Message, onReply: Callable[[Any], None] = lambda _: None) -> None:
        self._worker.ask(message, partial(self._step, onReply), self._end)

    def _step(self, action: Callable[..., None], *values: object) -> None:
        if not self.isActive:
            return
        try:
            action(*values)
        except EmasamError as error:
            self._end(str(error))
        except Exception as error:
            self._end(f"Tracking failed: {error!r}")
            raise

    def _end(self, error: str | None = None, isComplete: bool = False) -> None:
        if self.isActive:
            self.isActive, self.isComplete, self.error = False, isComplete, error
            self._release()
            self.finished.emit(self)


class TrackTask(WorkerTask):
    """Brings `frames` of a tracking up to date. Any change to the prompts or settings ends it."""

    def __init__(
        self,
        worker: WorkerClient,
        tracking: Tracking,
        frames: range | None,
        label: int | None = None,
        isCorrection: bool = False,
    ) -> None:
        """With a `label`, only that lesion. A correction is undone together with the edit before it."""
        super().__init__(worker, settings_to_load(tracking.edit().result))
        self.tracking, self.frames, self.label = tracking, frames or range(len(tracking.clip)), label
        self.advanced = Signal()
        """With the frame that was just outlined."""
        self.outlinedAll = Signal()
        self.startFrame = tracking.clip.frame
        """Where the view goes back to."""
        self.done = self.total = 0
        self.wasOutdated = False
        self._isCorrection = isCorrection
        self._run: TrackingRun | None = None
        self._visits: Sequence[Visit] = ()
        self._sent = 0
        self._awaited: list[int] = []
        self._times: deque[float] = deque(maxlen=30)
        self._savedAt = time.monotonic()
        tracking.outdated.connect(self._onOutdated)

    @property
    def framesPerSecond(self) -> float | None:
        return rate(self._times)

    @property
    def secondsLeft(self) -> float | None:
        pace = self.framesPerSecond
        return (self.total - self.done) / pace if pace else None

    @property
    def _inFlight(self) -> int:
        return self._sent - len(self._awaited) - self.done

    def _begin(self, engine: ModelInfo) -> None:
        editor = self.tracking.edit()
        if not self.isActive:  # the user has just painted
            return
        self._run = run = editor.start_run(engine, self.frames, self._isCorrection)
        self.tracking.isRunning = True
        self._visits = run.visits if self.label is None else run.visits.of(self.label)
        self.total = len(self._visits)
        self._ask(protocol.start(run.job, run.checkpoints))
        self._sendVisits()

    def _sendVisits(self) -> None:
        if self.done == self.total and self._isReady(self.startFrame):
            self.outlinedAll.emit()
            # Going back and saving each take a while on a long clip, so Slicer handles events in between.
            qt.QTimer.singleShot(0, lambda: self._end(isComplete=True))
        ahead = _FRAMES_AHEAD_OF_CUDA if self.engine and self.engine.device == "cuda" else _FRAMES_AHEAD
        if self.done == 0 and self._isCorrection:
            ahead = 1  # the user is waiting for this one
        while self.isActive and self._sent < self.total and self._inFlight < ahead:
            visit = self._visits[self._sent]
            if not self._isReady(visit.frame):
                return
            self._sent += 1
            request = protocol.visit(visit, self.tracking.clip.read(visit.frame), self._sent < self.total)
            self._ask(request, partial(self._onAnswer, visit))

    def _isReady(self, frame: int) -> bool:
        if not (isReady := self.tracking.clip.isReady(frame)):
            qt.QTimer.singleShot(0, lambda: self._step(self._sendVisits))
        return isReady

    def _onAnswer(self, visit: Visit, answer: Answer) -> None:
        self.tracking.edit()
        if not (self.isActive and self._run):  # the user has just painted, perhaps on this very frame
            return
        self._awaited.append(visit.frame)
        isLast = self.done + len(self._awaited) == self.total
        # An outline may come a few answers late.
        outlined = self._awaited if answer.outlines or isLast else []
        if outlined:
            self.done, self._awaited = self.done + len(outlined), []
        self._run.add(answer)
        self._times.append(time.monotonic())
        if self._times[-1] - self._savedAt > _SAVE_SECONDS:
            self._savedAt = self._times[-1]
            self.tracking.save()
        for frame in outlined:
            self.advanced.emit(frame)
        self._sendVisits()

    def _onOutdated(self) -> None:
        self.wasOutdated = True
        self.cancel()

    def _release(self) -> None:
        self.tracking.outdated.disconnect(self._onOutdated)
        if self._run:
            self._worker.skipVisits()
            self.tracking.isRunning = False
            self._run.finish()
            self.tracking.save()
            self.tracking.changed.emit()


class HeatMapTask(WorkerTask):
    """Where the model looks for the selected lesion on the frame on show, knowing that lesion's prompts."""

    def __init__(self, worker: WorkerClient, tracking: Tracking) -> None:
        super().__init__(worker, settings_to_load(tracking.result))
        self.image: Frame | None = None
        self._clip, self._frame, self._label = tracking.clip, tracking.clip.frame, tracking.marks.label
        self._job = replace(tracking.job, lesions={self._label: tracking.marks.lesion})

    def _begin(self, engine: ModelInfo) -> None:
        self._ask(protocol.start(self._job))
        for visit in plan(self._job).visits:
            if self._job.lesions[self._label].prompt_on(visit.frame):
                self._ask(protocol.visit(visit, self._clip.read(visit.frame)))
        self._ask(protocol.heat_map(self._frame, self._label, self._clip.read(self._frame)), self._onImage)

    def _onImage(self, image: Frame) -> None:
        self.image = image
        self._end(isComplete=True)
