"""Segmentation and labelmap sequences as references: masks by frame, paired by index value."""

from typing import Any

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.io.references.opening import Reference
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.grid import Matrix, ijkToRas, voxels
from EMASAMSegmentLib.scene.segments import STATE_TAG, UNTRACKED, readLabel, readSegment, tag

_SEGMENTATION = "vtkMRMLSegmentationNode"


def referenceSequences() -> list[Any]:
    kinds = (_SEGMENTATION, "vtkMRMLLabelMapVolumeNode")
    return [
        node for node in sequences.nodesOfClass("vtkMRMLSequenceNode") if node.GetDataNodeClassName() in kinds
    ]


def partsOf(sequence: Any) -> list[str]:
    """The names of its segments, or its label values."""
    items = [sequence.GetNthDataNode(item) for item in range(sequence.GetNumberOfDataNodes())]
    if sequence.GetDataNodeClassName() == _SEGMENTATION:
        return list(dict.fromkeys(name for item in items for name in _segments(item)))
    images = (voxels(item.GetImageData()) for item in items if item.GetImageData())
    return [
        str(value) for value in sorted({int(v) for image in images for v in np.unique(image[image != 0])})
    ]


def sequenceReference(sequence: Any, part: str, clip: Clip) -> Reference:
    """Frames that have no item, or a blank one, are unlabelled."""
    values = _pairedValues(sequence, clip)
    items = {frame: sequence.GetDataNodeAtValue(value) for frame, value in enumerate(values)}
    isSegmentation = sequence.GetDataNodeClassName() == _SEGMENTATION

    def isLabelled(item: Any) -> bool:
        if not isSegmentation:
            return item.GetImageData() is not None
        segments = _segments(item)
        return tag(segments[part][1], STATE_TAG) != UNTRACKED if part in segments else bool(segments)

    def read(frame: int) -> Mask:
        item, grid = items[frame], clip.grid(frame)
        toGrid = _toClip(sequences.proxyOf(sequence), values[frame], clip, frame)
        if not isSegmentation:
            return readLabel(item.GetImageData(), int(part), toGrid @ ijkToRas(item), grid)
        found = _segments(item).get(part)
        return readSegment(item.GetSegmentation(), found[0], grid, toGrid) if found else Mask()

    return Reference([frame for frame, item in items.items() if item and isLabelled(item)], read)


def sectionOnShow(node: Any, segmentId: str, clip: Clip) -> Mask:
    """Where a segment, of any geometry, crosses the frame on show."""
    toGrid = _toClip(node, None, clip, clip.frame)
    return readSegment(node.GetSegmentation(), segmentId, clip.grid(clip.frame), toGrid)


def _toClip(node: Any, indexValue: str | None, clip: Clip, frame: int) -> Matrix:
    """From the RAS of `node` to that of the clip's `frame`."""
    if node is None or node.GetTransformNodeID() == clip.volume.GetTransformNodeID():
        return np.eye(4)
    return np.linalg.solve(
        sequences.toWorld(clip.volume, clip.indexValues[frame]), sequences.toWorld(node, indexValue)
    )


def _pairedValues(sequence: Any, clip: Clip) -> list[str]:
    """For each frame, where to look in `sequence`."""
    if sequence.GetIndexUnit() == clip.indexUnit:
        return clip.indexValues
    if sequence.GetNumberOfDataNodes() == len(clip):
        return sequences.indexValues(sequence)
    units = (repr(unit) if unit else "no unit" for unit in (sequence.GetIndexUnit(), clip.indexUnit))
    raise EmasamError(
        "{} cannot be paired with the frames: its index has {}, and the clip's has {}.".format(
            sequence.GetName(), *units
        )
    )


def _segments(node: Any) -> dict[str, tuple[str, Any]]:
    """By name, since a segment that was drawn anew on each frame has a new ID each time."""
    segmentation = node.GetSegmentation()
    found = ((identifier, segmentation.GetSegment(identifier)) for identifier in segmentation.GetSegmentIDs())
    return {segment.GetName(): (identifier, segment) for identifier, segment in found}
