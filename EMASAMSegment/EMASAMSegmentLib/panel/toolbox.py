"""The tool in hand, between the mouse in the views and the logic."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, TypeVar

from emasam.core.errors import EmasamError
from emasam.core.prompts import Point, Prompt
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.panel.picture_view import PictureView
from EMASAMSegmentLib.panel.tools import toolClasses
from EMASAMSegmentLib.panel.tools.tool import Tool
from EMASAMSegmentLib.scene import views
from EMASAMSegmentLib.scene.drawings import Shape
from EMASAMSegmentLib.session import annotations, strokes
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.preview import Preview
from EMASAMSegmentLib.session.strokes import Handle, Stroke

T = TypeVar("T", bound=Tool)

_REST_MILLISECONDS = 60
_UNDRAWN_MILLISECONDS = 200  # at most, between letting go and the outline


class Toolbox:
    """Works only while the module is on show, so that it is never in another module's way."""

    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self.tools = [toolClass(logic) for toolClass in toolClasses()]
        self.inHand: Tool | None = None
        self._isStarted = False
        self._views: dict[Any, PictureView] = {}
        """By slice logic."""
        self._preview: Preview | None = None
        self._stroke: Stroke | None = None
        self._grabbed: tuple[Prompt, Handle] | None = None
        self._drawnFor: object = None
        self._needsWarmUp = False
        self._restTimer = controls.timer(_REST_MILLISECONDS, self._onRest)
        self._undrawn = ExitStack()
        self._drawTimer = controls.timer(_UNDRAWN_MILLISECONDS, self._undrawn.close)

    def get(self, toolClass: type[T]) -> T:
        return next(tool for tool in self.tools if isinstance(tool, toolClass))

    def start(self) -> None:
        self.stop()
        self._isStarted = self._logic.picture is not None
        if self._logic.workspace:
            self._preview = self._logic.review.preview
            self._preview.changed.connect(self._sketchStroke)
        self.refresh()

    def stop(self) -> None:
        self.take(None)
        if self._preview:
            self._preview.changed.disconnect(self._sketchStroke)
        self._isStarted, self._preview = False, None
        self._useViews([])
        self._undrawn.close()

    def toggle(self, tool: Tool) -> None:
        self.take(None if tool is self.inHand else tool)

    def take(self, tool: Tool | None) -> None:
        if self.inHand:
            self.inHand.reset()
        self.inHand = None
        self._endStroke()
        if self._preview:
            self._preview.clear()
        if tool and self._isStarted and (picture := self._logic.picture):
            views.freeMouse()
            views.bringIntoView(picture)
            self.inHand, self._needsWarmUp = tool, tool.usesModel
        for view in self._views.values():
            view.setAiming(self.inHand is not None)
        self._sketch(())

    def refresh(self) -> None:
        if not self._isStarted or self._logic.picture is None:
            return
        if self.inHand and not views.isMouseFree():
            self.take(None)
        self._useViews(views.viewsOnScreen())
        for view in self._views.values():
            view.follow()
            view.setAiming(self.inHand is not None)
        if (subject := annotations.subject(self._logic)) != self._drawnFor:
            self._drawnFor, shapes = subject, annotations.shapes(self._logic)
            for view in self._views.values():
                view.draw(shapes)
        if not self._logic.runner.isOutlining:
            self._undrawn.close()

    def press(self, point: Point, reach: float, isShifted: bool) -> bool:
        picture, tool = self._logic.picture, self.inHand
        self._grabbed = self._handleAt(point, reach) if tool is None or tool.grabsHandles else None
        if picture is None or not (tool or self._grabbed):
            return False
        self._logic.holdStill()
        if self._preview:
            self._preview.clear()
        self._prepareFrame()
        self._stroke = Stroke(picture.frame, picture.grid(picture.frame).size, (point,), isShifted)
        return self.move(point)

    def move(self, point: Point | None) -> bool:
        if point and (self.inHand or self._stroke):
            self._restTimer.start()
        if self._stroke is None:
            if self.inHand and point and self._needsWarmUp:
                self._needsWarmUp = False
                self._feedback.attempt(self._logic.warmUp, clears=False)
            self._sketch(self.inHand.hover(point) if self.inHand else ())
            return False
        if point and point != self._stroke.points[-1]:
            self._stroke = self._stroke.to(point)
        self._sketchStroke()
        return point is not None

    def release(self) -> bool:
        stroke, grabbed, tool, prompting = self._stroke, self._grabbed, self.inHand, self._logic.prompting
        if stroke is None:
            return False
        self._endStroke()
        with views.drawnOnce():
            if grabbed and len(stroke.points) > 1:
                self._feedback.attempt(
                    lambda: prompting.replace(strokes.moved(*grabbed, stroke.ends[1], stroke.size))
                )
            elif tool and not grabbed:
                self._feedback.attempt(lambda: tool.apply(stroke))
            self.move(stroke.points[-1])
            self._logic.changed.emit()
            if self._logic.runner.isOutlining:  # drawing now would only hold the worker up
                self._undrawn.enter_context(views.drawnOnce())
                self._drawTimer.start()
        return True

    def delete(self, point: Point, reach: float) -> bool:
        if grabbed := self._handleAt(point, reach):
            self._feedback.attempt(lambda: self._logic.prompting.remove(grabbed[1]))
        return grabbed is not None

    def _useViews(self, sliceLogics: list[Any]) -> None:
        for gone in [each for each in self._views if each not in sliceLogics]:
            self._views.pop(gone).close()
        for new in [each for each in sliceLogics if each not in self._views]:
            assert self._logic.picture
            self._views[new], self._drawnFor = PictureView(new, self._logic.picture, self), None

    def _sketch(self, shapes: Sequence[Shape]) -> None:
        for view in self._views.values():
            view.sketch(shapes)

    def _sketchStroke(self) -> None:
        if (stroke := self._stroke) is None:
            return
        if self._grabbed:
            with suppress(EmasamError):  # on its way, a box may have no width
                moved = strokes.moved(*self._grabbed, stroke.points[-1], stroke.size)
                self._sketch(annotations.promptShapes(moved))
        elif self.inHand:
            preview, marks = self._preview, self._logic.lesionList
            outline = annotations.previewShapes(preview.mask, marks.lesion.color) if preview and marks else []
            self._sketch([*outline, *self.inHand.sketch(stroke)])

    def _endStroke(self) -> None:
        self._stroke = self._grabbed = None
        self._restTimer.stop()
        if self._preview:
            self._preview.letGo()

    def _onRest(self) -> None:
        if self._stroke is None:
            self._prepareFrame()
        elif self._preview and self.inHand and not self._grabbed:
            with suppress(EmasamError):  # the release will say what is wrong
                if draft := self.inHand.draft(self._stroke):
                    self._preview.show(draft)

    def _prepareFrame(self) -> None:
        if self._preview and (self._grabbed or (self.inHand and self.inHand.usesModel)):
            with suppress(EmasamError):
                self._preview.prepare()

    def _handleAt(self, point: Point, reach: float) -> tuple[Prompt, Handle] | None:
        prompt = self._logic.prompting.onShow
        handle = strokes.handleNear(prompt, point, reach)
        return (prompt, handle) if prompt and handle else None
