# ruff: noqa: PLW0108 (the lambdas wait until there is a clip)
"""Track, and what can be said of the frame on show or the selected range."""

from collections.abc import Callable
from typing import Any

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import PanelSection, WhyNot
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class TrackBar(PanelSection):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__(_("Track"), logic, feedback)
        tip = _("Outline the frames that are not up to date, or stop. Stopping keeps what is done.")
        self._track = self._button(
            "Track", _("Track"), tip, self._trackOrStop, self._canTrackOrStop, "Ctrl+T"
        )
        self._track.setStyleSheet("QPushButton { font-weight: bold; }")
        tip = _("The lesion cannot be seen on this frame, or in the selected range.")
        absent = self._button(
            "Not visible", _("Not visible"), tip, lambda: logic.review.markNotVisible(), self.needsFrames, "N"
        )
        tip = _(
            "Vouch for the outline on this frame, or those in the selected range. No run changes them then."
        )
        self._accept = self._button(
            "Accept", _("Accept"), tip, lambda: logic.review.toggleAccepted(), self._canAccept, "A"
        )
        self._accept.setCheckable(True)
        tip = _("Remove your marks from this frame, or from the selected range.")
        clear = self._button(
            "Clear", _("Clear"), tip, lambda: logic.review.clearPrompts(), self._canClear, "Shift+X"
        )
        self.form.addRow(controls.row(self._track, absent, self._accept, clear, stretch=0))

    def refresh(self) -> None:
        isRunning, review = self.logic.runner.canStop, self.logic.review if self.logic.workspace else None
        hasRange = review is not None and review.selection is not None
        self._track.setText(_("Stop") if isRunning else _("Track range") if hasRange else _("Track"))
        self.setIcon(self._track, "Stop" if isRunning else "Track")
        self._accept.setChecked(review is not None and review.isAccepted)
        super().refresh()

    def _button(
        self, name: str, text: str, tip: str, action: Callable[[], object], whyNot: WhyNot, key: str
    ) -> Any:
        button = self.button(text, tip, action, whyNot, key)
        button.setObjectName(name)
        self.setIcon(button, name.title().replace(" ", ""))
        return button

    def _canTrackOrStop(self) -> str | None:
        return None if self.logic.runner.canStop else self.logic.whyNotTrackUnasked()

    def _canAccept(self) -> str | None:
        return self.needsClip() or self.logic.review.whyNotAccept()

    def _canClear(self) -> str | None:
        return self.needsClip() or self.logic.review.whyNotClear()

    def _trackOrStop(self) -> None:
        if self.logic.runner.canStop:
            self.logic.stop()
        else:
            self.logic.track(self.logic.review.selection, wait=False)
