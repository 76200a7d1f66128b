"""A result shown as segments, and the user's edits to them.

The result is the one store. An ordinary clip shows all of it in a segmentation sequence, which opens
without this extension. A long clip shows only the frame on show, in a segmentation node.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import slicer
from slicer.util import VTKObservationMixin

from emasam.core.masks import Mask
from emasam.store.result import Result
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clips import Clip, SequenceClip
from EMASAMSegmentLib.scene.segments import (
    STATE_TAG,
    UNTRACKED,
    ensureSegment,
    readSegment,
    tag,
    toHex,
    writeSegment,
)
from EMASAMSegmentLib.scene.signals import Signal

_SEGMENT_PREFIX = "EMASAMSegment_"
_CHECKSUM = "EMASAMSegment.Checksum"  # of the mask as last written: tells an edit made while the module slept
_FRAME = "EMASAMSegment.Frame"
_GEOMETRY = "Reference image geometry"  # of the frame, when its segments were last written


def segmentId(label: int) -> str:
    return f"{_SEGMENT_PREFIX}{label}"


def otherSegments() -> list[tuple[Any, str]]:
    """The node and ID of each segment in the scene that is not a lesion."""
    return [
        (node, identifier)
        for node in sequences.nodesOfClass("vtkMRMLSegmentationNode")
        if node.GetSaveWithScene()
        for identifier in node.GetSegmentation().GetSegmentIDs()
        if not identifier.startswith(_SEGMENT_PREFIX)
    ]


@dataclass(frozen=True)
class SegmentEdit:
    """What a lesion's segment looks like on one frame, after the user was at it."""

    label: int
    frame: int
    mask: Mask | None
    """None if only the name or colour changed."""
    name: str
    color: str


class SegmentDisplay(VTKObservationMixin, ABC):
    def __init__(self, clip: Clip, result: Result, output: Any, node: Any) -> None:
        super().__init__()
        self.output = output
        """The node that holds the segments: a sequence, or `node` itself."""
        self.node = node
        """The segmentation node that views and Segment Editor see."""
        self.touched = Signal()
        """Something is changing the segments. Call `reportEdits` once it is done."""
        self.edited = Signal()
        """With a list of what the user changed."""
        self._clip, self.result = clip, result
        self._touchedFrames: set[int] = set()
        self._isWriting = False
        node.CreateDefaultDisplayNodes()
        # Segment Editor takes this as its source volume, and without one disables its effects.
        node.SetNodeReferenceID(node.GetReferenceImageGeometryReferenceRole(), clip.volume.GetID())
        for event in ("SourceRepresentationModified", "SegmentModified", "SegmentRemoved"):
            self.addObserver(node, getattr(slicer.vtkSegmentation, event), self._onTouched)
        self.addObserver(clip.volume, clip.volume.TransformModifiedEvent, self._followTransform)
        self._followTransform()

    @property
    @abstractmethod
    def frames(self) -> range:
        """The frames that are in the scene."""

    @property
    @abstractmethod
    def frameOnShow(self) -> int: ...

    @abstractmethod
    def _segmentation(self, frame: int) -> Any: ...

    @abstractmethod
    def _follow(self) -> None:
        """Keep up with the clip, which has moved to another frame."""

    def start(self) -> None:
        """Report what the user changed while nothing was watching, as before a scene was reopened."""
        self._report(self.frames, isWatched=False)
        self._follow()
        self.write()
        self._clip.stepped.connect(self._onStepped)

    def write(self, frames: Iterable[int] | None = None) -> None:
        """Bring `frames`, or all, into line with the result."""
        self._isWriting = True
        try:
            wanted = self.frames if frames is None else filter(self.frames.__contains__, frames)
            if sum(self._write(frame, self._segmentation(frame)) for frame in wanted):
                self.output.StorableModified()
        finally:
            self._isWriting = False

    def reportEdits(self) -> None:
        """Those since the last call."""
        self._report(sorted(self._touchedFrames), isWatched=True)

    def close(self) -> None:
        self._clip.stepped.disconnect(self._onStepped)
        self.removeObservers()
        self._touchedFrames.clear()

    def _report(self, frames: Iterable[int], isWatched: bool) -> None:
        edits = [edit for frame in frames for edit in self._edits(frame, isWatched)]
        self._touchedFrames.clear()
        if edits:
            self.edited.emit(edits)

    def _onStepped(self) -> None:
        self.reportEdits()
        self._follow()

    def _hasMoved(self, frame: int, segmentation: Any) -> bool:
        """Whether the frame lies elsewhere than its segments, as after its spacing was corrected."""
        return segmentation.GetConversionParameter(_GEOMETRY) != self._clip.grid(frame).geometry()

    def _write(self, frame: int, segmentation: Any) -> bool:
        """Tells whether that changed anything."""
        grid, before = self._clip.grid(frame), _appearance(segmentation)
        lesions = {segmentId(label): label for label in self.result.job.lesions}
        for existing in segmentation.GetSegmentIDs():
            if existing.startswith(_SEGMENT_PREFIX) and existing not in lesions:
                segmentation.RemoveSegment(existing)
        if hasMoved := self._hasMoved(frame, segmentation):
            segmentation.SetConversionParameter(_GEOMETRY, grid.geometry())
        for identifier, label in lesions.items():
            outline = self.result.outline(frame, label)
            mask = outline.mask if outline else Mask()
            lesion = self.result.job.lesions[label]
            segment = ensureSegment(segmentation, identifier, lesion.name, lesion.color)
            if hasMoved or tag(segment, _CHECKSUM) != _checksum(mask):
                writeSegment(segmentation, identifier, mask, grid)
                segment.SetTag(_CHECKSUM, _checksum(mask))
            segment.SetTag(STATE_TAG, str(outline.state) if outline else UNTRACKED)
        return hasMoved or _appearance(segmentation) != before

    def _edits(self, frame: int, isWatched: bool) -> Iterator[SegmentEdit]:
        segmentation = self._segmentation(frame)
        # Read where they were written, or moving the frames would pass for painting on all of them.
        grid = self._clip.grid(frame).placedAs(segmentation.GetConversionParameter(_GEOMETRY))
        for label, lesion in self.result.job.lesions.items():
            segment = segmentation.GetSegment(segmentId(label))
            if segment is None and not isWatched:
                continue
            mask = readSegment(segmentation, segmentId(label), grid)
            # A scene saved during a run can hold segments that are newer than its result. Those are no edits.
            isPainted = isWatched or tag(segment, _CHECKSUM) != _checksum(mask)
            if isPainted:
                outline = self.result.outline(frame, label)
                isPainted = mask != (outline.mask if outline else Mask())
            look = (lesion.name, lesion.color.lower())
            newLook = (segment.GetName(), toHex(segment.GetColor())) if segment and isWatched else look
            if isPainted and segment:
                segment.SetTag(_CHECKSUM, _checksum(mask))
            if isPainted or newLook != look:
                yield SegmentEdit(label, frame, mask if isPainted else None, *newLook)

    def _onTouched(self, *_: object) -> None:
        if not self._isWriting:
            self._touchedFrames.add(self.frameOnShow)
            self.touched.emit()

    def _followTransform(self, *_: object) -> None:
        if self.node.GetTransformNodeID() != self._clip.volume.GetTransformNodeID():
            self.node.SetAndObserveTransformNodeID(self._clip.volume.GetTransformNodeID())


