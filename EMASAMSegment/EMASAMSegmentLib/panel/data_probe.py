"""Slicer's Data Probe, which on a laptop's screen takes the room of the panel's tabs."""

from typing import Any

import qt
import slicer

_ENOUGH_FOR_BOTH = 900  # the window's height


class DataProbe:
    """Folded while the module is on show. Once the user has opened it again, it stays open."""

    def __init__(self) -> None:
        self._folded: Any = None
        self._isWanted = False

    def foldIfInTheWay(self) -> None:
        if self._isWanted or not (window := slicer.util.mainWindow()):
            return
        probe = window.findChild(qt.QWidget, "DataProbeCollapsibleWidget")
        if probe and not probe.property("collapsed") and window.property("height") < _ENOUGH_FOR_BOTH:
            probe.setProperty("collapsed", True)
            self._folded = probe

    def restore(self) -> None:
        probe, self._folded = self._folded, None
        if probe:
            self._isWanted = not probe.property("collapsed")
            probe.setProperty("collapsed", False)
