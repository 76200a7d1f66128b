"""A lesion in 3D, as an ordinary segmentation with a closed surface."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray

from emasam.core.geometry import RAS_TO_LPS
from emasam.core.masks import Mask
from emasam.core.prompts import Lesion
from emasam.imaging.solid import Solid
from EMASAMSegmentLib.scene import layouts
from EMASAMSegmentLib.scene.grid import Axes, Matrix, fill, ijkToRas, planes, voxels
from EMASAMSegmentLib.scene.segments import LABELMAP, ensureSegment
from EMASAMSegmentLib.scene.sequences import addNode, nodesOfClass, removeNodes

_SEGMENT = "Lesion"
_VOXEL_COUNT = "EMASAMSegment.VoxelCount"


def find(owner: Any, label: int) -> Any:
    return owner.GetNodeReference(_role(label))


def fromSolid(name: str, lesion: Lesion, solid: Solid) -> Any:
    node = _segmentation(name, lesion, solid.voxels, RAS_TO_LPS @ solid.ijk_to_space)
    node.GetDisplayNode().SetVisibility2D(False)  # the frame has its own outline
    return node


def onVolume(name: str, lesion: Lesion, masks: Sequence[Mask], volume: Any, axes: Axes) -> Any:
    """`masks` has one for each slice of `volume` along the last of `axes`."""
    inside = np.zeros(volume.GetImageData().GetDimensions()[::-1], bool)
    for plane, mask in zip(planes(inside, axes), masks, strict=True):
        plane[:] = mask.to_array(*plane.shape)
    node = _segmentation(name, lesion, inside, ijkToRas(volume))
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    node.SetAndObserveTransformNodeID(volume.GetTransformNodeID())
    return node


def replace(owner: Any, label: int, node: Any) -> None:
    """Let `node` be the lesion's surface. The old one goes, or is only hidden if the user has edited it."""
    if old := find(owner, label):
        if _count(old) == old.GetAttribute(_VOXEL_COUNT):
            removeNodes([old])
        else:
            old.SetName(f"{old.GetName()}, edited")
            old.SetDisplayVisibility(False)
    owner.SetNodeReferenceID(_role(label), node.GetID())


def show(node: Any) -> None:
    """Beside the picture, filling the 3D view."""
    layouts.showSurface()
    slicer.app.processEvents()  # the red view takes its new width
    if red := slicer.app.applicationLogic().GetSliceLogicByLayoutName("Red"):
        red.FitSliceToBackground()
    bounds = [0.0] * 6
    node.GetRASBounds(bounds)
    low, high = np.reshape(bounds, (3, 2)).T
    centre, size = (low + high) / 2, np.linalg.norm(high - low)
    for view in nodesOfClass("vtkMRMLViewNode"):
        view.SetBoxVisible(False)
        view.SetAxisLabelsVisible(False)
    for camera in nodesOfClass("vtkMRMLCameraNode"):
        away = np.subtract(camera.GetPosition(), camera.GetFocalPoint())
        camera.SetFocalPoint(centre)
        camera.SetPosition(centre + away / np.linalg.norm(away) * 3 * size)
        camera.ResetClippingRange()


def _segmentation(name: str, lesion: Lesion, inside: NDArray[np.bool_], toRas: Matrix) -> Any:
    node = addNode("vtkMRMLSegmentationNode", name)
    node.CreateDefaultDisplayNodes()
    image = fill(slicer.vtkOrientedImageData(), inside.astype(np.uint8))
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(toRas))
    segmentation, converter = node.GetSegmentation(), slicer.vtkSegmentationConverter
    geometry = converter.SerializeImageGeometry(image)
    segmentation.SetConversionParameter(converter.GetReferenceImageGeometryParameterName(), geometry)
    ensureSegment(segmentation, _SEGMENT, lesion.name, lesion.color).AddRepresentation(LABELMAP, image)
    node.CreateClosedSurfaceRepresentation()
    node.SetAttribute(_VOXEL_COUNT, _count(node))
    return node


def _count(node: Any) -> str:
    """Of each segment's voxels. It changes with an edit, and not with saving."""
    segmentation = node.GetSegmentation()
    segments = map(segmentation.GetSegment, segmentation.GetSegmentIDs())
    images = (segment.GetRepresentation(LABELMAP) for segment in segments)
    return str(
        [int(np.count_nonzero(voxels(image))) if image and not image.IsEmpty() else 0 for image in images]
    )


def _role(label: int) -> str:
    return f"EMASAMSegment.Surface{label}"
