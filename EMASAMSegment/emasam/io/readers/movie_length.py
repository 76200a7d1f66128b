"""Whether a video file is whole. FFmpeg plays what there is, without saying that the rest is missing."""

import io
from typing import IO

from emasam.io.readers.file_video import CutShortError

_RIFF_SIZE_NOT_KNOWN = 0xFFFFFFFF
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
_MATROSKA, _MATROSKA_SEGMENT = bytes.fromhex("1a45dfa3"), bytes.fromhex("18538067")
_MP4_BOXES = (b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"skip", b"uuid", b"sidx", b"styp")


def check_length(file: IO[bytes]) -> None:
    start, size = file.read(4096), file.seek(0, io.SEEK_END)
    stated = 0
    if start.startswith(b"RIFF"):
        stated = _riff_length(file)
    elif start.startswith(_MATROSKA):
        stated = _matroska_length(start)
    elif start[4:8] in _MP4_BOXES:
        stated = _mp4_length(file, size)
    elif (properties := start.find(_ASF_FILE_PROPERTIES)) > 0:
        stated = int.from_bytes(start[properties + 40 : properties + 48], "little")
    elif start.startswith(b"GIF8"):
        file.seek(max(0, size - 4096))
        stated = size + (not file.read().rstrip(b"\0\r\n").endswith(b";"))
    if size < stated:
        raise CutShortError


def _riff_length(file: IO[bytes]) -> int:
    """An AVI file of more than a gigabyte is several chunks."""
    end = file.seek(0)
    while (head := file.read(8)).startswith(b"RIFF"):
        end = file.seek(end + 8 + int.from_bytes(head[4:], "little") % _RIFF_SIZE_NOT_KNOWN)
    return end


def _matroska_length(start: bytes) -> int:
    _, _, rest = start.partition(_MATROSKA_SEGMENT)
    if not rest:
        return 0
    # The first 1 bit tells the number's length. All ones after it mean that it was never filled in.
    length = 9 - rest[0].bit_length()
    ones = 2 ** (7 * length) - 1
    stated = int.from_bytes(rest[:length]) & ones
    return 0 if stated == ones else len(start) - len(rest) + length + stated


def _mp4_length(file: IO[bytes], size: int) -> int:
    end = 0
    while end < size:
        file.seek(end)
        head = file.read(16)
        length = int.from_bytes(head[8:] if head.startswith(b"\0\0\0\1") else head[:4])
        if head[4:8] not in _MP4_BOXES or not length:
            break
        end += length
    return end
