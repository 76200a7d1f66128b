"""From what the mouse drew on a frame to a prompt or a mask."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from PIL import Image, ImageDraw

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.prompts import Box, Point, Prompt, clicks_along
from EMASAMSegmentLib.scene.translation import _

_SHORTEST_SIDE = 2  # pixels: anything less was a slip of the hand


@dataclass(frozen=True)
class Stroke:
    """The mouse's way from press to release, in the frame's pixels."""

    frame: int
    size: tuple[int, int]
    """The frame's width and height."""
    points: tuple[Point, ...]
    isShifted: bool = False

    def to(self, point: Point) -> "Stroke":
        return replace(self, points=(*self.points, point))

    @property
    def ends(self) -> tuple[Point, Point]:
        return self.points[0], self.points[-1]


@dataclass(frozen=True)
class Handle:
    """A part of a prompt that can be dragged or deleted."""

    part: str
    """The prompt's field: box, include or exclude."""
    index: int
    point: Point


def corners(box: Box) -> list[Point]:
    """Clockwise from the top left. A box's edges run between pixels, whose centres are whole numbers."""
    x0, y0, x1, y1 = (side - 0.5 for side in box)
    return [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]


def boxAround(points: Sequence[Point]) -> Box:
    edges = np.add(points, 0.5).round(2)
    return (*edges.min(axis=0).tolist(), *edges.max(axis=0).tolist())


def boxPrompt(stroke: Stroke) -> Prompt:
    return Prompt(stroke.frame, _checked(boxAround(stroke.ends), stroke.size))


def lassoPrompt(stroke: Stroke) -> Prompt:
    """A rough outline, which the model tightens."""
    _checked(boxAround(stroke.points), stroke.size)
    return Prompt(
        stroke.frame, lasso=tuple(map(tuple, np.clip(stroke.points, 0, np.subtract(stroke.size, 1))))
    )


def scribblePrompt(stroke: Stroke) -> Prompt:
    """Clicks along the stroke: on the lesion or, with Shift, beside it."""
    width, height = stroke.size
    if not (inside := [(x, y) for x, y in stroke.points if 0 <= x < width and 0 <= y < height]):
        raise EmasamError(_("Draw the scribble on the picture."))
    clicks = clicks_along(inside)
    return Prompt(stroke.frame, exclude=clicks) if stroke.isShifted else Prompt(stroke.frame, include=clicks)


def painted(mask: Mask, stroke: Stroke, diameter: int, erases: bool) -> Mask:
    """`mask` after a round brush has gone along `stroke`."""
    canvas = Image.fromarray(mask.to_array(*stroke.size[::-1]))
    draw, points, reach = ImageDraw.Draw(canvas), np.round(stroke.points).tolist(), (diameter - 1) / 2
    draw.line(list(map(tuple, points)), fill=not erases, width=diameter)
    for x, y in points:
        draw.ellipse((x - reach, y - reach, x + reach, y + reach), fill=not erases)
        draw.point((x, y), fill=not erases)
    return Mask.from_array(np.asarray(canvas))


def handles(prompt: Prompt) -> list[Handle]:
    parts = {
        "box": corners(prompt.box) if prompt.box else (),
        "include": prompt.include,
        "exclude": prompt.exclude,
    }
    return [Handle(part, *entry) for part, points in parts.items() for entry in enumerate(points)]


def handleNear(prompt: Prompt | None, point: Point, reach: float) -> Handle | None:
    near = [
        handle for handle in (handles(prompt) if prompt else ()) if math.dist(handle.point, point) <= reach
    ]
    return min(near, key=lambda handle: math.dist(handle.point, point), default=None)


def moved(prompt: Prompt, handle: Handle, point: Point, size: tuple[int, int]) -> Prompt:
    if handle.part == "box":
        assert prompt.box
        return replace(prompt, box=_checked(boxAround([corners(prompt.box)[handle.index - 2], point]), size))
    return _withClicks(
        prompt, [replace(one, point=point) if one == handle else one for one in handles(prompt)]
    )


def without(prompt: Prompt, handle: Handle) -> Prompt | None:
    """None if that was the last of its box and clicks."""
    rest = [other for other in handles(prompt) if other != handle and not other.part == handle.part == "box"]
    if not (rest or prompt.lasso):
        return None
    return replace(prompt, box=None) if handle.part == "box" else _withClicks(prompt, rest)


def _withClicks(prompt: Prompt, among: list[Handle]) -> Prompt:
    include, exclude = (
        tuple(one.point for one in among if one.part == part) for part in ("include", "exclude")
    )
    return replace(prompt, include=include, exclude=exclude)


def _checked(box: Box, size: tuple[int, int]) -> Box:
    """The part of `box` that is on the frame."""
    x0, y0, x1, y1 = np.clip(box, 0, size * 2).tolist()
    if min(x1 - x0, y1 - y0) < _SHORTEST_SIDE:
        raise EmasamError(_("Hold the mouse button down, and drag around the lesion on the picture."))
    return x0, y0, x1, y1
