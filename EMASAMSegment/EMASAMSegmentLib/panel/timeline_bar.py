"""The timeline as a picture: a column's height is the confidence, and its colour the state."""

from typing import Any

import numpy as np
import qt

from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.timeline import Status, Timeline

COLORS = {
    Status.VISIBLE: "#3fae5e",
    Status.OUTDATED: "#9a9a9a",
    Status.UNCERTAIN: "#f0a818",
    Status.HIDDEN: "#d43d3d",
}
_HEIGHT = 44
_MARK_HEIGHT = 7
_STATE_HEIGHT = 6  # a column is never lower, so that a confidence of zero still shows its state


class TimelineBar(qt.QWidget):
    def __init__(self) -> None:
        qt.QWidget.__init__(self)
        self.picked = Signal()
        self._timeline: Timeline | None = None
        self._frame = 0
        self.setFixedHeight(_HEIGHT)
        self.setCursor(qt.QCursor(qt.Qt.PointingHandCursor))

    def display(self, timeline: Timeline | None, frame: int) -> None:
        self._timeline, self._frame = timeline, frame
        self.update()

    def mousePressEvent(self, event: Any) -> None:
        if self._timeline:
            self.picked.emit(int(event.pos().x() * len(self._timeline.status) / self.property("width")))

    def mouseMoveEvent(self, event: Any) -> None:
        self.mousePressEvent(event)

    def paintEvent(self, event: Any) -> None:
        painter = qt.QPainter(self)
        try:
            painter.fillRect(0, 0, self.property("width"), _HEIGHT, qt.QColor(128, 128, 128, 48))
            if self._timeline:
                self._paint(painter, self._timeline, self.property("width"))
        finally:
            painter.end()

    def _paint(self, painter: Any, timeline: Timeline, width: int) -> None:
        count = len(timeline.status)
        # Where frames share a column, the one that most needs a look shows.
        firsts = np.arange(width) * count // width
        statuses = np.maximum.reduceat(timeline.status, firsts).tolist()
        lowest = np.minimum.reduceat(timeline.confidence, firsts)
        heights = (_STATE_HEIGHT + lowest * (_HEIGHT - _MARK_HEIGHT - _STATE_HEIGHT - 1)).astype(int).tolist()
        colors = {status: qt.QColor(color) for status, color in COLORS.items()}
        for x, (status, height) in enumerate(zip(statuses, heights, strict=True)):
            if status in colors:
                painter.fillRect(x, _HEIGHT - height, 1, height, colors[status])
        for frame in timeline.marked:
            painter.fillRect(int((frame + 0.5) * width / count) - 3, 0, 7, _MARK_HEIGHT, qt.QColor("#3d8bd4"))
        cursor = int((self._frame + 0.5) * width / count)
        painter.fillRect(cursor - 1, 0, 3, _HEIGHT, qt.QColor("white"))
        painter.fillRect(cursor, 0, 1, _HEIGHT, qt.QColor("black"))
