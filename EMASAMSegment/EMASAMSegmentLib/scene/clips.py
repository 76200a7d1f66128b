"""A video in the scene. The rest of the module does not know whether it is a sequence or a file."""

from abc import abstractmethod
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray
from slicer.util import VTKObservationMixin

from emasam.core.errors import EmasamError
from emasam.core.geometry import RAS_TO_LPS, calibration
from emasam.core.pixels import Window, to_frame
from emasam.core.video import Frame, Video, VideoInfo
from emasam.io.readers.opening import open_video
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.clip_geometry import (
    UNCALIBRATED,
    SourceGeometry,
    inScene,
    sizeOf,
    transformsAbove,
    withOldNumbering,
)
from EMASAMSegmentLib.scene.grid import Axes, Grid, Matrix, planeAxes, planes, voxels
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.sources import Excerpt, openMatching, signature
from EMASAMSegmentLib.scene.views import drawnOnce

_SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001}
_INSTANCE = "DICOM.instanceUIDs"
_STACK = "EMASAMSegment.Stack"


class Clip(Video, VTKObservationMixin):
    original: Excerpt | None = None
    """The part of a file that the clip came from, where that is known."""
    _source: SourceGeometry

    def __init__(self, node: Any, volume: Any) -> None:
        VTKObservationMixin.__init__(self)
        self.node = node
        """What the user picks, and results refer to."""
        self.volume = volume
        """The frame on show."""
        self.stepped = Signal()
        self._placed: list[Matrix] = []

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def nodes(self) -> list[Any]:
        """All that the clip cannot do without."""
        return [self.node, self.volume]

    @property
    def stack(self) -> tuple[Any, Axes] | None:
        """The 3D volume whose slices the frames are, if it is still there, and how they lie in it."""
        if (volume := self.node.GetNodeReference(_STACK)) is None or volume.GetImageData() is None:
            return None
        column, row, frame = map(int, self.node.GetAttribute(_STACK))
        sizes = volume.GetImageData().GetDimensions()
        isSame = (sizes[frame], sizes[row], sizes[column]) == self.info.shape
        return (volume, (column, row, frame)) if isSame else None

    def setStack(self, volume: Any, axes: Axes) -> None:
        self.node.SetAttribute(_STACK, "".join(map(str, axes)))
        self.node.SetNodeReferenceID(_STACK, volume.GetID())

    def setOriginal(self, excerpt: Excerpt) -> None:
        self.original, self.frame_numbers = excerpt, excerpt.whole.frame_numbers

    @property
    @abstractmethod
    def frame(self) -> int:
        """The one on show."""

    @property
    @abstractmethod
    def indexUnit(self) -> str: ...

    @property
    @abstractmethod
    def indexValues(self) -> list[str]: ...

    @abstractmethod
    def seek(self, frame: int) -> None: ...

    @abstractmethod
    def grid(self, frame: int) -> Grid: ...

    @abstractmethod
    def locate(self, path: Path) -> None:
        """Say which file the clip came from. Another clip's file is refused."""

    @abstractmethod
    def _placements(self, frames: list[int]) -> tuple[list[Matrix], list[bool]]:
        """From the pixels of each of the `frames` to the world, and whether that is a true reading."""

    def updateInfo(self) -> bool:
        """Read `info` anew if frames have been moved or resized in the scene, and tell whether it changed."""
        # Every step asks, so three frames stand for all.
        watched = [0, self.frame, len(self) - 1]
        known = [self._placed[frame] for frame in watched] if self._placed else None
        if known and np.array_equal(self._placements(watched)[0], known):
            return False
        self._placed, areValid = self._placements(list(range(len(self))))
        self.ijk_to_lps = RAS_TO_LPS @ self.grid(0).pixelToRas
        before, self.info = self.info, inScene(self._source, self._placed, areValid)
        return self.info != before

    def isReady(self, frame: int) -> bool:
        """Whether `read` would return at once. If not, it is being prepared: ask again soon."""
        return True

    def finishDecoding(self) -> None:
        """Call this before using `original` directly."""

    def whyUnreadable(self) -> str | None:
        return None

    def whyChanged(self) -> str | None:
        """Says so once the frames are no longer those that were opened."""
        return None

    def close(self) -> None:
        self.removeObservers()
        self.finishDecoding()
        if self.original:
            self.original.close()


