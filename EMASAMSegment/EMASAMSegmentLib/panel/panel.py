"""What a user goes between all day, on one screen, and the rest in tabs below it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import qt
import slicer
from slicer.util import VTKObservationMixin

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.clip_bar import ClipBar
from EMASAMSegmentLib.panel.compare_section import CompareSection
from EMASAMSegmentLib.panel.data_probe import DataProbe
from EMASAMSegmentLib.panel.export_section import ExportSection
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.lesion_bar import LesionBar
from EMASAMSegmentLib.panel.live_section import LiveSection
from EMASAMSegmentLib.panel.measure_section import MeasureSection
from EMASAMSegmentLib.panel.review_section import ReviewSection
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.settings_section import ParameterBar, SettingsSection
from EMASAMSegmentLib.panel.setup_section import SetupSection
from EMASAMSegmentLib.panel.study_bar import StudyBar
from EMASAMSegmentLib.panel.timeline_bar import TimelineBar
from EMASAMSegmentLib.panel.tool_bar import ToolBar
from EMASAMSegmentLib.panel.toolbox import Toolbox
from EMASAMSegmentLib.panel.track_bar import TrackBar
from EMASAMSegmentLib.scene import layouts, segment_editor
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_REFRESH_MILLISECONDS, _LIVE_MILLISECONDS = 40, 200


class Panel(VTKObservationMixin):
    def __init__(self, logic: EMASAMSegmentLogic) -> None:
        super().__init__()
        self._logic = logic
        self.feedback = feedback = Feedback(logic.reporter)
        self.toolbox = toolbox = Toolbox(logic, feedback)
        self._isEntered = False
        self._refreshedInRun: object = None
        self._dataProbe = DataProbe()
        self._refreshTimer = controls.timer(_REFRESH_MILLISECONDS, self.refresh)
        self._themeTimer = controls.timer(0, self._followTheme)
        self._reopenTimer = controls.timer(0, lambda: feedback.attempt(logic.reopen))
        bars: list[PanelSection] = [
            StudyBar(logic, feedback),
            ClipBar(logic, feedback),
            LesionBar(logic, feedback),
            ToolBar(logic, feedback, toolbox),
            TrackBar(logic, feedback),
            TimelineBar(logic, feedback),
            ParameterBar(logic, feedback),
        ]
        self._tabbed: list[PanelSection] = [
            ReviewSection(logic, feedback),
            MeasureSection(logic, feedback, toolbox),
            CompareSection(logic, feedback),
            ExportSection(logic, feedback),
            LiveSection(logic, feedback),
            SettingsSection(logic, feedback),
            SetupSection(logic, feedback),
        ]
        self._sections = [*bars, *self._tabbed]
        self._tabs = qt.QTabWidget()
        self.widget = self._layOut(bars)
        keys = {c.key: c.widget.click for section in self._sections for c in section.controls if c.key}
        self._shortcuts = [_shortcut(*pair) for pair in (keys | {"Esc": self._escape}).items()]

        logic.changed.connect(self._onChanged)
        logic.switched.connect(self._onSwitched)
        logic.runner.failed.connect(feedback.complain)
        scene = slicer.mrmlScene
        for event in (scene.NodeAddedEvent, scene.NodeRemovedEvent):
            self.addObserver(scene, event, self._refreshSoon)
        self.addObserver(scene, scene.EndImportEvent, self._reopenSoon)
        interaction = slicer.app.applicationLogic().GetInteractionNode()
        self.addObserver(interaction, interaction.InteractionModeChangedEvent, self._refreshSoon)
        for node in layouts.layoutNodes():
            self.addObserver(node, "ModifiedEvent", self._refreshSoon)
        self.refresh()
        # Slicer would make its panel as wide as ours likes to be, and more, at the picture's cost.
        self.widget.setSizePolicy(qt.QSizePolicy.Ignored, qt.QSizePolicy.Preferred)
        self.widget.setMinimumWidth(max(bar.form.minimumSize().width() for bar in bars))

    def enter(self) -> None:
        self._isEntered = True
        for shortcut in self._shortcuts:
            shortcut.setEnabled(True)
        segment_editor.restore()
        self.feedback.attempt(self._logic.reopen, clears=False)
        self.toolbox.start()
        for section in self._sections:
            section.enter()
        self.refresh()
        self._dataProbe.foldIfInTheWay()

    def exit(self) -> None:
        self._isEntered = False
        for shortcut in self._shortcuts:
            shortcut.setEnabled(False)
        self.toolbox.stop()
        for section in self._sections:
            section.exit()
        layouts.restore()
        self._dataProbe.restore()

    def close(self) -> None:
        self.exit()
        self.removeObservers()
        self._logic.close()
        self._logic.runner.shutDown()
        self._refreshTimer.stop()
        self._reopenTimer.stop()
        self._themeTimer.stop()
        for shortcut in self._shortcuts:
            shortcut.deleteLater()

    def refresh(self) -> None:
        self._refreshTimer.stop()
        if slicer.mrmlScene.IsBatchProcessing():
            self._refreshSoon()
            return
        self.toolbox.refresh()
        # While the worker needs the processor, closed tabs are refreshed only once.
        run = self._logic.live or (self._logic.runner.isTracking and self._logic.runner.run)
        isRoutine, self._refreshedInRun = run and run is self._refreshedInRun, run
        for section in self._sections:
            if section.isOpen or not isRoutine:
                section.refresh()

    def _layOut(self, bars: list[PanelSection]) -> Any:
        widget = _ThemedWidget(self._themeTimer.start)
        layout = qt.QVBoxLayout(widget)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setSpacing(3)
        for bar in bars:
            bar.isOpen = True
            bar.form.setContentsMargins(0, 0, 0, 0)
            layout.addWidget(bar.box)
        layout.insertWidget(len(bars) - 1, self.feedback.widget)
        self._tabs.setObjectName("Tabs")
        self._tabs.setStyleSheet("QTabBar::tab { padding: 3px 5px; }")
        for place, section in enumerate(self._tabbed):
            page = controls.column(section.box)
            page.layout().addStretch(1)
            self._tabs.addTab(page, section.title)
            section.revealed.connect(partial(self._tabs.setCurrentIndex, place))
            if section.wasRevealed:
                section.reveal()
        self._tabs.currentChanged.connect(self._onTabChanged)
        self._onTabChanged(self._tabs.property("currentIndex"))
        layout.addWidget(self._tabs)
        layout.addWidget(controls.label(_("For research. This is not a medical device.")))
        layout.addStretch(1)
        return widget

    def _onTabChanged(self, index: int) -> None:
        for place, section in enumerate(self._tabbed):
            section.isOpen = place == index
        self._refreshTimer.start(0)

    def _followTheme(self) -> None:
        """A widget with a style sheet keeps the old theme's colours until it is given the sheet again."""
        for widget in self.widget.findChildren(qt.QWidget):
            if sheet := widget.property("styleSheet"):
                widget.setStyleSheet("")
                widget.setStyleSheet(sheet)
        self.refresh()

    def _escape(self) -> None:
        self.toolbox.take(None)
        if self._logic.workspace:
            self._logic.review.select(None)
        self._refreshSoon()

    def _onChanged(self) -> None:
        if not slicer.mrmlScene.IsBatchProcessing():
            self.toolbox.refresh()  # at once, so that no frame is seen with another's marks
        self._refreshSoon()

    def _onSwitched(self) -> None:
        if self._isEntered:
            self.toolbox.start()
        for section in self._sections:
            section.switch()
        self._refreshTimer.stop()
        self._refreshSoon()

    def _refreshSoon(self, *event: object) -> None:
        """Changes come in bursts, as with every tracked frame. One refresh serves them all."""
        if not self._refreshTimer.property("active"):
            self._refreshTimer.start(_LIVE_MILLISECONDS if self._logic.live else _REFRESH_MILLISECONDS)

    def _reopenSoon(self, *event: object) -> None:
        self._reopenTimer.start()


class _ThemedWidget(qt.QWidget):
    def __init__(self, onThemeChanged: Callable[[], None]) -> None:
        qt.QWidget.__init__(self)
        self._onThemeChanged = onThemeChanged

    def changeEvent(self, event: Any) -> None:
        if event.type() == qt.QEvent.PaletteChange:
            self._onThemeChanged()


def _shortcut(key: str, action: Callable[[], object]) -> Any:
    """It works wherever the focus is in Slicer's window, as long as this module is on show."""
    shortcut = qt.QShortcut(slicer.util.mainWindow())
    shortcut.setKey(qt.QKeySequence(key))
    shortcut.setEnabled(False)
    shortcut.activated.connect(lambda *values: action())
    return shortcut
