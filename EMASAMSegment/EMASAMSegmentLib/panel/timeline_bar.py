# ruff: noqa: PLW0108 (the lambdas wait until there is a clip)
"""The timeline, and the buttons that move along it."""

from functools import partial

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection
from EMASAMSegmentLib.panel.timeline_view import TimelineView
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import wording
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class TimelineBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Timeline"), logic, feedback)
        legend = _(
            "Height is confidence. Green: visible. Amber: uncertain. Red: hidden. Grey: out of date. "
            "Blue: accepted. Arrows: your marks. Drag to go to a frame, drag with Shift to "
            "select a range, and turn the wheel to zoom."
        )
        self._view = self.add(TimelineView(), "Timeline", legend, self.needsFrames)
        self._view.picked.connect(lambda *place: feedback.attempt(partial(logic.review.goTo, *place)))
        self._view.selected.connect(lambda frames: logic.review.select(frames))

        back, ahead = (
            self.iconButton(name, icon, tip, partial(self._step, step), self.needsFrames, key)
            for name, icon, tip, step, key in (
                ("Previous frame", "Previous", _("The previous frame."), -1, ","),
                ("Next frame", "Next", _("The next frame."), 1, "."),
            )
        )
        for button in (back, ahead):
            button.setAutoRepeat(True)
        self._play = self.iconButton(
            "Play", "Play", _("Play or pause."), lambda: logic.review.playback.toggle(), self.needsFrames, "P"
        )
        tip = _("The frame on show, counted from 0.")
        self._frame = self.add(controls.spinBox(0, 0), "Frame", tip, self.needsFrames)
        self.on(self._frame.valueChanged, lambda: logic.review.goTo(self._frame.property("value")))
        self._frame.editingFinished.connect(self._frame.clearFocus)  # or a tool's key would be typed there
        doubts = (
            self.iconButton(
                name, icon, tip, partial(self._goToDoubt, step), partial(self._hasDoubt, step), key
            )
            for name, icon, tip, step, key in (
                ("Previous doubtful", "PreviousDoubt", _("The previous doubtful stretch."), -1, "Shift+D"),
                ("Next doubtful", "NextDoubt", _("The next doubtful stretch."), 1, "D"),
            )
        )
        tip = _("Start a range at this frame, end it here, or drop it. Dragging with Shift selects one too.")
        self._range = self.iconButton(
            "Range", "Range", tip, lambda: logic.review.markRange(), self.needsFrames, "M"
        )
        self._range.setCheckable(True)
        zooms = (
            self.iconButton(name, icon, tip, partial(self._view.zoom, factor), self.needsFrames)
            for name, icon, tip, factor in (
                ("Zoom in", "ZoomIn", _("Show the timeline around this frame."), 2),
                ("Zoom out", "ZoomOut", _("Show more of the timeline."), 0.5),
            )
        )
        self._state = controls.line()
        self._state.setObjectName("State")
        self._state.setStyleSheet("QLabel { font-size: 11px; margin-left: 3px; }")
        self._state.setFixedHeight(28)  # two lines
        self.form.addRow(controls.row(controls.keepingWheel(self._view), controls.column(*zooms), stretch=0))
        buttons = back, self._play, ahead, self._frame, *doubts, self._range
        self.form.addRow(controls.row(*buttons, self._state, stretch=len(buttons)))

    def switch(self) -> None:
        self._view.open(self.logic.review if self.logic.workspace else None)
        with controls.quietly(self._frame):
            self._frame.setMaximum(len(self.logic.clip) - 1 if self.logic.workspace else 0)

    def exit(self) -> None:
        if self.logic.workspace:
            self.logic.review.playback.release()

    def refresh(self) -> None:
        review = self.logic.review if self.logic.workspace else None
        self.setIcon(self._play, "Pause" if review and review.playback.isPlaying else "Play")
        self._range.setChecked(review is not None and review.selection is not None)
        self._state.setText(state := wording.frameState(review) if review else "")
        controls.setTip(self._state, state)
        controls.showValue(self._frame, self.logic.clip.frame if review else 0)
        self._view.refresh()
        super().refresh()

    def _step(self, step: int) -> None:
        self.logic.review.goTo(self.logic.clip.frame + step)

    def _hasDoubt(self, step: int) -> str | None:
        if reason := self.needsFrames() or self.needsOutlines():
            return reason
        isThere = self.logic.review.nextDoubt(step) is not None
        return None if isThere else _("There is no doubtful stretch on that side.")

    def _goToDoubt(self, step: int) -> None:
        self.logic.review.goTo(self.logic.review.nextDoubt(step) or 0)
