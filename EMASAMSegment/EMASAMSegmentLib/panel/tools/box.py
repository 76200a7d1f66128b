"""A box in one stroke."""

from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.drawings import Shape
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.strokes import Stroke


class BoxTool(Tool):
    name, title, order = "Box", _("Box"), 10
    hint = _("Drag a box around the lesion.")
    grabsHandles = True

    def sketch(self, stroke: Stroke) -> list[Shape]:
        return annotations.boxShapes(strokes.boxAround(stroke.ends))

    def draft(self, stroke: Stroke) -> Prompt:
        return strokes.boxPrompt(stroke)

    def apply(self, stroke: Stroke) -> None:
        self.logic.prompting.add(strokes.boxPrompt(stroke))
