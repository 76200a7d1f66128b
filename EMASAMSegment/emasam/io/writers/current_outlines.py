"""What writers see of a result."""

from collections.abc import Iterable, Iterator

from emasam.core.outlines import Outline
from emasam.store.result import Result


class CurrentOutlines:
    """A result's outlines, less those that are out of date, which a file of labels has no way to mark."""

    def __init__(self, result: Result) -> None:
        self.result, self.info, self.lesions = result, result.job.video, result.job.lesions
        self._frames = {label: set(result.up_to_date(label)) for label in self.lesions}
        self.left_out = sum(len(result.out_of_date(label)) for label in self.lesions)

    def outline(self, frame: int, label: int) -> Outline | None:
        return self.result.outline(frame, label) if frame in self._frames[label] else None

    def outlines(self, label: int) -> Iterator[Outline]:
        return (outline for outline in self.result.outlines(label) if outline.frame in self._frames[label])

    def frames(self, label: int | None = None) -> list[int]:
        """Those with an outline, empty or not, of the lesion `label` or of any."""
        return sorted(set().union(*self._frames.values()) if label is None else self._frames[label])

    def frames_of_all(self, labels: Iterable[int]) -> list[int]:
        """Those with an outline of each of `labels` that has any."""
        tracked = [self._frames[label] for label in labels if self._frames[label]]
        return sorted(set.intersection(*tracked)) if tracked else []
