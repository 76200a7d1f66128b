"""The user's lesions and their marks: every change to them, and its undoing."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from emasam.core.errors import EmasamError
from emasam.core.job import Engine, Job
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.plan import Route
from emasam.core.prompts import Box, Lesion, Lesions, Point, Prompt, default_color
from EMASAMSegmentLib.scene.mirrors import Edit
from EMASAMSegmentLib.scene.signals import Signal

if TYPE_CHECKING:
    from EMASAMSegmentLib.session.tracking import Tracking

Place = tuple[int, int]
"""A lesion's label, and a frame."""

_BORROWED = "borrowed outlines"  # places where a prompt's mask is the model's outline, and not the user's
_SCAN_AREA = "scan area"


@dataclass(frozen=True)
class _Before:
    lesions: Lesions
    outlines: dict[Place, Outline | None]
    borrowed: set[Place]
    engine: Engine | None


class LesionList(ABC):
    """The lesions of a clip or a stream, one of which is selected."""

    def __init__(self, changed: Signal) -> None:
        self.changed = changed
        self._label = 0

    @property
    @abstractmethod
    def lesions(self) -> Lesions: ...

    @abstractmethod
    def replaceAll(self, lesions: Lesions) -> None: ...

    @property
    def label(self) -> int:
        """Of the selected lesion."""
        return self._label if self._label in self.lesions else min(self.lesions)

    @property
    def lesion(self) -> Lesion:
        return self.lesions[self.label]

    def select(self, label: int) -> None:
        if label not in self.lesions:
            raise EmasamError(f"There is no lesion with the label {label}.")
        self._label = label
        self.changed.emit()

    def addLesion(self, name: str | None = None) -> int:
        """Add a lesion, select it and return its label."""
        label = min(set(range(1, len(self.lesions) + 2)) - set(self.lesions))
        self.replaceAll({**self.lesions, label: newLesion(label, name)})
        self.select(label)
        return label

    def removeLesion(self) -> None:
        """With its outlines. A blank lesion takes the place of the last one."""
        self.replaceAll({label: lesion for label, lesion in self.lesions.items() if label != self.label})

    def rename(self, name: str) -> None:
        self._restyle(self.label, name, self.lesion.color)

    def recolor(self, color: str) -> None:
        """`color` is written like #2ee66b."""
        self._restyle(self.label, self.lesion.name, color)

    def _restyle(self, label: int, name: str, color: str) -> None:
        if name.strip():
            self.replaceAll(
                {**self.lesions, label: replace(self.lesions[label], name=name.strip(), color=color)}
            )


