"""What every tool has."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from emasam.core.prompts import Point, Prompt
from EMASAMSegmentLib.scene.drawings import Shape
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.strokes import Stroke


class Tool(ABC):
    """Turns one stroke of the mouse into one act of the logic. A subclass registers itself.

    class BoxTool(Tool):
        name, title, order, hint = "Box", _("Box"), 10, _("Drag a box around the lesion.")

        def apply(self, stroke):
            self.logic.prompting.add(strokes.boxPrompt(stroke))
    """

    registered: ClassVar[dict[str, type["Tool"]]] = {}

    name: ClassVar[str]
    """Also that of its icon, in Resources/Icons."""
    title: ClassVar[str]
    hint: ClassVar[str]
    order: ClassVar[int]
    isInRow: ClassVar[bool] = True
    """If not, a section offers it."""
    usesModel: ClassVar[bool] = True
    grabsHandles: ClassVar[bool] = False
    """Whether pressing on a click or a box's corner moves that."""

    def __init_subclass__(cls) -> None:
        Tool.registered[cls.name] = cls

    def __init__(self, logic: EMASAMSegmentLogic) -> None:
        self.logic = logic

    @abstractmethod
    def apply(self, stroke: Stroke) -> None: ...

    def sketch(self, stroke: Stroke) -> list[Shape]:
        """What to draw while the button is down."""
        return []

    def draft(self, stroke: Stroke) -> Prompt | None:
        """The prompt whose outline is shown while the mouse rests with its button down."""
        return None

    def hover(self, point: Point | None) -> list[Shape]:
        """What to draw while it is up. `point` is None outside the view."""
        return []

    def options(self) -> Any:
        """A widget that shows while the tool is in hand, or None."""
        return None

    def reset(self) -> None:  # noqa: B027 (most tools remember nothing)
        """The tool has been put down."""

    def whyNot(self) -> str | None:
        return self.logic.whyNotPrompt() if self.usesModel else self.logic.whyNoFrames()
