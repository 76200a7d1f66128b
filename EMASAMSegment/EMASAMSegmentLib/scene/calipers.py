"""The two diameters on the frame on show, as line markups whose ends can be dragged."""

import math
from typing import Any

import numpy as np
import slicer
from slicer.util import VTKObservationMixin

from emasam.core.calipers import Caliper, Diameter
from emasam.core.prompts import Point
from emasam.imaging.measurements import Measurement
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.segments import toRgb
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.scene.views import addPassingNode

_FOUND, _USERS = "#fff27a", "#ff9030"


class CaliperLines(VTKObservationMixin):
    """The nodes are not saved with the scene. What the user drags is kept in the result."""

    def __init__(self, clip: Clip) -> None:
        super().__init__()
        self.dragged = Signal()
        """With the frame, the diameter and its two ends, once the user lets go."""
        self._clip, self.frame = clip, clip.frame
        self._nodes: dict[Diameter, Any] = {}
        self._size: Measurement | None = None
        self._aspect = 1.0
        self._held: Diameter | None = None

    def show(self, size: Measurement | None, aspect: float = 1.0) -> None:
        """`size` is that on the frame on show, whose pixels are `aspect` times as wide as high."""
        if self._held:
            return
        self._size, self._aspect, self.frame = size, aspect, self._clip.frame
        if size is None:
            for node in self._nodes.values():
                node.SetDisplayVisibility(False)
            return
        grid = self._clip.grid(self.frame)
        for diameter, caliper in size.calipers.items():
            node = self._node(diameter)
            with slicer.util.NodeModify(node):
                node.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())
                for index, end in enumerate((caliper.start, caliper.end)):
                    node.SetNthControlPointPosition(index, grid.toRas(end))
                self._caption(diameter, caliper)
            node.SetDisplayVisibility(True)

    def remove(self) -> None:
        self.removeObservers()
        nodes, self._nodes, self._held = self._nodes, {}, None
        removeNodes(nodes.values())

    def _node(self, diameter: Diameter) -> Any:
        if diameter in self._nodes and self._nodes[diameter].GetScene():
            return self._nodes[diameter]
        self._nodes[diameter] = node = addPassingNode("vtkMRMLMarkupsLineNode", f"Caliper {diameter}")
        for _end in range(2):
            node.AddControlPoint((0, 0, 0), " ")
        node.SetFixedNumberOfControlPoints(True)
        # Slicer's own length goes by the scene's spacing, which a ruler does not change.
        node.GetMeasurement("length").SetEnabled(False)
        display = node.GetDisplayNode()
        display.SetPropertiesLabelVisibility(False)
        display.SetPointLabelsVisibility(True)
        display.SetGlyphType(display.ThickCross2D)
        display.SetGlyphScale(3)
        display.SetLineThickness(0.16)
        display.SetTextScale(3)
        display.SetVisibility3D(False)
        self.addObserver(node, node.PointStartInteractionEvent, self._onGrabbed)
        self.addObserver(node, node.PointModifiedEvent, self._onMoved)
        self.addObserver(node, node.PointEndInteractionEvent, self._onReleased)
        return node

    def _caption(self, diameter: Diameter, caliper: Caliper) -> None:
        """At the right or the lower end, so that it lies clear of the lesion."""
        assert self._size
        node, shown = self._nodes[diameter], self._size.calipers[diameter]
        length = self._size.length(diameter) * self._span(caliper) / self._span(shown)
        text = f" {length:.1f} {self._size.unit}" + (" " + _("(yours)") if caliper.by_user else "")
        outward = (0, -1) if diameter is self._size.depth else (1, 0)
        labelled = int(np.subtract(caliper.end, caliper.start) @ outward > 0)
        for index in range(2):
            node.SetNthControlPointLabel(index, text if index == labelled else "")
        node.GetDisplayNode().SetSelectedColor(toRgb(_USERS if caliper.by_user else _FOUND))

    def _span(self, caliper: Caliper) -> float:
        return math.hypot(*np.subtract(caliper.end, caliper.start) * (self._aspect, 1))

    def _ends(self, node: Any) -> list[Point]:
        grid = self._clip.grid(self.frame)
        return [grid.toPixel(node.GetNthControlPointPosition(index)) for index in range(2)]

    def _onGrabbed(self, node: Any, event: object) -> None:
        self._held = next(diameter for diameter, one in self._nodes.items() if one is node)

    def _onMoved(self, node: Any, event: object) -> None:
        start, end = self._ends(node)
        if self._held and start != end and self._hasMoved(self._held):
            self._caption(self._held, Caliper(start, end, by_user=True))

    def _onReleased(self, node: Any, event: object) -> None:
        diameter, self._held = self._held, None
        if diameter and self._hasMoved(diameter):
            self.dragged.emit(self.frame, diameter, *self._ends(node))

    def _hasMoved(self, diameter: Diameter) -> bool:
        """A click on an end does not make the caliper the user's."""
        assert self._size
        shown = self._size.calipers[diameter]
        return not np.allclose(self._ends(self._nodes[diameter]), (shown.start, shown.end), rtol=0, atol=0.02)
