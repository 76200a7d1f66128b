"""Reads and encodes the frames that are coming, while the frame loop is busy with the present one."""

from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial

from torch import Tensor

from emasam.core.errors import EmasamError
from emasam.core.video import Frame, VideoInfo
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.view import Sight, View

_Picture = tuple[int, Frame, Tensor]


class Lookout:
    def __init__(self, model: Model, video: VideoInfo, view: View, features: FeatureCache | None) -> None:
        self._model, self._video, self._view = model, video, view
        self._encode = partial(features.encode, model) if features else model.encode
        # One thread reads, because a video's frames must be read in order.
        self._reader, self._resizers, self._encoder = (ThreadPoolExecutor(count) for count in (1, 2, 1))
        self._expected: deque[Future[_Picture]] = deque()
        self._under_way: deque[tuple[Callable[[], list[Sight]], int]] = deque()

    @property
    def has_room(self) -> bool:
        return len(self._expected) + len(self._under_way) <= 3 * self._model.runtime.batch

    def expect(self, frame: int, read: Callable[[], Frame]) -> None:
        image = self._reader.submit(read)
        self._expected.append(self._resizers.submit(lambda: self._picture(frame, image.result())))

    def next(self) -> Sight:
        """The earliest expected frame."""
        runtime = self._model.runtime
        while self._expected and len(self._under_way) <= runtime.batch:
            group = [self._expected.popleft() for _ in range(min(runtime.batch, len(self._expected)))]
            sights: Callable[[], list[Sight]] = partial(self._sights, group)
            sights = self._encoder.submit(sights).result if runtime.encodes_in_thread else cache(sights)
            self._under_way.extend((sights, index) for index in range(len(group)))
        sights, index = self._under_way.popleft()
        return sights()[index]

    def see(self, frame: int, image: Frame) -> Sight:
        """A frame now, when none is expected."""
        return self._encoded([self._picture(frame, image)])[0]

    def close(self) -> None:
        """After this, no thread uses the video or the model."""
        for threads in (self._reader, self._resizers, self._encoder):
            threads.shutdown(cancel_futures=True)

    def _picture(self, frame: int, image: Frame) -> _Picture:
        video, (height, width) = self._video, image.shape[:2]
        if (height, width) != (video.height, video.width):
            raise EmasamError(
                f"Frame {frame} is {width}×{height}, but the clip is {video.width}×{video.height}."
            )
        return frame, image, self._view.pixels(image)

    def _sights(self, group: list[Future[_Picture]]) -> list[Sight]:
        return self._encoded([picture.result() for picture in group])

    def _encoded(self, pictures: list[_Picture]) -> list[Sight]:
        features = self._encode([pixels for _, _, pixels in pictures])
        return [Sight(*picture, each) for picture, each in zip(pictures, features, strict=True)]
