"""The settings, and starting and stopping."""

from enum import StrEnum
from functools import partial
from typing import Any

import qt

from emasam.core.job import Engine
from emasam.core.settings import Settings, describe
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import FrameRange, Section
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.tasks import Run

_STEPS = {"alpha0": 0.01, "gamma": 0.25, "threshold": 0.05}
_CHOICES = ("method", "quality", "device")


class TrackSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("3. Track", logic, feedback)
        self._numbers = {name: self._number(name) for name in _STEPS}
        self._choices = {name: self._choice(name) for name in _CHOICES}
        grid = qt.QGridLayout()
        for column, widgets in enumerate((self._numbers, self._choices)):
            for line, (name, widget) in enumerate(widgets.items()):
                grid.addWidget(controls.caption(f"{describe(name).label}:"), line, 2 * column)
                grid.addWidget(widget, line, 2 * column + 1)
        grid.setColumnStretch(3, 1)
        grid.setHorizontalSpacing(8)
        grid.setVerticalSpacing(4)
        self.form.addRow(grid)

        self._follow = self.add(
            qt.QCheckBox("Follow in the view"), "Follow", "Show each frame as it is outlined.", self.always
        )
        self._follow.setChecked(logic.runner.follows)
        self.on(
            self._follow.toggled, lambda: setattr(logic.runner, "follows", self._follow.property("checked"))
        )
        reset = self.button("Reset settings", "Go back to the defaults.", self._reset, self._isAltered)
        self.form.addRow(controls.row(self._follow, reset, stretch=0))

        back = self.button(
            "◀ Backward",
            "From this frame to the first.",
            partial(logic.trackFromHere, -1, False),
            self._canStart,
            "Shift+B",
        )
        ahead = self.button(
            "Forward ▶",
            "From this frame to the last.",
            partial(logic.trackFromHere, 1, False),
            self._canStart,
            "Shift+F",
        )
        tip = "Outline every frame that is not up to date, or stop. Stopping keeps what is done."
        self._track = self.button("Track", tip, self._trackOrStop, self._canTrackOrStop, "T")
        self._track.setStyleSheet("QPushButton { font-weight: bold; }")
        self.form.addRow(controls.row(back, self._track, ahead))
        self._range = FrameRange(self, "Track")
        part = self.button(
            "Track range",
            "These frames, and those between them and a mark.",
            self._trackRange,
            self._canStart,
        )
        self.form.addRow(controls.row(controls.caption("Frames"), *self._range.widgets, part, stretch=4))

        self._progress = qt.QProgressBar()
        self._progress.setObjectName("Progress")
        self._status = controls.label()
        self._status.setObjectName("Status")
        self._status.setMinimumHeight(self._progress.property("sizeHint").height())
        self.form.addRow(self._progress)
        self.form.addRow(self._status)
        self._download: tuple[int, int] | None = None
        logic.reporter.downloading.connect(self._onDownload)

    def switch(self) -> None:
        self._range.reset(len(self.logic.clip) if self.logic.workspace else 1)

    def refresh(self) -> None:
        super().refresh()
        settings, runner = self.logic.settings, self.logic.runner
        for name, box in self._numbers.items():
            controls.showValue(box, getattr(settings, name))
        for name, box in self._choices.items():
            with controls.quietly(box):
                box.setCurrentIndex(box.findText(str(getattr(settings, name))))
        isLoading = bool(runner.isBusy and runner.task and runner.task.engine is None)
        self._download = self._download if isLoading else None
        self._track.setText("Stop" if self._canStop() else "Track")
        if self.logic.workspace and not runner.isBusy:
            controls.setTip(self._status, _provenance(self.logic.tracking.engine))
        # One takes the other's place, so that nothing below them moves.
        hasProgress = self._download is not None or (runner.isTracking and not isLoading)
        self._progress.setVisible(hasProgress)
        self._status.setVisible(not hasProgress)
        if self._download:
            self._showProgress(*self._download, "Downloading: %v of %m MB")
        elif runner.isTracking and runner.run:
            self._showProgress(runner.run.done, runner.run.total, _pace(runner.run))
        self._status.setText(
            self._whyNot() or ("Loading the model…" if isLoading else self.logic.tracking.summary())
        )

    def _number(self, name: str) -> Any:
        box, description = qt.QDoubleSpinBox(), describe(name)
        box.setDecimals(3)
        box.setRange(*description.limits or ())
        box.setSingleStep(_STEPS[name])
        box.setKeyboardTracking(False)
        self.on(box.valueChanged, lambda: self.logic.setSettings(**{name: box.property("value")}))
        return self.add(box, name, describe(name).help, self.notLive)

    def _choice(self, name: str) -> Any:
        choices: type[StrEnum] = type(getattr(Settings(), name))
        box = controls.comboBox([str(choice) for choice in choices])
        self.on(box.currentIndexChanged, lambda: self._choose(name, box.property("currentText")))
        return self.add(box, name, describe(name).help, self.notLive)

    def _choose(self, name: str, choice: str) -> None:
        # A result from the command line may name a model or a size, which would overrule the quality.
        byHand = {"model": self.logic.weightsFile, "size": None} if name == "quality" else {}
        self.logic.setSettings(**{name: choice}, **byHand)

    @property
    def _defaults(self) -> Settings:
        return Settings(model=self.logic.weightsFile)

    def _isAltered(self) -> str | None:
        return "The settings are the defaults." if self.logic.settings == self._defaults else self.notLive()

    def _reset(self) -> None:
        self.logic.setSettings(**self._defaults.to_json())

    def _whyNot(self) -> str | None:
        return self.needsClip() or self.logic.whyNoModel() or self.logic.whyNotTrack()

    def _canStop(self) -> bool:
        return self.logic.runner.isTracking or self._download is not None

    def _canStart(self) -> str | None:
        return "Stop first." if self._canStop() else self._whyNot()

    def _canTrackOrStop(self) -> str | None:
        return None if self._canStop() else self._whyNot()

    def _trackOrStop(self) -> None:
        if self._canStop():
            self.logic.stop()
        else:
            self.logic.track(wait=False)

    def _trackRange(self) -> None:
        self.logic.track(self._range.frames, wait=False)

    def _onDownload(self, done: int, total: int) -> None:
        self._download = done // 10**6, total // 10**6
        self.logic.changed.emit()

    def _showProgress(self, done: int, total: int, text: str) -> None:
        self._progress.setMaximum(total)
        self._progress.setValue(done)
        self._progress.setFormat(text)


def _provenance(engine: Engine | None) -> str:
    if engine is None:
        return "Nothing has been tracked with these settings."
    return (
        f"Tracked by emasam {engine.version} with {engine.model} at {engine.size} pixels, "
        f"on {engine.device} in {engine.precision}."
    )


def _pace(run: Run) -> str:
    if run.framesPerSecond is None or run.secondsLeft is None:
        return "%v of %m"
    minutes, seconds = divmod(round(run.secondsLeft), 60)
    return f"%v of %m, {run.framesPerSecond:.1f} frames a second, {minutes}:{seconds:02d} left"
