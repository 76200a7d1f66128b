"""How the panel answers the user: messages, errors, and progress for work that blocks."""

import logging
import time
from collections.abc import Callable
from typing import Any

import qt
import slicer

from emasam.core.errors import EmasamError
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.reporter import Reporter

_PATIENCE_SECONDS = 0.4
_LINES = 2
_STYLE = "QLabel {{ padding: 0 4px; border-left: 4px solid {0}; background: rgba(128, 128, 128, 30); }}"


class Feedback:
    """A message takes the status's place until the next action. That place has one size, so nothing jumps."""

    def __init__(self, reporter: Reporter) -> None:
        self._status, self._message = controls.label(), controls.label()
        self._status.setObjectName("Status")
        self._status.setStyleSheet(_STYLE.format("#909090"))
        self._message.setObjectName("Message")
        self._message.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self._message.hide()
        self.widget = qt.QScrollArea()
        self.widget.setWidget(controls.row(self._status, self._message))
        self.widget.setWidgetResizable(True)
        self.widget.setFrameShape(qt.QFrame.NoFrame)
        self.widget.setHorizontalScrollBarPolicy(qt.Qt.ScrollBarAlwaysOff)
        self.widget.setFixedHeight(_LINES * self._status.fontMetrics().lineSpacing() + 4)
        self._dialog: Any = None
        self._startedAt: float | None = None
        reporter.noticed.connect(self.say)
        reporter.progressed.connect(self._onProgress)

    def showStatus(self, status: str) -> None:
        self._status.setText(status)

    def say(self, message: str, color: str = "#3d8bd4") -> None:
        self._message.setText(message)
        self._message.setStyleSheet(_STYLE.format(color))
        controls.setTip(self._message, message)
        self._message.setVisible(bool(message))
        self._status.setVisible(not message)
        # The panel may be scrolled away, or another module on show.
        slicer.util.showStatusMessage(message, 10_000)

    def complain(self, message: str) -> None:
        logging.warning("EMASAMSegment: %s", message)
        self.say(message, "#d43d3d")

    def attempt(self, action: Callable[[], object], clears: bool = True) -> None:
        """Run what the user asked for, and show what they can put right if it fails."""
        if clears and self._message.property("text"):
            self.say("")
        # A dialog lets timers run, and their actions must leave its progress alone.
        isOutermost = self._startedAt is None
        self._startedAt = self._startedAt or time.monotonic()
        try:
            action()
        except (EmasamError, OSError) as error:
            self.complain(str(error))
        except ModuleNotFoundError as error:
            self.complain(
                _("This needs the package {name}. Press Install under Set-up.").format(name=error.name)
            )
        finally:
            if isOutermost:
                self._endProgress()

    def showBusy(self, text: str) -> None:
        """Until the action in hand ends, for work that handles events and cannot be cancelled."""
        self._dialog = controls.progressDialog(text)
        self._dialog.setCancelButton(None)

    def _endProgress(self) -> None:
        dialog, self._dialog, self._startedAt = self._dialog, None, None
        if dialog is not None:
            dialog.close()
            dialog.deleteLater()

    def _onProgress(self, done: int, total: int) -> None:
        if self._startedAt is None or time.monotonic() - self._startedAt < _PATIENCE_SECONDS:
            return
        if self._dialog is None:
            self._dialog = controls.progressDialog(_("Working through the frames…"))
        dialog = self._dialog
        dialog.setMaximum(total)
        dialog.setValue(done)  # a modal dialog handles events here
        if dialog.property("wasCanceled"):
            raise EmasamError(_("Cancelled."))
