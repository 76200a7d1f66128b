"""A stream's frames without the scanner's screen around the picture, which may show the patient's name."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from emasam.core.job import Job
from emasam.core.masks import Mask
from emasam.core.pixels import spread
from emasam.core.video import ArrayVideo, Frame
from emasam.imaging.shown_area import shown_area

BATCH_FRAMES, BATCH_SECONDS = 32, 1.0
_SAMPLES = 4


class TimedFrame(NamedTuple):
    image: Frame
    seconds: float


class PictureOnly:
    """Holds frames back for up to a second, to find the picture in the very frames that it is cut from.

    A stream may start on a blank screen, and its layout changes with the depth.
    """

    def __init__(self) -> None:
        self.job: Job | None = None
        """Whatever its prompts mark is kept."""
        self._waiting: list[TimedFrame] = []
        self._masks: dict[tuple[int, int, int, int], Mask] = {}
        self._ready: deque[tuple[TimedFrame, np.ndarray]] = deque()

    def add(self, frame: TimedFrame) -> None:
        self._waiting.append(frame)
        if len(self._waiting) >= BATCH_FRAMES or frame.seconds - self._waiting[0].seconds >= BATCH_SECONDS:
            self.release()

    def keep(self, mask: Mask) -> None:
        """Keep the surroundings of `mask` too, on the frames that are held back. Any thread may call it."""
        self._masks[mask.box] = mask

    def release(self) -> None:
        """Find the picture in the frames that are held back, so that they can be taken."""
        if waiting := self._waiting:
            samples = ArrayVideo([waiting[index].image for index in spread(len(waiting), _SAMPLES)])
            masks, self._waiting, self._masks = self._masks, [], {}
            area = shown_area(samples, self.job, list(masks.values())).to_array(*samples.info.shape[1:])
            self._ready.extend((frame, area) for frame in waiting)

    def take(self) -> Iterator[TimedFrame]:
        """The released frames in their order, each black outside the picture."""
        while self._ready:
            (image, seconds), area = self._ready.popleft()
            yield TimedFrame(image * (area if image.ndim == 2 else area[..., None]), seconds)
