"""Plain Qt widgets, used in the way that PythonQt and PySide both accept: setters, and `property` to read."""

import html
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import qt
import slicer


class _WheelFilter(qt.QObject):
    def eventFilter(self, watched: Any, event: Any) -> bool:
        isInPassing = event.type() == qt.QEvent.Wheel and not watched.hasFocus()
        if isInPassing:
            event.ignore()
        return isInPassing


_WHEEL_FILTER = _WheelFilter()


def label(text: str = "") -> Any:
    """Shows names such as <b> as they are."""
    made = qt.QLabel()
    made.setTextFormat(qt.Qt.PlainText)
    made.setWordWrap(True)
    made.setText(text)
    made.setMinimumWidth(1)  # or a long path, which cannot wrap, would widen the panel
    return made


def line() -> Any:
    """A label of one line, which is cut off where the panel ends."""
    made = label()
    made.setWordWrap(False)
    return made


def ignoreWheel(widget: Any) -> None:
    """Scrolling the panel past a setting must not change it, and so put every outline out of date."""
    widget.setFocusPolicy(qt.Qt.StrongFocus)
    widget.installEventFilter(_WHEEL_FILTER)


def keepingWheel(widget: Any) -> Any:
    """While the panel can scroll, Slicer lets the wheel reach only the children of a scroll area."""
    made = qt.QAbstractScrollArea()
    made.setFrameShape(qt.QFrame.NoFrame)
    made.setFocusPolicy(qt.Qt.NoFocus)
    layout = qt.QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSizeConstraint(qt.QLayout.SetMinAndMaxSize)
    layout.addWidget(widget)
    return made


def setTip(widget: Any, text: str) -> None:
    """As rich text, because only that wraps."""
    widget.setToolTip(f"<p>{html.escape(text)}</p>")


def row(*widgets: Any, stretch: int | None = None) -> Any:
    """Side by side. The widget at `stretch` takes the spare width; with none, they share it."""
    made = qt.QWidget()
    layout = qt.QHBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(3)
    for place, widget in enumerate(widgets):
        layout.addWidget(widget, int(stretch in (None, place)))
    return made


def column(*widgets: Any) -> Any:
    made = qt.QWidget()
    layout = qt.QVBoxLayout(made)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(0)
    for widget in widgets:
        layout.addWidget(widget)
    return made


def caption(text: str) -> Any:
    return qt.QLabel(text)


def comboBox(items: Sequence[str] = ()) -> Any:
    """One whose long items do not widen the panel."""
    made = qt.QComboBox()
    made.setSizeAdjustPolicy(qt.QComboBox.AdjustToMinimumContentsLengthWithIcon)
    made.setMinimumContentsLength(6)
    made.addItems(list(items))
    return made


def spinBox(low: int, high: int) -> Any:
    made = qt.QSpinBox()
    made.setRange(low, high)
    made.setKeyboardTracking(False)
    return made


def timer(milliseconds: int, slot: Callable[[], object], repeats: bool = False) -> Any:
    made = qt.QTimer()
    made.setInterval(milliseconds)
    made.setSingleShot(not repeats)
    made.timeout.connect(slot)
    return made


@contextmanager
def quietly(widget: Any) -> Iterator[Any]:
    wasBlocked = widget.blockSignals(True)
    try:
        yield widget
    finally:
        widget.blockSignals(wasBlocked)


def progressDialog(text: str) -> Any:
    """Modal and shown. Until it is given a maximum, it only says that Slicer is busy."""
    made = qt.QProgressDialog(slicer.util.mainWindow())
    made.setLabelText(text)
    made.setWindowModality(qt.Qt.ApplicationModal)
    made.setAutoReset(False)
    made.setRange(0, 0)
    made.show()
    return made


def showValue(widget: Any, value: float) -> None:
    """Leaves alone what the user is typing, unless the value has really changed."""
    if widget.property("value") != value:
        with quietly(widget):
            widget.setValue(value)


def showItems(box: Any, items: Sequence[str], current: int) -> None:
    with quietly(box):
        if [box.itemText(index) for index in range(box.property("count"))] != list(items):
            box.clear()
            box.addItems(list(items))
        if box.property("currentIndex") != current:
            box.setCurrentIndex(current)


def askFile(title: str, patterns: str = "") -> Path | None:
    return _path(qt.QFileDialog.getOpenFileName(slicer.util.mainWindow(), title, "", patterns))


def askNewFile(title: str, name: str) -> Path | None:
    return _path(qt.QFileDialog.getSaveFileName(slicer.util.mainWindow(), title, name))


def askFolder(title: str) -> Path | None:
    return _path(qt.QFileDialog.getExistingDirectory(slicer.util.mainWindow(), title))


def askColor(current: str) -> str | None:
    color = qt.QColorDialog.getColor(qt.QColor(current), slicer.util.mainWindow())
    return color.name() if color.isValid() else None


def confirm(question: str) -> bool:
    return slicer.util.confirmOkCancelDisplay(f"<p>{html.escape(question)}</p>")


def _path(answer: str) -> Path | None:
    return Path(answer) if answer else None
