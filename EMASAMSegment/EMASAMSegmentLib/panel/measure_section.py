"""Sizes, and calibration."""

from functools import partial

import qt

from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.section import Section
from EMASAMSegmentLib.panel.toolbox import Toolbox
from EMASAMSegmentLib.panel.tools.ruler import RulerTool
from EMASAMSegmentLib.session import measuring
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class MeasureSection(Section):
    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback, toolbox: Toolbox) -> None:
        super().__init__("Measure", logic, feedback)
        self._toolbox, self._rulerTool = toolbox, toolbox.get(RulerTool)
        self._size = controls.label()
        self._size.setObjectName("Size")
        self.form.addRow(self._size)
        self._quantity = self.add(controls.comboBox(), "Quantity", "What to plot.", self.needsOutlines)
        table = self.button("Table and plot", "Measure every frame.", self._tabulate, self.needsOutlines)
        largest = self.button("Largest", "Go to the largest section.", self._goToLargest, self.needsOutlines)
        self.form.addRow(controls.row(self._quantity, table, largest, stretch=0))

        tip = "Drag along a known distance, such as two ticks of the depth scale."
        self._ruler = self.button("Ruler", tip, partial(toolbox.toggle, self._rulerTool))
        self._ruler.setCheckable(True)
        self._length = self.add(qt.QDoubleSpinBox(), "Ruler length", "The ruler's true length.")
        self._length.setRange(0.01, 1000)
        self._length.setValue(10)
        self._length.setSuffix(" mm")
        calibrate = self.button(
            "Calibrate", "Set the size of a pixel from the ruler.", self._calibrate, self._hasRuler
        )
        self.form.addRow(controls.row(self._ruler, self._length, calibrate))

    def refresh(self) -> None:
        super().refresh()
        self._ruler.setChecked(self._toolbox.inHand is self._rulerTool)
        if self.logic.workspace is None:
            self._size.setText("")
            return
        titles = list(measuring.titles(self.logic.tracking).values())
        controls.showItems(self._quantity, titles, max(0, self._quantity.property("currentIndex")))
        size = measuring.measureFrame(self.logic.tracking, self.logic.clip.frame)
        self._size.setText(
            f"{size.area:,.1f} {size.unit}², {size.longest:.1f} × {size.across:.1f} {size.unit}, "
            f"height over width {size.height_over_width:.2f}"
            if size
            else "No outline on this frame."
        )

    def _tabulate(self) -> None:
        self.logic.measure(list(measuring.QUANTITIES)[self._quantity.property("currentIndex")])

    def _goToLargest(self) -> None:
        self.logic.clip.seek(measuring.largestFrame(self.logic.tracking))

    def _hasRuler(self) -> str | None:
        return None if self._rulerTool.ends else "Draw the ruler first."

    def _calibrate(self) -> None:
        if ends := self._rulerTool.ends:
            measuring.calibrate(self.logic.tracking, ends[0], ends[1], self._length.property("value"))
            self._toolbox.take(None)
