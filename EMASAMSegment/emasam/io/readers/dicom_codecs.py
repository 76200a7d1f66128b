"""One DICOM frame's bytes as pixels.

pydicom's plugins for JPEG Lossless and 12-bit JPEG are under the GPL, or large and missing on some systems.
FFmpeg, which is there for video, decodes both.
"""

import io
import struct
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset

from emasam.core.files import DamagedError, decoding
from emasam.io.readers.dicom_header import number, value
from emasam.io.readers.images import PILLOW_ERRORS

_FRAME_MARKERS = (0xC0, 0xC1, 0xC2, 0xC3)
_LOSSLESS = 0xC3
_YCBCR_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]], np.float32)


def decode_jpeg(data: bytes, colors: str) -> tuple[NDArray[Any], str]:
    """The pixels, and which colours they are in. `colors` is what the header says."""
    marker, bits, first_channel = _frame_header(data)
    if marker == _LOSSLESS or bits != 8:
        return _decode_with_ffmpeg(data, bits, colors)
    with decoding(*PILLOW_ERRORS), Image.open(io.BytesIO(data), formats=["JPEG"]) as image:
        # With no marker to say otherwise, a decoder takes three full-size channels for YCbCr.
        is_unmarked = not image.info.keys() & {"jfif", "adobe_transform"}
        if colors == "RGB" and is_unmarked and first_channel in (b"\0\x11", b"\1\x11"):
            image.draft("YCbCr", None)
        image.load()
        return np.asarray(image), colors if image.mode == "L" else "RGB"


def decode_rle(data: bytes, width: int, height: int) -> NDArray[np.uint8]:
    """Each channel is PackBits, which Pillow unpacks far faster than pydicom does."""
    count, *offsets = struct.unpack("<16I", data[:64].ljust(64, b"\0"))
    if count not in (1, 3):
        raise DamagedError(f"it has {count} RLE segments")
    with decoding(*PILLOW_ERRORS):
        channels = [
            Image.frombytes("L", (width * height, 1), data[start:end], "packbits", "L")
            for start, end in pairwise([*offsets[:count], len(data)])
        ]
    pixels = np.stack(list(map(np.asarray, channels)), axis=-1).reshape(height, width, count)
    return pixels[..., 0] if count == 1 else pixels


def to_shown(pixels: NDArray[Any], colors: str, header: Dataset) -> NDArray[Any]:
    """Grey with 0 as black, or RGB."""
    bits = min(header.BitsStored, 8 * pixels.itemsize)
    if pixels.ndim == 3:
        return _to_rgb(pixels, colors, bits) if colors.startswith(("YBR_FULL", "YBR_PARTIAL")) else pixels
    # The bits above those stored may hold an overlay. Shifting them out also spreads a sign.
    spare, is_signed = 8 * pixels.itemsize - bits, bool(number(header, "PixelRepresentation"))
    if spare or is_signed:
        pixels = (pixels << spare).astype(f"{'i' if is_signed else 'u'}{pixels.itemsize}") >> spare
    is_inverted = colors == "MONOCHROME1" or value(header, "PresentationLUTShape") == "INVERSE"
    if is_inverted != (number(header, "RescaleSlope") < 0):
        return ~pixels if is_signed else (2**bits - 1) - pixels
    return pixels


def _to_rgb(pixels: NDArray[Any], colors: str, bits: int) -> NDArray[Any]:
    if pixels.dtype == np.uint8 and colors.startswith("YBR_FULL"):
        return np.asarray(Image.frombytes("YCbCr", pixels.shape[1::-1], pixels.tobytes()).convert("RGB"))
    levels = pixels * np.float32(2.0 ** (8 - bits)) - (0, 128, 128)
    if colors.startswith("YBR_PARTIAL"):
        levels = (levels - (16, 0, 0)) * (255 / 219, 255 / 224, 255 / 224)
    return (levels @ _YCBCR_TO_RGB.T).round().clip(0, 255).astype(np.uint8)


def _frame_header(data: bytes) -> tuple[int, int, bytes]:
    """The kind of JPEG, its bits, and its first channel's name and sampling."""
    place = 2
    while len(segment := data[place : place + 12]) == 12 and segment[0] == 0xFF:
        if segment[1] in _FRAME_MARKERS and 2 <= segment[4] <= 16:
            return segment[1], segment[4], segment[10:]
        place += 1 if segment[1] == 0xFF else 2 + int.from_bytes(segment[2:4])
    raise DamagedError("it has no JPEG frame header")


def _decode_with_ffmpeg(data: bytes, bits: int, colors: str) -> tuple[NDArray[Any], str]:
    import av

    decoder = av.CodecContext.create("mjpeg", "r")
    decoder.options = {"err_detect": "explode"}
    with decoding(av.FFmpegError):
        pictures = decoder.decode(av.Packet(data))
    if not pictures:
        raise DamagedError("its JPEG holds no picture")
    picture = pictures[0]
    if picture.format.name.startswith("gray"):
        pixels: NDArray[Any] = picture.to_ndarray()
        return pixels >> (8 * pixels.itemsize - bits), colors
    if picture.format.name.startswith("bgr"):  # the channels as they were stored, whatever they mean
        return picture.to_ndarray()[..., 2::-1], colors
    return picture.to_ndarray(format="rgb24", src_color_range="JPEG"), "RGB"
