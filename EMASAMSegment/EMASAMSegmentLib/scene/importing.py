"""Getting a clip into the scene, from a file, from any `Video` or from a 3D volume."""

from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.pixels import to_rgb
from emasam.core.video import Video
from emasam.io.readers.opening import open_video
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import (
    NUMBERING,
    UNCALIBRATED,
    Clip,
    SequenceClip,
    isPicture,
    isVideoSequence,
)
from EMASAMSegmentLib.scene.grid import Matrix, fill, ijkToRas, planeAxes, planes, voxels
from EMASAMSegmentLib.scene.linking import LinkedClip, isLinked, link
from EMASAMSegmentLib.scene.sources import Excerpt

_MAX_SEQUENCE_BYTES = 1_500_000_000


def clipNodes() -> list[Any]:
    """What can be opened as a clip."""
    linked = filter(isLinked, sequences.nodesOfClass("vtkMRMLScalarVolumeNode"))
    return [*filter(isVideoSequence, sequences.nodesOfClass("vtkMRMLSequenceNode")), *linked]


def stackNodes() -> list[Any]:
    """3D volumes, any of which may have time along one axis."""
    volumes = filter(isPicture, sequences.nodesOfClass("vtkMRMLScalarVolumeNode"))
    return [volume for volume in volumes if min(volume.GetImageData().GetDimensions()) > 1]


def clipNodeBehind(node: Any) -> Any:
    """`node`, or the sequence that it shows or browses."""
    if node.IsA("vtkMRMLSequenceBrowserNode"):
        return next((s for s in clipNodes() if node.IsSynchronizedSequenceNodeID(s.GetID(), True)), node)
    return sequences.sequenceBehind(node) or node


def openClip(node: Any) -> Clip:
    return LinkedClip(node) if isLinked(node) else SequenceClip(node)


def importFile(
    path: Path, frames: slice, listener: Listener, spacing: tuple[float, float] | None = None
) -> Clip:
    """As an ordinary sequence if it is short enough, else linked to the file."""
    video = open_video(path, spacing, listener)
    try:
        excerpt = Excerpt(video, range(len(video))[frames])
        name = path.name if path.is_dir() else path.name.partition(".")[0]
        size = 3 * len(excerpt) * video.info.width * video.info.height
        if len(excerpt) <= sequences.MAX_ITEMS and size <= _MAX_SEQUENCE_BYTES:
            clip = toSequence(excerpt, name, listener)
            clip.original = excerpt
            clip.node.SetAttribute(NUMBERING, excerpt.numbering.toText())
            return clip
        volume = _volume(to_rgb(excerpt.read(0)), _screenGeometry(video))
        link(volume, path, excerpt)
        volume.SetAttribute(NUMBERING, excerpt.numbering.toText())
    except BaseException:
        video.close()
        raise
    volume.SetName(slicer.mrmlScene.GenerateUniqueName(name))
    slicer.mrmlScene.AddNode(volume).CreateDefaultDisplayNodes()
    return LinkedClip(volume, excerpt)


def toSequence(excerpt: Excerpt, name: str, listener: Listener = LOG) -> SequenceClip:
    pictures: deque[NDArray[Any]] = deque()
    for frame in range(len(excerpt)):
        pictures.append(excerpt.read(frame))
        listener.progress(frame + 1, len(excerpt))
    # A sequence holds one kind of volume, so one colour frame makes them all colour.
    convert = to_rgb if any(picture.ndim == 3 for picture in pictures) else np.asarray
    drained = (convert(pictures.popleft()) for _ in range(len(excerpt)))
    sequence = _sequence(name, drained, _screenGeometry(excerpt.whole), *excerpt.index())
    if excerpt.info.spacing_mm is None:
        sequence.SetAttribute(UNCALIBRATED, "true")
    clip = SequenceClip(sequence)
    # Slicer would fit the window to the first frame, and some clips start on a black one.
    clip.volume.GetDisplayNode().SetAutoWindowLevel(False)
    clip.volume.GetDisplayNode().SetWindowLevelMinMax(0, 255)
    return clip


def stackToSequence(volume: Any, timeAxis: int) -> Any:
    """The slices of `volume` along i, j or k (0, 1 or 2), as frames that all lie where the first does."""
    if volume not in stackNodes():
        raise EmasamError(f"{volume.GetName()} is not a 3D image.")
    axes = planeAxes(volume, timeAxis)
    pictures = planes(voxels(volume.GetImageData()), axes)
    values = [str(frame) for frame in range(len(pictures))]
    geometry = ijkToRas(volume)[:, [*axes, 3]]
    return _sequence(f"{volume.GetName()} frames", pictures, geometry, "frame", "", values)


def _sequence(
    name: str, pictures: Iterable[NDArray[Any]], geometry: Matrix, index: str, unit: str, values: list[str]
) -> Any:
    sequence = sequences.addNode("vtkMRMLSequenceNode", name)
    sequence.SetIndexName(index)
    sequence.SetIndexUnit(unit)
    with slicer.util.NodeModify(sequence):
        for picture, value in zip(pictures, values, strict=True):
            volume = _volume(picture, geometry)
            volume.SetName(sequence.GetName())
            sequence.SetDataNodeAtValue(volume, value)
    return sequence


def _volume(picture: NDArray[Any], geometry: Matrix) -> Any:
    if picture.ndim == 3:
        volume = slicer.vtkMRMLVectorVolumeNode()
        volume.SetVoxelVectorType(volume.VoxelVectorTypeColorRGB)
    else:
        volume = slicer.vtkMRMLScalarVolumeNode()
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(geometry))
    volume.SetAndObserveImageData(fill(vtk.vtkImageData(), picture[None]))
    return volume


def _screenGeometry(video: Video) -> Matrix:
    """Upright in the red view, as Slicer places DICOM ultrasound."""
    width, height = video.info.spacing_mm or (video.pixel_aspect, 1.0)
    return np.diag([-width, -height, 1.0, 1.0])
