"""One frame at a time from a DICOM file, with pydicom 2 or 3. Neither holds more than that frame.

pydicom 3 could find a frame by itself, but Slicer 5.10 has pydicom 2.4, which decodes only whole files.
"""

import io
import struct
from bisect import bisect_left
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset, dcmread, uid
from pydicom.encaps import encapsulate

from emasam.core.errors import EmasamError
from emasam.core.files import decoding
from emasam.io.readers.dicom_codecs import decode_jpeg, decode_rle, to_shown
from emasam.io.readers.dicom_header import PYDICOM_ERRORS, check_pixel_module, frame_count, value
from emasam.io.readers.file_video import CutShortError

_PIXEL_DATA = (0x7FE0, 0x0010)
_ITEM = (0xFFFE, 0xE000)
_UNDEFINED_LENGTH = 0xFFFFFFFF
_CODESTREAM_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff", b"\0\0\0\x0cjP")
_JPEGS = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_IS_PYDICOM_3 = int(pydicom.__version_info__[0]) >= 3

if _IS_PYDICOM_3:
    from pydicom.pixels import apply_color_lut
else:
    from pydicom.pixel_data_handlers import apply_color_lut  # type: ignore[no-redef]

Span = tuple[int, int]
"""Offset and length in the file."""


class DicomFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file, decoding(*PYDICOM_ERRORS):
            self.header = dcmread(file, stop_before_pixels=True, force=True)
            self._pixels_at = file.tell()
            rows = self.header.get_item("Rows")
        meta = self.header.file_meta
        if not value(meta, "TransferSyntaxUID"):
            implicit = rows is None or rows.VR is None
            meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        self.syntax = uid.UID(str(meta.TransferSyntaxUID))
        self._vr = "OW"
        self.has_image = bool(value(self.header, "Rows") and value(self.header, "Columns"))
        if self.has_image:
            check_pixel_module(self.header)

    @property
    def is_movie(self) -> bool:
        return self.syntax.startswith("1.2.840.10008.1.2.4.10")

    @cached_property
    def frames(self) -> list[list[Span]]:
        """Where each frame's bytes are. A movie is one entry."""
        if self.syntax == uid.DeflatedExplicitVRLittleEndian:
            return self._native_frames(0, len(self._inflated))
        with self.path.open("rb") as file:
            length = self._enter_pixel_data(file)
            if length == _UNDEFINED_LENGTH:
                return self._encapsulated_frames(file)
            return self._native_frames(file.tell(), min(length, self.path.stat().st_size - file.tell()))

    def decode(self, index: int) -> NDArray[Any]:
        """Grey with 0 as black, or RGB."""
        header, data = self.header, self._bytes(self.frames[index])
        colors = header.PhotometricInterpretation
        if self.syntax in _JPEGS:
            pixels, colors = decode_jpeg(data, colors)
        elif self.syntax == uid.RLELossless and header.BitsAllocated == 8:
            pixels = decode_rle(data, header.Columns, header.Rows)
        else:
            pixels = self._decode_with_pydicom(data)
        if colors == "PALETTE COLOR" and pixels.ndim == 2:
            return self._palette.take(pixels, axis=0, mode="clip")
        return to_shown(pixels, colors, header)

    def _enter_pixel_data(self, file: IO[bytes]) -> int:
        file.seek(self._pixels_at)
        order = ">" if self.syntax == uid.ExplicitVRBigEndian else "<"
        start = file.read(8)
        if len(start) < 8 or struct.unpack(f"{order}2H", start[:4]) != _PIXEL_DATA:
            raise EmasamError("it has no pixels: it is cut short, or only a header.")
        if start[4:6] not in (b"OB", b"OW", b"UN"):
            return struct.unpack(f"{order}I", start[4:])[0]
        self._vr = "OW" if start[4:6] == b"OW" else "OB"
        return int.from_bytes(file.read(4), "big" if order == ">" else "little")

    def _native_frames(self, offset: int, length: int) -> list[list[Span]]:
        header = self.header
        samples = 2 if header.PhotometricInterpretation.endswith("_422") else header.SamplesPerPixel
        size, count = header.Rows * header.Columns * samples * header.BitsAllocated // 8, frame_count(header)
        if length < size * count:
            raise CutShortError
        return [[(offset + index * size, size)] for index in range(count)]

    def _encapsulated_frames(self, file: IO[bytes]) -> list[list[Span]]:
        items: list[Span] = []
        while len(start := file.read(8)) == 8 and struct.unpack("<2H", start[:4]) == _ITEM:
            items.append((file.tell(), int.from_bytes(start[4:], "little")))
            file.seek(items[-1][1], io.SEEK_CUR)
        if len(items) < 2 or sum(items[-1]) > self.path.stat().st_size:
            raise CutShortError
        table, *fragments = items
        count = frame_count(self.header)
        if self.is_movie or count == 1:
            return [fragments]
        firsts: list[int] = list(range(len(fragments)))
        if len(fragments) > count and table[1] == 4 * count:
            offsets = np.frombuffer(self._bytes([table]), "<u4").tolist()
            firsts = [bisect_left(fragments, (fragments[0][0] + offset, 0)) for offset in offsets]
        elif len(fragments) > count:
            firsts = [n for n in firsts if self._bytes([(fragments[n][0], 6)]).startswith(_CODESTREAM_STARTS)]
        if len(firsts) < count:
            raise CutShortError
        return [fragments[first:end] for first, end in pairwise([*firsts, len(fragments)])][:count]

    def _bytes(self, spans: list[Span]) -> bytes:
        deflated = self.syntax == uid.DeflatedExplicitVRLittleEndian
        with io.BytesIO(self._inflated) if deflated else self.path.open("rb") as file:
            return io.BufferedReader(Fragments(file, spans)).read()

    @cached_property
    def _inflated(self) -> bytes:
        with decoding(*PYDICOM_ERRORS):
            return dcmread(self.path).get("PixelData", b"")

    def _decode_with_pydicom(self, data: bytes) -> NDArray[Any]:
        if not self.syntax.is_transfer_syntax:
            raise EmasamError(f"its TransferSyntaxUID, {self.syntax!r}, is unknown.")
        frame = self._image_pixel_module()
        frame.add_new("NumberOfFrames", "IS", 1)
        frame.add_new(_PIXEL_DATA, self._vr, encapsulate([data]) if self.syntax.is_compressed else data)
        if _IS_PYDICOM_3:  # it would convert YBR, slowly, and 2 would not
            frame.pixel_array_options(raw=True)
        # It raises AttributeError for an element that is missing, and RuntimeError if no decoder succeeds.
        with decoding(*PYDICOM_ERRORS, AttributeError):
            try:
                return frame.pixel_array
            except (RuntimeError, OverflowError) as error:
                raise EmasamError(
                    f"its pixels ({self.syntax.name}, {self.header.BitsStored} bits) cannot be decoded. "
                    f"It is damaged, or pydicom {pydicom.__version__} has no working decoder for it."
                ) from error

    def _image_pixel_module(self) -> Dataset:
        with decoding(*PYDICOM_ERRORS):
            module = self.header.group_dataset(0x0028)
        module.file_meta = self.header.file_meta
        return module

    @cached_property
    def _palette(self) -> NDArray[np.uint8]:
        module = self._image_pixel_module()
        with decoding(*PYDICOM_ERRORS, AttributeError):
            table = apply_color_lut(np.arange(2 ** min(self.header.BitsAllocated, 16)), module)[:, :3]
        return (table >> 8 if table.max() > 255 else table).astype(np.uint8)


class Fragments(io.RawIOBase):
    """Pieces of `file` as one file, which closes it."""

    def __init__(self, file: IO[bytes], spans: list[Span]) -> None:
        self._file, self._spans = file, spans
        self._ends = np.cumsum([length for _, length in spans]).tolist()
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._ends[-1])[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        place = bisect_left(self._ends, self._position + 1)
        if place == len(self._spans):
            return 0
        left = self._ends[place] - self._position
        self._file.seek(sum(self._spans[place]) - left)
        data = self._file.read(min(left, len(buffer)))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        self._file.close()
        super().close()
