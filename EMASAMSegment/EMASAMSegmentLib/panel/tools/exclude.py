"""A click on tissue that does not belong to the lesion."""

from emasam.core.prompts import Prompt
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.strokes import Stroke


class ExcludeTool(Tool):
    name, title, order = "Exclude", _("Exclude"), 30
    hint = _("Click on tissue that does not belong to the lesion.")
    grabsHandles = True

    def apply(self, stroke: Stroke) -> None:
        self.logic.prompting.add(Prompt(stroke.frame, exclude=stroke.points[:1]))
