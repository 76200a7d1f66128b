"""Reference masks by frame."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from emasam.core.masks import Mask


class Reference(Mapping[int, Mask]):
    """Masks by frame, read on demand. A missing frame is unlabelled; an empty mask means absent."""

    def __init__(self, frames: Sequence[int], read: Callable[[int], Mask], length: int | None = None) -> None:
        """`frames` are the labelled ones, which `read` reads. `length` is that of the clip they are for."""
        self.length = length
        self._frames: dict[int, Mask | None] = dict.fromkeys(sorted(frames))
        self._read = read

    def keep(self, frames: Iterable[int]) -> None:
        """Read `frames` now, so that a fault in them shows at once, and hold them for later."""
        self._frames |= {frame: self[frame] for frame in frames}

    def __getitem__(self, frame: int) -> Mask:
        kept = self._frames[frame]
        return self._read(frame) if kept is None else kept

    def __contains__(self, frame: object) -> bool:
        return frame in self._frames

    def __iter__(self) -> Iterator[int]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)