class SequenceDisplay(SegmentDisplay):
    """Every frame has an item from the start: none repeats its neighbour, and each can be painted on."""

    def __init__(self, clip: SequenceClip, result: Result, sequence: Any) -> None:
        self._values = clip.indexValues
        blank = slicer.vtkMRMLSegmentationNode()
        blank.SetName(sequence.GetName())
        with slicer.util.NodeModify(sequence):
            for value in self._values:
                if sequence.GetDataNodeAtValue(value) is None:
                    sequence.SetDataNodeAtValue(blank, value)
        node = sequences.showInBrowser(sequence, clip.browser)
        clip.browser.SetMissingItemMode(sequence, clip.browser.MissingItemSetToDefault)
        # The proxy then shares its segments with the item on show, so edits survive scrubbing.
        clip.browser.SetSaveChanges(sequence, True)
        slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(clip.browser)
        super().__init__(clip, result, sequence, node)

    @property
    def frames(self) -> range:
        return range(len(self._values))

    @property
    def frameOnShow(self) -> int:
        return self._clip.frame

    def _follow(self) -> None:
        if self._hasMoved(self.frameOnShow, self._segmentation(self.frameOnShow)):
            self.write([self.frameOnShow])

    def _segmentation(self, frame: int) -> Any:
        return self.output.GetDataNodeAtValue(self._values[frame]).GetSegmentation()


class FrameDisplay(SegmentDisplay):
    def __init__(self, clip: Clip, result: Result, node: Any) -> None:
        super().__init__(clip, result, node, node)

    @property
    def frames(self) -> range:
        return range(self.frameOnShow, self.frameOnShow + 1)

    @property
    def frameOnShow(self) -> int:
        return int(self.node.GetAttribute(_FRAME) or self._clip.frame)

    def _follow(self) -> None:
        # A new object ends Segment Editor's history, whose Undo would bring the last frame's outline here.
        segmentation = slicer.vtkSegmentation()
        segmentation.DeepCopy(self.node.GetSegmentation())
        self._write(self._clip.frame, segmentation)  # while nothing watches it, which halves a step's time
        self.node.SetAttribute(_FRAME, str(self._clip.frame))
        self.node.SetAndObserveSegmentation(segmentation)
        self.node.StorableModified()

    def _segmentation(self, frame: int) -> Any:
        return self.node.GetSegmentation()


def showResult(clip: Clip, result: Result, output: Any, name: str) -> SegmentDisplay:
    """Show `result` in `output`, or if that is None in a new node called `name`."""
    isNew = output is None
    made: SegmentDisplay
    if isinstance(clip, SequenceClip) and len(clip) <= sequences.MAX_ITEMS:
        made = SequenceDisplay(clip, result, output or sequences.newSequenceLike(clip.node, name))
    else:
        made = FrameDisplay(clip, result, output or sequences.addNode("vtkMRMLSegmentationNode", name))
    if isNew:
        styleOutlines(made.node.GetDisplayNode())
    return made


def styleOutlines(display: Any) -> None:
    display.SetOpacity2DFill(0.15)
    display.SetSliceIntersectionThickness(2)


def _checksum(mask: Mask) -> str:
    return f"{zlib.crc32(repr(mask.box).encode() + mask.pixels.tobytes()):08x}"


def _appearance(segmentation: Any) -> list[tuple[str, ...]]:
    segments = map(segmentation.GetSegment, segmentation.GetSegmentIDs())
    return [(s.GetName(), toHex(s.GetColor()), tag(s, _CHECKSUM), tag(s, STATE_TAG)) for s in segments]
