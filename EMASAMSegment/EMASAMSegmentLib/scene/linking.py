"""A clip too long for a sequence: one volume node, whose frames are decoded from the file on demand."""

import json
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import vtk

from emasam.core.errors import EmasamError
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame, VideoInfo
from EMASAMSegmentLib.scene.clip_geometry import SourceGeometry, transformsAbove, withOldNumbering
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.grid import Grid, Matrix, fill
from EMASAMSegmentLib.scene.sources import Excerpt, openMatching, signature
from EMASAMSegmentLib.scene.views import drawnOnce

_LINK = "EMASAMSegment.Link"
_FRAME = "EMASAMSegment.Frame"
_RECENT_FRAMES = 32  # the view trails the frames sent to the worker, and must not make the decoder seek back
_WAIT_SECONDS = 0.02


def isLinked(node: Any) -> bool:
    return bool(node.GetAttribute(_LINK))


def link(volume: Any, path: Path, excerpt: Excerpt) -> None:
    frames = excerpt.frames
    record = {
        "path": str(path.absolute()),
        "frames": [frames.start, frames.stop, frames.step],
        "signature": signature(excerpt),
    }
    volume.SetAttribute(_LINK, json.dumps(record))


class LinkedClip(Clip):
    def __init__(self, volume: Any, opened: Excerpt | None = None) -> None:
        super().__init__(volume, volume)
        self._link = json.loads(volume.GetAttribute(_LINK))
        source = SourceGeometry.of(volume)
        self.info = source.info if source else VideoInfo.from_json(self._link["info"])
        # Going backward through a video decodes hundreds of frames at a time, which must not freeze Slicer.
        self._decoder = ThreadPoolExecutor(1)
        self._decoded = lru_cache(_RECENT_FRAMES)(self._decode)
        if opened:
            self.setOriginal(opened)
        else:
            with suppress(EmasamError):  # the results stay open, and `whyUnreadable` says what to do
                self.locate(Path(self._link["path"]))
        self._source = source or self._oldSource()
        self.updateInfo()

    @property
    def frame(self) -> int:
        return int(self.volume.GetAttribute(_FRAME) or 0)

    @cached_property
    def _index(self) -> tuple[str, str, list[str]]:
        return self._file().index()

    @property
    def indexUnit(self) -> str:
        return self._index[1]

    @property
    def indexValues(self) -> list[str]:
        return self._index[2]

    def seek(self, frame: int) -> None:
        frame = min(max(frame, 0), len(self) - 1)
        if frame != self.frame:
            image = fill(vtk.vtkImageData(), to_rgb(self.read(frame))[None])
            with drawnOnce():
                self.volume.SetAndObserveImageData(image)
                self.volume.SetAttribute(_FRAME, str(frame))
                self.stepped.emit()

    def grid(self, frame: int) -> Grid:
        return Grid.of(self.volume)

    def read(self, index: int) -> Frame:
        return self._decoded(index).result()

    def isReady(self, frame: int) -> bool:
        # Waiting is also what lets the thread run: Slicer's idle event loop keeps Python's lock.
        return bool(wait([self._decoded(frame)], _WAIT_SECONDS).done)

    def finishDecoding(self) -> None:
        self._decoder.submit(lambda: None).result()

    def locate(self, path: Path) -> None:
        self.setOriginal(openMatching(path, range(*self._link["frames"]), self.info, self._link["signature"]))
        self._decoded.cache_clear()
        self._link["path"] = str(path.absolute())
        self.volume.SetAttribute(_LINK, json.dumps(self._link))

    def whyUnreadable(self) -> str | None:
        if self.original is None:
            return f"The video is no longer at {self._link['path']}. Use Locate video to point to it."
        return None

    def _placements(self, frames: list[int]) -> tuple[list[Matrix], list[bool]]:
        [above], _ = transformsAbove(self.volume, ["0"], None)
        return [above @ self.grid(0).pixelToRas] * len(frames), [True] * len(frames)

    def _oldSource(self) -> SourceGeometry:
        """A link of version 1.0.0 has only the clip's size, rate and spacing."""
        info = self.original.info if self.original else withOldNumbering(self.info, self.node, None)
        if self.info.spacing_mm:
            return SourceGeometry(info.calibrated(self.info.spacing_mm), self.info.spacing_mm)
        return SourceGeometry(info, (self.grid(0).spacing[0] / self.grid(0).spacing[1], 1.0))

    def _decode(self, index: int) -> Future[Frame]:
        return self._decoder.submit(self._file().read, index)

    def _file(self) -> Excerpt:
        if self.original is None:
            raise EmasamError(self.whyUnreadable())
        return self.original
