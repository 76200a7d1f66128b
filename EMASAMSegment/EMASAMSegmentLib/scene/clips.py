"""A video in the scene. The rest of the module does not know whether it is a sequence or a file."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import slicer
from numpy.typing import NDArray
from slicer.util import VTKObservationMixin

from emasam.core.errors import EmasamError
from emasam.core.pixels import Window, to_frame
from emasam.core.video import Frame, Video, VideoInfo
from EMASAMSegmentLib.scene import sequences
from EMASAMSegmentLib.scene.grid import Grid, Matrix, planeAxes, planes, voxels
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.sources import Excerpt, Numbering, openMatching, signature

UNCALIBRATED = "EMASAMSegment.Uncalibrated"
"""An attribute of imported clips whose spacing only gives the shape of a pixel."""

NUMBERING = "EMASAMSegment.Numbering"
"""An attribute of imported clips, which outlasts `original` in a saved scene."""
_SECONDS_PER_UNIT = {"s": 1.0, "ms": 0.001}


class Clip(Video, VTKObservationMixin):
    original: Excerpt | None = None
    """The part of a file that the clip came from, where that is known."""

    def __init__(self, node: Any, volume: Any) -> None:
        VTKObservationMixin.__init__(self)
        self.node = node
        """What the user picks, and results refer to."""
        self.volume = volume
        """The frame on show."""
        self.stepped = Signal()

    @property
    def name(self) -> str:
        return self.node.GetName()

    @property
    def nodes(self) -> list[Any]:
        """All that the clip cannot do without."""
        return [self.node, self.volume]

    @property
    def numbering(self) -> Numbering:
        if self.original:
            return self.original.numbering
        text = self.node.GetAttribute(NUMBERING)
        if text and len((saved := Numbering.fromText(text)).frames) == len(self):
            return saved
        return Numbering(range(len(self)), len(self))

    @property
    def ijk_to_lps(self) -> Matrix:
        """Where exported label volumes lie."""
        return np.diag([-1.0, -1, 1, 1]) @ self.grid(0).pixelToRas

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

    def presentSpacing(self) -> tuple[float, float] | None:
        """As the scene has it now. `info` has it as it was on opening."""
        return self._spacing(None)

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

    def _spacing(self, indexValue: str | None) -> tuple[float, float] | None:
        return (
            None if self.node.GetAttribute(UNCALIBRATED) else pixelSize(self.volume, self.grid(0), indexValue)
        )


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
        duration = self.seconds(len(self._values) - 1)
        fps = round((len(self._values) - 1) / duration, 3) if duration else None
        self.info = VideoInfo(len(self._values), *self.grid(0).size, fps, self.presentSpacing())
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

    def seconds(self, index: int) -> float | None:
        scale = _SECONDS_PER_UNIT.get(self.indexUnit)
        if scale is None or self.node.GetIndexType() != self.node.NumericIndex:
            return None
        return (float(self._values[index]) - float(self._values[0])) * scale

    def presentSpacing(self) -> tuple[float, float] | None:
        return self._spacing(self._values[0])

    def locate(self, path: Path) -> None:
        frames = None if self.numbering.isWhole else self.numbering.frames
        self.original = openMatching(path, frames, self.info, signature(self))

    def whyChanged(self) -> str | None:
        if self.node.GetNumberOfDataNodes() != len(self):
            return f"Frames were added to {self.name} or removed from it."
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
    width, height = np.linalg.norm((above @ grid.pixelToRas)[:3, :2], axis=0).round(9).tolist()
    return None if np.allclose((width, height), 1, atol=1e-3) else (width, height)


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
