"""What the panel's sections share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import ctk
import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic

WhyNot = Callable[[], str | None]
"""Says why a control cannot be used now, or gives None if it can."""


@dataclass(frozen=True)
class Control:
    widget: Any
    tip: str
    whyNot: WhyNot
    key: str = ""


class Section:
    """Builds its widgets once. `refresh` then shows the logic's state in them."""

    def __init__(self, title: str, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        self.logic, self.feedback = logic, feedback
        self.box = ctk.ctkCollapsibleButton()
        self.box.setText(title)
        self.form = qt.QFormLayout(self.box)
        self.form.setVerticalSpacing(4)
        self.form.setFieldGrowthPolicy(qt.QFormLayout.AllNonFixedFieldsGrow)
        self.controls: list[Control] = []

    def setCollapsed(self, isCollapsed: bool) -> None:
        self.box.setProperty("collapsed", isCollapsed)

    @property
    def isOpen(self) -> bool:
        return not self.box.property("collapsed")

    def reveal(self) -> None:
        """Bring this section to the user's eyes."""
        self.setCollapsed(False)

    def refresh(self) -> None:
        for control in self.controls:
            reason = control.whyNot()
            control.widget.setEnabled(reason is None)
            key = f" Shortcut: {control.key}" if control.key else ""
            controls.setTip(control.widget, reason or control.tip + key)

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

    def on(self, signal: Any, action: Callable[[], object]) -> None:
        def slot(*_: object) -> None:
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
        return self.needsClip() or self.logic.clip.whyUnreadable()

    def needsOutlines(self) -> str | None:
        if reason := self.needsClip():
            return reason
        isEmpty = self.logic.tracking.timeline(self.logic.marks.label).isEmpty
        return f"Track {self.logic.marks.lesion.name} first." if isEmpty else None


class FrameRange:
    """The first and the last of some frames."""

    def __init__(self, section: Section, name: str) -> None:
        self.first = section.add(controls.spinBox(0, 0), f"{name} first", "The first frame.")
        self.last = section.add(controls.spinBox(0, 0), f"{name} last", "The last frame.")
        self.widgets = self.first, controls.caption("to"), self.last

    @property
    def frames(self) -> range:
        return range(self.first.property("value"), self.last.property("value") + 1)

    def reset(self, count: int) -> None:
        for box, value in ((self.first, 0), (self.last, count - 1)):
            box.setMaximum(count - 1)
            box.setValue(value)
