"""Slicer's flat `qt` module: from real PythonQt when run by its launcher, else from PySide6."""

import sys
from types import ModuleType

IS_PYTHONQT = "PythonQt" in sys.modules

if IS_PYTHONQT:
    from PythonQt import QtCore, QtGui

    _parts = (QtCore, QtGui)
else:
    from PySide6 import QtCore, QtGui, QtWidgets

    _parts = (QtCore, QtGui, QtWidgets)
    _application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])

qt = ModuleType("qt")
for _part in _parts:
    vars(qt).update({name: getattr(_part, name) for name in dir(_part) if name.startswith("Q")})


def emit(signal, *values):
    (signal if IS_PYTHONQT else signal.emit)(*values)
