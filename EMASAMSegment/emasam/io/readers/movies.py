"""Video files, decoded by FFmpeg. Frame N is the same picture however it is reached."""

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import av
import numpy as np
from av.container import InputContainer
from av.video.frame import PictureType
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from emasam.core.cores import usable_cores
from emasam.core.errors import EmasamError
from emasam.core.files import decoding
from emasam.core.listener import Listener
from emasam.core.pixels import is_grey, spread
from emasam.io.readers.file_video import FileVideo, check_limits
from emasam.io.readers.movie_index import Keyframe, MovieIndex, fingerprint
from emasam.io.readers.movie_length import check_length
from emasam.io.readers.turning import Turn

BACKWARD_BUFFER_BYTES = 160_000_000
_BACKWARD_STEP = 32  # a longer step back is a jump, and nothing is kept for the next one
# Left to itself FFmpeg also renders text files, and follows playlists onto the network.
_CONTAINERS = "mov,avi,matroska,asf,gif,mpeg,mpegts,mpegvideo,h264,hevc,m4v,flv,ogg,mxf,dv,nut"
_RECOVERY_GROUPS = 2
_MOST_THREADS = 8  # each delays a jump by a frame
# Before version 19, av refuses a file whose title is not UTF-8.
_TEXT_OPTIONS: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)


