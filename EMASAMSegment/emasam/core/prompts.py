"""What the user marked: lesions, and their prompts on single frames."""

import re
import reprlib
from collections.abc import Mapping, Sequence, Sized
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from typing import Any, Self

import numpy as np

from emasam.core.calipers import MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.masks import Mask

Point = tuple[float, float]
"""Column and row. Whole numbers are pixel centres."""
Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, with exclusive ends: (0, 0, 2, 2) covers four pixels."""

MAX_LESIONS = 64
_SCRIBBLE_STEP, _SCRIBBLE_CLICKS = 8, 5  # the least pixels between two clicks, and the most clicks
_PALETTE = ("#2ee66b", "#ffb000", "#3db8ff", "#ff5ca8", "#b48cff", "#ff6a3d", "#2de0d0", "#e6e62e")


@dataclass(frozen=True)
class Prompt:
    """All that a person says about one lesion on one frame.

    A mask alone is taken as the outline, pixel for pixel. With a box, lasso or clicks it is their starting
    point. An empty mask alone says that the lesion is not visible here.
    """

    frame: int
    """The frame's number, counted from 0."""
    box: Box | None = None
    """A box around the lesion, as x0, y0, x1, y1."""
    include: tuple[Point, ...] = ()
    """Clicks on the lesion, each as x, y, in the order in which they were made."""
    exclude: tuple[Point, ...] = ()
    """Clicks on tissue that does not belong to it."""
    mask: Mask | None = None
    """The lesion's pixels, as a `Mask` or as an array of the frame's size."""
    both_ways: bool = False
    """Also track back toward the lesion's first prompt, as far as the next prompt on that side."""
    lasso: tuple[Point, ...] = ()
    """The corners of a closed line loosely around the lesion, in place of a box."""
    stop: int | None = None
    """The lesion is not visible from `frame` up to this frame, which is left out."""
    back_to: int | None = None
    """With `both_ways`, the last frame to track back to."""
    borrowed: bool = False
    """The mask is the model's outline, which the clicks refine, and not a person's."""
    proposed: bool = False
    """The model found the lesion here by itself, so this is no person's word."""

    def __post_init__(self) -> None:
        # Lists, integers and NumPy scalars must all give the same prompt, and the same record.
        put = partial(object.__setattr__, self)
        put("frame", _whole(self.frame))
        for name in ("include", "exclude", "lasso"):
            put(name, _points(getattr(self, name), f"{name} on frame {self.frame}"))
        if self.mask is not None:
            put("mask", Mask.of(self.mask))
        if self.box is not None:
            rule = f"The box on frame {self.frame} must be X0, Y0, X1, Y1"
            put("box", tuple(_numbers(self.box, (4,), rule)))
        if self.back_to is not None:
            put("back_to", _whole(self.back_to))
            put("both_ways", True)
        self._check_parts()
        if self.stop is not None:
            if (stop := _whole(self.stop)) <= self.frame:
                raise EmasamError(f"Frames {self.frame}:{stop} are no range: the second must be the larger.")
            put("stop", stop if stop > self.frame + 1 else None)

    def _check_parts(self) -> None:
        if self.box and not (self.box[0] < self.box[2] and self.box[1] < self.box[3]):
            raise EmasamError(f"The box on frame {self.frame} is empty: it needs X0 < X1 and Y0 < Y1.")
        if self.lasso and self.box:
            raise EmasamError(f"Frame {self.frame} has both a box and a lasso. Give one of them.")
        if self.lasso and np.linalg.matrix_rank(np.subtract(self.lasso, self.lasso[0])) < 2:
            raise EmasamError(f"The lasso on frame {self.frame} encloses nothing. It needs three corners.")
        if self.mask is None and not self.has_points:
            raise EmasamError(f"The prompt on frame {self.frame} has no box, lasso, click or mask.")
        if self.stop is not None and not self.is_absence:
            raise EmasamError(f"The prompt on frame {self.frame} shows the lesion, so it takes no range.")

    @classmethod
    def not_visible(cls, frame: int, stop: int | None = None) -> Self:
        """The lesion cannot be seen on `frame`, or on the frames from it up to `stop`, which is left out."""
        return cls(frame, mask=Mask(), stop=stop)

    @property
    def frames(self) -> range:
        return range(self.frame, self.stop or self.frame + 1)

    @property
    def essence(self) -> Self:
        """Without the parts that change no outline, but only where stretches end, or whose word it is."""
        if not (self.both_ways or self.borrowed or self.proposed):
            return self
        return replace(self, both_ways=False, back_to=None, borrowed=False, proposed=False)

    @property
    def bounds(self) -> Box | None:
        """The box, or the box around the lasso."""
        if not self.lasso:
            return self.box
        columns, rows = zip(*self.lasso, strict=True)
        return min(columns), min(rows), max(columns) + 1, max(rows) + 1

    @property
    def has_points(self) -> bool:
        """Whether it takes the model to make an outline of this prompt."""
        return bool(self.box or self.lasso or self.include or self.exclude)

    @property
    def is_absence(self) -> bool:
        return not self.mask and not self.has_points

    @property
    def shows_lesion(self) -> bool:
        """Whether this prompt says where the lesion is, and not only where it is not."""
        return bool(self.box or self.lasso or self.include or self.mask)

    def lies_in(self, area: Mask) -> bool:
        """Whether `area` holds the clicks on the lesion, the box's or lasso's centre and most of the mask."""
        box = self.bounds
        centre = [((box[0] + box[2]) / 2, (box[1] + box[3]) / 2)] if box else []
        if not all(
            area.within((int(x), int(y), int(x) + 1, int(y) + 1)).all() for x, y in (*self.include, *centre)
        ):
            return False
        return not self.mask or area.within(self.mask.box)[self.mask.pixels].mean() >= 0.5

    def check_inside(self, frames: int, width: int, height: int) -> None:
        """Raise unless this touches a clip of so many `frames`, each `width` by `height` pixels."""
        for frame in (self.frame, self.frames[-1]):
            if not 0 <= frame < frames:
                raise EmasamError(f"A prompt is on frame {frame}, but the clip has frames 0 to {frames - 1}.")
        outside = f"on frame {self.frame} lies outside the {width}×{height} image."
        for x, y in self.include + self.exclude:
            if not (-0.5 <= x < width and -0.5 <= y < height):
                raise EmasamError(f"The click at {x:g},{y:g} {outside}")
        if (box := self.bounds) and (min(box[2:]) <= 0 or box[0] >= width or box[1] >= height):
            raise EmasamError(f"The {'lasso' if self.lasso else 'box'} {outside}")
        if self.mask is not None:
            self.mask.check_frame_size(self.frame, width, height)
        if self.mask and (self.mask.box[2] > width or self.mask.box[3] > height):
            raise EmasamError(f"Part of the mask {outside}")

    def check_in_pixels(self, width: int, height: int) -> None:
        """Raise if this seems meant for another picture than one of `width` by `height` pixels.

        Only new prompts are held to this, so that every stored result opens.
        """
        name = "box" if self.box else "lasso" if self.lasso else "click"
        numbers = np.ravel(self.box or self.lasso or self.include)
        if numbers.size and numbers.min() >= 0 and 0 < numbers.max() <= 1:
            raise EmasamError(
                f"The {name} on frame {self.frame} seems to be in fractions of the image. "
                f"Give it in pixels, of which the image has {width}×{height}."
            )
        if box := self.bounds:
            x0, y0, x1, y1 = box
            inside = (min(x1, width) - max(x0, 0)) * (min(y1, height) - max(y0, 0))
            if inside < (x1 - x0) * (y1 - y0) / 2:
                raise EmasamError(
                    f"Most of the {name} on frame {self.frame} lies outside the {width}×{height} image."
                )

    def to_json(self) -> dict[str, Any]:
        parts = {
            "box": self.box,
            "lasso": self.lasso,
            "include": self.include,
            "exclude": self.exclude,
            "mask": self.mask.to_json() if self.mask else None,
            "not_visible": self.is_absence,
            "stop": self.stop,
            "both_ways": self.both_ways,
            "borrowed": self.borrowed,
            "proposed": self.proposed,
        }
        limit = {} if self.back_to is None else {"back_to": self.back_to}
        return {"frame": self.frame} | {name: value for name, value in parts.items() if value} | limit

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        parts = dict(record)
        if parts.pop("not_visible", False):
            parts["mask"] = Mask()
        elif parts.get("mask") is not None:
            parts["mask"] = Mask.from_json(parts["mask"])
        return cls(**parts)


