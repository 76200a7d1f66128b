"""What the user marked: lesions, and their prompts on single frames."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask

Point = tuple[float, float]
"""Column and row. Whole numbers are pixel centres."""
Box = tuple[float, float, float, float]
"""x0, y0, x1, y1, with exclusive ends: (0, 0, 2, 2) covers four pixels."""

MAX_LESIONS = 64
_PALETTE = ("#2ee66b", "#ffb000", "#3db8ff", "#ff5ca8", "#b48cff", "#ff6a3d", "#2de0d0", "#e6e62e")


@dataclass(frozen=True)
class Prompt:
    """All the marks for one lesion on one frame.

    A mask alone is taken as the outline, pixel for pixel. With a box or clicks it is their starting point.
    An empty mask alone says that the lesion is not visible here.
    """

    frame: int
    box: Box | None = None
    include: tuple[Point, ...] = ()
    exclude: tuple[Point, ...] = ()
    mask: Mask | None = None
    both_ways: bool = False
    """Also track back toward the lesion's first prompt, as far as the next prompt on that side."""

    def __post_init__(self) -> None:
        # Lists, integers and NumPy scalars must all give the same prompt, and the same record.
        object.__setattr__(self, "frame", int(self.frame))
        for name in ("include", "exclude"):
            object.__setattr__(self, name, tuple((float(x), float(y)) for x, y in getattr(self, name)))
        if self.box is not None:
            x0, y0, x1, y1 = map(float, self.box)
            if not (x0 < x1 and y0 < y1):
                raise EmasamError(f"The box on frame {self.frame} is empty: it needs X0 < X1 and Y0 < Y1.")
            object.__setattr__(self, "box", (x0, y0, x1, y1))
        if self.mask is None and not self.has_points:
            raise EmasamError(f"The prompt on frame {self.frame} has no box, click or mask.")

    @classmethod
    def not_visible(cls, frame: int) -> Self:
        return cls(frame, mask=Mask())

    @property
    def has_points(self) -> bool:
        return bool(self.box or self.include or self.exclude)

    @property
    def is_absence(self) -> bool:
        return not self.mask and not self.has_points

    @property
    def shows_lesion(self) -> bool:
        """Whether this prompt says where the lesion is, and not only where it is not."""
        return bool(self.box or self.include or self.mask)

    def lies_in(self, area: Mask) -> bool:
        """Whether `area` holds the clicks on the lesion, the box's centre and most of the mask."""
        centre = [((self.box[0] + self.box[2]) / 2, (self.box[1] + self.box[3]) / 2)] if self.box else []
        if not all(
            area.within((int(x), int(y), int(x) + 1, int(y) + 1)).all() for x, y in (*self.include, *centre)
        ):
            return False
        return not self.mask or area.within(self.mask.box)[self.mask.pixels].mean() >= 0.5

    def check_inside(self, frames: int, width: int, height: int) -> None:
        if not 0 <= self.frame < frames:
            raise EmasamError(
                f"A prompt is on frame {self.frame}, but the clip has frames 0 to {frames - 1}."
            )
        outside = f"on frame {self.frame} lies outside the {width}×{height} image."
        for x, y in self.include + self.exclude:
            if not (-0.5 <= x < width and -0.5 <= y < height):
                raise EmasamError(f"The click at {x:g},{y:g} {outside}")
        if self.box and (min(self.box[2:]) <= 0 or self.box[0] >= width or self.box[1] >= height):
            raise EmasamError(f"The box {outside}")
        if self.mask and (self.mask.box[2] > width or self.mask.box[3] > height):
            raise EmasamError(f"Part of the mask {outside}")

    def to_json(self) -> dict[str, Any]:
        marks = {
            "box": self.box,
            "include": self.include,
            "exclude": self.exclude,
            "mask": self.mask.to_json() if self.mask else None,
            "not_visible": self.is_absence,
            "both_ways": self.both_ways,
        }
        return {"frame": self.frame} | {name: value for name, value in marks.items() if value}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        marks = dict(record)
        if marks.pop("not_visible", False):
            marks["mask"] = Mask()
        elif marks.get("mask") is not None:
            marks["mask"] = Mask.from_json(marks["mask"])
        return cls(**marks)


@dataclass(frozen=True)
class Lesion:
    """One thing to track. Tracking runs outward from the first of `prompts` that shows it."""

    prompts: tuple[Prompt, ...] = ()
    name: str = "Lesion"
    color: str = _PALETTE[0]

    def __post_init__(self) -> None:
        object.__setattr__(self, "prompts", tuple(self.prompts))
        if len({prompt.frame for prompt in self.prompts}) < len(self.prompts):
            raise EmasamError(f"{self.name!r} has two prompts on one frame: put those marks in one prompt.")
        if not re.fullmatch(r"#[0-9a-fA-F]{6}", self.color):
            raise EmasamError(f"The colour of {self.name!r} must look like #2ee66b, not {self.color!r}.")

    @property
    def origin(self) -> Prompt | None:
        return next((prompt for prompt in self.prompts if prompt.shows_lesion), None)

    def prompt_on(self, frame: int) -> Prompt | None:
        return next((prompt for prompt in self.prompts if prompt.frame == frame), None)

    def to_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "color": self.color,
            "prompts": [prompt.to_json() for prompt in self.prompts],
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(**{**record, "prompts": tuple(map(Prompt.from_json, record["prompts"]))})


Lesions = Mapping[int, Lesion]
"""Lesions by label. A label counts from 1, survives renaming, and is the lesion's value in label maps."""


def default_color(label: int) -> str:
    return _PALETTE[(label - 1) % len(_PALETTE)]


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
