"""What the slice views show: the clip, and passing overlays that are not saved with the scene."""

from typing import Any, Protocol

import slicer
import vtk

from emasam.core.masks import Mask
from emasam.core.video import Frame
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.grid import Grid, fill
from EMASAMSegmentLib.scene.segments import ensureSegment, writeSegment
from EMASAMSegmentLib.scene.sequences import nodesOfClass, removeNodes


class Shown(Protocol):
    """A clip or a stream."""

    volume: Any

    @property
    def frame(self) -> int: ...

    def grid(self, frame: int) -> Grid: ...


def setLayout(name: str) -> None:
    if layout := slicer.mrmlScene.GetFirstNodeByClass("vtkMRMLLayoutNode"):  # none without a main window
        layout.SetViewArrangement(getattr(layout, name))


def showClip(clip: Shown) -> None:
    """Fill the red view with the clip, seen square on."""
    setLayout("SlicerLayoutOneUpRedSliceView")
    if view := _redView():
        view.GetSliceCompositeNode().SetBackgroundVolumeID(clip.volume.GetID())
        view.RotateSliceToLowestVolumeAxes()
        view.FitSliceToBackground()


def bringIntoView(clip: Shown) -> None:
    """Slicer shows whatever was loaded last, and marks made on that picture would land on this clip."""
    view = _redView()
    if view and view.GetSliceCompositeNode().GetBackgroundVolumeID() != clip.volume.GetID():
        showClip(clip)
    keepInPlane(clip)


def keepInPlane(clip: Shown) -> None:
    """A tracked probe carries each frame somewhere else. Bring the red view along if it is left behind."""
    view = _redView()
    if view is None or view.GetSliceCompositeNode().GetBackgroundVolumeID() != clip.volume.GetID():
        return
    grid, (width, height) = clip.grid(clip.frame), clip.grid(clip.frame).size
    rasToView = vtk.vtkMatrix4x4()
    vtk.vtkMatrix4x4.Invert(view.GetSliceNode().GetSliceToRAS(), rasToView)
    for corner in ((0, 0), (width, 0), (0, height)):
        world = [0.0, 0.0, 0.0]
        clip.volume.TransformPointToWorld(grid.toRas(corner), world)
        if abs(rasToView.MultiplyDoublePoint([*world, 1])[2]) > 0.01:
            view.RotateSliceToLowestVolumeAxes()
            view.FitSliceToBackground()
            return


def paintIn(segmentation: Any, segmentId: str, clip: Clip) -> None:
    """Set Segment Editor up for one segment."""
    bringIntoView(clip)
    scene = slicer.mrmlScene
    if (editor := scene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")) is None:
        editor = slicer.vtkMRMLSegmentEditorNode()
        editor.SetSingletonTag("SegmentEditor")
        editor = scene.AddNode(editor)
    editor.SetAndObserveSegmentationNode(segmentation)
    editor.SetAndObserveSourceVolumeNode(clip.volume)
    editor.SetSelectedSegmentID(segmentId)
    editor.SetOverwriteMode(editor.OverwriteNone)  # lesions may overlap


def addPassingNode(className: str, name: str) -> Any:
    node = getattr(slicer, className)()
    node.SetName(name)
    node.SetSaveWithScene(False)
    slicer.mrmlScene.AddNode(node).CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


class Overlays:
    """A reference's outline and a heat map. Each belongs to the frame on show."""

    def __init__(self, clip: Clip) -> None:
        self._clip = clip
        self._outline: Any = None
        self._heat: Any = None

    def showOutline(self, mask: Mask) -> None:
        if self._outline is None or self._outline.GetScene() is None:
            self._outline = addPassingNode("vtkMRMLSegmentationNode", "Reference outline")
            self._outline.GetDisplayNode().SetVisibility2DFill(False)
            self._outline.GetDisplayNode().SetSliceIntersectionThickness(2)
        segmentation = self._outline.GetSegmentation()
        ensureSegment(segmentation, "Reference", "Reference", "#ffffff")
        writeSegment(segmentation, "Reference", mask, self._clip.grid(self._clip.frame))
        self._outline.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())

    def hideOutline(self) -> None:
        removeNodes([self._outline])
        self._outline = None

    def showHeatMap(self, heat: Frame) -> None:
        self.hideHeatMap()
        grid = self._clip.grid(self._clip.frame)
        self._heat = volume = addPassingNode("vtkMRMLScalarVolumeNode", "Heat map")
        volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(grid.ijkToRas))
        volume.SetAndObserveImageData(fill(vtk.vtkImageData(), grid.toVoxels(heat)))
        volume.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())
        display = volume.GetDisplayNode()
        display.SetAndObserveColorNodeID("vtkMRMLPETProceduralColorNodePET-Heat")
        display.SetAutoWindowLevel(False)
        display.SetWindowLevelMinMax(0, 255)
        display.SetThreshold(32, 255)
        display.SetApplyThreshold(True)
        for view in nodesOfClass("vtkMRMLSliceCompositeNode"):
            if view.GetBackgroundVolumeID() == self._clip.volume.GetID():
                view.SetForegroundVolumeID(volume.GetID())
                view.SetForegroundOpacity(0.5)

    def hideHeatMap(self) -> None:
        removeNodes([self._heat])
        self._heat = None


def _redView() -> Any:
    """Its slice logic, or None if Slicer has no window."""
    return slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red")
