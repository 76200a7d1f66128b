"""Outlines and captions drawn on a frame."""

import math
from collections.abc import Iterable, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy import ndimage

from emasam.core.files import one_line
from emasam.core.geometry import VideoInfo
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame
from emasam.imaging.shown_area import cut_out
from emasam.store.result import Result
from emasam.store.tables import OUT_OF_DATE

EXPECTED_COLOR = "#ffffff"

Note = tuple[str, str]
"""A line of text and its colour."""


def draw(frame: Frame, outlines: Iterable[tuple[Mask, str]], shown: Mask | None = None) -> Frame:
    """An RGB copy of `frame` with each mask's edge in its colour, cropped to `shown` and black outside it."""
    drawing = Drawing(frame, shown)
    for mask, color in outlines:
        drawing.edge(mask, color)
    return drawing.pixels


class Drawing:
    """The part of a frame that may be shown, to draw on in the frame's own coordinates.

    drawing = Drawing(video.read(7), shown_area(video))
    notes = drawing.lesions(result, 7)
    Image.fromarray(drawing.pixels)
    """

    def __init__(self, frame: Frame, shown: Mask | None = None, thickness: int | None = None) -> None:
        self.box = shown.box if shown else (0, 0, frame.shape[1], frame.shape[0])
        self.pixels = to_rgb(cut_out(frame, shown) if shown else frame)
        self._thickness = thickness or max(1, round(max(self.pixels.shape) / 400))

    def lesions(self, result: Result, frame: int) -> list[Note]:
        """Draw what `result` has on `frame`, and give a note for each lesion that is not plainly visible."""
        notes = []
        for label, lesion in result.job.lesions.items():
            outline = result.outline(frame, label)
            if outline is None:
                state = "not tracked" if lesion.prompts else None
            elif not result.statuses(label, range(frame, frame + 1))[0].up_to_date:
                state = OUT_OF_DATE
            elif outline.expected:
                self.expected(outline.expected, outline.expected_margin, lesion.color)
                state = f"hidden, expected here ±{_margin(outline, outline.expected, result.job.video)}"
            else:
                self.edge(outline.mask, lesion.color, dash=4 if outline.state is State.UNCERTAIN else 0)
                state = None if outline.state is State.VISIBLE else outline.state
            if state:
                notes.append((f"{lesion.name}: {state}", lesion.color))
        return notes

    def edge(self, mask: Mask, color: str, dash: int = 0) -> None:
        """`dash` is the length of its dashes, in thicknesses of the line. 0 is a solid line."""
        if not mask:
            return
        inner = ndimage.binary_erosion(mask.pixels, np.ones((3, 3), bool), self._thickness)
        rows, columns = self._places(mask.pixels & ~inner, mask.x, mask.y)
        if dash:
            on = (rows // (dash * self._thickness) + columns // (dash * self._thickness)) % 2 == 0
            rows, columns = rows[on], columns[on]
        self.pixels[rows, columns] = ImageColor.getrgb(color)[:3]

    def expected(self, mask: Mask, margin: float, color: str) -> None:
        """Dotted white and black, which no seen outline is, in a hatched band of `margin` pixels."""
        import cv2

        reach = math.ceil(min(margin, max(self.pixels.shape)))
        distances = cv2.distanceTransform((~np.pad(mask.pixels, reach)).view(np.uint8), cv2.DIST_L2, 5)
        rows, columns = self._places((distances > 0) & (distances <= margin), mask.x - reach, mask.y - reach)
        on = (rows + columns) // (2 * self._thickness) % 4 == 0
        hatch = rows[on], columns[on]
        self.pixels[hatch] = 0.4 * self.pixels[hatch] + 0.6 * np.array(ImageColor.getrgb(color)[:3])
        self.edge(mask, "black")
        self.edge(mask, EXPECTED_COLOR, dash=2)

    def _places(self, pixels: NDArray[np.bool_], x: int, y: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The drawing's rows and columns for `pixels`, whose first lies at `x` and `y` of the frame."""
        x0, y0, x1, y1 = self.box
        rows, columns = np.nonzero(pixels)
        rows, columns = rows + y, columns + x
        inside = (rows >= y0) & (rows < y1) & (columns >= x0) & (columns < x1)
        return rows[inside] - y0, columns[inside] - x0


def frame_title(info: VideoInfo, frame: int) -> str:
    """Its number, and its time in the recording."""
    source, seconds = info.source_frame(frame), info.source_seconds(frame)
    title = f"frame {frame}" if source == frame else f"frame {frame} (source {source})"
    return title if seconds is None else f"{title}, {seconds:.2f} s"


def write_notes(image: Image.Image, notes: Sequence[Note]) -> None:
    """In the top left corner of `image`."""
    size, pen = max(13, image.height // 32), ImageDraw.Draw(image)
    for line, (text, color) in enumerate(notes):
        top, width = round(1.3 * size) * line, pen.textlength(one_line(text), font(size))
        pen.rectangle((0, top, width + size / 2, top + round(1.3 * size)), "black")
        pen.text((size / 4, top), one_line(text), color, font(size))


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def _margin(outline: Outline, expected: Mask, info: VideoInfo) -> str:
    spacing = info.spacing(outline.frame, expected.box)
    return (
        f"{outline.expected_margin * max(spacing):.1f} mm" if spacing else f"{outline.expected_margin:.0f} px"
    )
