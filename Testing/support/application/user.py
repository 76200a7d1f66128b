"""Someone at Slicer, with a real mouse and keyboard."""

import os
import sys
import sysconfig
import time
from pathlib import Path

import numpy as np

from support.application.screen import BUTTONS
from support.probes import PATIENCE

_REDRAW_SECONDS = 0.08  # longer than the panel waits before it refreshes
# Even without this module, Slicer logs this on closing a scene with a sequence of segmentations and another.
ON_CLOSING = "updateAllSegmentsFromMRML.*Unable to find subject hierarchy item"


class User:
    """Controls go by their object name or a button's text. Closed sections and tabs are opened on the way.

        app.press("Sample")
        app.drawBox((360, 230, 465, 310))
        app.press("Track")
        app.finish()
        assert app.run("len(logic.result.timeline())") == 120

    Any call fails once Slicer has crashed, or has logged an error or a traceback.
    """

    def __init__(self, process, screen):
        self.process, self.screen = process, screen

    # Starting and ending

    def start(self, borrowsPackages=True):
        """Open the module. If it borrows, the tests' Python is the worker and supplies what Slicer lacks."""
        self.process.start()
        self.run("slicer.util.mainWindow().showMaximized()")
        if borrowsPackages:
            self.run(
                """
                import sys
                sys.path.append(packages)
                qt.QSettings().setValue("EMASAMSegment/WorkerCommand", command)
                """,
                packages=sysconfig.get_path("purelib"),
                command=f'"{sys.executable}" -m emasam worker',
            )
        self.run("slicer.util.selectModule(MODULE); logic = slicer.util.getModuleLogic(MODULE)")
        self.settle()

    def quit(self):
        """Without saving. Fails if Slicer crashes on its way out."""
        self.begin("slicer.util.exit()")
        self.process.awaitExit()

    # Python inside Slicer

    def run(self, code, **values):
        """The value of the code's last line, which must pickle.

        The code sees `values`, what earlier code defined, `logic`, `slicer`, `qt`, `vtk`, `np` and probe.py.
        """
        return self.process.ask(code, values)

    def begin(self, code, **values):
        """For code that waits in a dialog."""
        self.process.ask(code, values, isAwaited=False)

    def waitUntil(self, condition, seconds=PATIENCE, **values):
        """`condition` is code for Slicer, or a function to call here."""
        deadline = time.monotonic() + seconds
        while not (value := condition() if callable(condition) else self.run(condition, **values)):
            assert time.monotonic() < deadline, f"Waited in vain for {condition}. Dialog: {self.dialog()}"
            time.sleep(0.1)
        return value

    def settle(self):
        """Until Slicer has dealt with all input, or asks something. The worker may still be busy."""
        self.run("qt.QCursor.pos(); None")  # the X server answers this after it has sent all earlier events
        time.sleep(0.02)
        self.waitUntil("isAtRest()")
        time.sleep(_REDRAW_SECONDS)
        self.run("None")

    def finish(self):
        """Until the worker is done too."""
        self.settle()
        self.waitUntil("not logic.runner.isBusy")
        self.settle()

    def log(self):
        """What Slicer has logged during this test, an entry for each message."""
        return self.process.log()

    def expectError(self, pattern):
        """Let this test's log have errors that match."""
        self.process.expected.append(pattern)

    # The mouse and the keyboard

    def clickAt(self, place, button="left", times=1, settles=True):
        """At a place on the screen."""
        self.screen.send("mousemove", *place)
        self.run("qt.QCursor.pos(); None")
        self.screen.send("click", "--repeat", times, "--delay", 30 if times > 1 else 0, BUTTONS[button])
        if settles:
            self.settle()

    def key(self, *keys):
        """By X's names, as in "b", "shift+x", "ctrl+z", "period", "Escape" and "Return"."""
        self.screen.send("key", *keys)
        self.settle()

    def write(self, text):
        """Type into whatever has the focus."""
        self.screen.send("type", "--delay", 2, "--", text)
        self.settle()

    # Controls

    def reveal(self, name):
        for _ in range(5):
            if not (place := self.run("cover(control(name))", name=name)):
                return
            self.clickAt(place)
        there = self.run("repr(qt.QApplication.widgetAt(*at))", at=place)
        raise AssertionError(f"{name} stays covered after clicks at {place}, on {there}.")

    def press(self, name, across=0.5, settles=True):
        """Click a control, at a share of its width."""
        self.reveal(name)
        assert self.isVisible(name), f"{name} is hidden."
        assert self.isEnabled(name), f"{name} is disabled: {self.tip(name)}"
        self.clickAt(self.run("place(control(name), across)", name=name, across=across), settles=settles)

    def expand(self, title, isExpanded=True):
        """Open or close the section whose title ends so."""
        section = self.run(
            """
            sections = [one for one in widgets(panel()) if one.inherits("ctkCollapsibleButton")]
            section = next(one for one in sections if one.text.endswith(title))
            section.text if section.collapsed == isExpanded else None
            """,
            title=title,
            isExpanded=isExpanded,
        )
        if section:
            self.clickAt(self.run("place(section)"))

    def tick(self, name, isTicked=True):
        if self.get(name, "checked") != isTicked:
            self.press(name)

    def type(self, name, text, then="Return"):
        """Replace the text of a field or spin box, and press the key `then`."""
        self.press(name, across=0.3)
        self.key("ctrl+a", "BackSpace")
        if text := str(text):
            self.write(text)
        if then:
            self.key(then)

    def choices(self, name):
        return self.run("box = control(name); [box.itemText(row) for row in range(box.count)]", name=name)

    def choose(self, name, text):
        """In a combo box."""
        choices = self.choices(name)
        assert text in choices, f"{name} offers {choices}."
        self.press(name, across=0.97)
        self.waitUntil("control(name).view().isVisible()", name=name)
        # Qt ignores a click soon after the list opens, so Return takes the row under the mouse.
        x, y = self.run("placeOfRow(control(name).view(), row)", name=name, row=choices.index(text))
        self.screen.send("mousemove", x - 1, y, "mousemove", x, y)
        self.settle()
        self.key("Return")

    def pick(self, name, row, times=1):
        """Click a row of a list or table."""
        self.reveal(name)
        where = self.run("place(control(name)); placeOfRow(control(name), row)", name=name, row=row)
        self.clickAt(where, times=times)

    def get(self, name, attribute):
        """A control's Qt property."""
        return self.run("control(name).property(attribute)", name=name, attribute=attribute)

    def read(self, name):
        self.reveal(name)
        return self.get(name, "text")

    def tip(self, name):
        return self.run("plain(control(name).toolTip)", name=name)

    def isEnabled(self, name):
        return self.get(name, "enabled")

    def isVisible(self, name):
        return self.get(name, "visible")

    # Dialogs

    def dialog(self):
        """The title and text of the modal dialog on show, or None. `press` finds its buttons."""
        return self.run("dialogText()")

    def answerFile(self, path):
        """Type a file or folder into the file dialog that is opening."""
        self.waitUntil("bool(dialog()) and dialog().inherits('QFileDialog') and dialog().isActiveWindow")
        self.run("control('fileNameEdit').setCompleter(None)")  # its list would take the Return key
        self.type("fileNameEdit", path)

    # The slice view

    def placeOf(self, pixel, view="Red"):
        """Where a pixel (column, row) of the frame is on the screen."""
        return self.run("placeOfPixel(pixel, view)", pixel=tuple(map(float, pixel)), view=view)

    def hover(self, pixel, view="Red"):
        self.screen.send("mousemove", *self.placeOf(pixel, view))
        self.settle()

    def click(self, *pixels, button="left", view="Red"):
        for pixel in pixels:
            self.hover(pixel, view)
            self.clickAt(self.placeOf(pixel, view), button)

    def drag(self, *pixels, button="left", view="Red"):
        first, *others = (self.placeOf(pixel, view) for pixel in pixels)
        self.hover(pixels[0], view)
        self.screen.send("mousedown", BUTTONS[button])
        for place in others:
            self.screen.send("mousemove", *np.add(first, place) // 2, "sleep", 0.02, "mousemove", *place)
            self.settle()
            first = place
        self.screen.send("mouseup", BUTTONS[button])
        self.settle()

    def drawBox(self, box):
        self.tick("Box")
        self.drag(np.subtract(box[:2], 0.5), np.subtract(box[2:], 0.5))
        self.finish()

    def colorAt(self, pixel, view="Red"):
        """What the screen shows there, as red, green and blue."""
        self.settle()
        return np.array(self.screen.picture().getpixel(self.placeOf(pixel, view))[:3])

    # Pictures

    def picture(self, of=None):
        """A PIL image of the screen, or of the widget that the code `of` gives, such as "panel()"."""
        self.settle()
        return self.screen.picture(self.run(f"bounds({of})") if of else None)

    def screenshot(self, name, of=None):
        """Saved in the folder EMASAM_SCREENSHOTS, or else in pytest's temporary one. Gives the path."""
        path = self.screenshotPath(name)
        self.picture(of).save(path)
        return path

    def screenshotPath(self, name):
        folder = Path(os.environ.get("EMASAM_SCREENSHOTS") or self.process.folder / "screenshots")
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{name}.png"