class Marks(LesionList):
    """Methods act on the selected lesion. Frames count from 0; x is the column and y the row."""

    def __init__(self, tracking: "Tracking") -> None:
        super().__init__(tracking.changed)
        self._tracking = tracking
        self._history: deque[_Before] = deque(maxlen=200)

    @property
    def lesions(self) -> Lesions:
        return self._tracking.job.lesions

    @property
    def canUndo(self) -> bool:
        return bool(self._history)

    def setBox(self, frame: int, box: Box) -> None:
        prompt = self.lesion.prompt_on(frame)
        self.setPoints(frame, box, *((prompt.include, prompt.exclude) if prompt else ()))

    def addClick(self, frame: int, point: Point, include: bool = True) -> None:
        old = self.lesion.prompt_on(frame) or Prompt.not_visible(frame)
        if include:
            self.setPoints(frame, old.box, (*old.include, point), old.exclude)
        else:
            self.setPoints(frame, old.box, old.include, (*old.exclude, point))

    def setPoints(
        self, frame: int, box: Box | None, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
    ) -> None:
        """Replace the box and clicks on `frame`.

        They refine a painted outline. The model's own is only refined by clicks near it: a box, or a click
        elsewhere, says that it was on the wrong thing.
        """
        self._tracking.adoptEdits()
        place, old = (self.label, frame), self.lesion.prompt_on(frame)
        hasPoints = bool(box or include or exclude)
        start = (old.mask if old else self._tracking.mask(frame, self.label)) or None
        isBorrowed = old is None or place in self._borrowed
        if start and isBorrowed and not isRefinedBy(start, box, include, exclude):
            start = None
        new = None
        if hasPoints or start:
            new = Prompt(frame, box, tuple(include), tuple(exclude), start, bool(old and old.both_ways))
        self._setPrompt(place, new, isBorrowed and start is not None)

    def setMask(self, frame: int, mask: Mask) -> None:
        """Take `mask` as the outline on `frame`, pixel for pixel."""
        self._tracking.adoptEdits()
        self._setPrompt((self.label, frame), Prompt(frame, mask=mask))

    def setNotVisible(self, frame: int) -> None:
        self.setMask(frame, Mask())

    def clear(self, frame: int) -> None:
        """Remove every mark on `frame`, and the outline that came from them."""
        self._tracking.adoptEdits()
        self._setPrompt((self.label, frame), None)

    def spread(self, frame: int, step: int) -> None:
        """Let the marks on `frame` be followed in the direction `step`, even back toward the first mark."""
        prompt, origin = self.lesion.prompt_on(frame), self.lesion.origin
        if prompt and origin and (origin.frame - frame) * step > 0:
            prompts = [replace(p, both_ways=True) if p is prompt else p for p in self.lesion.prompts]
            self._commit({**self.lesions, self.label: replace(self.lesion, prompts=tuple(prompts))})

    def replaceAll(self, lesions: Lesions) -> None:
        self._tracking.adoptEdits()
        self._commit(lesions or {1: newLesion(1)})

    def adopt(self, edits: Iterable[Edit]) -> None:
        """Turn what the user did in Segment Editor into marks, so that tracking never overwrites it."""
        edits = list(edits)
        lesions = dict(self.lesions)
        for edit in edits:
            lesion = replace(lesions[edit.label], name=edit.name, color=edit.color)
            painted = edit.mask is not None
            lesions[edit.label] = (
                _with(lesion, edit.frame, Prompt(edit.frame, mask=edit.mask)) if painted else lesion
            )
        self._commit(lesions, [(edit.label, edit.frame) for edit in edits if edit.mask is not None])

    def undo(self) -> None:
        self._tracking.adoptEdits()
        if self._history:
            before = self._history.pop()
            self._tracking.result.record(_BORROWED, sorted(before.borrowed))
            outlines = dict.fromkeys(self._orphans(before.lesions)) | before.outlines
            self._tracking.update(self._jobWith(before.lesions), outlines, before.engine)

    def forget(self) -> None:
        """Nothing before now can be undone."""
        self._history.clear()

    @property
    def _borrowed(self) -> set[Place]:
        return {(label, frame) for label, frame in self._tracking.result.recorded(_BORROWED) or ()}

    def _jobWith(self, lesions: Lesions) -> Job:
        """Refuses marks outside the clip. One outside the scan area sets that aside while it stays."""
        job, result = replace(self._tracking.job, lesions=lesions), self._tracking.result
        if job.scan_area:
            result.record(_SCAN_AREA, job.scan_area.to_json())
        if (found := result.recorded(_SCAN_AREA)) is None:
            return job
        area = job.scan_area or Mask.from_json(found)
        holdsAll = all(prompt.lies_in(area) for lesion in lesions.values() for prompt in lesion.prompts)
        return replace(job, scan_area=area if holdsAll else None)

    def _orphans(self, lesions: Lesions) -> list[Place]:
        """The outlines that would lose their lesion or its last mark, and so could never be tracked again."""
        return [
            (label, frame)
            for label, old in self.lesions.items()
            if label not in lesions or (old.prompts and not lesions[label].prompts)
            for frame, _, _ in self._tracking.result.timeline(label)
        ]

    def _restyle(self, label: int, name: str, color: str) -> None:
        self._tracking.adoptEdits()
        super()._restyle(label, name, color)

    def _setPrompt(self, place: Place, prompt: Prompt | None, isBorrowed: bool = False) -> None:
        label, frame = place
        if prompt == self.lesions[label].prompt_on(frame):
            return
        lesions = {**self.lesions, label: _with(self.lesions[label], frame, prompt)}
        self._commit(lesions, [place], {place} if isBorrowed else set())

    def _commit(self, lesions: Lesions, places: Sequence[Place] = (), borrowed: Iterable[Place] = ()) -> None:
        """`places` are where the marks changed, and so the outlines with them."""
        if lesions == self.lesions and not places:
            return
        result = self._tracking.result
        job, places = self._jobWith(lesions), [*places, *self._orphans(lesions)]
        before = {(label, frame): result.outline(frame, label) for label, frame in places}
        self._history.append(_Before(self.lesions, before, self._borrowed, self._tracking.engine))
        result.record(_BORROWED, sorted(self._borrowed.difference(places).union(borrowed)))
        outlines: dict[Place, Outline | None] = {}
        for label, frame in places:
            prompt = lesions[label].prompt_on(frame) if label in lesions else None
            if prompt is None:
                outlines[label, frame] = None
            elif prompt.mask is not None and not prompt.has_points:
                # A drawn outline needs no model. Boxes and clicks keep the old one until theirs arrives.
                state = State.VISIBLE if prompt.mask else State.HIDDEN
                source = Route(job, label).source(frame) or ""
                outlines[label, frame] = Outline(
                    label, frame, prompt.mask, float(bool(prompt.mask)), state, True, source
                )
        self._tracking.update(job, outlines)


def newLesion(label: int, name: str | None = None) -> Lesion:
    return Lesion(name=name or f"Lesion {label}", color=default_color(label))


def isRefinedBy(outline: Mask, box: Box | None, include: Sequence[Point], exclude: Sequence[Point]) -> bool:
    """Whether these marks adjust the model's `outline`, and do not say that it was on the wrong thing."""
    return not box and bool(include or exclude) and all(_isNear(point, outline) for point in include)


def _with(lesion: Lesion, frame: int, prompt: Prompt | None) -> Lesion:
    """`lesion` with `prompt` on `frame`. A changed prompt keeps its place in the order."""
    prompts = {old.frame: old for old in lesion.prompts} | {frame: prompt}
    return replace(lesion, prompts=tuple(filter(None, prompts.values())))


def _isNear(point: Point, mask: Mask) -> bool:
    """Within its box, grown by half its size on each side."""
    x0, y0, x1, y1 = mask.box
    return abs(point[0] - (x0 + x1) / 2) <= x1 - x0 and abs(point[1] - (y0 + y1) / 2) <= y1 - y0
