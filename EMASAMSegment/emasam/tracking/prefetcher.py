"""Reads the coming frames, and may encode them, while the frame loop is busy with the present one."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

from torch import Tensor

from emasam.core.errors import EmasamError
from emasam.core.video import Frame, VideoInfo
from emasam.model.encoder import Features
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.view import View


class Prefetcher:
    def __init__(
        self,
        model: Model,
        video: VideoInfo,
        view: View,
        features: FeatureCache | None,
        prepare: Callable[[Frame], Frame] | None,
    ) -> None:
        self._runtime, self._video, self._view = model.runtime, video, view
        self._encode = partial(features.encode, model) if features else model.encode
        self._prepare = prepare
        self.encodes_ahead = False
        """Worth it only while the network looks at every frame. It changes no outline."""
        # One thread reads, because a video's frames must be read in order.
        self._reader, self._resizers, self._encoder = (ThreadPoolExecutor(count) for count in (1, 2, 1))
        self._expected: deque[Future[InputFrame]] = deque()
        self._under_way: deque[tuple[Callable[[], list[InputFrame]], int]] = deque()

    @property
    def has_room(self) -> bool:
        return len(self._expected) + len(self._under_way) <= 3 * self._runtime.batch

    def expect(self, frame: int, read: Callable[[], Frame]) -> None:
        image = self._reader.submit(read)
        self._expected.append(self._resizers.submit(lambda: self._prepared(frame, image.result())))

    def next(self) -> InputFrame:
        """The earliest expected frame."""
        runtime = self._runtime
        while self.encodes_ahead and self._expected and len(self._under_way) <= runtime.batch:
            group = [self._expected.popleft() for _ in range(min(runtime.batch, len(self._expected)))]
            frames: Callable[[], list[InputFrame]] = partial(self._encoded, group)
            frames = self._encoder.submit(frames).result if runtime.encodes_in_thread else cache(frames)
            self._under_way.extend((frames, index) for index in range(len(group)))
        if not self._under_way:
            return self._expected.popleft().result()
        frames, index = self._under_way.popleft()
        return frames()[index]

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

    def _prepared(self, number: int, image: Frame) -> InputFrame:
        frame = self.now(number, image)
        _ = frame.pixels if self.encodes_ahead else frame.thumbnail
        return frame

    def _encoded(self, group: list[Future[InputFrame]]) -> list[InputFrame]:
        frames = [frame.result() for frame in group]
        for frame, features in zip(frames, self._encode([each.pixels for each in frames]), strict=True):
            frame.features = features
        return frames

    def _encode_in_turn(self, pictures: Sequence[Tensor]) -> list[Features]:
        """The feature cache is for one thread at a time."""
        if self._runtime.encodes_in_thread:
            return self._encoder.submit(self._encode, pictures).result()
        return self._encode(pictures)
