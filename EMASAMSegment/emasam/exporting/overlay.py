"""The overlay video."""

from fractions import Fraction
from pathlib import Path

import numpy as np
from PIL import Image

from emasam.core.files import replacing
from emasam.core.listener import LOG, Listener
from emasam.core.video import Video
from emasam.exporting.drawing import Drawing, frame_title, write_notes
from emasam.imaging.shown_area import shown_area_of
from emasam.io.writers.current_outlines import CurrentOutlines
from emasam.store.result import Result

_FPS_IF_UNKNOWN = 15
_TICKS_A_SECOND = 90_000


def write_video(current: CurrentOutlines, video: Video, path: Path, listener: Listener) -> None:
    write_overlay(current.result, video, path, listener)


def write_overlay(
    result: Result, video: Video, path: Path | str, listener: Listener = LOG, *, caption: str = ""
) -> None:
    """An MP4 at `path` of `result`'s frames of `video`, each under `caption` and its number."""
    import av

    frames, info, shown = result.tracked_frames(), result.job.video, shown_area_of(result, video)
    height, width = shown.pixels.shape
    # Players need 4:2:0 colour, which needs even sides.
    canvas = np.zeros((height + height % 2, width + width % 2, 3), np.uint8)
    rate = info.fps or _FPS_IF_UNKNOWN
    with replacing(Path(path)) as partial:
        partial.touch()  # so that a folder that is missing or locked is told as for any other file
        # By name, since PyAV prints a traceback when a Python file cannot be written.
        with av.open(f"file:{partial}", "w", "mp4") as container:
            options = {"crf": "20", "preset": "superfast"}
            stream = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
            codec = stream.codec_context
            codec.height, codec.width = canvas.shape[:2]
            codec.pix_fmt, codec.time_base = "yuv420p", Fraction(1, _TICKS_A_SECOND)
            codec.sample_aspect_ratio = Fraction(info.aspect()).limit_denominator(1000)
            tick, start = -1, video.seconds(frames[0]) if frames else None
            for done, frame in enumerate(frames, start=1):
                drawing = Drawing(video.read(frame), shown)
                notes = drawing.lesions(result, frame)
                titles = [(text, "white") for text in (caption, frame_title(info, frame)) if text]
                write_notes(image := Image.fromarray(drawing.pixels), titles + notes)
                canvas[:height, :width] = image
                picture = av.VideoFrame.from_ndarray(canvas, format="rgb24")
                seconds = (frame - frames[0]) / rate if start is None else (video.seconds(frame) or 0) - start
                picture.pts = tick = max(tick + 1, round(seconds * _TICKS_A_SECOND))
                container.mux(stream.encode(picture))
                listener.progress(done, len(frames))
            container.mux(stream.encode())