class SequenceClip(Clip):
    def __init__(self, sequence: Any) -> None:
        if not isVideoSequence(sequence):
            raise EmasamError(f"{sequence.GetName()} is not a sequence of 2D images.")
        self._values = sequences.indexValues(sequence)
        self.browser = _browserFor(sequence)
        super().__init__(sequence, sequences.showInBrowser(sequence, self.browser))
        first, last = (planeAxes(sequence.GetNthDataNode(item)) for item in (0, len(self._values) - 1))
        # A tracked probe may start in a pose that only looks like a transposed image.
        self._axes = first if first == last else (min(first[:2]), max(first[:2]), first[2])
        self.info = VideoInfo(len(self._values), *self.grid(0).size)
        self._source = self._readSource()
        self.updateInfo()
        self._frame = self.frame
        self.addObserver(self.browser, "ModifiedEvent", self._onBrowserModified, priority=-1.0)

    @property
    def nodes(self) -> list[Any]:
        return [*super().nodes, self.browser]

    @property
    def frame(self) -> int:
        return max(0, self.browser.GetSelectedItemNumber())

    @property
    def indexUnit(self) -> str:
        return self.node.GetIndexUnit()

    @property
    def indexValues(self) -> list[str]:
        return self._values

    def seek(self, frame: int) -> None:
        with drawnOnce():
            self.browser.SetSelectedItemNumber(min(max(frame, 0), len(self) - 1))

    def grid(self, frame: int) -> Grid:
        return Grid.of(self._item(frame), self._axes)

    def read(self, index: int) -> Frame:
        pixels = self._pixels(index)
        if pixels.shape[:2] != (self.info.height, self.info.width):
            raise EmasamError(
                f"The frames of {self.name} are of mixed sizes: frame {index} is not like the first."
            )
        return to_frame(pixels, self._window)

    def locate(self, path: Path) -> None:
        frames = self.info.origin.frames if self.info.origin else None
        self.setOriginal(openMatching(path, frames, self.info, signature(self)))

    def whyChanged(self) -> str | None:
        if self.node.GetNumberOfDataNodes() != len(self):
            return f"Frames were added to {self.name} or removed from it."
        return None

    def _placements(self, frames: list[int]) -> tuple[list[Matrix], list[bool]]:
        above, areValid = transformsAbove(self.volume, [self._values[n] for n in frames], self.browser)
        return [matrix @ self.grid(n).pixelToRas for matrix, n in zip(above, frames, strict=True)], areValid

    def _readSource(self) -> SourceGeometry:
        times = self._indexSeconds()
        info = self.info.with_times(times)
        source = SourceGeometry.of(self.node) or self._dicomSource()
        if source and source.info.shape == info.shape:
            timed = source.info if source.info.fps else source.info.with_times(times)
            return replace(source, info=timed)
        info = withOldNumbering(info, self.node, times[0] if times else None)
        if not self.node.GetAttribute(UNCALIBRATED):
            return SourceGeometry(info)
        width, height = self.grid(0).spacing
        return SourceGeometry(replace(info, pixel_aspect=width / height), (width / height, 1.0))

    def _indexSeconds(self) -> list[float]:
        scale = _SECONDS_PER_UNIT.get(self.indexUnit)
        if scale is None or self.node.GetIndexType() != self.node.NumericIndex:
            return []
        return [float(value) * scale for value in self._values]

    def _dicomSource(self) -> SourceGeometry | None:
        """Slicer reads a cine's pixel size only if it has one region, and no frame's own time."""
        first, last = (self._item(frame).GetAttribute(_INSTANCE) for frame in (0, len(self) - 1))
        if not (first and first == last and slicer.dicomDatabase):
            return None
        with suppress(EmasamError, ModuleNotFoundError):  # the file has gone, or only Slicer can read it
            if file := slicer.dicomDatabase.fileForInstance(first):
                with open_video(file) as video:
                    source = SourceGeometry(video.info, self.grid(0).spacing)
                if source.info.shape == self.info.shape:
                    source.attachTo(self.node)
                    # Slicer may have decoded it otherwise, or with a decoder that is not installed yet.
                    with suppress(EmasamError, ModuleNotFoundError):
                        self.locate(Path(file))
                    return source
        return None

    @cached_property
    def _window(self) -> Window:
        return Window.of_clip(self._pixels, len(self))

    def _item(self, frame: int) -> Any:
        item = self.node.GetNthDataNode(frame)
        if item is None or item.GetImageData() is None:
            raise EmasamError(f"Frame {frame} of {self.name} has no image.")
        return item

    def _pixels(self, frame: int) -> NDArray[Any]:
        return planes(voxels(self._item(frame).GetImageData()), self._axes)[0]

    def _onBrowserModified(self, *_: object) -> None:
        if self.frame != self._frame and not self.whyChanged():
            self._frame = self.frame
            self.stepped.emit()


def pixelSize(volume: Any, grid: Grid, indexValue: str | None) -> tuple[float, float] | None:
    """In millimetres. Slicer gives an uncalibrated image a spacing of 1, which must not pass for them."""
    try:
        above = sequences.toWorld(volume, indexValue)
    except EmasamError:  # a warp has no one scale
        above = np.eye(4)
    return calibration(*sizeOf(above @ grid.pixelToRas))


def isPicture(node: Any) -> bool:
    """Whether `node` is a volume with pixels in it, and not a labelmap."""
    isVolume = node is not None and node.IsA("vtkMRMLScalarVolumeNode")
    return isVolume and not node.IsA("vtkMRMLLabelMapVolumeNode") and node.GetImageData() is not None


def isFrame(node: Any) -> bool:
    return isPicture(node) and node.GetImageData().GetDimensions().count(1) == 1


def isVideoSequence(node: Any) -> bool:
    if not (node.IsA("vtkMRMLSequenceNode") and node.GetNumberOfDataNodes()):
        return False
    return isFrame(node.GetNthDataNode(0))


def _browserFor(sequence: Any) -> Any:
    """One whose item numbers are the sequence's own."""
    for browser in sequences.browsersOf(sequence):
        master = browser.GetMasterSequenceNode()
        if master is sequence or sequences.indexValues(master) == sequences.indexValues(sequence):
            return browser
    browser = sequences.addNode("vtkMRMLSequenceBrowserNode", f"{sequence.GetName()} browser")
    browser.SetAndObserveMasterSequenceNodeID(sequence.GetID())
    browser.SetSelectedItemNumber(0)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser
