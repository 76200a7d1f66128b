"""Where the model looks for the selected lesion on the frame on show."""

import qt

from emasam.core.video import Frame
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.tasks import HeatMapTask
from EMASAMSegmentLib.session.workspace import Workspace

_PAUSE_MILLISECONDS = 200


class HeatMap:
    """While it is on, it is made again whenever scrubbing pauses and the worker is free."""

    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self._workspace, self._tracking, self._runner = workspace, workspace.tracking, runner
        self.isOn = False
        self._task: HeatMapTask | None = None
        self._madeFor: object = None
        self._timer = qt.QTimer()
        self._timer.setSingleShot(True)
        self._timer.timeout.connect(self._make)
        for signal in (workspace.changed, runner.changed):
            signal.connect(self._makeSoon)

    @property
    def image(self) -> Frame | None:
        return self._task.image if self._task and self._madeFor == self._subject() else None

    def show(self, isOn: bool) -> None:
        self.isOn, task, self._task, self._madeFor = isOn, self._task, None, None
        if task:
            task.cancel()
        self._workspace.changed.emit()

    def close(self) -> None:
        self._timer.stop()
        for signal in (self._workspace.changed, self._runner.changed):
            signal.disconnect(self._makeSoon)

    def _subject(self) -> object:
        marks = self._tracking.marks
        return self._tracking.clip.frame, marks.label, marks.lesion.prompts, self._tracking.job.settings

    def _makeSoon(self) -> None:
        if self.isOn and self._madeFor != self._subject():
            self._timer.start(_PAUSE_MILLISECONDS)

    def _make(self) -> None:
        if self.isOn and self._tracking.marks.lesion.origin and not self._runner.isBusy:
            self._madeFor = self._subject()
            self._task = self._runner.heatMap(self._tracking)
