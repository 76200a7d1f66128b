"""Following a volume while it is being updated."""

import time
from typing import Any

import qt

from emasam.live.session import MAX_AGE
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.scene.streams import streamNodes
from EMASAMSegmentLib.session.live import LiveRun
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_STATUS_LINES = 4  # kept free, or the buttons below would move as the text changes


class LiveSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("Live", logic, feedback)
        self._nodes: list[Any] = []
        tip = "A 2D volume that is being updated, by OpenIGTLink or by a playing sequence."
        self._volumes = self.add(controls.comboBox(), "Live volume", tip, self.notLive)
        tip = "Keep every frame and the outlines, in a folder that you choose."
        self._record = self.add(qt.QCheckBox("Record"), "Record", tip, self.notLive)
        tip = "Outline the newest frame, again and again, or stop. Mark the lesion once it has started."
        self._start = self.button("Start live", tip, self._startOrStop, self._canStartOrStop)
        self.form.addRow(controls.row(self._volumes, self._record, self._start, stretch=0))

        self._maxAge = qt.QDoubleSpinBox()
        self._maxAge.setRange(0.1, 60)
        self._maxAge.setDecimals(1)
        self._maxAge.setSingleStep(0.1)
        self._maxAge.setSuffix(" s")
        self._maxAge.setValue(MAX_AGE)
        self._maxAge.setKeyboardTracking(False)
        tip = "An outline is hidden once its frame is this old. Raise it on a slow computer."
        self.add(self._maxAge, "Hide after", tip, self.always)
        self.on(self._maxAge.valueChanged, self._setMaxAge)
        reopen = self.button("Open recording…", "As a clip, with its outlines.", self._reopen, self.notLive)
        self.form.addRow(controls.row(controls.caption("Hide an outline after:"), self._maxAge, reopen))

        self._status = controls.label()
        self._status.setObjectName("Live status")
        self._status.setAlignment(qt.Qt.AlignTop)
        self._status.setMinimumHeight(_STATUS_LINES * self._status.fontMetrics().lineSpacing())
        self.form.addRow(self._status)
        self.setCollapsed(True)

    def refresh(self) -> None:
        super().refresh()
        live = self.logic.live
        chosen, self._nodes = live.stream.volume if live else self._chosen, streamNodes()
        current = self._nodes.index(chosen) if chosen in self._nodes else len(self._nodes) - 1
        controls.showItems(self._volumes, [node.GetName() for node in self._nodes], current)
        self._start.setText("Stop live" if live else "Start live")
        self._status.setVisible(live is not None)
        if live:
            controls.showValue(self._maxAge, live.session.max_age)
            self._status.setText(_describe(live))

    @property
    def _chosen(self) -> Any:
        index = self._volumes.property("currentIndex")
        return self._nodes[index] if index >= 0 else None

    def _canStartOrStop(self) -> str | None:
        if self.logic.live:
            return None
        return self.logic.whyNoModel() or (None if streamNodes() else "The scene has no 2D volume.")

    def _startOrStop(self) -> None:
        if self.logic.live:
            if folder := self.logic.stopLive():
                self.feedback.say(f"The recording is in {folder}.")
                self.logic.openRecording(folder)
        elif not self._record.property("checked"):
            self.logic.startLive(self._chosen, maxAge=self._maxAge.property("value"))
        elif parent := controls.askFolder("Where to keep the recording"):
            folder = parent / time.strftime("Recording %Y-%m-%d %H%M%S")
            self.logic.startLive(self._chosen, folder, self._maxAge.property("value"))

    def _setMaxAge(self) -> None:
        if self.logic.live:
            self.logic.live.session.max_age = self._maxAge.property("value")

    def _reopen(self) -> None:
        if folder := controls.askFolder("A recording"):
            self.logic.openRecording(folder)


def _describe(live: LiveRun) -> str:
    session = live.session
    lines = [str(session.status()) if live.engine else "Loading the model…"]
    if states := [f"{live.lesions[label].name}: {o.state}." for label, o in session.outlines().items()]:
        lines.append(" ".join(states))
    if session.recording:
        lines.append(f"Recording: {session.recording.frames:,} frames.")
    return "\n".join(lines)
