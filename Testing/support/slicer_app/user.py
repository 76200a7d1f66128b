"""Someone at the panel: finds controls by name, and presses them as a mouse would."""

import time

import numpy as np
import qt
import slicer

from support.probes import PATIENCE

PANEL_WIDTH = 460


def descendants(widget):
    for child in widget.children():
        yield child
        yield from descendants(child)


def waitUntil(condition, seconds=PATIENCE):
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


def closeModule(widget):
    widget.cleanup()
    for child in slicer.util.mainWindow().findChildren(qt.QWidget, options=qt.Qt.FindDirectChildrenOnly):
        child.deleteLater()
    qt.QCoreApplication.sendPostedEvents(None, qt.QEvent.DeferredDelete)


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

    def expand(self, title):
        tabs = self.find("Tabs")
        tabs.setCurrentIndex([tabs.tabText(index) for index in range(tabs.count())].index(title))
        self.settle()

    def press(self, name):
        button, tabs = self.find(name), self.find("Tabs")
        for page in map(tabs.widget, range(tabs.count())):
            if page.isAncestorOf(button):
                tabs.setCurrentWidget(page)
        self.settle()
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
        items.itemClicked.emit(items.item(row))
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

    def drag(self, start, end):
        self.view.drag(self.inWorld(start), self.inWorld(end))
        self.settle()

    def drawBox(self, box):
        if not self.find("Box").isChecked():
            self.press("Box")
        self.drag(np.subtract(box[:2], 0.5), np.subtract(box[2:], 0.5))
        self.finish()

    def colorAt(self, pixel):
        x, y = self.view.position(self.inWorld(pixel))
        return self.view.render()[-1 - y, x].astype(int)
