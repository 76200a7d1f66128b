# ruff: noqa: PLW0108 (the lambdas wait until there is a clip)
"""The lesion's marks and hidden stretches, and the less common ways to look and to correct."""

from typing import Any

import qt
import slicer

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.segment_display import otherSegments
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_LIST_HEIGHT = 60


class ReviewSection(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Review"), logic, feedback)
        self._prompts = _FrameList(self, "Marks", _("Your marks. Click one to go to its frame."))
        tip = _("Where the lesion is hidden, in the recording's own time. Click a line to go there.")
        self._hidden = _FrameList(self, "Hidden stretches", tip)
        lists = controls.row(
            controls.column(controls.caption(_("Marks")), self._prompts.widget),
            controls.column(controls.caption(_("Hidden stretches")), self._hidden.widget),
        )
        for place, share in enumerate((2, 3)):
            lists.layout().setStretch(place, share)
        self.form.addRow(lists)

        tip = _("Vouch for all of this lesion's outlines. No run changes them then.")
        accept = self.button(_("Accept clip"), tip, lambda: logic.marks.accept(), self.needsOutlines)
        tip = _("Work on this frame's outline with Segment Editor's effects.")
        editor = self.button(_("Segment Editor"), tip, self._openEditor)
        tip = _("Show where the model looks.")
        self._heat = self.add(qt.QCheckBox(_("Heat map")), "Heat map", tip, self._canHeat, "H")
        self.on(self._heat.clicked, lambda: logic.review.heat.show(self._heat.property("checked")))
        self.form.addRow(controls.row(accept, editor, self._heat))

        self._segments: list[tuple[Any, str]] = []
        self._segment = self.add(controls.comboBox(), "Segment", _("A segment that is in the scene already."))
        use = self.button(_("Use segment"), _("Take it as the outline on this frame."), self._useSegment)
        self._segmentRow = controls.row(self._segment, use, stretch=0)
        self.form.addRow(self._segmentRow)

    def exit(self) -> None:
        if self.logic.workspace:
            self.logic.review.heat.show(False)

    def refresh(self) -> None:
        super().refresh()
        review = self.logic.review if self.logic.workspace else None
        self._heat.setChecked(review is not None and review.heat.isOn)
        if self.isOpen:
            self._prompts.show(wording.promptLines(review) if review else [])
            self._hidden.show(wording.hiddenLines(review) if review else [])
            self._showSegments()

    def _showSegments(self) -> None:
        self._segments = otherSegments()
        names = [
            f"{node.GetSegmentation().GetSegment(identifier).GetName()} ({node.GetName()})"
            for node, identifier in self._segments
        ]
        chosen = self._segment.property("currentIndex")
        controls.showItems(self._segment, names, chosen if 0 <= chosen < len(names) else 0)
        self._segmentRow.setVisible(bool(names))

    def _useSegment(self) -> None:
        self.logic.useSegment(*self._segments[self._segment.property("currentIndex")])

    def _openEditor(self) -> None:
        slicer.util.selectModule("SegmentEditor")  # first, since it starts by selecting the first segment
        self.logic.prepareSegmentEditor()

    def _canHeat(self) -> str | None:
        return self.needsOutlines() or self.logic.whyNotTrackUnasked()


class _FrameList:
    """Lines that each stand for some frames. The one that holds the frame on show is the current one."""

    def __init__(self, section: PanelSection, name: str, tip: str) -> None:
        self._logic = section.logic
        self._lines: list[tuple[range, str]] = []
        self.widget = section.add(qt.QListWidget(), name, tip, section.needsFrames)
        self.widget.setFixedHeight(_LIST_HEIGHT)
        self.widget.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
        self.widget.setWordWrap(True)
        self.widget.setFocusPolicy(qt.Qt.NoFocus)
        self.widget.itemClicked.connect(lambda item: section.feedback.attempt(lambda: self._go(item)))

    def show(self, lines: list[tuple[range, str]]) -> None:
        if lines != self._lines:
            self._lines = lines
            self.widget.clear()
            self.widget.addItems([text for frames, text in lines])
        rows = (row for row, (frames, text) in enumerate(lines) if self._logic.clip.frame in frames)
        if (row := next(rows, -1)) != self.widget.property("currentRow"):
            self.widget.setCurrentRow(row)

    def _go(self, item: Any) -> None:
        self._logic.review.goTo(self._lines[self.widget.row(item)][0].start)
