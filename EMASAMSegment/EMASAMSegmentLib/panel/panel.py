"""The sections, in the order of work."""

from typing import Any

import qt
import slicer
from slicer.util import VTKObservationMixin

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.clip_section import ClipSection
from EMASAMSegmentLib.panel.compare_section import CompareSection
from EMASAMSegmentLib.panel.export_section import ExportSection
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.live_section import LiveSection
from EMASAMSegmentLib.panel.mark_section import MarkSection
from EMASAMSegmentLib.panel.measure_section import MeasureSection
from EMASAMSegmentLib.panel.placing import Placing
from EMASAMSegmentLib.panel.review_section import ReviewSection
from EMASAMSegmentLib.panel.setup_section import SetupSection
from EMASAMSegmentLib.panel.track_section import TrackSection
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_REFRESH_MILLISECONDS = 40


class Panel(VTKObservationMixin):
    def __init__(self, logic: EMASAMSegmentLogic) -> None:
        super().__init__()
        self._logic = logic
        self._feedback = feedback = Feedback(logic.reporter)
        self._placing = Placing(logic, feedback)
        self._isEntered = False
        self._sections = [
            SetupSection(logic, feedback),
            ClipSection(logic, feedback),
            LiveSection(logic, feedback),
            MarkSection(logic, feedback, self._placing),
            TrackSection(logic, feedback),
            ReviewSection(logic, feedback),
            MeasureSection(logic, feedback, self._placing),
            CompareSection(logic, feedback),
            ExportSection(logic, feedback),
        ]
        self.widget = qt.QWidget()
        layout = qt.QVBoxLayout(self.widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(controls.label("For research. This is not a medical device."))
        layout.addWidget(feedback.banner)
        feedback.banner.setObjectName("Message")
        for section in self._sections:
            layout.addWidget(section.box)
            section.box.toggled.connect(lambda *_: self._refreshSoon())
        layout.addStretch(1)
        self._shortcuts = [
            _shortcut(c.key, c.widget) for section in self._sections for c in section.controls if c.key
        ]

        self._refreshTimer = controls.timer(_REFRESH_MILLISECONDS, self.refresh)
        self._reopenTimer = controls.timer(0, lambda: feedback.attempt(logic.reopen))
        logic.changed.connect(self._onChanged)
        logic.switched.connect(self._onSwitched)
        logic.runner.failed.connect(feedback.complain)
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._refreshSoon)
        self.addObserver(scene, scene.EndImportEvent, self._reopenSoon)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._refreshSoon)
        self.refresh()

    def enter(self) -> None:
        self._isEntered = True
        for shortcut in self._shortcuts:
            shortcut.setEnabled(True)
        self._feedback.attempt(self._logic.reopen, clears=False)
        self._placing.start()
        for section in self._sections:
            section.enter()
        self.refresh()

    def exit(self) -> None:
        self._isEntered = False
        for shortcut in self._shortcuts:
            shortcut.setEnabled(False)
        self._placing.stop()
        for section in self._sections:
            section.exit()

    def close(self) -> None:
        self.exit()
        self.removeObservers()
        self._logic.close()
        self._logic.runner.shutDown()
        self._refreshTimer.stop()
        self._reopenTimer.stop()
        for shortcut in self._shortcuts:
            shortcut.deleteLater()

    def refresh(self) -> None:
        self._refreshTimer.stop()
        if not slicer.mrmlScene.IsBatchProcessing():
            for section in self._sections:
                section.refresh()
        else:
            self._refreshSoon()

    def _onChanged(self) -> None:
        self._placing.refresh()
        self._refreshSoon()

    def _onSwitched(self) -> None:
        if self._isEntered:
            self._placing.start()
        for section in self._sections:
            section.switch()
        self._refreshSoon()

    def _refreshSoon(self, *_: object) -> None:
        """Changes come in bursts, as with every tracked frame. One refresh serves them all."""
        if not self._refreshTimer.property("active"):
            self._refreshTimer.start()

    def _reopenSoon(self, *_: object) -> None:
        self._reopenTimer.start()


def _shortcut(key: str, button: Any) -> Any:
    """It works wherever the focus is in Slicer's window, as long as this module is on show."""
    shortcut = qt.QShortcut(slicer.util.mainWindow())
    shortcut.setKey(qt.QKeySequence(key))
    shortcut.setEnabled(False)
    shortcut.activated.connect(lambda *_: button.click())
    return shortcut
