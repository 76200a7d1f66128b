"""A line along a known distance, to calibrate by."""

from emasam.core.prompts import Point
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.drawings import Dot, Line, Shape
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.strokes import Stroke

_COLOR = "#3db8ff"


class RulerTool(Tool):
    name, title, order = "Ruler", _("Ruler"), 100
    hint = _("Drag along a known distance.")
    isInRow = usesModel = False

    ends: tuple[Point, Point] | None = None

    def sketch(self, stroke: Stroke) -> list[Shape]:
        return _shapes(stroke.ends)

    def hover(self, point: Point | None) -> list[Shape]:
        return _shapes(self.ends) if self.ends else []

    def apply(self, stroke: Stroke) -> None:
        self.ends = stroke.ends

    def reset(self) -> None:
        self.ends = None


def _shapes(ends: tuple[Point, Point]) -> list[Shape]:
    return [Line(ends, _COLOR), *(Dot(end, _COLOR) for end in ends)]
