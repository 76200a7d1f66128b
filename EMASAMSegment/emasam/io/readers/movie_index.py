"""Where every frame of a video file is. It comes from the packets, since headers often count wrongly."""

from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise

import av
import numpy as np
from av.container import InputContainer

from emasam.core.errors import EmasamError
from emasam.io.readers.file_video import MAX_FRAMES, CutShortError

_EXACT_DURATIONS = ("mov", "matroska")
_SLACK_SECONDS = 0.25
_JOINABLE = ("mpegts", "mpeg")
_LONGEST_PAUSE_SECONDS = 3600  # a longer one is a clock that has wrapped round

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
        own_stamps, decoded_at, shown = self._scan(container, stream)
        if not self.packet_of:
            raise EmasamError("there are no images in it.")
        stamps = own_stamps
        if container.format.name in _JOINABLE:
            stamps = _on_one_clock(own_stamps, decoded_at, float(stream.time_base or 0))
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
            Keyframe(key, max(0, int(self.frame_of[key])), int(own_stamps[key]))
            for key in keys
            if shown[key] or key == keys[0]
        ]

    def keyframe_before(self, frame: int) -> int:
        """The place in `keyframes` of the last one at or before `frame`."""
        return bisect_right(self.keyframes, frame, key=lambda keyframe: keyframe.frame) - 1

    def _scan(self, container: InputContainer, stream: av.VideoStream) -> tuple[np.ndarray, ...]:
        """For each packet: when it is shown, when it is decoded, and whether it is shown."""
        decoded_at: list[float] = []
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
                decoded_at.append(np.nan if packet.dts is None else packet.dts)
                shown.append(not packet.is_discard)
                if len(stamps) > MAX_FRAMES:
                    break  # enough for the reader to refuse it
        if len(stamps) <= MAX_FRAMES and (broken or _ends_early(container, ends)):
            raise CutShortError
        return np.array(stamps, np.int64), np.array(decoded_at), np.array(shown, bool)


def _on_one_clock(stamps: np.ndarray, decoded_at: np.ndarray, tick: float) -> np.ndarray:
    """Recordings that were joined end to end each start their clock anew."""
    timed = np.flatnonzero(np.isfinite(decoded_at))
    steps = np.diff(decoded_at[timed])
    restarts = timed[1:][(steps < 0) | (steps * tick > _LONGEST_PAUSE_SECONDS)]
    parts = np.split(stamps.copy(), restarts)
    for before, part in pairwise(parts):
        step = int(np.median(np.diff(np.sort(before)))) if len(before) > 1 else 1
        part += before.max() + step - part.min()  # noqa: PLW2901 (in place)
    return np.concatenate(parts)


def _ends_early(container: InputContainer, ends: dict[int, int]) -> bool:
    if not (container.duration and container.format.name.startswith(_EXACT_DURATIONS)):
        return False
    seconds = [end * (container.streams[stream].time_base or 0) for stream, end in ends.items()]
    return max(seconds, default=0) < container.duration / av.time_base - _SLACK_SECONDS
