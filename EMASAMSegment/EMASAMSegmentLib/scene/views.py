"""The slice views that show the clip, and nodes that are not saved with the scene."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol

import numpy as np
import slicer
import vtk

from EMASAMSegmentLib.scene import layouts
from EMASAMSegmentLib.scene.grid import Grid, Matrix
from EMASAMSegmentLib.scene.sequences import nodesOfClass


class Shown(Protocol):
    """A clip or a stream."""

    volume: Any

    @property
    def frame(self) -> int: ...

    def grid(self, frame: int) -> Grid: ...


def showClip(clip: Shown) -> None:
    """Fill the red view with the clip, seen square on."""
    layouts.showPicture()
    if view := _redView():
        view.GetSliceCompositeNode().SetBackgroundVolumeID(clip.volume.GetID())
        view.RotateSliceToLowestVolumeAxes()
        view.FitSliceToBackground()


def bringIntoView(clip: Shown) -> None:
    """Slicer shows whatever was loaded last, and marks made on that picture would land on this clip."""
    if not any(_holds(view, clip) for view in viewsOnScreen()):
        showClip(clip)
    keepInPlane(clip)


def keepInPlane(clip: Shown) -> None:
    """A tracked probe carries each frame somewhere else. Bring the red view along if it is left behind."""
    view = _redView()
    if view and _holds(view, clip) and not _isInPlane(view, clip, 0.01):
        view.RotateSliceToLowestVolumeAxes()
        view.FitSliceToBackground()


def viewsOnScreen() -> list[Any]:
    """The slice logics of the present layout."""
    logics = slicer.app.applicationLogic().GetSliceLogics() or ()
    return [view for view in logics if view.GetSliceNode() and view.GetSliceNode().IsMappedInLayout()]


def pixelToView(view: Any, clip: Shown) -> Matrix | None:
    """From a frame's (column, row, 1) to the view's x and y. None while it does not show the frame."""
    if not (_holds(view, clip) and _isInPlane(view, clip, clip.volume.GetMaxSpacing() / 2)):
        return None
    return np.vstack((_pixelTo(view.GetSliceNode().GetXYToRAS(), clip)[:2], (0, 0, 1)))


@contextmanager
def drawnOnce() -> Iterator[None]:
    """Slicer would also draw the views halfway through a change that outlasts a screen refresh."""
    application = slicer.app.applicationLogic()
    application.PauseRender()
    try:
        yield
    finally:
        application.ResumeRender()


def isMouseFree() -> bool:
    """Whether none of Slicer's own mouse modes, such as placing markups, is on."""
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    return interaction.GetCurrentInteractionMode() == interaction.ViewTransform


def isMouseTaken() -> bool:
    """Whether a click now is meant for Slicer: for its mouse mode, or for a markup under the mouse."""
    displays = nodesOfClass("vtkMRMLMarkupsDisplayNode")
    return not isMouseFree() or any(one.GetVisibility() and one.HasActiveComponent() for one in displays)


def freeMouse() -> None:
    interaction = slicer.app.applicationLogic().GetInteractionNode()
    interaction.SetCurrentInteractionMode(interaction.ViewTransform)


def addPassingNode(className: str, name: str) -> Any:
    """A new node of that class and its display node, added as by `addPassing`."""
    node = addPassing(getattr(slicer, className)(), name)
    node.CreateDefaultDisplayNodes()
    node.GetDisplayNode().SetSaveWithScene(False)
    return node


def addPassing(node: Any, name: str) -> Any:
    """So that it is neither saved nor listed in Data, and leaves Slicer's choice of markups alone."""
    node.SetName(name)
    node.SetSaveWithScene(False)
    node.SetHideFromEditors(True)
    selection = slicer.app.applicationLogic().GetSelectionNode()
    placedClass, placed = selection.GetActivePlaceNodeClassName(), selection.GetActivePlaceNodeID()
    slicer.mrmlScene.AddNode(node)
    if selection.GetActivePlaceNodeID() != placed:
        selection.SetReferenceActivePlaceNodeClassName(placedClass)
        selection.SetActivePlaceNodeID(placed)
    return node


def _pixelTo(targetToRas: Any, clip: Shown) -> Matrix:
    """From a frame's (column, row, 1) to the x, y and z that `targetToRas` starts from."""
    grid, places = clip.grid(clip.frame), []
    pixels = np.array([(0, 0, 1), (grid.size[0], 0, 1), (0, grid.size[1], 1)], float)
    for pixel in pixels:
        world = [0.0, 0.0, 0.0]
        clip.volume.TransformPointToWorld(grid.toRas(pixel[:2]), world)
        places.append([*world, 1])
    fromRas = vtk.vtkMatrix4x4()
    vtk.vtkMatrix4x4.Invert(targetToRas, fromRas)
    return (slicer.util.arrayFromVTKMatrix(fromRas) @ np.linalg.solve(pixels, places).T)[:3]


def _isInPlane(view: Any, clip: Shown, millimetres: float) -> bool:
    pixelToSlice = _pixelTo(view.GetSliceNode().GetSliceToRAS(), clip)
    width, height = clip.grid(clip.frame).size
    return bool(np.abs([(0, 0, 1), (width, 0, 1), (0, height, 1)] @ pixelToSlice[2]).max() <= millimetres)


def _holds(view: Any, clip: Shown) -> bool:
    identifier = clip.volume.GetID()
    return bool(identifier) and view.GetSliceCompositeNode().GetBackgroundVolumeID() == identifier


def _redView() -> Any:
    """Its slice logic, or None if Slicer has no window."""
    return slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red")
