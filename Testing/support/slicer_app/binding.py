"""Slicer's flat `qt` module, made from PySide6."""

from types import ModuleType

from PySide6 import QtCore, QtGui, QtWidgets

_application = QtWidgets.QApplication.instance() or QtWidgets.QApplication([])

qt = ModuleType("qt")
for _part in (QtCore, QtGui, QtWidgets):
    vars(qt).update({name: getattr(_part, name) for name in dir(_part) if name.startswith("Q")})
