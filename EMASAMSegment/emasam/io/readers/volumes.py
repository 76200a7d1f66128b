"""NRRD, MetaImage and NIfTI files whose slices, or whose list axis, are the frames."""

import io
import math
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.geometry import calibration
from emasam.io.readers.file_video import CutShortError, FileVideo
from emasam.io.readers.packed_stream import PackedStream
from emasam.io.readers.volume_headers import VolumeHeader, read_header

_BLOCK_BYTES = 160_000_000
_READ_BYTES = 4_000_000


class Volume(FileVideo):
    def __init__(self, path: Path) -> None:
        self.header = header = read_header(path)
        self._axes = column, row, frame, _ = _find_axes(header)
        sizes = [*header.sizes, 1]  # an axis that is missing is the last, of size 1
        matrix = header.ijk_to_lps
        spatial = [axis for axis, kind in enumerate(header.kinds) if kind == "space"]
        order = [spatial.index(column), spatial.index(row)]
        self.ijk_to_lps = matrix[:, [*order, 3 - sum(order), 3]]
        self.is_sequence = len(spatial) > 2 and frame < len(header.kinds) and frame not in spatial[:3]
        spacing = calibration(*np.linalg.norm(self.ijk_to_lps[:3, :2], axis=0).round(7))
        super().__init__(
            path, sizes[frame], sizes[column], sizes[row], times=header.times or None, spacing_mm=spacing
        )
        # The file is `_runs` runs, in each of which every frame has `_step` bytes.
        self._step = math.prod(sizes[:frame]) * header.dtype.itemsize
        self._runs = math.prod(sizes[frame + 1 :])
        self._size = header.skip + self._runs * len(self) * self._step
        self._block: tuple[range, NDArray[np.uint8]] = range(0), np.empty(0, np.uint8)
        self._file = header.data_file.open("rb")
        self._stream = PackedStream(self._file, header.offset, self._size) if header.packed else None
        try:
            self._check_whole()
        except Exception:
            self.close()
            raise

    def _check_whole(self) -> None:
        length = self._file.seek(0, io.SEEK_END) - self.header.offset
        if self._stream is None:
            if length < self._size:
                raise CutShortError
            return
        # gzip ends in its size, and MetaImage states one. Only where neither fits is all of it unpacked.
        self._file.seek(-4, io.SEEK_END)
        last_word = int.from_bytes(self._file.read(4), "little")
        if last_word != self._size % 2**32 and self.header.fields.get("CompressedDataSize") != str(length):
            self._stream.read(self._size - 1, 1)

    def close(self) -> None:
        self._file.close()

    def _decode(self, index: int) -> NDArray[Any]:
        data = self._read(index * self._step, self._step) if self._runs == 1 else self._gather(index)
        sizes = [*self.header.sizes, 1]
        column, row, frame, channel = self._axes
        sizes[frame] = 1
        pixels = np.frombuffer(data, self.header.dtype).reshape(sizes, order="F")
        slope, intercept = self.header.slope_and_intercept
        if (slope, intercept) != (1, 0):
            pixels = np.round(pixels * np.float64(slope) + intercept, 3)  # so that a label of 2 is 2 again
        kept = [row, column] if channel is None else [row, column, channel]
        return np.moveaxis(pixels, kept, range(len(kept))).reshape([sizes[axis] for axis in kept])

    def _gather(self, index: int) -> bytes:
        """A frame that is strewn over the file, as in Slicer's sequences. One pass serves many frames."""
        if index not in self._block[0]:
            count = max(1, _BLOCK_BYTES // (self._runs * self._step))
            frames = range(len(self))[index - index % count :][:count]
            self._block = range(0), np.empty(0, np.uint8)
            block = np.empty((len(frames), self._runs, self._step), np.uint8)
            run_bytes = len(self) * self._step
            at_once = max(1, _READ_BYTES // run_bytes)
            for first in range(0, self._runs, at_once):
                data = self._read(first * run_bytes, min(at_once, self._runs - first) * run_bytes)
                runs = np.frombuffer(data, np.uint8).reshape(-1, len(self), self._step)
                block[:, first : first + at_once] = runs[:, frames.start : frames.stop].swapaxes(0, 1)
            self._block = frames, block
        return self._block[1][index - self._block[0].start].tobytes()

    def _read(self, position: int, length: int) -> bytes:
        if self._stream:
            return self._stream.read(self.header.skip + position, length)
        self._file.seek(self.header.offset + self.header.skip + position)
        return self._file.read(length)


def _find_axes(header: VolumeHeader) -> tuple[int, int, int, int | None]:
    """The axes of columns, rows, frames and channels. Without frames, theirs is one past the last."""
    long = [axis for axis, size in enumerate(header.sizes) if size > 1]
    space, lists, channels = (
        [a for a in long if header.kinds[a] == kind] for kind in ("space", "list", "channel")
    )
    if "Segment0_ID" in header.fields:  # a segmentation: its list is of layers, and it may be cropped thin
        column, row, frame = (axis for axis, kind in enumerate(header.kinds) if kind == "space")
        return column, row, frame, lists[0] if lists else None
    if len(space) < 2 or 0 in header.sizes:
        raise EmasamError("there are no images in it.")
    if len(channels) == 1 and header.sizes[channels[0]] > 4:  # ITK writes a sequence as a vector image
        lists, channels = lists + channels, []
    frames = space[2:] + lists
    if len(frames) > 1 or len(channels) > 1:
        shape = "×".join(str(header.sizes[axis]) for axis in long)
        raise EmasamError(f"it is a series of 3D volumes ({shape}), not of 2D frames.")
    return space[0], space[1], frames[0] if frames else len(header.sizes), channels[0] if channels else None
