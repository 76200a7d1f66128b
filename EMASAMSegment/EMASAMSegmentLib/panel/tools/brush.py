"""Painting and erasing the outline, pixel for pixel."""

from typing import Any

import numpy as np
import qt

from emasam.core.masks import Mask
from emasam.core.prompts import Point
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.drawings import Line, Shape, contours
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.strokes import Stroke

_ANGLES = np.linspace(0, 2 * np.pi, 33)
_CIRCLE = np.column_stack((np.cos(_ANGLES), np.sin(_ANGLES)))


class BrushTool(Tool):
    name, title, order = "Brush", _("Brush"), 60
    hint = _("Paint the outline by hand. Hold Shift to erase.")
    usesModel = False

    def options(self) -> Any:
        self._diameter = controls.spinBox(1, 200)
        self._diameter.setObjectName("Brush size")
        self._diameter.setValue(12)
        self._diameter.setSuffix(_(" px"))
        controls.setTip(self._diameter, _("The brush's diameter, in the frame's pixels."))
        self._erases = qt.QCheckBox(_("Erase"))
        self._erases.setObjectName("Erase")
        controls.setTip(self._erases, _("Erase. Shift then paints."))
        return controls.row(self._diameter, self._erases)

    def hover(self, point: Point | None) -> list[Shape]:
        radius = self._diameter.property("value") / 2
        return [Line(point + radius * _CIRCLE, annotations.BOX, 1)] if point else []

    def sketch(self, stroke: Stroke) -> list[Shape]:
        edges = [Line(path, annotations.BOX) for path in contours(self._painted(stroke))]
        return [*edges, *self.hover(stroke.points[-1])]

    def apply(self, stroke: Stroke) -> None:
        self.logic.review.prompting.paint(stroke.frame, self._painted(stroke))

    def _painted(self, stroke: Stroke) -> Mask:
        mask = self.logic.tracking.mask(stroke.frame, self.logic.marks.label)
        erases = self._erases.property("checked") != stroke.isShifted
        return strokes.painted(mask, stroke, self._diameter.property("value"), erases)
