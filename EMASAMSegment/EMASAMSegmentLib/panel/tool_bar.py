"""The row of tools, and the options of the one in hand."""

from functools import partial
from typing import Any

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.find_buttons import FindButtons
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.toolbox import Toolbox
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

_IN_HAND = "QToolButton:checked { background: #603d8bd4; border: 1px solid #3d8bd4; border-radius: 3px; }"


class ToolBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback, toolbox: Toolbox) -> None:
        super().__init__(_("Tools"), logic, feedback)
        self._toolbox = toolbox
        tools = [tool for tool in toolbox.tools if tool.isInRow]
        self._buttons = {tool: self._button(tool, str(place)) for place, tool in enumerate(tools, start=1)}
        self._options = {tool: options for tool in tools if (options := tool.options()) is not None}
        self._find = FindButtons(self)
        widgets = (*self._buttons.values(), qt.QWidget(), *self._options.values(), *self._find.widgets)
        self.form.addRow(controls.row(*widgets, stretch=len(tools)))

    def switch(self) -> None:
        """A picture with nothing on it yet wants the first tool."""
        first = next(iter(self._buttons))
        if self.logic.isUnmarked and first.whyNot() is None:
            self._toolbox.take(first)

    def refresh(self) -> None:
        super().refresh()
        inHand = self._toolbox.inHand
        for tool, button in self._buttons.items():
            button.setChecked(tool is inHand)
        for tool, options in self._options.items():
            options.setVisible(tool is inHand)
        self._find.refresh(hasRoom=inHand not in self._options)
        self.feedback.showStatus(wording.status(self.logic, inHand.hint if inHand else ""))

    def _button(self, tool: Tool, key: str) -> Any:
        action = partial(self._toolbox.toggle, tool)
        button = self.iconButton(tool.name, tool.name, f"{tool.title}. {tool.hint}", action, tool.whyNot, key)
        button.setIconSize(qt.QSize(26, 26))
        button.setCheckable(True)
        button.setStyleSheet(_IN_HAND)
        return button
