"""Sizes: on the frame on show, as a volume, over visits, and the scale that they rest on."""

from typing import Any

import qt

from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.measure_pages import FollowUpPage, FramePage, ScalePage, VolumePage
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.toolbox import Toolbox
from EMASAMSegmentLib.scene.calipers import CaliperLines
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import measuring
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.measured_nodes import MeasuredNodes


class MeasureSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback, toolbox: Toolbox) -> None:
        super().__init__(_("Measure"), logic, feedback)
        self._scale = ScalePage(logic, feedback, toolbox)
        self._pages = [page(logic, feedback) for page in (FramePage, VolumePage, FollowUpPage)] + [
            self._scale
        ]
        self._tabs = qt.QTabWidget()
        self._tabs.setObjectName("Measure pages")
        self._tabs.setDocumentMode(True)
        for page in self._pages:
            self._tabs.addTab(page.box, page.title)
        self._tabs.currentChanged.connect(lambda index: logic.changed.emit())
        self.form.setContentsMargins(0, 2, 0, 0)
        self.form.addRow(self._tabs)
        self._toolbox = toolbox
        self._isEntered = self._wasOpen = False
        self._lines: CaliperLines | None = None
        self._measured: MeasuredNodes | None = None
        logic.changed.connect(self._onChanged)
        self.switch()

    def enter(self) -> None:
        self._isEntered = True

    def exit(self) -> None:
        self._isEntered = False
        self._removeCalipers()

    def switch(self) -> None:
        self._removeCalipers()
        self._measured = None
        if self.logic.workspace:
            self._measured = MeasuredNodes(
                self.logic.tracking, self.logic.getParameterNode(), self.logic.reporter
            )
        for page in self._pages:
            page.switch()

    def refresh(self) -> None:
        if self.isOpen and not self._wasOpen:
            self._toolbox.take(None)  # or a drag that just misses a caliper would be a prompt
        self._wasOpen = self.isOpen
        for place, page in enumerate(self._pages):
            page.isOpen = self._isEntered and self.isOpen and place == self._tabs.property("currentIndex")
            page.refresh()
        self._showCalipers()
        if self._measured and self._measured.areBehind:
            self.feedback.attempt(self._measured.catchUp, clears=False)

    def _onChanged(self) -> None:
        """At once, so that no frame is seen with another's calipers."""
        if self._lines and self.logic.workspace and self._lines.frame != self.logic.clip.frame:
            self._showCalipers()

    def _showCalipers(self) -> None:
        if not (self._isEntered and self.isOpen and self.logic.workspace) or self._scale.isOpen:
            self._removeCalipers()
            return
        tracking, frame = self.logic.tracking, self.logic.clip.frame
        if self._lines is None:
            self._lines = CaliperLines(self.logic.clip)
            self._lines.dragged.connect(self._onDragged)
        self._lines.show(measuring.measureFrame(tracking, frame), tracking.job.video.aspect(frame))

    def _removeCalipers(self) -> None:
        lines, self._lines = self._lines, None
        if lines:
            lines.remove()

    def _onDragged(self, *caliper: Any) -> None:
        self.feedback.attempt(lambda: measuring.moveCaliper(self.logic.tracking, *caliper))
        self.logic.changed.emit()
