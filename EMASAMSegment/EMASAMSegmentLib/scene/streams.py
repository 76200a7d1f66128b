"""A volume node whose image keeps being replaced, and the outlines drawn over it."""

from collections.abc import Mapping
from typing import Any

import slicer
from numpy.typing import NDArray
from slicer.util import VTKObservationMixin

from emasam.core.errors import EmasamError
from emasam.core.geometry import RAS_TO_LPS, Matrix, calibration
from emasam.core.masks import Mask
from emasam.core.prompts import Lesions
from EMASAMSegmentLib.scene.clip_geometry import sizeOf
from EMASAMSegmentLib.scene.clips import UNCALIBRATED, isFrame, pixelSize
from EMASAMSegmentLib.scene.grid import Grid, planeAxes, planes, voxels
from EMASAMSegmentLib.scene.segment_display import segmentId, styleOutlines
from EMASAMSegmentLib.scene.segments import LABELMAP, ensureSegment
from EMASAMSegmentLib.scene.sequences import nodesOfClass, removeNodes, sequenceBehind, toWorld
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.views import addPassing


def streamNodes() -> list[Any]:
    """What can be followed live."""
    return list(filter(isFrame, nodesOfClass("vtkMRMLScalarVolumeNode")))


class VolumeStream(VTKObservationMixin):
    def __init__(self, volume: Any) -> None:
        super().__init__()
        if not isFrame(volume):
            raise EmasamError("Live needs a volume that holds one 2D image.")
        self.volume = volume
        self.frame = 0
        """The number of the last one read."""
        self.updated = Signal()
        """Sent several times a frame, perhaps while it is half written. Read it after this has returned."""
        self.ended = Signal()
        """With the reason, as a sentence."""
        self._axes = planeAxes(volume)
        self._grid = Grid.of(volume, self._axes)
        isUncalibrated = (sequenceBehind(volume) or volume).GetAttribute(UNCALIBRATED)
        self.spacing = None if isUncalibrated else pixelSize(volume, self._grid, None)
        self._readAt = 0
        self._outlines: Any = None
        self._looks: object = None
        self._drawn: object = None

    def watch(self) -> None:
        scene = slicer.mrmlScene
        self.addObserver(self.volume, self.volume.ImageDataModifiedEvent, self._onUpdated)
        self.addObserver(self.volume, "ModifiedEvent", self._onModified)
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)

    def grid(self, frame: int) -> Grid:
        """That of the last frame read: earlier ones are gone."""
        return self._grid

    def read(self) -> NDArray[Any]:
        """A view of the present image, which the next one overwrites."""
        image = self.volume.GetImageData()
        if image is None or image.GetPointData().GetScalars() is None:
            raise EmasamError(f"{self.volume.GetName()} no longer has an image.")
        self._grid, self._readAt = Grid.of(self.volume, self._axes), image.GetMTime()
        return planes(voxels(image), self._axes)

    def pose(self) -> Matrix | None:
        """From the pixels of the last frame read to LPS millimetres, if the scene knows their size."""
        try:
            matrix = RAS_TO_LPS @ toWorld(self.volume, None) @ self._grid.pixelToRas
        except EmasamError:  # a warp
            return None
        isSized = self.spacing or self.volume.GetParentTransformNode()
        return matrix if isSized and calibration(*sizeOf(matrix)) else None

    def draw(self, lesions: Lesions, masks: Mapping[int, Mask]) -> None:
        """A lesion without a mask gets an empty segment."""
        looks = {label: (lesion.name, lesion.color) for label, lesion in lesions.items()}
        if looks != self._looks or self._outlines.GetScene() is None:
            self._remakeOutlines(lesions)
        wanted = looks, dict(masks), self._grid.ijkToRas.tolist(), self.volume.GetTransformNodeID()
        if wanted == self._drawn:
            return
        self._looks, self._drawn, segmentation = looks, wanted, self._outlines.GetSegmentation()
        for label in lesions:
            labelmap = segmentation.GetSegment(segmentId(label)).GetRepresentation(LABELMAP)
            labelmap.ShallowCopy(self._grid.labelmap(masks.get(label, Mask())))
            segmentation.InvokeEvent(segmentation.RepresentationModified, segmentId(label))
        self._outlines.SetAndObserveTransformNodeID(self.volume.GetTransformNodeID())

    def close(self) -> None:
        self.removeObservers()
        removeNodes([self._outlines])

    def _remakeOutlines(self, lesions: Lesions) -> None:
        """Slicer logs an error once a hidden segmentation's look changes, so it is added whole."""
        removeNodes([self._outlines])
        segmentation = slicer.vtkSegmentation()
        for label, lesion in lesions.items():
            ensureSegment(segmentation, segmentId(label), lesion.name, lesion.color)
        node = slicer.vtkMRMLSegmentationNode()
        node.SetAndObserveSegmentation(segmentation)
        display = addPassing(slicer.vtkMRMLSegmentationDisplayNode(), "Live lesions")
        styleOutlines(display)
        node.SetAndObserveDisplayNodeID(display.GetID())
        self._outlines, self._drawn = addPassing(node, f"{self.volume.GetName()} live lesions"), None

    def _onUpdated(self, *_: object) -> None:
        self.updated.emit()

    def _onModified(self, *_: object) -> None:
        """A script that writes into the pixels, and calls `arrayFromVolumeModified`, sends only this."""
        if (image := self.volume.GetImageData()) and image.GetMTime() > self._readAt:
            self.updated.emit()

    def _onNodeRemoved(self, *_: object) -> None:
        if not slicer.mrmlScene.IsNodePresent(self.volume):
            self.ended.emit(f"{self.volume.GetName()} was deleted.")

    def _onSceneClosing(self, *_: object) -> None:
        self.ended.emit("The scene was closed.")
