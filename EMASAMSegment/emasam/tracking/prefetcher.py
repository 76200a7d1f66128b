"""Reads the coming frames, and may encode them, while the frame loop is busy with the present one."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial

from torch import Tensor

from emasam.core.errors import EmasamError
from emasam.core.video import Frame, VideoInfo
from emasam.imaging.motion import is_frozen
from emasam.model.encoder import Features
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.view import View


@dataclass
class _Coming:
    number: int
    prepared: Future[InputFrame]
    encoded: Callable[[], None] | None = None
    """Returns once the frame has its features."""

    def result(self) -> InputFrame:
        if self.encoded:
            self.encoded()
        return self.prepared.result()


class Prefetcher:
    def __init__(
        self,
        model: Model,
        video: VideoInfo,
        view: View,
        features: FeatureCache | None,
        prepare: Callable[[Frame], Frame] | None,
        follows_tissue: bool,
    ) -> None:
        self._runtime, self._video, self._view = model.runtime, video, view
        self._encode = partial(features.encode, model) if features else model.encode
        self._prepare, self._follows_tissue = prepare, follows_tissue
        self.encodes_ahead = False
        """Worth it only while the network looks at every frame. It changes no outline."""
        # One thread reads, because a video's frames must be read in order.
        self._reader, self._encoder = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._resizers = ThreadPoolExecutor(4 if model.runtime.works_ahead else 2)
        self._latest: Future[InputFrame] | None = None
        self._coming: deque[_Coming] = deque()

    @property
    def has_room(self) -> bool:
        return len(self._coming) <= 3 * self._runtime.batch

    def expect(self, frame: int, read: Callable[[], Frame]) -> None:
        image = self._reader.submit(read)
        before, self._latest = self._latest, self._resizers.submit(lambda: self._seen(frame, image.result()))
        self._coming.append(_Coming(frame, self._resizers.submit(self._prepared, self._latest, before)))

    def next(self) -> InputFrame:
        """The earliest expected frame."""
        self._encode_ahead()
        return self._coming.popleft().result()

    def peek(self, frame: int) -> InputFrame | None:
        """An expected frame before its turn. If it can't be read, that is told when its turn comes."""
        self._encode_ahead()
        with suppress(EmasamError):
            return next((coming.result() for coming in self._coming if coming.number == frame), None)
        return None

    def now(self, frame: int, image: Frame) -> InputFrame:
        """A frame that was not expected."""
        video, (height, width) = self._video, image.shape[:2]
        if (height, width) != (video.height, video.width):
            raise EmasamError(
                f"Frame {frame} is {width}×{height}, but the clip is {video.width}×{video.height}."
            )
        return InputFrame(
            frame, self._prepare(image) if self._prepare else image, self._view, self._encode_in_turn
        )

    def close(self) -> None:
        """After this, no thread uses the video or the model."""
        for threads in (self._reader, self._resizers, self._encoder):
            threads.shutdown(cancel_futures=True)

    def _seen(self, number: int, image: Frame) -> InputFrame:
        frame = self.now(number, image)
        if self._follows_tissue:
            _ = frame.thumbnail
        return frame

    def _prepared(self, seen: Future[InputFrame], before: Future[InputFrame] | None) -> InputFrame:
        frame = seen.result()
        if self._follows_tissue and before and not before.exception():
            earlier = before.result()
            if abs(earlier.number - frame.number) == 1 and not is_frozen(earlier.thumbnail, frame.thumbnail):
                frame.motion_from(earlier.thumbnail)
        if self.encodes_ahead or self._runtime.works_ahead:
            _ = frame.pixels
        return frame

    def _encode_ahead(self) -> None:
        runtime = self._runtime
        waiting = [coming for coming in self._coming if not coming.encoded] if self.encodes_ahead else []
        while waiting and len(self._coming) - len(waiting) <= runtime.batch:
            group, waiting = waiting[: runtime.batch], waiting[runtime.batch :]
            encode = partial(self._encode_together, [coming.prepared for coming in group])
            encoded = self._encoder.submit(encode).result if runtime.encodes_in_thread else cache(encode)
            for coming in group:
                coming.encoded = encoded

    def _encode_together(self, group: list[Future[InputFrame]]) -> None:
        frames = [frame.result() for frame in group]
        for frame, features in zip(frames, self._encode([each.pixels for each in frames]), strict=True):
            frame.features = features

    def _encode_in_turn(self, pictures: Sequence[Tensor]) -> list[Features]:
        """The feature cache is for one thread at a time."""
        if self._runtime.encodes_in_thread:
            return self._encoder.submit(self._encode, pictures).result()
        return self._encode(pictures)
