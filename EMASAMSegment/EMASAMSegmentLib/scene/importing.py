"""Getting a clip into the scene, from a file, from any `Video` or from a 3D volume."""

import re
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import slicer
import vtk
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.geometry import RAS_TO_LPS, VideoInfo, are_slices
from emasam.core.listener import LOG, Listener
from emasam.core.pixels import to_rgb
from emasam.imaging.calibration import with_given_spacing
from emasam.io.readers.opening import open_video
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clip_geometry import UNCALIBRATED, SourceGeometry, sizeOf
from EMASAMSegmentLib.scene.clips import (
    Clip,
    SequenceClip,
    isPicture,
    isVideoSequence,
)
from EMASAMSegmentLib.scene.grid import Matrix, fill, ijkToRas, planeAxes, planes, voxels
from EMASAMSegmentLib.scene.linking import LinkedClip, isLinked, link
from EMASAMSegmentLib.scene.sources import Excerpt

_MAX_SEQUENCE_BYTES = 1_500_000_000
_SUFFIX = re.compile(r"(\.nii|\.seq|\.igs)?\.[a-z]\w*$", re.IGNORECASE)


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
    path: Path,
    frames: slice,
    listener: Listener,
    spacing: float | tuple[float, float] | None = None,
    plusConfig: Path | None = None,
    sliceSpacing: float | None = None,
) -> Clip:
    """As an ordinary sequence if it is short enough, else linked to the file."""
    video = open_video(path, spacing, listener, plus_config=plusConfig, slice_spacing_mm=sliceSpacing)
    try:
        taken = range(len(video))[frames]
        video.info = with_given_spacing(video, taken.start, listener)
        excerpt = Excerpt(video, taken)
        name = path.name if path.is_dir() else _SUFFIX.sub("", path.name)
        size = 3 * len(excerpt) * video.info.width * video.info.height
        if len(excerpt) <= sequences.MAX_ITEMS and size <= _MAX_SEQUENCE_BYTES:
            clip = toSequence(excerpt, name, listener)
            clip.setOriginal(excerpt)
            return clip
        volume = _volume(to_rgb(excerpt.read(0)), _screenGeometry(excerpt.info))
        link(volume, path, excerpt)
        _noteSource(volume, excerpt.info)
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
    sequence = _sequence(name, drained, _screenGeometry(excerpt.info), *excerpt.index())
    _noteSource(sequence, excerpt.info)
    clip = SequenceClip(sequence)
    # Slicer would fit the window to the first frame, and some clips start on a black one.
    clip.volume.GetDisplayNode().SetAutoWindowLevel(False)
    clip.volume.GetDisplayNode().SetWindowLevelMinMax(0, 255)
    return clip


def looksLikeSlices(volume: Any, axis: int) -> bool:
    """Whether the spacing of a 3D `volume` suggests that its `axis` is one of space, and not time."""
    return are_slices(ijkToRas(volume)[:, [*planeAxes(volume, axis), 3]])


def stackToSequence(volume: Any, axis: int, isSweep: bool | None = None) -> SequenceClip:
    """The slices of `volume` along i, j or k (0, 1 or 2), as frames that all lie where the first does.

    With `isSweep` they keep their places in the volume as poses. By default its spacing decides.
    """
    if volume not in stackNodes():
        raise EmasamError(f"{volume.GetName()} is not a 3D image.")
    axes = planeAxes(volume, axis)
    pictures = planes(voxels(volume.GetImageData()), axes)
    values = [str(frame) for frame in range(len(pictures))]
    geometry = sequences.toWorld(volume, None) @ ijkToRas(volume)[:, [*axes, 3]]
    isSweep = looksLikeSlices(volume, axis) if isSweep is None else isSweep
    sequence = _sequence(f"{volume.GetName()} frames", pictures, geometry, "frame", "", values)
    if isSweep:
        frames, height, width = pictures.shape[:3]
        info = VideoInfo(frames, width, height, spacing_mm=sizeOf(geometry))
        SourceGeometry(info.as_slices_of(RAS_TO_LPS @ geometry), sizeOf(geometry)).attachTo(sequence)
    clip = SequenceClip(sequence)
    if isSweep:
        clip.setStack(volume, axes)
    return clip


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


def _screenGeometry(info: VideoInfo) -> Matrix:
    """Upright in the red view, as Slicer places DICOM ultrasound. A tracked probe's frames stay there too."""
    width, height = info.spacing_mm or (info.pixel_aspect, 1.0)
    return np.diag([-width, -height, 1.0, 1.0])


def _noteSource(node: Any, info: VideoInfo) -> None:
    SourceGeometry(info, sizeOf(_screenGeometry(info))).attachTo(node)
    if info.spacing_mm is None:
        node.SetAttribute(UNCALIBRATED, "true")
