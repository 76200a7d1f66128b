"""Frames as a picture to look at: numbered, with rulers in the clip's own pixels, and with any outlines."""

import math
import zlib
from collections.abc import Iterable, Sequence
from pathlib import Path

from PIL import Image, ImageDraw

from emasam.core.errors import EmasamError
from emasam.core.files import one_line, replacing
from emasam.core.pixels import spread
from emasam.core.video import Video
from emasam.exporting.drawing import Drawing, font, frame_title, write_notes
from emasam.imaging.shown_area import shown_area, shown_area_of
from emasam.store.result import Result

DEFAULT_COUNT = 12
MAX_TILES = 400
TILE_SIDE = 360
_SINGLE_SIDE = 640  # a frame by itself is enlarged to at least this, and never reduced
_TEXT, _LEFT, _TOP, _GAP = 12, 40, 40, 14
_PAPER, _INK = "#202020", "#e0e0e0"
_TICK_STEPS = (5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000)
_SUFFIXES = (".png", ".jpg", ".jpeg", ".pdf", ".tif", ".tiff")


def frames_to_show(video: Video, result: Result | None, count: int = DEFAULT_COUNT) -> list[int]:
    """Up to `count`, evenly over the frames that `result` has tracked, or else over `video`."""
    frames = (result and result.tracked_frames()) or range(len(video))
    return [frames[place] for place in spread(len(frames), count)]


def tiles(
    video: Video,
    result: Result | None,
    frames: Sequence[int],
    side: int | None = TILE_SIDE,
    whole_screen: bool = False,
    name: str = "",
) -> list[Image.Image]:
    """Each of `frames` under `name` and its number, with a longer side of `side` pixels, or at full size."""
    if strays := [frame for frame in frames if not 0 <= frame < len(video)]:
        raise EmasamError(f"There is no frame {strays[0]}. The clip has frames 0 to {len(video) - 1}.")
    if not 0 < len(frames) <= MAX_TILES:
        raise EmasamError(f"A sheet holds from 1 to {MAX_TILES} frames, not {len(frames)}.")
    shown = None if whole_screen else shown_area_of(result, video) if result else shown_area(video)
    info, made = result.job.video if result else video.info, []
    for frame in frames:
        picture = video.read(frame)
        longer = max(shown.pixels.shape if shown else picture.shape[:2])
        zoom = side / longer if side else max(1, _SINGLE_SIDE // longer)
        drawing = Drawing(picture, shown, thickness=math.ceil(1.5 / zoom))
        notes = drawing.lesions(result, frame) if result else []
        image = Image.fromarray(drawing.pixels)
        size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
        write_notes(image := image.resize(size, Image.Resampling.BILINEAR), notes)
        made.append(_with_rulers(image, drawing.box, zoom, f"{name}  {frame_title(info, frame)}".strip()))
    return made


def sheet(rows: Iterable[Sequence[Image.Image]]) -> Image.Image:
    """`rows` of tiles, one under the other."""
    rows = list(rows)
    width = max(tile.width for row in rows for tile in row)
    heights = [max(tile.height for tile in row) for row in rows]
    image = Image.new("RGB", (width * max(map(len, rows)), sum(heights)), _PAPER)
    for number, row in enumerate(rows):
        for column, tile in enumerate(row):
            image.paste(tile, (column * width, sum(heights[:number])))
    return image


def rows_of(
    video: Video, result: Result | None, frames: Sequence[int] | None, whole_screen: bool = False
) -> list[Sequence[Image.Image]]:
    """One frame at full size, or several smaller, with about as many across as down."""
    frames = frames_to_show(video, result) if frames is None else frames
    pictures = tiles(video, result, frames, TILE_SIDE if len(frames) > 1 else None, whole_screen)
    across = math.ceil(math.sqrt(len(pictures)))
    return [pictures[start : start + across] for start in range(0, len(pictures), across)]


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise EmasamError(f"{path}: the picture's name must end in one of {', '.join(_SUFFIXES)}.")


def save_picture(image: Image.Image, path: Path) -> None:
    check_picture_name(path)
    with replacing(path) as partial:
        path.parent.mkdir(parents=True, exist_ok=True)
        image.save(partial, compress_type=zlib.Z_RLE)  # a third larger than by default, and six times faster


def _with_rulers(image: Image.Image, box: tuple[int, int, int, int], zoom: float, title: str) -> Image.Image:
    """`image` shows `box` of the frame, `zoom` times its size."""
    tile = Image.new("RGB", (max(_LEFT + image.width + _GAP, 240), _TOP + image.height + _GAP), _PAPER)
    tile.paste(image, (_LEFT, _TOP))
    pen, (x0, y0, x1, y1) = ImageDraw.Draw(tile), box
    pen.text((_LEFT, 2), one_line(title), "white", font(_TEXT + 1))
    step = next((step for step in _TICK_STEPS if step * zoom >= 40), _TICK_STEPS[-1])
    for column in range(x0 + -x0 % step, x1, step):
        x = _LEFT + round((column - x0) * zoom)
        pen.line([(x, _TOP - 5), (x, _TOP - 1)], _INK)
        pen.text((x, _TOP - 6), str(column), _INK, font(_TEXT), anchor="mb")
    for row in range(y0 + -y0 % step, y1, step):
        y = _TOP + round((row - y0) * zoom)
        pen.line([(_LEFT - 5, y), (_LEFT - 1, y)], _INK)
        pen.text((_LEFT - 7, y), str(row), _INK, font(_TEXT), anchor="rm")
    return tile
