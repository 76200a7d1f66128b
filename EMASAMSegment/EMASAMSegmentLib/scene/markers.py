"""Markups in the slice view: the selected lesion's box and clicks on the frame on show, and a ruler.

The marks themselves live in the result. These nodes only let the user place and move them.
"""

from enum import Enum
from itertools import product
from typing import Any

import numpy as np
import slicer
from slicer.util import VTKObservationMixin

from emasam.core.prompts import Box, Point, Prompt
from EMASAMSegmentLib.scene.segments import toRgb
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.views import Shown, addPassingNode, bringIntoView

Points = tuple[Box | None, tuple[Point, ...], tuple[Point, ...]]
"""A box, the clicks to include and the clicks to exclude."""

_ROI = "vtkMRMLMarkupsROINode"


class Tool(Enum):
    BOX = (_ROI, "#ffe14d")
    INCLUDE = ("vtkMRMLMarkupsFiducialNode", "#2ee66b")
    EXCLUDE = ("vtkMRMLMarkupsFiducialNode", "#ff4040")
    RULER = ("vtkMRMLMarkupsLineNode", "#3db8ff")


class Markers(VTKObservationMixin):
    def __init__(self, clip: Shown) -> None:
        super().__init__()
        self.moved = Signal()
        """Sent from inside a markups widget's own event. Read and redraw only after that has returned."""
        self._clip = clip
        self._nodes: dict[Tool, Any] = {}  # those that the user places points in
        self._box: Any = None  # the finished box, which stays until a new one is complete
        self._grid = clip.grid(clip.frame)
        self._shown: Points = (None, (), ())
        self._isDrawing = False

    @property
    def tool(self) -> Tool | None:
        """What a click in the view would place."""
        application = slicer.app.applicationLogic()
        interaction, active = (
            application.GetInteractionNode(),
            application.GetSelectionNode().GetActivePlaceNodeID(),
        )
        if interaction.GetCurrentInteractionMode() != interaction.Place:
            return None
        return next((tool for tool, node in self._nodes.items() if node.GetID() == active), None)

    def use(self, tool: Tool | None) -> None:
        application = slicer.app.applicationLogic()
        interaction, selection = application.GetInteractionNode(), application.GetSelectionNode()
        if self.tool:
            interaction.SwitchToViewTransformMode()
        self._discard(Tool.BOX)
        self._discard(Tool.RULER)
        if tool:
            bringIntoView(self._clip)
            selection.SetReferenceActivePlaceNodeClassName(tool.value[0])
            selection.SetActivePlaceNodeID(self._node(tool).GetID())
            interaction.SetPlaceModePersistence(tool in (Tool.INCLUDE, Tool.EXCLUDE))
            interaction.SetCurrentInteractionMode(interaction.Place)

    def show(self, prompt: Prompt | None) -> None:
        box, include, exclude = (prompt.box, prompt.include, prompt.exclude) if prompt else (None, (), ())
        self._grid, self._isDrawing = self._clip.grid(self._clip.frame), True
        try:
            self._showBox(box)
            if (drawn := self._nodes.get(Tool.BOX)) and not drawn.GetNumberOfDefinedControlPoints():
                self._align(drawn)
            for tool, points in ((Tool.INCLUDE, include), (Tool.EXCLUDE, exclude)):
                if points or tool in self._nodes:
                    self._showClicks(self._node(tool), points)
            for node in filter(None, (self._box, *self._nodes.values())):
                node.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())
            self._shown = box, include, exclude
        finally:
            self._isDrawing = False

    def take(self) -> Points | None:
        """The marks as the user has left them, or None if they are as they were shown."""
        drawn = self._nodes.get(Tool.BOX)
        box = self._readBox(drawn) if drawn and _isComplete(drawn) else None
        if box:
            self._discard(Tool.BOX)
        elif self._box and self._box.GetScene() and self._box.GetNumberOfControlPoints():
            box = self._readBox(self._box)
        include, exclude = (self._readPoints(self._nodes.get(tool)) for tool in (Tool.INCLUDE, Tool.EXCLUDE))
        shown = [_rounded(marks) for marks in self._shown]
        return (
            None
            if [_rounded(marks) for marks in (box, include, exclude)] == shown
            else (box, include, exclude)
        )

    def ruler(self) -> tuple[Point, ...] | None:
        """Its two ends, once both are placed."""
        ends = self._readPoints(self._nodes.get(Tool.RULER))
        return ends if len(ends) == 2 else None

    def close(self) -> None:
        self.use(None)
        self.removeObservers()
        removeNodes([self._box, *self._nodes.values()])

    def _node(self, tool: Tool) -> Any:
        if tool not in self._nodes or self._nodes[tool].GetScene() is None:
            self._nodes[tool] = self._newNode(tool)
        return self._nodes[tool]

    def _newNode(self, tool: Tool) -> Any:
        className, color = tool.value
        node = addPassingNode(className, tool.name.capitalize())
        node.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())
        display = node.GetDisplayNode()
        display.SetSelectedColor(toRgb(color))
        display.SetPointLabelsVisibility(False)
        display.SetPropertiesLabelVisibility(False)
        display.SetFillVisibility(False)
        display.SetGlyphScale(2)
        if tool is Tool.BOX:
            self._align(node)
            display.SetGlyphScale(0.1)
            display.SetTranslationHandleVisibility(False)  # it would cover a small lesion
            display.SetInteractionHandleScale(1.5)
        for event in ("PointPositionDefinedEvent", "PointRemovedEvent", "PointEndInteractionEvent"):
            self.addObserver(node, getattr(node, event), self._onMoved)
        return node

    def _discard(self, tool: Tool) -> None:
        self._remove(self._nodes.pop(tool, None))

    def _remove(self, node: Any) -> None:
        for observed, event, method, *_ in tuple(self.Observations):
            if observed is node:
                self.removeObserver(node, event, method)
        removeNodes([node])

    def _onMoved(self, *_: object) -> None:
        if not self._isDrawing:
            self.moved.emit()

    def _showClicks(self, node: Any, points: tuple[Point, ...]) -> None:
        wanted = [self._grid.toRas(point) for point in points]
        shown = _positions(node)
        if len(shown) != len(wanted) or not np.allclose(shown, wanted, atol=1e-5):
            with slicer.util.NodeModify(node):
                node.RemoveAllControlPoints()
                for position in wanted:
                    node.AddControlPoint(position)

    def _showBox(self, box: Box | None) -> None:
        if box is None or (self._box and self._box.GetScene() is None):
            self._remove(self._box)
            self._box = None
        if box is None:
            return
        self._box = self._box or self._newNode(Tool.BOX)
        x0, y0, x1, y1 = box
        width, height = self._grid.spacing
        with slicer.util.NodeModify(self._box):
            # A box's edges run between pixels, whose centres are the whole numbers.
            self._align(self._box, ((x0 + x1 - 1) / 2, (y0 + y1 - 1) / 2))
            self._box.SetSize((x1 - x0) * width, (y1 - y0) * height, min(width, height))

    def _align(self, roi: Any, centre: Point = (0, 0)) -> None:
        """Turn a ROI's sides along the frame's, however that is tilted."""
        pose = self._grid.pixelToRas.copy()
        pose[:3, :2] /= self._grid.spacing
        pose[:3, 2] = np.cross(pose[:3, 0], pose[:3, 1])
        pose[:3, 3] = self._grid.toRas(centre)
        roi.GetObjectToNodeMatrix().DeepCopy(pose.ravel())

    def _readBox(self, roi: Any) -> Box:
        toRas = slicer.util.arrayFromVTKMatrix(roi.GetObjectToNodeMatrix())
        halves = ((-side / 2, side / 2) for side in roi.GetSize())
        corners = (
            np.array([self._grid.toPixel((toRas @ [*corner, 1])[:3]) for corner in product(*halves)]) + 0.5
        )
        (x0, y0), (x1, y1) = corners.min(axis=0).round(2).tolist(), corners.max(axis=0).round(2).tolist()
        return x0, y0, x1, y1

    def _readPoints(self, node: Any) -> tuple[Point, ...]:
        return tuple(map(self._grid.toPixel, _positions(node))) if node else ()


def _positions(node: Any) -> list[tuple[float, ...]]:
    """Without the point that follows the mouse in place mode."""
    return [
        tuple(node.GetNthControlPointPosition(index))
        for index in range(node.GetNumberOfControlPoints())
        if node.GetNthControlPointPositionStatus(index) == node.PositionDefined
    ]


def _isComplete(roi: Any) -> bool:
    """When its second corner is placed, a ROI swaps its points for a single one at its centre."""
    return roi.GetNumberOfControlPoints() == roi.GetNumberOfDefinedControlPoints() == 1 and any(roi.GetSize())


def _rounded(marks: Any) -> Any:
    return np.round(marks or (), 2).tolist()
