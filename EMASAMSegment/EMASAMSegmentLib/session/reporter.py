"""The engine's listener, passed on as signals."""

import logging

from emasam.core.listener import Listener
from EMASAMSegmentLib.scene.signals import Signal


class Reporter(Listener):
    def __init__(self) -> None:
        self.noticed = Signal()
        self.downloading = Signal()
        self.progressed = Signal()
        """For work that blocks, such as importing and exporting. A slot may raise to cancel it."""

    def notice(self, message: str) -> None:
        logging.info("EMASAMSegment: %s", message)  # a warning would light Slicer's error icon
        self.noticed.emit(message)

    def download(self, done: int, total: int) -> None:
        self.downloading.emit(done, total)

    def progress(self, done: int, total: int) -> None:
        self.progressed.emit(done, total)
