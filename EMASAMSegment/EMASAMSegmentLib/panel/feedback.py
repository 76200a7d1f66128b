"""How the panel answers the user: messages, errors, and progress for work that blocks."""

import logging
import time
from collections.abc import Callable
from typing import Any

import qt
import slicer

from emasam.core.errors import EmasamError
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.session.reporter import Reporter

_PATIENCE_SECONDS = 0.4
_STYLE = "QLabel {{ padding: 6px; border-left: 4px solid {0}; background: rgba(128, 128, 128, 40); }}"


class Feedback:
    def __init__(self, reporter: Reporter) -> None:
        self.banner = controls.label()
        self.banner.setTextInteractionFlags(qt.Qt.TextSelectableByMouse)
        self.banner.hide()
        self._dialog: Any = None
        self._startedAt: float | None = None
        reporter.noticed.connect(self.say)
        reporter.progressed.connect(self._onProgress)

    def say(self, message: str, color: str = "#3d8bd4") -> None:
        self.banner.setText(message)
        self.banner.setStyleSheet(_STYLE.format(color))
        self.banner.setVisible(bool(message))
        # The banner may be scrolled out of sight.
        slicer.util.showStatusMessage(message, 10_000)

    def complain(self, message: str) -> None:
        logging.warning("EMASAMSegment: %s", message)
        self.say(message, "#d43d3d")

    def attempt(self, action: Callable[[], object], clears: bool = True) -> None:
        """Run what the user asked for, and show what they can put right if it fails."""
        if clears and self.banner.property("text"):
            self.say("")
        # A dialog lets timers run, and their actions must leave its progress alone.
        isOutermost = self._startedAt is None
        self._startedAt = self._startedAt or time.monotonic()
        try:
            action()
        except (EmasamError, OSError) as error:
            self.complain(str(error))
        except ModuleNotFoundError as error:
            self.complain(f"This needs the package {error.name}. Press Install under Set-up.")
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
            self._dialog = controls.progressDialog("Working through the frames…")
        dialog = self._dialog
        dialog.setMaximum(total)
        dialog.setValue(done)  # a modal dialog handles events here
        if dialog.property("wasCanceled"):
            raise EmasamError("Cancelled.")
