"""The frames that a run goes through."""

from collections.abc import Sequence
from typing import Self, overload

from emasam.core.job import Visit


class Visits(Sequence[Visit]):
    """Each is made when it is first asked for, so that a long clip's first need not wait for the others."""

    def __init__(self, frames: list[int], labels: list[tuple[int, ...]]) -> None:
        self._frames, self._labels = frames, labels
        self._made: dict[int, Visit] = {}

    def of(self, label: int) -> Self:
        """Those that outline the lesion `label`, without the other lesions."""
        frames = [frame for frame, labels in zip(self._frames, self._labels, strict=True) if label in labels]
        return type(self)(frames, [(label,)] * len(frames))

    def __len__(self) -> int:
        return len(self._frames)

    @overload
    def __getitem__(self, index: int) -> Visit: ...

    @overload
    def __getitem__(self, index: slice) -> Self: ...

    def __getitem__(self, index: int | slice) -> Visit | Self:
        if isinstance(index, slice):
            return type(self)(self._frames[index], self._labels[index])
        place = range(len(self))[index]
        return self._made.setdefault(place, Visit(self._frames[place], self._labels[place]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and list(self) == list(other)

    __hash__ = None  # type: ignore[assignment]
