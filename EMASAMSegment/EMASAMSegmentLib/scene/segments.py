"""Masks into and out of segments."""

from typing import Any

import numpy as np
import slicer
import vtk

from emasam.core.masks import Mask
from EMASAMSegmentLib.scene.grid import Grid, Matrix, voxels

LABELMAP = "Binary labelmap"
STATE_TAG = "EMASAMSegment.State"
UNTRACKED = "untracked"
"""The state of a segment that is empty only because its frame has not been tracked."""
_NO_TRANSFORM = np.eye(4)


def writeSegment(segmentation: Any, segmentId: str, mask: Mask, grid: Grid) -> None:
    # Loading a scene packs segments into shared layers. In one of its own, a segment can overlap the others.
    segmentation.SeparateSegmentLabelmap(segmentId)
    segment = segmentation.GetSegment(segmentId)
    segment.SetLabelValue(1)
    segment.AddRepresentation(LABELMAP, grid.labelmap(mask))
    segmentation.InvalidateNonSourceRepresentations()
    segmentation.InvokeEvent(segmentation.RepresentationModified, segmentId)  # views redraw on this one


def ensureSegment(segmentation: Any, segmentId: str, name: str, color: str) -> Any:
    if (segment := segmentation.GetSegment(segmentId)) is None:
        segment = slicer.vtkSegment()
        segment.AddRepresentation(LABELMAP, slicer.vtkOrientedImageData())
        segmentation.AddSegment(segment, segmentId)
    segment.SetName(name)
    if toHex(segment.GetColor()) != color.lower():  # a saved scene rounds it
        segment.SetColor(toRgb(color))
    return segment


def readSegment(segmentation: Any, segmentId: str, grid: Grid, toGrid: Matrix = _NO_TRANSFORM) -> Mask:
    """`toGrid` leads from the segmentation's RAS to the grid's. A missing segment is an empty one."""
    segment = segmentation.GetSegment(segmentId)
    if segment is None:
        return Mask()
    if segment.GetRepresentation(LABELMAP) is None:
        segmentation.CreateRepresentation(LABELMAP)
    labelmap = segment.GetRepresentation(LABELMAP)
    if labelmap is None or labelmap.IsEmpty() or labelmap.GetPointData().GetScalars() is None:
        return Mask()
    matrix = vtk.vtkMatrix4x4()
    labelmap.GetImageToWorldMatrix(matrix)
    toRas = toGrid @ slicer.util.arrayFromVTKMatrix(matrix)
    return readLabel(labelmap, segment.GetLabelValue(), toRas, grid)


def readLabel(image: Any, value: int, ijkToRas: Matrix, grid: Grid) -> Mask:
    cornerToRas = ijkToRas.copy()
    cornerToRas[:, 3] = ijkToRas @ [*image.GetExtent()[::2], 1]
    return grid.section(voxels(image) == value, cornerToRas)


def tag(segment: Any, name: str) -> str:
    value = vtk.reference("")
    segment.GetTag(name, value)
    return str(value)


def toRgb(color: str) -> tuple[float, ...]:
    return tuple(channel / 255 for channel in bytes.fromhex(color[1:]))


def toHex(rgb: tuple[float, ...]) -> str:
    return "#" + bytes(round(channel * 255) for channel in rgb).hex()
