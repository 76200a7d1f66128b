"""Reference masks by frame."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from emasam.core.masks import Mask


class Reference(Mapping[int, Mask]):
    """Masks by frame, read on demand. A missing frame is unlabelled; an empty mask means absent."""

    def __init__(self, frames: Sequence[int], read: Callable[[int], Mask], length: int | None = None) -> None:
        """`frames` are the labelled ones, which `read` reads. `length` is that of the clip they are for."""
        self.length = length
        self._frames = dict.fromkeys(sorted(frames))
        self._read = read

    def __getitem__(self, frame: int) -> Mask:
        if frame not in self._frames:
            raise KeyError(frame)
        return self._read(frame)

    def __contains__(self, frame: object) -> bool:
        return frame in self._frames

    def __iter__(self) -> Iterator[int]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)
