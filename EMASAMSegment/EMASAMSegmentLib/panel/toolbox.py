"""The tool in hand, between the mouse in the view and the logic."""

from contextlib import suppress
from typing import TypeVar

from emasam.core.errors import EmasamError
from emasam.core.prompts import Point, Prompt
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.picture_view import PictureView
from EMASAMSegmentLib.panel.tools import toolClasses
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene import views
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.strokes import Handle, Stroke

T = TypeVar("T", bound=Tool)


class Toolbox:
    """Works only while the module is on show, so that it is never in another module's way."""

    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self.tools = [toolClass(logic) for toolClass in toolClasses()]
        self.inHand: Tool | None = None
        self._view: PictureView | None = None
        self._stroke: Stroke | None = None
        self._grabbed: tuple[Prompt, Handle] | None = None
        self._drawnFor: object = None
        self._needsWarmUp = False

    def get(self, toolClass: type[T]) -> T:
        return next(tool for tool in self.tools if isinstance(tool, toolClass))

    def start(self) -> None:
        self.stop()
        if (picture := self._logic.picture) and PictureView.exists():
            self._view = PictureView(picture, self)
            self.refresh()

    def stop(self) -> None:
        self.take(None)
        view, self._view, self._drawnFor = self._view, None, None
        if view:
            view.close()

    def toggle(self, tool: Tool) -> None:
        self.take(None if tool is self.inHand else tool)

    def take(self, tool: Tool | None) -> None:
        if self.inHand:
            self.inHand.reset()
        self.inHand = self._stroke = self._grabbed = None
        if self._view is None:
            return
        if tool and (picture := self._logic.picture):
            views.freeMouse()
            views.bringIntoView(picture)
            self.inHand, self._needsWarmUp = tool, tool.usesModel
        self._view.setAiming(self.inHand is not None)
        self._view.sketch(())

    def refresh(self) -> None:
        if self._view is None or self._logic.picture is None:
            return
        if self.inHand and not views.isMouseFree():
            self.take(None)
        self._view.follow()
        if (subject := annotations.subject(self._logic)) != self._drawnFor:
            self._drawnFor = subject
            self._view.draw(annotations.shapes(self._logic))

    def press(self, point: Point, isShifted: bool) -> bool:
        picture, tool = self._logic.picture, self.inHand
        self._grabbed = self._handleAt(point) if tool is None or tool.grabsHandles else None
        if picture is None or not (tool or self._grabbed):
            return False
        self._logic.holdStill()
        self._stroke = Stroke(picture.frame, picture.grid(picture.frame).size, (point,), isShifted)
        return self.move(point)

    def move(self, point: Point | None) -> bool:
        assert self._view
        if self._stroke is None:
            if self.inHand and point and self._needsWarmUp:
                self._needsWarmUp = False
                self._feedback.attempt(self._logic.warmUp, clears=False)
            self._view.sketch(self.inHand.hover(point) if self.inHand else ())
            return False
        if point and point != self._stroke.points[-1]:
            self._stroke = self._stroke.to(point)
        if self._grabbed:
            with suppress(EmasamError):  # on its way, a box may have no width
                prompt = strokes.moved(*self._grabbed, self._stroke.points[-1], self._stroke.size)
                self._view.sketch(annotations.promptShapes(prompt))
        elif self.inHand:
            self._view.sketch(self.inHand.sketch(self._stroke))
        return point is not None

    def release(self) -> bool:
        stroke, grabbed, tool, prompting = self._stroke, self._grabbed, self.inHand, self._logic.prompting
        if stroke is None:
            return False
        self._stroke = self._grabbed = None
        if grabbed and len(stroke.points) > 1:
            self._feedback.attempt(
                lambda: prompting.replace(strokes.moved(*grabbed, stroke.ends[1], stroke.size))
            )
        elif tool and not grabbed:
            self._feedback.attempt(lambda: tool.apply(stroke))
        self.move(stroke.points[-1])
        self._logic.changed.emit()
        return True

    def delete(self, point: Point) -> bool:
        if grabbed := self._handleAt(point):
            self._feedback.attempt(lambda: self._logic.prompting.remove(grabbed[1]))
        return grabbed is not None

    def _handleAt(self, point: Point) -> tuple[Prompt, Handle] | None:
        assert self._view
        prompt = self._logic.prompting.onShow
        handle = strokes.handleNear(prompt, point, self._view.reach)
        return (prompt, handle) if prompt and handle else None
