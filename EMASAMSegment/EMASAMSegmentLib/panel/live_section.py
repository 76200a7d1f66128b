"""Following a volume while it is being updated."""

import time
from typing import Any

import qt

from emasam.live.session import MAX_AGE
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.streams import streamNodes
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class LiveSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Live"), logic, feedback)
        self._nodes: list[Any] = []
        tip = _("A 2D volume that is being updated, by OpenIGTLink or by a playing sequence.")
        self._volumes = self.add(controls.comboBox(), "Live volume", tip, self.notLive)
        tip = _("Keep every frame and the outlines, in a folder that you choose.")
        self._record = self.add(qt.QCheckBox(_("Record")), "Record", tip, self.notLive)
        tip = _("Outline the newest frame, again and again, or stop. Mark the lesion once it has started.")
        self._start = self.button(_("Start live"), tip, self._startOrStop, self._canStartOrStop)
        self.form.addRow(controls.row(self._volumes, self._record, self._start, stretch=0))

        self._maxAge = qt.QDoubleSpinBox()
        self._maxAge.setRange(0.1, 60)
        self._maxAge.setDecimals(1)
        self._maxAge.setSingleStep(0.1)
        self._maxAge.setSuffix(" s")
        self._maxAge.setValue(MAX_AGE)
        self._maxAge.setKeyboardTracking(False)
        tip = _("An outline is hidden once its frame is this old. Raise it on a slow computer.")
        self.add(self._maxAge, "Hide after", tip, self.always)
        self.on(self._maxAge.valueChanged, self._setMaxAge)
        reopen = self.button(
            _("Open recording…"), _("As a clip, with its outlines."), self._reopen, self.notLive
        )
        self.form.addRow(controls.row(controls.caption(_("Hide after:")), self._maxAge, reopen))

        self._status = controls.label()
        self._status.setObjectName("Live status")
        self.form.addRow(self._status)

    def refresh(self) -> None:
        super().refresh()
        live = self.logic.live
        chosen, self._nodes = live.stream.volume if live else self._chosen, streamNodes()
        current = self._nodes.index(chosen) if chosen in self._nodes else len(self._nodes) - 1
        controls.showItems(self._volumes, [node.GetName() for node in self._nodes], current)
        self._start.setText(_("Stop live") if live else _("Start live"))
        self._status.setVisible(live is not None)
        if live:
            controls.showValue(self._maxAge, live.session.max_age)
            self._status.setText(wording.liveState(live))

    @property
    def _chosen(self) -> Any:
        index = self._volumes.property("currentIndex")
        return self._nodes[index] if index >= 0 else None

    def _canStartOrStop(self) -> str | None:
        if self.logic.live:
            return None
        return self.logic.whyNoModel() or (None if streamNodes() else _("The scene has no 2D volume."))

    def _startOrStop(self) -> None:
        if self.logic.live:
            if folder := self.logic.stopLive():
                self.feedback.say(_("The recording is in {folder}.").format(folder=folder))
                self.logic.openRecording(folder)
        elif not self._record.property("checked"):
            self.logic.startLive(self._chosen, maxAge=self._maxAge.property("value"))
        elif parent := controls.askFolder(_("Where to keep the recording")):
            folder = parent / time.strftime("Recording %Y-%m-%d %H%M%S")
            self.logic.startLive(self._chosen, folder, self._maxAge.property("value"))

    def _setMaxAge(self) -> None:
        if self.logic.live:
            self.logic.live.session.max_age = self._maxAge.property("value")

    def _reopen(self) -> None:
        if folder := controls.askFolder(_("A recording")):
            self.logic.openRecording(folder)