class Movie(FileVideo):
    def __init__(self, path: Path, file: IO[bytes], listener: Listener) -> None:
        """`file` is closed with the movie."""
        self._file = file
        self._converter = VideoReformatter()
        self._buffer: dict[int, av.VideoFrame] = {}
        self._last_read = self._next = self._keep_from = self._capacity = 0
        with ExitStack() as on_failure, decoding(av.FFmpegError):
            on_failure.enter_context(file)
            check_length(file)
            self._open()
            on_failure.callback(self._container.close)
            self._describe(path, listener)
            on_failure.pop_all()

    def _describe(self, path: Path, listener: Listener) -> None:
        stream = self._stream
        if (decoder := stream.codec_context).width:
            check_limits(1, decoder.width, decoder.height)
        rate, aspect = float(stream.guessed_rate or 0), float(stream.sample_aspect_ratio or 1)
        self._index = MovieIndex(self._container, stream)
        self._restart(0)
        first = self._picture(0)
        self._turn = _turn_of(first)
        self._capacity = max(1, BACKWARD_BUFFER_BYTES // sum(plane.buffer_size for plane in first.planes))
        width, height = first.width, first.height
        if self._turn.transposed:
            width, height, aspect = height, width, 1 / aspect
        times = self._index.times
        # Containers round their timestamps, often to milliseconds, which would make 30 a second 30.003.
        steady = rate and np.allclose(times - times[:1], np.arange(len(times)) / rate, rtol=0, atol=0.002)
        super().__init__(
            path, len(times), width, height, times=None if steady else times, fps=rate, pixel_aspect=aspect
        )
        if abs(aspect - 1) > 0.01:
            listener.notice(
                f"{path}: its pixels are {aspect:.3g} times as wide as high. "
                f"Coordinates count its own {width}×{height} pixels, not those that a player shows."
            )

    def samples(self, count: int) -> list[int]:
        keyframes = self._index.keyframes
        if len(keyframes) < count // 2:
            return super().samples(count)
        return [keyframes[place].frame for place in spread(len(keyframes), count)]

    def close(self) -> None:
        self._buffer.clear()
        self._container.close()
        self._file.close()

    def _decode(self, index: int) -> NDArray[Any]:
        with decoding(av.FFmpegError):
            picture = self._converter.reformat(self._picture(index), format="rgb24")
        return self._turn.apply(_grey_if_it_is(picture.to_ndarray()))

    def _picture(self, index: int) -> av.VideoFrame:
        going_back = 0 < self._last_read - index <= _BACKWARD_STEP
        self._last_read = index
        if index not in self._buffer:
            # Codecs only run forward, so going back keeps the frames on the way to this one.
            keep_from = index - self._capacity + 1 if going_back else index
            if len(self._index.times) <= self._capacity:  # a short clip is decoded once, however it is read
                keep_from = 0
            else:
                self._buffer.clear()
            if not self._index.order_is_known:  # the group before only primes the decoder
                keep_from = max(keep_from, self._index.keyframes[self._index.keyframe_before(index)].frame)
            self._keep_from = keep_from
            if not self._start_for(index).frame <= self._next <= index:
                self._restart(index)
            self._next = -1  # where decoding fails, the next read starts afresh
            for number, picture in self._pictures:
                if number >= keep_from:
                    self._buffer[number] = picture
                if number >= index:
                    break
            if index not in self._buffer:
                raise EmasamError(f"frame {index} cannot be decoded: the video is damaged or cut short.")
            self._next = index + 1
        return self._buffer[index]

    def _start_for(self, index: int) -> Keyframe:
        # Where the order is unknown, frames may lean on the group before theirs.
        place = self._index.keyframe_before(index) - (not self._index.order_is_known)
        return self._index.keyframes[max(0, place)]

    def _restart(self, index: int) -> None:
        start = self._start_for(index)
        self._pictures = self._without_gaps(self._numbered(self._whole_from(start)), start.frame)
        self._next = start.frame

    def _whole_from(self, start: Keyframe) -> Iterator[av.VideoFrame]:
        """Pictures that are whole from `start` on.

        With intra-refresh, a keyframe is only the place where a refresh begins to sweep over the picture.
        Then decoding has to start before it.
        """
        place, back = self._index.keyframe_before(start.frame), 0
        while True:
            keyframe = self._index.keyframes[max(0, place - back)]
            pictures = self._decoded(keyframe)
            if back >= place:
                return pictures
            first = next((p for p in pictures if self._index.frame_of[p.pts] >= keyframe.frame), None)
            if first is not None:
                is_key = first.pts == keyframe.packet and first.pict_type not in (
                    PictureType.P,
                    PictureType.B,
                )
                if is_key or (back and self._index.frame_of[first.pts] <= start.frame):
                    return chain([first], pictures)
            back = max(_RECOVERY_GROUPS, 2 * back)

    def _without_gaps(
        self, pictures: Iterator[tuple[int, av.VideoFrame]], number: int
    ) -> Iterator[tuple[int, av.VideoFrame]]:
        """A packet with no picture of its own repeats the one before, as it does in a player."""
        previous = None
        for found, picture in pictures:
            while number <= found:
                yield number, previous if previous is not None and number < found else picture
                number += 1
            previous = picture

    def _numbered(self, pictures: Iterator[av.VideoFrame]) -> Iterator[tuple[int, av.VideoFrame]]:
        group, count = -1, 0
        for picture in pictures:
            number = int(self._index.frame_of[picture.pts])
            if not self._index.order_is_known and number >= 0:
                # Pictures leave the decoder in the order in which they are shown: count from each keyframe.
                if (place := self._index.keyframe_before(number)) > group:
                    group, count = place, self._index.keyframes[place].frame
                number, count = count, count + 1
            yield number, picture

    def _decoded(self, start: Keyframe) -> Iterator[av.VideoFrame]:
        """Each picture's `pts` is the place of the packet that it came from."""
        first, packets = self._seek(start)
        decoder = self._stream.codec_context
        may_skip = self._index.order_is_known and decoder.name == "h264"
        for place, packet in islice(enumerate(packets, first), start.packet - first, None):
            # On the way to a frame, only the pictures that others are built from matter.
            is_passed = may_skip and self._index.frame_of[place] < self._keep_from
            decoder.skip_frame = "NONREF" if is_passed else "DEFAULT"
            packet.pts = packet.dts = place
            yield from decoder.decode(packet)
        yield from decoder.decode(None)

    def _seek(self, start: Keyframe) -> tuple[int, Iterator[av.Packet]]:
        """Packets from `start` or earlier, and the place of the first. Seeks are checked, not trusted."""
        last = self._index.keyframe_before(start.frame)
        # Some containers land after the time asked for, so the keyframe before is tried too.
        for keyframe in reversed(self._index.keyframes[max(1, last - 1) : last + 1]):
            try:
                self._container.seek(keyframe.timestamp, stream=self._stream)
            except av.FFmpegError:
                break
            packets = self._demux()
            for packet in packets:
                place = self._index.packet_of.get(fingerprint(packet))
                if place is not None and place <= start.packet:
                    return place, chain([packet], packets)
                if packet.is_keyframe:
                    break
        self._container.close()
        self._open()
        return 0, self._demux()

    def _demux(self) -> Iterator[av.Packet]:
        return (packet for packet in self._container.demux(self._stream) if packet.size)

    def _open(self) -> None:
        self._file.seek(0)
        try:
            self._container: InputContainer = av.open(
                self._file, "r", container_options={"format_whitelist": _CONTAINERS}, **_TEXT_OPTIONS
            )
        except (av.FFmpegError, OSError):
            raise EmasamError("it is not a video, DICOM or image file, or it is cut short.") from None
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream) or stream.codec_context is None:
            self._container.close()
            raise EmasamError("there are no images in it that can be decoded.")
        stream.codec_context.thread_type = "AUTO"  # several frames at once, which changes no pixel
        stream.codec_context.thread_count = min(_MOST_THREADS, usable_cores())
        self._stream = stream


def _grey_if_it_is(rgb: NDArray[Any]) -> NDArray[Any]:
    """`to_frame` would see to this, but numpy is slow to walk along one channel."""
    if not is_grey(rgb[::64]):
        return rgb
    import cv2

    red, green, blue = cv2.split(rgb)
    return red if np.array_equal(red, green) and np.array_equal(red, blue) else rgb


def _turn_of(picture: av.VideoFrame) -> Turn:
    """The display matrix turns and mirrors. Its angle alone takes a mirror for half a turn."""
    data = picture.side_data.get("DISPLAYMATRIX")
    if data is None:
        return Turn()
    (a, b), (c, d) = np.frombuffer(bytes(data), np.int32).reshape(3, 3)[:2, :2].tolist()
    if min(abs(a), abs(b)) > 0.01 * max(abs(a), abs(b)):
        raise EmasamError("its display matrix turns it by an angle that is not a right one. Encode it again.")
    return Turn(False, a < 0, d < 0) if abs(a) >= abs(b) else Turn(True, c < 0, b < 0)
