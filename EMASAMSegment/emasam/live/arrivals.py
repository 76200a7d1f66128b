"""The frames of a stream as they arrive: checked, numbered and timed."""

from collections import deque
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from emasam.core.errors import EmasamError
from emasam.core.geometry import Matrix
from emasam.core.pixels import Window, to_frame
from emasam.core.video import ArrayVideo, Frame
from emasam.io.readers.opening import MIN_SIDE

_KEPT = 8  # frames, to find the scan area in


class Arrival(NamedTuple):
    number: int
    time: float
    image: Frame
    pose: Matrix | None = None


class Arrivals:
    """Keeps the last few. `prepare` a frame, and `add` it once nothing can refuse it any more."""

    def __init__(self) -> None:
        self.count = 0
        self._recent: deque[Arrival] = deque(maxlen=_KEPT)
        self._window = Window(0, 1)

    @property
    def newest(self) -> Arrival:
        if not self._recent:
            raise EmasamError("No frame has arrived yet.")
        return self._recent[-1]

    def prepare(self, pixels: ArrayLike, pose: ArrayLike | None, time: float) -> Arrival:
        """The next frame, with a copy of `pixels` at 8 bits. It lies at `pose`, and came at `time`."""
        image = self._to_frame(pixels)
        if self._recent and image.shape[:2] != self.newest.image.shape[:2]:
            raise EmasamError(f"The frames changed size from {_size(self.newest.image)} to {_size(image)}.")
        return Arrival(self.count, time, image, None if pose is None else _matrix(pose))

    def add(self, arrival: Arrival) -> None:
        self._recent.append(arrival)
        self.count += 1

    def as_video(self) -> ArrayVideo:
        return ArrayVideo([arrival.image for arrival in self._recent])

    def _to_frame(self, pixels: ArrayLike) -> Frame:
        plane = np.array(pixels).squeeze()
        is_picture = plane.ndim == 2 or (plane.ndim == 3 and plane.shape[2] <= 4)
        if not is_picture or min(plane.shape[:2]) < MIN_SIDE or plane.dtype.kind not in "biuf":
            raise EmasamError(
                f"A frame must be one 2D image of at least {MIN_SIDE}×{MIN_SIDE} pixels, "
                f"not {plane.dtype} of the shape {plane.shape}."
            )
        # The window only widens: a stream may start on black, and must not flicker.
        seen = Window.of_clip(lambda _: plane, 1)
        self._window = Window(min(seen.low, self._window.low), max(seen.high, self._window.high))
        return to_frame(plane, self._window)


def _matrix(pose: ArrayLike) -> Matrix:
    with suppress(TypeError, ValueError):
        if (matrix := np.asarray(pose, float)).shape == (4, 4):
            return matrix
    raise EmasamError("A pose must be a 4×4 matrix of numbers.")


def _size(image: Frame) -> str:
    return f"{image.shape[1]}×{image.shape[0]}"
