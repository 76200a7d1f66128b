"""Lesions, and the marks that say where they are."""

from functools import partial
from typing import Any

import qt
import slicer

from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.placing import Placing
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.scene.markers import Tool
from EMASAMSegmentLib.scene.mirrors import otherSegments
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.marks import LesionList

_TOOLS = {
    Tool.BOX: ("Box", "Click two opposite corners around the lesion.", "B"),
    Tool.INCLUDE: ("Include", "Click on tissue that belongs to the lesion.", "I"),
    Tool.EXCLUDE: ("Exclude", "Click on tissue that does not belong to the lesion.", "X"),
}


class MarkSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback, placing: Placing) -> None:
        super().__init__("2. Mark", logic, feedback)
        self._placing = placing
        self._listed: list[tuple[int, str]] = []
        tip = "The lesion that marks and measurements apply to. Type here to rename it on all frames."
        self._lesions = self.add(controls.comboBox(), "Lesion", tip, self._hasLesions)
        self._lesions.setEditable(True)
        self._lesions.setInsertPolicy(qt.QComboBox.NoInsert)
        self.on(self._lesions.currentIndexChanged, self._select)
        self.on(self._lesions.lineEdit().editingFinished, self._rename)
        self._color = self.button(
            "Colour", "The lesion's colour, on all frames.", self._recolor, self._hasLesions
        )
        add = self.button("Add lesion", "Track another lesion.", self._addLesion, self._hasLesions)
        remove = self.button(
            "Remove lesion", "Remove this lesion and its outlines.", self._removeLesion, self._hasLesions
        )
        for button, text in ((self._color, ""), (add, "+"), (remove, "−")):
            button.setText(text)
            button.setFixedWidth(30)
        self.form.addRow(controls.row(self._lesions, self._color, add, remove, stretch=0))

        self._tools = {
            tool: self.button(text, tip, partial(placing.toggle, tool), self._canPlace, key)
            for tool, (text, tip, key) in _TOOLS.items()
        }
        for button in self._tools.values():
            button.setCheckable(True)
        paint = self.button("Paint", "Draw or repaint this frame's outline in Segment Editor.", self._paint)
        absent = self.button(
            "Not visible", "The lesion cannot be seen on this frame.", self._notVisible, key="N"
        )
        self.form.addRow(controls.row(*self._tools.values(), paint, absent))

        self._segments: list[tuple[Any, str]] = []
        self._segment = self.add(controls.comboBox(), "Segment", "A segment that is in the scene already.")
        use = self.button("Use segment", "Take it as the outline on this frame.", self._useSegment)
        self._segmentRow = controls.row(self._segment, use, stretch=0)
        self.form.addRow(self._segmentRow)

        self._list = self.add(
            qt.QListWidget(), "Marks", "Click a line to go to its frame. Drag marks in the view."
        )
        self._list.setFixedHeight(62)
        self.on(
            self._list.itemClicked,
            lambda: logic.clip.seek(self._listed[self._list.property("currentRow")][0]),
        )
        clear = self.button(
            "Clear frame", "Remove the marks on this frame.", self._clear, self._hasMarks, "Shift+X"
        )
        undo = self.button("Undo", "Undo the last change to the marks.", self._undo, self._canUndo, "Z")
        buttons = qt.QWidget()
        column = qt.QVBoxLayout(buttons)
        column.setContentsMargins(0, 0, 0, 0)
        column.addWidget(clear)
        column.addWidget(undo)
        self.form.addRow(controls.row(self._list, buttons, stretch=0))

    def refresh(self) -> None:
        super().refresh()
        for tool, button in self._tools.items():
            button.setChecked(self._placing.tool is tool)
        self._showSegments()
        marks = self.logic.lesionList
        lesions = marks.lesions if marks else {}
        names = [lesion.name for lesion in lesions.values()]
        controls.showItems(self._lesions, names, list(lesions).index(marks.label) if marks else -1)
        self._color.setStyleSheet(f"QPushButton {{ background: {marks.lesion.color}; }}" if marks else "")
        listed = sorted(
            (prompt.frame, _describe(prompt)) for prompt in (marks.lesion.prompts if marks else ())
        )
        if listed != self._listed:
            self._listed = listed
            self._list.clear()
            self._list.addItems([f"Frame {frame}: {text}" for frame, text in listed])
        frames = [frame for frame, _ in listed]
        self._list.setCurrentRow(
            frames.index(self.logic.clip.frame)
            if self.logic.workspace and self.logic.clip.frame in frames
            else -1
        )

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

    @property
    def _lesionList(self) -> LesionList:
        return self.logic.live or self.logic.marks

    def _hasLesions(self) -> str | None:
        return None if self.logic.live else self.needsClip()

    def _canPlace(self) -> str | None:
        return None if self.logic.live else self.needsFrames() or self.logic.whyNoModel()

    def _hasMarks(self) -> str | None:
        if reason := self.needsClip():
            return reason
        return (
            None if self.logic.marks.lesion.prompt_on(self.logic.clip.frame) else "This frame has no marks."
        )

    def _canUndo(self) -> str | None:
        return self.needsClip() or (None if self.logic.marks.canUndo else "There is nothing to undo.")

    def _select(self) -> None:
        self._lesionList.select(list(self._lesionList.lesions)[self._lesions.property("currentIndex")])

    def _rename(self) -> None:
        if marks := self.logic.lesionList:
            marks.rename(self._lesions.lineEdit().property("text"))
            self._lesions.setEditText(marks.lesion.name)
            self._lesions.clearFocus()  # or the next shortcut would be typed into the name

    def _addLesion(self) -> None:
        self._lesionList.addLesion()

    def _removeLesion(self) -> None:
        self._lesionList.removeLesion()

    def _undo(self) -> None:
        self.logic.marks.undo()

    def _recolor(self) -> None:
        if color := controls.askColor(self._lesionList.lesion.color):
            self._lesionList.recolor(color)

    def _paint(self) -> None:
        slicer.util.selectModule("SegmentEditor")  # first, since it starts by selecting the first segment
        self.logic.preparePainting()

    def _notVisible(self) -> None:
        self.logic.marks.setNotVisible(self.logic.clip.frame)

    def _clear(self) -> None:
        self.logic.marks.clear(self.logic.clip.frame)


def _describe(prompt: Prompt) -> str:
    if not prompt.has_points:
        return "painted outline" if prompt.mask else "not visible"
    clicks = (
        f"{len(points)} {kind}"
        for kind, points in (("include", prompt.include), ("exclude", prompt.exclude))
        if points
    )
    return ", ".join((*(["box"] if prompt.box else []), *clicks))
