"""Runs inside Slicer: answers the tests' questions, and says where controls are. It presses nothing."""

import ast
import inspect
import os
import pickle
import traceback
from multiprocessing.connection import Connection

import numpy as np
import qt
import slicer
import vtk

MODULE = "EMASAMSegment"


def panel():
    return slicer.util.getModuleWidget(MODULE).parent


def dialog():
    return qt.QApplication.activeModalWidget()


def ancestors(widget):
    while widget := widget.parentWidget():
        yield widget


def widgets(root):
    return root.findChildren(qt.QWidget)


def plain(text):
    return qt.QTextDocumentFragment.fromHtml(text).toPlainText() if "</" in text else text


def caption(button):
    return button.text.replace("&", "").rstrip("….")


def control(name):
    """By object name or a button's text: in the dialog on show, or the panel, or Slicer's window."""
    # After Reload, Slicer keeps the old panel beside the new one, hidden.
    ours = slicer.util.getModuleWidget(MODULE).panel.widget
    for root in filter(None, (dialog(), ours, slicer.util.mainWindow())):
        everything = widgets(root)
        found = [one for one in everything if one.objectName == name]
        found += [one for one in everything if one.inherits("QAbstractButton") and caption(one) == name]
        if found:
            return next((one for one in found if one.isVisible()), found[0])
    raise LookupError(f"No control is called {name}.")


def onScreen(widget, point):
    point = widget.mapToGlobal(point)
    return point.x(), point.y()


def place(widget, across=0.5):
    """Where to click it, once it has been scrolled into view."""
    for area in ancestors(widget):
        if area.inherits("QScrollArea"):
            area.ensureWidgetVisible(widget, 0, 20)
    x, y = int(across * (widget.width - 1)), widget.height // 2
    if widget.inherits("QCheckBox") or widget.inherits("QRadioButton"):
        x = 8
    elif widget.inherits("ctkCollapsibleButton") or widget.inherits("ctkCollapsibleGroupBox"):
        x, y = 20, 10
    return onScreen(widget, qt.QPoint(x, y))


def cover(widget):
    """Where to click to open the outermost closed section or tab that the widget is in, if there is one."""
    for outer in reversed(list(ancestors(widget))):
        if outer.property("collapsed"):
            return place(outer)
        if outer.inherits("QTabWidget"):
            for index in range(outer.count):
                if index != outer.currentIndex and outer.widget(index).isAncestorOf(widget):
                    place(outer.tabBar())
                    return onScreen(outer.tabBar(), outer.tabBar().tabRect(index).center())
    return None


def placeOfRow(view, row):
    index = view.model().index(row, 0)
    view.scrollTo(index)
    area = view.visualRect(index).intersected(view.viewport().rect)
    return onScreen(view.viewport(), area.center())


def placeOfPixel(pixel, viewName):
    """Column and row of the volume that the slice view shows."""
    sliceWidget = slicer.app.layoutManager().sliceWidget(viewName)
    volume, toRas = sliceWidget.sliceLogic().GetBackgroundLayer().GetVolumeNode(), vtk.vtkMatrix4x4()
    volume.GetIJKToRASMatrix(toRas)
    world = [0.0, 0.0, 0.0]
    volume.TransformPointToWorld(toRas.MultiplyPoint([*pixel, 0, 1])[:3], world)
    toWorld = slicer.util.arrayFromVTKMatrix(sliceWidget.mrmlSliceNode().GetXYToRAS())
    x, y = np.linalg.solve(toWorld, [*world, 1])[:2]
    view = sliceWidget.sliceView()
    return onScreen(view, qt.QPoint(round(x), view.height - 1 - round(y)))


def bounds(widget):
    left, top = onScreen(widget, qt.QPoint(0, 0))
    return left, top, left + widget.width, top + widget.height


def dialogText():
    if not (shown := dialog()):
        return None
    labels = [plain(one.text) for one in widgets(shown) if one.inherits("QLabel") and one.isVisible()]
    return "\n".join(filter(None, [shown.windowTitle, *labels]))


def isAtRest():
    """No Python code is under way beneath this question, unless it waits for the user in a dialog or menu."""
    if shown := dialog():
        return not shown.inherits("QProgressDialog")
    frame = inspect.currentframe()
    while frame.f_back:
        frame = frame.f_back
    return frame.f_code is answer.__code__ or bool(qt.QApplication.activePopupWidget())


def evaluate(code):
    statements = ast.parse(code).body
    last = statements.pop().value if statements and isinstance(statements[-1], ast.Expr) else None
    exec(compile(ast.Module(statements, []), "<test>", "exec"), NAMES)
    return eval(compile(ast.Expression(last), "<test>", "eval"), NAMES) if last else None


def answer():
    code, values, isAwaited = QUESTIONS.pop(0)
    NAMES.update(pickle.loads(values))
    if not isAwaited:
        REPLIES.send((None, None))
        evaluate(code)
        return
    try:
        REPLIES.send((evaluate(code), None))
    except Exception:
        REPLIES.send((None, traceback.format_exc()))


def listen():
    if REQUESTS.poll():
        try:
            QUESTIONS.append(REQUESTS.recv())
        except EOFError:  # the tests have gone
            os._exit(1)
        # A timer does not fire again from inside its own slot, as it would have to under a modal dialog.
        qt.QTimer.singleShot(0, answer)


QUESTIONS = []
REQUESTS = Connection(os.open("requests", os.O_RDONLY), writable=False)
REPLIES = Connection(os.open("replies", os.O_WRONLY), readable=False)
TIMER = qt.QTimer()
TIMER.timeout.connect(listen)
TIMER.start(20)
NAMES = dict(globals())
REPLIES.send(((os.getpid(), slicer.app.errorLogModel().filePath), None))