def clicks_along(stroke: Sequence[Point]) -> tuple[Point, ...]:
    """The clicks that stand for a scribble: a few, evenly spread along the line through `stroke`."""
    points = np.array(_points(stroke, "A scribble")).reshape(-1, 2)
    if not len(points):
        return ()
    travelled = np.concatenate([[0], np.linalg.norm(np.diff(points, axis=0), axis=1).cumsum()])
    count = int(np.clip(travelled[-1] // _SCRIBBLE_STEP, 1, _SCRIBBLE_CLICKS))
    # The middles of equal parts, because a hand overshoots at both ends.
    places = (np.arange(count) + 0.5) / count * travelled[-1]
    columns, rows = (np.interp(places, travelled, axis).round(1).tolist() for axis in points.T)
    return tuple(zip(columns, rows, strict=True))


def _whole(frame: Any) -> int:
    (number,) = _numbers([frame], (1,), "A frame must be a whole number")
    if not number.is_integer():
        raise EmasamError(f"A frame must be a whole number, not {frame}.")
    return int(number)


def _points(points: Any, what: str) -> tuple[Point, ...]:
    if points is None or (isinstance(points, Sized) and not len(points)):
        return ()
    numbers = _numbers(points, None, f"{what} must be a list of X, Y pairs")
    return tuple(zip(numbers[::2], numbers[1::2], strict=True))


def _numbers(values: Any, shape: tuple[int, ...] | None, rule: str) -> list[float]:
    """Finite numbers of this `shape`. None is one pair, or a list of pairs."""
    with suppress(TypeError, ValueError):
        array = np.array(list(values), float)
        fits = array.shape == shape if shape else array.ndim <= 2 and array.shape[-1] == 2
        if fits and np.isfinite(array).all():
            return array.ravel().tolist()
    raise EmasamError(f"{rule}, not {reprlib.repr(values)}.")


@dataclass(frozen=True)
class Lesion:
    """One thing to track. Tracking runs outward from the first of `prompts` that shows it."""

    prompts: tuple[Prompt, ...] = ()
    """At most one for each frame."""
    name: str = "Lesion"
    """What tables and pictures call it."""
    color: str = _PALETTE[0]
    """The colour of its outline, written like #2ee66b."""
    measuring: MeasuringChoices = field(default_factory=MeasuringChoices)
    """The user's calipers and chosen frame. They change no outline."""

    def __post_init__(self) -> None:
        prompts = (self.prompts,) if isinstance(self.prompts, Prompt) else tuple(self.prompts)
        if not all(isinstance(prompt, Prompt) for prompt in prompts):
            raise EmasamError(f"A lesion takes a list of Prompt objects, not {reprlib.repr(self.prompts)}.")
        object.__setattr__(self, "prompts", prompts)
        # Half of a surrogate pair, as from a name cut short, can be written to no file.
        object.__setattr__(self, "name", re.sub("[\ud800-\udfff]", "\ufffd", str(self.name)))
        for first, second in pairwise(sorted(prompts, key=lambda prompt: prompt.frame)):
            if second.frame in first.frames:
                raise EmasamError(
                    f"{self.name!r} has two prompts on one frame, {second.frame}: make them one prompt."
                )
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", self.color):
            raise EmasamError(f"The colour of {self.name!r} must look like #2ee66b, not {self.color!r}.")

    @property
    def origin(self) -> Prompt | None:
        return next((prompt for prompt in self.prompts if prompt.shows_lesion), None)

    def prompt_on(self, frame: int) -> Prompt | None:
        return next((prompt for prompt in self.prompts if frame in prompt.frames), None)

    def with_prompt(self, prompt: Prompt) -> Self:
        """With `prompt` in place of what was said about its frames, and in that one's place in the order."""
        others = self.without(prompt.frames).prompts
        place = next((n for n, old in enumerate(self.prompts) if old.frames == prompt.frames), len(others))
        return replace(self, prompts=(*others[:place], prompt, *others[place:]))

    def without(self, frames: range) -> Self:
        """With no prompt on `frames`. A range on which the lesion is not visible keeps its other frames."""
        prompts: list[Prompt] = []
        for prompt in self.prompts:
            start, stop = prompt.frame, prompt.frames.stop
            if stop <= frames.start or start >= frames.stop:
                prompts.append(prompt)
            else:
                ends = range(start, frames.start), range(frames.stop, stop)
                prompts += [Prompt.not_visible(end.start, end.stop) for end in ends if end]
        return replace(self, prompts=tuple(prompts))

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "color": self.color,
            "prompts": [prompt.to_json() for prompt in self.prompts],
        } | ({"measuring": self.measuring.to_json()} if self.measuring else {})

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        parts = {**record, "prompts": tuple(map(Prompt.from_json, record["prompts"]))}
        if "measuring" in record:
            parts["measuring"] = MeasuringChoices.from_json(record["measuring"])
        return cls(**parts)


Lesions = Mapping[int, Lesion]
"""Lesions by label. A label counts from 1, survives renaming, and is the lesion's value in label maps."""


def default_color(label: int) -> str:
    return _PALETTE[(label - 1) % len(_PALETTE)]


def new_lesion(label: int, name: str | None = None) -> Lesion:
    """A lesion without prompts, in the colour of its `label`, and named after that unless it has a `name`."""
    return Lesion(name=name or f"Lesion {label}", color=default_color(label))


def lesions_to_json(lesions: Lesions) -> list[dict[str, Any]]:
    return [{"label": label} | lesion.to_json() for label, lesion in lesions.items()]


def lesions_from_json(records: list[dict[str, Any]]) -> dict[int, Lesion]:
    lesions: dict[int, Lesion] = {}
    for position, record in enumerate(records, start=1):
        details = dict(record)
        label = details.pop("label", position)
        if label in lesions:
            raise EmasamError(f"Two lesions have the label {label}.")
        lesions[label] = Lesion.from_json(
            {"name": f"Lesion {label}", "color": default_color(label)} | details
        )
    return lesions
