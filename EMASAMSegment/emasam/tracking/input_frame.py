"""A frame, and what is worked out from it. Nothing is worked out until it is asked for."""

from collections.abc import Callable, Sequence
from functools import cached_property

from torch import Tensor

from emasam.core.video import Frame
from emasam.imaging.motion import Motion, Thumbnail, thumbnail
from emasam.model.encoder import Features
from emasam.tracking.view import View

Encode = Callable[[Sequence[Tensor]], list[Features]]


class InputFrame:
    def __init__(self, number: int, image: Frame, view: View, encode: Encode) -> None:
        self.number, self.image, self.view, self.encode = number, image, view, encode
        self._features: Features | None = None
        self._motion: tuple[Thumbnail, Motion] | None = None

    @cached_property
    def pixels(self) -> Tensor:
        return self.view.pixels(self.image)

    @cached_property
    def thumbnail(self) -> Thumbnail:
        return thumbnail(self.image, self.view.box)

    def motion_from(self, earlier: Thumbnail) -> Motion:
        """Worked out once, if it is asked for again from the same picture."""
        if self._motion is None or self._motion[0] is not earlier:
            self._motion = earlier, Motion.between(earlier, self.thumbnail)
        return self._motion[1]

    @property
    def features(self) -> Features:
        if self._features is None:
            (self._features,) = self.encode([self.pixels])
        return self._features

    @features.setter
    def features(self, features: Features) -> None:
        self._features = features
