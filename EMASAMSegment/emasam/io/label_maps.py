"""Label maps, written a frame at a time: PNG masks, and NRRD and NIfTI volumes.

A pixel of a label map has one value. So with several lesions, each also gets a map of its own.
"""

import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from emasam.io.overlay import tracked_frames
from emasam.io.references import NUMBERED_BY_INDEX
from emasam.io.result import Result
from emasam.io.video import Video
from emasam.listener import Listener


def write_pngs(result: Result, video: Video, folder: Path, listener: Listener) -> None:
    lesions, frames = result.job.lesions, tracked_frames(result)
    palette = np.zeros((256, 3), np.uint8)
    for label, lesion in lesions.items():
        palette[label] = ImageColor.getrgb(lesion.color)
    maps = {folder / name: labels for name, labels in _maps(result).items()}
    for subfolder in maps:
        subfolder.mkdir()
    for done, frame in enumerate(frames, start=1):
        text = PngInfo()
        text.add_text(NUMBERED_BY_INDEX, str(frame))
        for subfolder, labels in maps.items():
            if len(labels) > 1:
                image = Image.fromarray(label_map(result, frame, labels))
                image.putpalette(palette.tobytes())
            elif result.outline(frame, labels[0]):
                image = Image.fromarray(label_map(result, frame, labels, value=255))
            else:
                continue
            image.save(subfolder / f"{frame:05d}.png", pnginfo=text, compress_type=zlib.Z_RLE)
        listener.progress(done, len(frames))


def label_map(result: Result, frame: int, labels: Sequence[int], value: int = 0) -> NDArray[np.uint8]:
    """Each lesion has its label, or `value`. Where two overlap, the smaller shows."""
    pixels = np.zeros((result.job.video.height, result.job.video.width), np.uint8)
    outlines = [outline for label in labels if (outline := result.outline(frame, label))]
    for outline in sorted(outlines, key=lambda outline: -outline.mask.area):
        x0, y0, x1, y1 = outline.mask.box
        pixels[y0:y1, x0:x1][outline.mask.pixels] = value or outline.label
    return pixels


def _maps(result: Result) -> dict[str, list[int]]:
    """The lesions in each map, by what sets its name apart. Users' names never become file names."""
    labels = list(result.job.lesions)
    return {"": labels} | {f"lesion-{label}": [label] for label in labels if len(labels) > 1}
