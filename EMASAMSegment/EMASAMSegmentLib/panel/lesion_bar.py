# ruff: noqa: PLW0108 (the lambdas wait until there is a clip)
"""The lesions, and undoing."""

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.lesion_list import LesionList
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class LesionBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Lesion"), logic, feedback)
        tip = _("The lesion that the tools and measurements apply to. Type here to rename it.")
        self._names = self.add(controls.comboBox(), "Lesion", tip, self._hasLesions)
        self._names.setEditable(True)
        self._names.setInsertPolicy(qt.QComboBox.NoInsert)
        self.on(self._names.currentIndexChanged, self._select)
        self.on(self._names.lineEdit().editingFinished, self._rename)
        self._color = self.add(qt.QToolButton(), "Colour", _("The lesion's colour."), self._hasLesions)
        self.on(self._color.clicked, self._recolor)
        self._shownColor = ""
        add = self.iconButton(
            "Add lesion", "Add", _("Track another lesion."), lambda: self._list.addLesion(), self._hasLesions
        )
        tip = _("Remove this lesion and its outlines.")
        remove = self.iconButton(
            "Remove lesion", "Remove", tip, lambda: self._list.removeLesion(), self._hasLesions
        )
        tip = _("Undo the last change, with the tracking that followed it.")
        undo = self.iconButton("Undo", "Undo", tip, lambda: logic.marks.undo(), self._canUndo, "Ctrl+Z")
        tip = _("Redo what was undone.")
        redo = self.iconButton("Redo", "Redo", tip, lambda: logic.marks.redo(), self._canRedo, "Ctrl+Y")
        self.form.addRow(controls.row(self._names, self._color, add, remove, undo, redo, stretch=0))

    def refresh(self) -> None:
        super().refresh()
        listed = self.logic.lesionList
        lesions = listed.lesions if listed else {}
        names = [lesion.name for lesion in lesions.values()]
        controls.showItems(self._names, names, list(lesions).index(listed.label) if listed else -1)
        if (color := listed.lesion.color if listed else "#808080") != self._shownColor:
            self._shownColor, swatch = color, qt.QPixmap(16, 16)
            swatch.fill(qt.QColor(color))
            self._color.setIcon(qt.QIcon(swatch))

    @property
    def _list(self) -> LesionList:
        return self.logic.live or self.logic.marks

    def _hasLesions(self) -> str | None:
        return None if self.logic.live else self.needsClip()

    def _canUndo(self) -> str | None:
        return self.needsClip() or (None if self.logic.marks.canUndo else _("There is nothing to undo."))

    def _canRedo(self) -> str | None:
        return self.needsClip() or (None if self.logic.marks.canRedo else _("There is nothing to redo."))

    def _select(self) -> None:
        self._list.select(list(self._list.lesions)[self._names.property("currentIndex")])

    def _rename(self) -> None:
        if listed := self.logic.lesionList:
            listed.rename(self._names.lineEdit().property("text"))
            self._names.setEditText(listed.lesion.name)
            self._names.clearFocus()  # or the next key would be typed into the name

    def _recolor(self) -> None:
        if color := controls.askColor(self._list.lesion.color):
            self._list.recolor(color)
