"""A line over the lesion, or over what is not the lesion."""

from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.drawings import Line, Shape
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.strokes import Stroke


class ScribbleTool(Tool):
    name, title, order = "Scribble", _("Scribble"), 50
    hint = _("Draw over the lesion. Hold Shift to exclude.")

    def sketch(self, stroke: Stroke) -> list[Shape]:
        return [Line(stroke.points, annotations.EXCLUDE if stroke.isShifted else annotations.INCLUDE, 3)]

    def apply(self, stroke: Stroke) -> None:
        self.logic.prompting.add(strokes.scribblePrompt(stroke))
