"""Where every frame of a video file is. It comes from the packets, since headers often count wrongly."""

import io
from bisect import bisect_right
from dataclasses import dataclass
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from emasam.core.errors import EmasamError
from emasam.io.readers.file_video import MAX_FRAMES, CutShortError

_EXACT_DURATIONS = ("mov", "matroska")
_SLACK_SECONDS = 0.25
_SIZE_NOT_KNOWN = 0xFFFFFFFF
_ASF_FILE_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")

Fingerprint = tuple[int | None, int, int | None]


def fingerprint(packet: av.Packet) -> Fingerprint:
    return packet.pos, packet.size, packet.pts


@dataclass(frozen=True)
class Keyframe:
    packet: int
    """Its place among the stream's packets, which are in the order of decoding."""
    frame: int
    timestamp: int


class MovieIndex:
    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.packet_of: dict[Fingerprint, int] = {}
        """For keyframes: it tells where a seek has landed."""
        stamps, shown = self._scan(container, stream)
        if not self.packet_of:
            raise EmasamError("there are no images in it.")
        keys = list(self.packet_of.values())
        # AVI and raw streams stamp packets in the order of decoding, even where frames are shown in another.
        self.order_is_known = not stream.codec_context.has_b_frames or bool((np.diff(stamps) < 0).any())
        # What precedes the first keyframe cannot be decoded.
        shown &= (np.arange(len(stamps)) >= keys[0]) & (stamps >= stamps[keys[0]])
        order = np.flatnonzero(shown)[np.argsort(stamps[shown], kind="stable")]
        self.frame_of = np.full(len(stamps), -1)
        """Each packet's frame number, or -1 if it is not shown."""
        self.frame_of[order] = np.arange(len(order))
        self.times = stamps[order] * float(stream.time_base or 0)
        self.keyframes = [
            Keyframe(key, max(0, int(self.frame_of[key])), int(stamps[key]))
            for key in keys
            if shown[key] or key == keys[0]
        ]

    def keyframe_before(self, frame: int) -> int:
        """The place in `keyframes` of the last one at or before `frame`."""
        return bisect_right(self.keyframes, frame, key=lambda keyframe: keyframe.frame) - 1

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> tuple[np.ndarray, np.ndarray]:
        stamps: list[int] = []
        shown: list[bool] = []
        ends: dict[int, int] = {}
        broken = False
        for packet in container.demux():
            if not packet.size:
                continue
            broken = packet.is_corrupt
            stamp = packet.dts if packet.pts is None else packet.pts
            if stamp is not None:
                end = stamp + (packet.duration or 0)
                ends[packet.stream_index] = max(end, ends.get(packet.stream_index, end))
            if packet.stream_index == stream.index:
                if packet.is_keyframe:
                    self.packet_of.setdefault(fingerprint(packet), len(stamps))
                if stamp is None:
                    stamp = stamps[-1] + (packet.duration or 1) if stamps else 0
                stamps.append(stamp)
                shown.append(not packet.is_discard)
                if len(stamps) > MAX_FRAMES:
                    break  # enough for the reader to refuse it
        if len(stamps) <= MAX_FRAMES and (broken or _ends_early(container, ends)):
            raise CutShortError
        return np.array(stamps, np.int64), np.array(shown, bool)


def check_length(file: IO[bytes]) -> None:
    """FFmpeg plays what there is of an AVI, WMV or GIF file without saying that the rest is missing."""
    start, size = file.read(4096), file.seek(0, io.SEEK_END)
    stated = 0
    if start.startswith(b"RIFF"):
        stated = int.from_bytes(start[4:8], "little") % _SIZE_NOT_KNOWN
    elif (properties := start.find(_ASF_FILE_PROPERTIES)) > 0:
        stated = int.from_bytes(start[properties + 40 : properties + 48], "little")
    elif start.startswith(b"GIF8"):
        file.seek(max(0, size - 4096))
        stated = size + (not file.read().rstrip(b"\0\r\n").endswith(b";"))
    if size < stated:
        raise CutShortError


def _ends_early(container: InputContainer, ends: dict[int, int]) -> bool:
    if not (container.duration and container.format.name.startswith(_EXACT_DURATIONS)):
        return False
    seconds = [end * (container.streams[stream].time_base or 0) for stream, end in ends.items()]
    return max(seconds, default=0) < container.duration / av.time_base - _SLACK_SECONDS
