"""Random access to a gzip or zlib stream, without holding it in memory.

indexed_gzip does this for gzip at half the speed, but not for the bare zlib that MetaImage files hold.
"""

import zlib
from bisect import bisect_right
from dataclasses import dataclass, replace
from typing import IO, Any

from emasam.core.files import decoding
from emasam.io.readers.file_video import CutShortError

_CHUNK = 1 << 16
_EITHER_WRAPPER = zlib.MAX_WBITS | 32
_BOOKMARKS = 1000  # of about 40 KB each
_MIN_BOOKMARK_GAP = 1 << 20


@dataclass
class _Cursor:
    position: int
    packed_position: int
    inflater: Any

    def copy(self) -> "_Cursor":
        return replace(self, inflater=self.inflater.copy())


class PackedStream:
    """Bookmarks the decompressor's state on its way, so that going back costs one short stretch."""

    def __init__(self, file: IO[bytes], offset: int, size: int) -> None:
        self._file = file
        self._gap = max(_MIN_BOOKMARK_GAP, size // _BOOKMARKS)
        self._cursor = _Cursor(0, offset, zlib.decompressobj(_EITHER_WRAPPER))
        self._bookmarks = [self._cursor.copy()]

    def read(self, position: int, length: int) -> bytes:
        bookmark = self._bookmarks[
            bisect_right(self._bookmarks, position, key=lambda mark: mark.position) - 1
        ]
        if not bookmark.position <= self._cursor.position <= position:
            self._cursor = bookmark.copy()
        while self._cursor.position < position:
            self._next(min(position - self._cursor.position, _MIN_BOOKMARK_GAP))
        pieces = []
        while (missing := position + length - self._cursor.position) > 0:
            pieces.append(self._next(missing))
        return b"".join(pieces)

    def _next(self, limit: int) -> bytes:
        cursor = self._cursor
        if cursor.inflater.eof:  # gzip files may be joined end to end
            cursor.inflater = zlib.decompressobj(_EITHER_WRAPPER)
        self._file.seek(cursor.packed_position)
        packed = self._file.read(_CHUNK)
        with decoding(zlib.error):
            data = cursor.inflater.decompress(packed, limit)
        if not packed and not data:
            raise CutShortError
        unused = cursor.inflater.unused_data or cursor.inflater.unconsumed_tail
        cursor.packed_position += len(packed) - len(unused)
        cursor.position += len(data)
        if cursor.position >= self._bookmarks[-1].position + self._gap:
            self._bookmarks.append(cursor.copy())
        return data
