"""The timeline as a picture: a time axis, and under it a row for each lesion."""

from itertools import groupby
from typing import Any

import numpy as np
import qt

from EMASAMSegmentLib.panel import icons
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.review import Review
from EMASAMSegmentLib.session.time_axis import Span, ticks
from EMASAMSegmentLib.session.timeline import Timeline, TimelineState

COLORS = {
    TimelineState.ACCEPTED: "#3d8bd4",
    TimelineState.VISIBLE: "#3fae5e",
    TimelineState.OUTDATED: "#9a9a9a",
    TimelineState.UNCERTAIN: "#f0a818",
    TimelineState.HIDDEN: "#d43d3d",
}
_AXIS, _ROWS, _LOWEST_ROW = 15, 39, 13  # heights
_SWATCH = 7
_LOWEST_COLUMN = 5  # so that a confidence of zero still shows its state
_TICK_SPACING = 56


class TimelineView(qt.QWidget):
    def __init__(self) -> None:
        qt.QWidget.__init__(self)
        self.picked = Signal()
        """With a frame, and the label of the lesion whose row was pressed or None."""
        self.selected = Signal()
        self._review: Review | None = None
        self._span = Span(1)
        self._frame = 0
        self._anchor: int | None = None
        self.setFixedHeight(_AXIS + _ROWS)
        self.setFocusPolicy(qt.Qt.ClickFocus)  # takes the keys away from a field
        self.setCursor(qt.QCursor(qt.Qt.PointingHandCursor))

    def open(self, review: Review | None) -> None:
        self._review, self._anchor = review, None
        self._span = Span(len(review.clip) if review else 1)

    def refresh(self) -> None:
        if self._review and self._review.clip.frame != self._frame:
            self._frame = self._review.clip.frame
            self._span.reveal(self._frame)
        self.setFixedHeight(_AXIS + max(_ROWS, _LOWEST_ROW * len(self._labels)))
        self.update()

    def zoom(self, factor: float) -> None:
        self._span.reveal(self._frame)
        self._span.zoom(factor, self._frame + 0.5)

    def mousePressEvent(self, event: Any) -> None:
        if self._review is None:
            return
        frame, row = self._frameAt(event.pos().x()), (event.pos().y() - _AXIS) // self._rowHeight
        self._anchor = frame if event.modifiers() & qt.Qt.ShiftModifier else None
        self.picked.emit(frame, self._labels[row] if 0 <= row < len(self._labels) else None)
        self.mouseMoveEvent(event)

    def mouseMoveEvent(self, event: Any) -> None:
        if self._review is None:
            return
        frame = self._frameAt(event.pos().x())
        if self._anchor is not None:
            self.selected.emit(range(min(self._anchor, frame), max(self._anchor, frame) + 1))
        if frame != self._review.clip.frame:
            self.picked.emit(frame, None)

    def wheelEvent(self, event: Any) -> None:
        turn = event.angleDelta()
        if event.modifiers() & qt.Qt.ShiftModifier or abs(turn.x()) > abs(turn.y()):
            self._span.shift(-(turn.x() or turn.y()) / 1200)
        else:
            self._span.zoom(1.5 ** (turn.y() / 120), self._frameAt(event.position().x()) + 0.5)
        event.accept()
        self.update()

    def paintEvent(self, event: Any) -> None:
        painter = qt.QPainter(self)
        try:
            painter.fillRect(0, _AXIS, self.property("width"), self.property("height"), _shade(36))
            if self._review:
                self._paint(painter, self._review)
        finally:
            painter.end()

    @property
    def _labels(self) -> list[int]:
        return list(self._review.marks.lesions) if self._review else []

    @property
    def _rowHeight(self) -> int:
        return (self.property("height") - _AXIS) // max(1, len(self._labels))

    @property
    def _length(self) -> int:
        return max(1, self.property("width") - _SWATCH)

    def _frameAt(self, x: float) -> int:
        return self._span.frameAt((x - _SWATCH) / self._length)

    def _x(self, frame: float) -> int:
        """Of the frame's left edge."""
        return _SWATCH + round(self._span.shareAt(frame) * self._length)

    def _paint(self, painter: Any, review: Review) -> None:
        height, font, ink = self.property("height"), qt.QFont(self.property("font")), icons.textColor()
        font.setPixelSize(10)
        painter.setFont(font)
        painter.setPen(ink)
        for frame, text in ticks(review.clock, self._span, self._length // _TICK_SPACING):
            painter.fillRect(self._x(frame + 0.5), 3, 1, _AXIS - 3, _shade(160))
            if (
                self._x(frame + 0.5) + 3 + qt.QFontMetrics(font).horizontalAdvance(text)
                <= self._length + _SWATCH
            ):
                painter.drawText(self._x(frame + 0.5) + 3, _AXIS - 4, text)
        if not self._span.isWhole:
            first, last = (round(end * self._length / self._span.count) for end in self._span.ends)
            painter.fillRect(_SWATCH + first, 0, max(3, last - first), 2, ink)
        for row, (label, lesion) in enumerate(review.marks.lesions.items()):
            top, isSelected = _AXIS + row * self._rowHeight, label == review.marks.label
            painter.setOpacity(1 if isSelected else 0.5)
            self._paintRow(painter, review.tracking.timeline(label), top, self._rowHeight - 1)
            painter.fillRect(0, top, _SWATCH - 2, self._rowHeight - 1, qt.QColor(lesion.color))
        painter.setOpacity(1)
        if frames := review.selection:
            left, right = max(self._x(frames.start), _SWATCH - 1), self._x(frames.stop)
            painter.fillRect(left, 0, max(0, right - left), height, qt.QColor(61, 139, 212, 80))
            for x in (left, right - 1):
                painter.fillRect(x, 0, 1, height, ink)
        cursor = self._x(review.clip.frame + 0.5)
        painter.fillRect(cursor - 1, 0, 3, height, qt.QColor("white"))
        painter.fillRect(cursor, 0, 1, height, qt.QColor("black"))

    def _paintRow(self, painter: Any, timeline: Timeline, top: int, height: int) -> None:
        statuses, confidence = timeline.columns(self._span.frames, self._length)
        heights = (_LOWEST_COLUMN + confidence * (height - _LOWEST_COLUMN - 5)).astype(int)
        x = _SWATCH
        for (status, tall), alike in groupby(np.column_stack((statuses, heights)).tolist()):
            width = len(list(alike))
            if status in COLORS:
                painter.fillRect(x, top + height - tall, width, tall, qt.QColor(COLORS[status]))
            x += width
        for frames in timeline.hiddenStretches():  # so that accepted ones still show
            left, right = max(self._x(frames.start), _SWATCH), self._x(frames.stop)
            painter.fillRect(
                left, top + height - 2, max(0, right - left), 2, qt.QColor(COLORS[TimelineState.HIDDEN])
            )
        ink = icons.textColor()
        for frames in timeline.prompted:
            left, right = self._x(frames[0] + 0.5), self._x(frames[-1] + 0.5)
            painter.fillRect(left, top + 2, right - left, 2, ink)
            for centre in {left, right}:
                for line, half in enumerate((3, 3, 2, 1, 0)):
                    painter.fillRect(centre - half, top + line, 2 * half + 1, 1, ink)


def _shade(opacity: int) -> Any:
    """A grey that suits both themes."""
    return qt.QColor(128, 128, 128, opacity)
