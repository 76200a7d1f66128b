"""A click on tissue that belongs to the lesion."""

from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.strokes import Stroke


class IncludeTool(Tool):
    name, title, order = "Include", _("Include"), 20
    hint = _("Click on tissue that belongs to the lesion.")
    grabsHandles = True

    def apply(self, stroke: Stroke) -> None:
        self.logic.prompting.add(Prompt(stroke.frame, include=stroke.points[:1]))
