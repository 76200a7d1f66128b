"""Someone at the panel: finds controls by name, and presses them as a mouse would."""

import os
import time
from pathlib import Path

import numpy as np
import qt
import slicer
from PIL import Image

from support.slicer_app.binding import emit

PANEL_WIDTH = 460


def descendants(widget):
    for child in widget.children():
        yield child
        yield from descendants(child)


def waitUntil(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        slicer.app.processEvents()
        time.sleep(0.002)


def openModule():
    """The module's widget, in the main window."""
    from EMASAMSegment import EMASAMSegmentWidget

    parent = qt.QWidget(slicer.util.mainWindow())
    qt.QVBoxLayout(parent)
    widget = EMASAMSegmentWidget(parent)
    widget.setup()
    parent.setFixedWidth(PANEL_WIDTH)
    slicer.util.mainWindow().show()
    parent.show()
    widget.enter()
    return widget


class User:
    def __init__(self, widget, view=None):
        self.widget, self.logic, self.view = widget, widget.logic, view

    def find(self, name):
        self.settle()
        everything = (*descendants(self.widget.parent), *descendants(slicer.util.mainWindow()))
        return next(child for child in everything if child.property("objectName") == name)

    def settle(self):
        slicer.app.processEvents()
        self.widget.panel.refresh()

    def finish(self):
        """Wait for the worker."""
        self.settle()
        waitUntil(lambda: not self.logic.runner.isBusy)
        self.settle()

    def expand(self, title, isExpanded=True):
        for child in descendants(self.widget.parent):
            if str(child.property("title")).endswith(title):
                child.setProperty("collapsed", not isExpanded)
        self.settle()

    def press(self, name):
        button = self.find(name)
        assert button.isVisible(), f"{name} is hidden"
        assert button.isEnabled(), f"{name} is disabled: {button.property('toolTip')}"
        button.click()
        self.settle()

    def whyDisabled(self, name):
        control = self.find(name)
        assert not control.isEnabled()
        return control.property("toolTip")

    def choose(self, name, text):
        box = self.find(name)
        assert text in self.choices(name)
        box.setCurrentIndex(box.findText(text))
        self.settle()

    def choices(self, name):
        box = self.find(name)
        return [box.itemText(index) for index in range(box.property("count"))]

    def pick(self, name, row):
        items = self.find(name)
        items.setCurrentRow(row)
        emit(items.itemClicked, items.item(row))
        self.settle()

    def set(self, name, value):
        self.find(name).setValue(value)
        self.settle()

    def type(self, name, text):
        field = self.find(name)
        field = field.lineEdit() if field.inherits("QComboBox") else field
        field.setText(text)
        qt.QCoreApplication.sendEvent(
            field, qt.QKeyEvent(qt.QEvent.KeyPress, qt.Qt.Key_Return, qt.Qt.NoModifier)
        )
        self.settle()

    def key(self, text):
        """False if no shortcut answers to the key."""
        self.settle()
        for child in slicer.util.mainWindow().children():
            if (
                child.inherits("QShortcut")
                and child.property("key").toString() == text
                and child.property("enabled")
            ):
                emit(child.activated)
                self.settle()
                return True
        return False

    def clickOn(self, name, share):
        """At `share` of the control's width."""
        widget = self.find(name)
        place = qt.QPointF(share * widget.property("width"), 10)
        left = qt.Qt.LeftButton
        qt.QCoreApplication.sendEvent(
            widget, qt.QMouseEvent(qt.QEvent.MouseButtonPress, place, place, left, left, qt.Qt.NoModifier)
        )
        self.settle()

    def read(self, name):
        return self.find(name).property("text")

    def inWorld(self, pixel):
        clip, world = self.logic.live.stream if self.logic.live else self.logic.clip, [0.0, 0.0, 0.0]
        clip.volume.TransformPointToWorld(clip.grid(clip.frame).toRas(pixel), world)
        return world

    def click(self, *pixels):
        """In the slice view, on pixels of the frame."""
        for pixel in pixels:
            self.view.click(self.inWorld(pixel))
            self.settle()

    def drawBox(self, box):
        self.press("Box")
        self.click(np.subtract(box[:2], 0.5), np.subtract(box[2:], 0.5))
        self.finish()

    def colorAt(self, pixel):
        x, y = self.view.position(self.inWorld(pixel))
        return self.view.render()[-1 - y, x].astype(int)

    def screenshot(self, name):
        """Of the panel beside the view, if EMASAM_SCREENSHOTS names a folder for them."""
        if not (folder := os.environ.get("EMASAM_SCREENSHOTS")):
            return
        path = Path(folder) / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        for _ in range(3):  # nested layouts settle one level at a time
            self.settle()
            self.widget.parent.adjustSize()
        self.widget.parent.grab().save(str(path))
        panel, view = Image.open(path), Image.fromarray(self.view.render())
        both = Image.new("RGB", (panel.width + view.width, max(panel.height, view.height)))
        both.paste(panel)
        both.paste(view, (panel.width, (both.height - view.height) // 2))
        both.quantize(128, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(
            path, optimize=True
        )
