"""A slice view as a place to draw on: the mouse comes in, and shapes go out, in the frame's pixels."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
import qt
import slicer

from emasam.core.prompts import Point
from EMASAMSegmentLib.scene import views
from EMASAMSegmentLib.scene.drawings import Shape, ShapeLayer
from EMASAMSegmentLib.scene.grid import Matrix
from EMASAMSegmentLib.scene.views import Shown

_BEFORE_SLICER = 1.0  # Slicer's own observers of the view have the priority 0
_REACH = 8  # screen pixels within which the mouse is on something


class Mouse(Protocol):
    """Each method tells whether it has used the event, which Slicer then does not get."""

    def press(self, point: Point, reach: float, isShifted: bool) -> bool:
        """`reach` is how near, in the frame's pixels, the mouse must be to a point to be on it."""

    def move(self, point: Point | None) -> bool:
        """`point` is None once the mouse has left the view."""

    def release(self) -> bool: ...

    def delete(self, point: Point, reach: float) -> bool: ...


class PictureView:
    def __init__(self, sliceLogic: Any, picture: Shown, mouse: Mouse) -> None:
        self._sliceLogic, self._picture, self._mouse = sliceLogic, picture, mouse
        nodes = sliceLogic.GetSliceNode(), sliceLogic.GetSliceCompositeNode()
        self._view = slicer.app.layoutManager().sliceWidget(nodes[0].GetLayoutName()).sliceView()
        self._interactor = self._view.interactor()
        renderer = self._view.renderWindow().GetRenderers().GetFirstRenderer()
        self._drawings = {layer: ShapeLayer(renderer) for layer in ("still", "moving")}
        self._shapes: dict[str, Sequence[Shape]] = {"still": (), "moving": ()}
        self._toView: Matrix | None = None
        self._cursor: Any = None
        self._observations = [(node, node.AddObserver("ModifiedEvent", self.follow)) for node in nodes]
        for event in (
            "LeftButtonPressEvent",
            "LeftButtonDoubleClickEvent",
            "LeftButtonReleaseEvent",
            "MouseMoveEvent",
            "LeaveEvent",
            "KeyPressEvent",
        ):
            self._intercept(event)
        self.follow()

    def draw(self, shapes: Sequence[Shape]) -> None:
        self._draw("still", shapes)

    def sketch(self, shapes: Sequence[Shape]) -> None:
        """What follows the mouse."""
        self._draw("moving", shapes)

    def setAiming(self, isAiming: bool) -> None:
        isAiming = isAiming and self._toView is not None
        if isAiming != (self._cursor is not None):
            self._cursor = qt.QCursor(qt.Qt.CrossCursor) if isAiming else None
            if isAiming:
                self._view.setViewCursor(self._cursor)
            else:
                self._view.unsetViewCursor()

    def follow(self, *_: object) -> None:
        """Keep up with panning, zooming and a picture that moves."""
        toView = views.pixelToView(self._sliceLogic, self._picture)
        if not np.array_equal(toView, self._toView):  # type: ignore[arg-type]
            self._toView = toView
            for layer, shapes in self._shapes.items():
                self._draw(layer, shapes)

    def close(self) -> None:
        for observed, tag in self._observations:
            observed.RemoveObserver(tag)
        self.draw(())
        self.sketch(())
        self.setAiming(False)

    def _draw(self, layer: str, shapes: Sequence[Shape]) -> None:
        if not (shapes or self._shapes[layer]):
            return
        self._shapes[layer] = shapes
        if self._toView is not None:
            self._drawings[layer].show(shapes, self._toView, self._view.devicePixelRatioF())
        elif self._drawings[layer].isEmpty:
            return
        else:
            self._drawings[layer].clear()
        self._view.scheduleRender()

    def _intercept(self, event: str) -> None:
        def observer(*_: object) -> None:
            command = self._interactor.GetCommand(tag)
            command.SetAbortFlag(self._handle(event))

        tag = self._interactor.AddObserver(event, observer, _BEFORE_SLICER)
        self._observations.append((self._interactor, tag))

    def _handle(self, event: str) -> bool:
        if event == "LeftButtonReleaseEvent":
            return self._mouse.release()
        if self._toView is None or event == "LeaveEvent":
            return self._mouse.move(None)
        x, y = np.linalg.solve(self._toView, [*self._interactor.GetEventPosition(), 1])[:2].round(2).tolist()
        if event == "MouseMoveEvent":
            return self._mouse.move((x, y))
        if views.isMouseTaken():
            return False
        reach = _REACH * self._view.devicePixelRatioF() / np.sqrt(abs(np.linalg.det(self._toView)))
        if event == "KeyPressEvent":
            isDelete = self._interactor.GetKeySym() in ("Delete", "BackSpace")
            return isDelete and self._mouse.delete((x, y), reach)
        return self._mouse.press((x, y), reach, bool(self._interactor.GetShiftKey()))
