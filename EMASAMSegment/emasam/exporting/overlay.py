"""Outlines drawn on frames, and the overlay video."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont
from scipy.ndimage import binary_erosion

from emasam.core.files import replacing
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.outlines import State
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame, Video
from emasam.imaging.scan_area import find_shown_area
from emasam.store.result import Result

_FPS_IF_UNKNOWN = 15
_TICKS_A_SECOND = 90_000


def draw(frame: Frame, outlines: Iterable[tuple[Mask, str]], scan_area: Mask | None = None) -> Frame:
    """An RGB copy with each mask's edge in its colour, showing nothing of the screen outside `scan_area`."""
    return _drawn(frame, [(mask, color, False) for mask, color in outlines], scan_area)


def write_overlay(
    result: Result, video: Video, path: Path | str, listener: Listener = LOG, *, caption: str = ""
) -> None:
    """An MP4 of the tracked frames' scan area. Uncertain outlines are dashed, and hidden lesions named."""
    import av

    frames = result.tracked_frames()
    area = result.job.scan_area or find_shown_area(video)
    x0, y0, x1, y1 = area.box if area else (0, 0, video.info.width, video.info.height)
    rate = video.info.fps or _FPS_IF_UNKNOWN
    with replacing(Path(path)) as partial, partial.open("wb") as file, av.open(file, "w", "mp4") as container:
        options = {"crf": "20", "preset": "veryfast"}
        stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
        # Players need 4:2:0 colour, which needs even sides.
        stream.width, stream.height = x1 - x0 + (x1 - x0) % 2, y1 - y0 + (y1 - y0) % 2
        stream.pix_fmt = "yuv420p"
        stream.codec_context.time_base = Fraction(1, _TICKS_A_SECOND)
        aspect = Fraction(getattr(video, "pixel_aspect", 1)).limit_denominator(1000)
        stream.codec_context.sample_aspect_ratio = aspect
        canvas = np.zeros((stream.height, stream.width, 3), np.uint8)
        tick, start = -1, video.seconds(frames[0]) if frames else None
        for done, index in enumerate(frames, start=1):
            canvas[: y1 - y0, : x1 - x0] = _annotated(result, video.read(index), index, area, caption)
            picture = av.VideoFrame.from_ndarray(canvas, format="rgb24")
            seconds = (index - frames[0]) / rate if start is None else (video.seconds(index) or 0) - start
            picture.pts = tick = max(tick + 1, round(seconds * _TICKS_A_SECOND))
            container.mux(stream.encode(picture))
            listener.progress(done, len(frames))
        container.mux(stream.encode())


def _annotated(result: Result, frame: Frame, index: int, area: Mask | None, caption: str) -> Frame:
    edges, notes = [], [(caption, "white")] if caption else []
    for label, lesion in result.job.lesions.items():
        if outline := result.outline(index, label):
            edges.append((outline.mask, lesion.color, outline.state is State.UNCERTAIN))
            if outline.state is not State.VISIBLE:
                notes.append((f"{lesion.name}: {outline.state}", lesion.color))
    picture = _drawn(frame, edges, area)
    if not notes:
        return picture
    image = Image.fromarray(picture)
    size = max(11, image.height // 32)
    pen, font = ImageDraw.Draw(image), ImageFont.load_default(size)
    for line, (text, color) in enumerate(notes):
        pen.text(
            (size / 2, size * (0.4 + 1.3 * line)), text, color, font, stroke_width=1, stroke_fill="black"
        )
    return np.asarray(image)


def _drawn(frame: Frame, edges: list[tuple[Mask, str, bool]], area: Mask | None) -> Frame:
    x0, y0, x1, y1 = area.box if area else (0, 0, frame.shape[1], frame.shape[0])
    shown = frame[y0:y1, x0:x1]
    if area:
        shown = shown * (area.pixels if frame.ndim == 2 else area.pixels[..., None])
    picture = to_rgb(shown)
    thickness = max(1, round(max(picture.shape) / 400))
    for mask, color, dashed in edges:
        if not mask:
            continue
        inner = binary_erosion(mask.pixels, np.ones((3, 3), bool), thickness)
        rows, columns = np.nonzero(mask.pixels & ~inner)
        rows, columns = rows + mask.y - y0, columns + mask.x - x0
        keep = (rows >= 0) & (rows < y1 - y0) & (columns >= 0) & (columns < x1 - x0)
        if dashed:
            keep &= (rows // (4 * thickness) + columns // (4 * thickness)) % 2 == 0
        picture[rows[keep], columns[keep]] = ImageColor.getrgb(color)
    return picture
