"""Stepping through the result, and finding where it needs a look."""

from functools import partial

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.panel.timeline_bar import TimelineBar
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.timeline import Status

_LEGEND = (
    "Height is confidence. Green: visible. Amber: uncertain. Red: hidden. Grey: out of date. "
    "Blue: your marks. Click or drag to go to a frame."
)


class ReviewSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        super().__init__("4. Review", logic, feedback)
        self._bar = self.add(TimelineBar(), "Timeline", _LEGEND, self.needsFrames)
        self._bar.picked.connect(lambda frame: feedback.attempt(lambda: logic.clip.seek(frame)))
        self.form.addRow(self._bar)

        back = self.button(
            "Previous frame", "The previous frame.", partial(self._step, -1), self.needsFrames, ","
        )
        ahead = self.button("Next frame", "The next frame.", partial(self._step, 1), self.needsFrames, ".")
        for button, text in ((back, "◀"), (ahead, "▶")):
            button.setText(text)
            button.setFixedWidth(30)
            button.setAutoRepeat(True)
        self._play = self.button("Play", "Play or pause.", self._togglePlay, self.needsFrames, "P")
        self._player = controls.timer(33, lambda: feedback.attempt(self._advance, clears=False), repeats=True)
        self._frame = self.add(
            controls.spinBox(0, 0), "Frame", "The frame on show, counted from 0.", self.needsFrames
        )
        self.on(self._frame.valueChanged, lambda: logic.clip.seek(self._frame.property("value")))
        self._state = controls.label()
        self._state.setObjectName("State")
        self.form.addRow(controls.row(back, self._frame, ahead, self._play, self._state, stretch=4))

        doubts = [
            self.button(
                text,
                "Frames that are uncertain or hidden.",
                partial(self._goToDoubt, step),
                partial(self._hasDoubt, step),
                key,
            )
            for text, step, key in (("◀ Doubtful", -1, "Shift+D"), ("Doubtful ▶", 1, "D"))
        ]
        self._heat = self.add(
            qt.QCheckBox("Heat map"), "Heat map", "Show where the model looks.", self._canHeat, "H"
        )
        self.on(self._heat.toggled, self._toggleHeatMap)
        self._heatTimer = controls.timer(200, lambda: feedback.attempt(self._showHeatMap, clears=False))
        self._heatFor: object = None
        self.form.addRow(controls.row(*doubts, self._heat))

    def switch(self) -> None:
        self.exit()
        with controls.quietly(self._frame):
            self._frame.setMaximum(len(self.logic.clip) - 1 if self.logic.workspace else 0)

    def exit(self) -> None:
        self._player.stop()
        self._heatTimer.stop()
        with controls.quietly(self._heat):
            self._heat.setChecked(False)

    def refresh(self) -> None:
        super().refresh()
        self._play.setText("Pause" if self._player.property("active") else "Play")
        if self.logic.workspace is None:
            self._bar.display(None, 0)
            self._state.setText("")
            return
        frame, timeline = self.logic.clip.frame, self.logic.tracking.timeline(self.logic.marks.label)
        self._bar.display(timeline, frame)
        controls.showValue(self._frame, frame)
        status = Status(timeline.status[frame])
        confidence = "" if status is Status.UNTRACKED else f", confidence {timeline.confidence[frame]:.2f}"
        self._state.setText(f" {status.text.capitalize()}{confidence}")
        if (
            self._heat.property("checked")
            and not self.logic.runner.isBusy
            and self._heatFor != self._heatKey()
        ):
            self._heatTimer.start()  # waits until scrubbing pauses

    def _step(self, step: int) -> None:
        self._player.stop()
        self.logic.clip.seek(self.logic.clip.frame + step)

    def _togglePlay(self) -> None:
        if self._player.property("active"):
            self._player.stop()
        else:
            self._player.start(round(1000 / (self.logic.clip.info.fps or 15)))

    def _advance(self) -> None:
        self.logic.clip.seek((self.logic.clip.frame + 1) % len(self.logic.clip))

    def _doubt(self, step: int) -> int | None:
        return self.logic.tracking.timeline(self.logic.marks.label).nextDoubt(self.logic.clip.frame, step)

    def _hasDoubt(self, step: int) -> str | None:
        if reason := self.needsFrames() or self.needsOutlines():
            return reason
        return None if self._doubt(step) is not None else "There is no doubtful stretch on that side."

    def _goToDoubt(self, step: int) -> None:
        self._player.stop()
        self.logic.clip.seek(self._doubt(step) or 0)

    def _canHeat(self) -> str | None:
        return self.needsOutlines() or self.logic.whyNoModel() or self.logic.whyNotTrack()

    def _heatKey(self) -> object:
        return self.logic.clip.frame, self.logic.marks.lesion.prompts, self.logic.settings

    def _toggleHeatMap(self) -> None:
        self._heatFor = None
        self.logic.hideHeatMap()

    def _showHeatMap(self) -> None:
        if self._heat.property("checked") and not self.logic.runner.isBusy:
            self._heatFor = self._heatKey()
            self.logic.showHeatMap(wait=False)
