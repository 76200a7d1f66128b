"""A rough line around the lesion."""

from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.drawings import Line, Shape
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.strokes import Stroke


class LassoTool(Tool):
    name, title, order = "Lasso", _("Lasso"), 40
    hint = _("Draw roughly around the lesion.")

    def sketch(self, stroke: Stroke) -> list[Shape]:
        return [Line(stroke.points, annotations.BOX), Line(stroke.ends, annotations.BOX, 1, (4, 4))]

    def draft(self, stroke: Stroke) -> Prompt:
        return strokes.lassoPrompt(stroke)

    def apply(self, stroke: Stroke) -> None:
        self.logic.prompting.add(strokes.lassoPrompt(stroke))
