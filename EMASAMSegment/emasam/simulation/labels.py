"""The ground truth of a clip in which something hides the lesion."""

from collections.abc import Callable, Iterator, Mapping

from emasam.core.masks import Mask

STILL_CLEAR = 0.2
"""Up to this strength, whatever hides a lesion leaves it plain to see."""


def seen_through(mask: Mask, strength: float) -> Mask | None:
    """The label of a lesion that a strength of 1 hides. None while it is half hidden: no answer is wrong."""
    if strength <= STILL_CLEAR:
        return mask
    return Mask() if strength >= 1 or not mask else None


class LazyReference(Mapping[int, Mask]):
    """Masks worked out on demand. Those of `frames` for which `label` gives None are unlabelled."""

    def __init__(self, frames: range | Mapping[int, Mask], label: Callable[[int], Mask | None]) -> None:
        self._frames, self._label = frames, label
        self._labelled: list[int] | None = None

    def __getitem__(self, frame: int) -> Mask:
        mask = self._label(frame) if frame in self._frames else None
        if mask is None:
            raise KeyError(frame)
        return mask

    def __iter__(self) -> Iterator[int]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def _keys(self) -> list[int]:
        if self._labelled is None:
            self._labelled = [frame for frame in self._frames if self._label(frame) is not None]
        return self._labelled
