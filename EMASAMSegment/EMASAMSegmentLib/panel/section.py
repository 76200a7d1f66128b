"""What the panel's parts share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import qt

from EMASAMSegmentLib.panel import controls, icons
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

WhyNot = Callable[[], str | None]
"""Says why a control cannot be used now, or gives None if it can."""


@dataclass
class Control:
    widget: Any
    tip: str
    whyNot: WhyNot
    key: str = ""
    shown: tuple[str | None] | None = None
    """The last answer of `whyNot`."""


class PanelSection:
    """A bar at the top of the panel, or a tab below. It builds its widgets once, and `refresh` fills them.

    class NotesSection(PanelSection):
        def __init__(self, logic, feedback):
            super().__init__(_("Notes"), logic, feedback)
            self.form.addRow(self.button(_("Stop"), _("Stop tracking."), logic.stop))
    """

    def __init__(self, title: str, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        self.title, self.logic, self.feedback = title, logic, feedback
        self.box = qt.QWidget()
        self.form = qt.QFormLayout(self.box)
        self.form.setContentsMargins(4, 4, 4, 4)
        self.form.setVerticalSpacing(3)
        self.form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        self.controls: list[Control] = []
        self.isOpen = False
        """Whether its tab is the one on show."""
        self.wasRevealed = False
        self.revealed = Signal()
        self._icons: dict[str, tuple[Any, str]] = {}

    def reveal(self) -> None:
        """Bring its tab to the front."""
        self.wasRevealed = True
        self.revealed.emit()

    def refresh(self) -> None:
        for control in self.controls:
            if control.shown != (answer := (control.whyNot(),)):
                control.shown, reason = answer, answer[0]
                control.widget.setEnabled(reason is None)
                key = " " + _("Key: {key}").format(key=control.key) if control.key else ""
                controls.setTip(control.widget, reason or control.tip + key)
        for button, icon in self._icons.values():
            icons.show(button, icon)

    def switch(self) -> None:
        """Another clip is open, or a stream is followed, or neither."""

    def enter(self) -> None:
        """The user has come to this module."""

    def exit(self) -> None:
        """The user has gone to another module."""

    def add(self, widget: Any, name: str, tip: str, whyNot: WhyNot | None = None, key: str = "") -> Any:
        """Unless `whyNot` says otherwise, a control needs a clip."""
        widget.setObjectName(name)
        self.controls.append(Control(widget, tip, whyNot or self.needsClip, key))
        return widget

    def button(
        self, text: str, tip: str, action: Callable[[], object], whyNot: WhyNot | None = None, key: str = ""
    ) -> Any:
        made = qt.QPushButton(text)
        self.on(made.clicked, action)
        return self.add(made, text.rstrip("…"), tip, whyNot, key)

    def iconButton(
        self,
        name: str,
        icon: str,
        tip: str,
        action: Callable[[], object],
        whyNot: WhyNot | None = None,
        key: str = "",
    ) -> Any:
        made = qt.QToolButton()
        made.setIconSize(qt.QSize(18, 18))
        made.setAccessibleName(name)
        self.on(made.clicked, action)
        self.setIcon(self.add(made, name, tip, whyNot, key), icon)
        return made

    def setIcon(self, button: Any, icon: str) -> None:
        """It follows the theme."""
        self._icons[button.property("objectName")] = button, icon
        icons.show(button, icon)

    def on(self, signal: Any, action: Callable[[], object]) -> None:
        def slot(*values: object) -> None:
            self.feedback.attempt(action)
            self.logic.changed.emit()

        signal.connect(slot)

    def always(self) -> None:
        return None

    def needsClip(self) -> str | None:
        return self.logic.whyNoClip()

    def notLive(self) -> str | None:
        return self.logic.whyLive()

    def needsFrames(self) -> str | None:
        return self.logic.whyNoFrames()

    def needsOutlines(self) -> str | None:
        return self.logic.whyNoOutlines()
