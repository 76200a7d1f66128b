"""NRRD, MetaImage and NIfTI files whose slices, or whose list axis, are the frames."""

import io
import math
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import has_suffix
from emasam.core.geometry import Matrix, are_slices, calibration
from emasam.core.listener import Listener
from emasam.io.readers.file_video import CutShortError, FileVideo
from emasam.io.readers.packed_stream import PackedStream
from emasam.io.readers.plus import Configuration, PlusFields, configuration_beside
from emasam.io.readers.volume_header import Stream, VolumeHeader

_BLOCK_BYTES = 160_000_000
_READ_BYTES = 4_000_000


def read_header(path: Path) -> VolumeHeader:
    """Each format's library is imported only for that format."""
    if has_suffix(path, (".nrrd", ".nhdr")):
        from emasam.io.readers.nrrd_header import read_nrrd

        return read_nrrd(path)
    if has_suffix(path, (".mha", ".mhd")):
        from emasam.io.readers.meta_image_header import read_meta_image

        return read_meta_image(path)
    from emasam.io.readers.nifti_header import read_nifti

    return read_nifti(path)


class Volume(FileVideo):
    ijk_to_lps: Matrix

    def __init__(self, path: Path) -> None:
        self.header = header = read_header(path)
        self._plus = PlusFields(header.fields)
        self._turn = self._plus.turn()
        self._axes = column, row, frame, _ = _find_axes(header)
        sizes = [*header.sizes, 1]  # an axis that is missing is the last, of size 1
        times = self._plus.times() if self._plus else header.times
        super().__init__(path, sizes[frame], sizes[column], sizes[row], times=times)
        self._place()
        # The file is `_runs` runs, in each of which every frame has `_step` bytes.
        self._step = math.prod(sizes[:frame]) * header.dtype.itemsize
        self._runs = math.prod(sizes[frame + 1 :])
        self._block: tuple[range, NDArray[np.uint8]] = range(0), np.empty(0, np.uint8)
        self._open_pixels()

    def read_poses(self, configuration: Path | None, listener: Listener) -> None:
        """Those of a PLUS recording. `configuration` calibrates its probe, by default the file beside it."""
        if not self._plus.is_tracked:
            return
        file = configuration or configuration_beside(self.path)
        poses = self._plus.poses(len(self), Configuration.read(file) if file else Configuration())
        if poses is not None:
            # PLUS takes a pixel's size from the transforms, whatever else the header says.
            posed = replace(self.info, spacing_mm=None).with_poses(poses)
            self.info = posed if posed.is_calibrated else self.info.with_poses(poses)
        elif configuration:
            raise EmasamError(
                f"with {configuration.name}, no transforms lead from its images to the reference. "
                "The configuration needs the probe's calibration, such as Image to Probe."
            )
        else:
            listener.notice(
                f"{self.path} has a tracker's readings, but not where the image lies on the probe. For "
                "millimetres and a volume, give the PLUS configuration file that has the probe's calibration."
            )

    def close(self) -> None:
        self._file.close()

    def _place(self) -> None:
        kinds, (column, row, frame, _) = self.header.kinds, self._axes
        spatial = [axis for axis, kind in enumerate(kinds) if kind == "space"][:3]
        order = [spatial.index(column), spatial.index(row)]
        to_stored = self._turn.flips_undone(self.info.width, self.info.height)
        self.ijk_to_lps = matrix = self.header.ijk_to_lps[:, [*order, 3 - sum(order), 3]] @ to_stored
        self.is_sequence = len(spatial) > 2 and frame < len(kinds) and frame not in spatial
        spacing = calibration(*np.linalg.norm(matrix[:3, :2], axis=0).round(7))
        self.info = replace(self.info, spacing_mm=spacing)
        if frame in spatial and not self._plus and are_slices(matrix):
            self.info = self.info.as_slices_of(matrix)

    def _open_pixels(self) -> None:
        pixels = self.header.pixels
        self._file: IO[bytes]
        if isinstance(pixels, Stream):
            self._stream, self._file = pixels, pixels.file.open("rb")
            self.files = list(dict.fromkeys([self.path, pixels.file]))
        else:
            self._stream, self._file = Stream(self.path, 0, False), io.BytesIO(pixels().tobytes())
            self.files = ()  # the library does not say which it read
        size = self._stream.skip + self._runs * len(self) * self._step
        self._packed = PackedStream(self._file, self._stream.offset, size) if self._stream.packed else None
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            self._check_whole(size)
            on_failure.pop_all()

    def _check_whole(self, size: int) -> None:
        length = self._file.seek(0, io.SEEK_END) - self._stream.offset
        if length < (4 if self._packed else size):
            raise CutShortError
        if self._packed:
            # gzip ends in its size, and MetaImage states one. Only where neither fits is all of it unpacked.
            self._file.seek(-4, io.SEEK_END)
            last_word = int.from_bytes(self._file.read(4), "little")
            if last_word != size % 2**32 and self._stream.packed_size != length:
                self._packed.read(size - 1, 1)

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
        pixels = np.moveaxis(pixels, kept, range(len(kept))).reshape([sizes[axis] for axis in kept])
        return self._turn.apply(pixels)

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
        if self._packed:
            return self._packed.read(self._stream.skip + position, length)
        self._file.seek(self._stream.offset + self._stream.skip + position)
        return self._file.read(length)


def _find_axes(header: VolumeHeader) -> tuple[int, int, int, int | None]:
    """The axes of columns, rows, frames and channels. Without frames, theirs is one past the last."""
    long = [axis for axis, size in enumerate(header.sizes) if size > 1]
    space, lists, channels = (
        [a for a in long if header.kinds[a] == kind] for kind in ("space", "list", "channel")
    )
    if "Segment0_ID" in header.fields and header.kinds.count("space") == 3:
        # A segmentation's list is of layers, and it may be cropped thin.
        column, row, frame = (axis for axis, kind in enumerate(header.kinds) if kind == "space")
        return column, row, frame, lists[0] if lists else None
    if len(space) < 2 or min(header.sizes) < 1:
        raise EmasamError("there are no images in it.")
    if len(channels) == 1 and header.sizes[channels[0]] > 4:  # ITK writes a sequence as a vector image
        lists, channels = lists + channels, []
    frames = space[2:] + lists
    if len(frames) > 1 or len(channels) > 1:
        shape = "×".join(str(header.sizes[axis]) for axis in long)
        raise EmasamError(f"it is a series of 3D volumes ({shape}), not of 2D frames.")
    return space[0], space[1], frames[0] if frames else len(header.sizes), channels[0] if channels else None
