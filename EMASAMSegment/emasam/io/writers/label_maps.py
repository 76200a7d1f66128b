"""Label maps, written a frame at a time: PNG masks, and NRRD and NIfTI volumes.

A pixel of a label map has one value. So with several lesions, each also gets a map of its own.
"""

import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from emasam.core.listener import Listener
from emasam.core.video import Video
from emasam.io.readers.volume_headers import RAS_TO_LPS
from emasam.io.references.opening import NUMBERED_BY_INDEX
from emasam.io.writers.nrrd_writer import placement, write_gzip, write_nrrd
from emasam.store.result import Result


def write_pngs(result: Result, video: Video, folder: Path, listener: Listener) -> None:
    lesions, frames = result.job.lesions, result.tracked_frames()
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


def write_nrrd_volume(result: Result, video: Video, path: Path, listener: Listener) -> None:
    info = result.job.video
    sizes, kinds, fields = [info.width, info.height, info.frames], ["domain"] * 3, {}
    if getattr(video, "is_sequence", False):
        sizes, kinds = [*sizes[:2], 1, info.frames], [*kinds, "list"]
        times = [video.seconds(frame) for frame in range(info.frames)] if info.fps else range(info.frames)
        fields = {
            "labels: ": '"" "" "" "time"' if info.fps else '"" "" "" "frame"',
            "units: ": '"" "" "" "s"' if info.fps else '"" "" "" ""',
            "DataNodeClassName:=": "vtkMRMLLabelMapVolumeNode",
            "axis 3 index type:=": "numeric",
            "axis 3 index values:=": " ".join(f"{time:.6f}" for time in times),
        }
    for file, slices in _volumes(result, path, listener):
        write_nrrd(file, sizes, kinds, placement(video, info), slices, fields)


def write_nifti_volume(result: Result, video: Video, path: Path, listener: Listener) -> None:
    from nibabel import Nifti1Header, Nifti2Header

    info = result.job.video
    header: Any = Nifti1Header() if info.frames < 2**15 else Nifti2Header()
    is_sequence = getattr(video, "is_sequence", False)
    header.set_data_dtype(np.uint8)
    header.set_data_shape((info.width, info.height, *[1] * is_sequence, info.frames))
    ijk_to_ras = RAS_TO_LPS @ placement(video, info)
    header.set_qform(ijk_to_ras, "scanner")
    header.set_sform(ijk_to_ras, "scanner")
    header.set_intent("label")
    header.set_xyzt_units("mm", "sec" if is_sequence and info.fps else None)
    header["pixdim"][4] = 1 / (info.fps or 1)
    header.set_data_offset(header.single_vox_offset)
    start = header.binaryblock.ljust(header.single_vox_offset, b"\0")
    for file, slices in _volumes(result, path, listener):
        write_gzip(file, chain([start], slices))


def _volumes(
    result: Result, path: Path, listener: Listener
) -> Iterator[tuple[IO[bytes], Iterator[NDArray[np.uint8]]]]:
    """Each volume's open file and its slices: one for every frame of the clip, blank where not tracked."""
    frames, maps = result.job.video.frames, _maps(result)

    def slices(labels: list[int], done: int) -> Iterator[NDArray[np.uint8]]:
        for frame in range(frames):
            yield label_map(result, frame, labels)
            listener.progress(done + frame + 1, frames * len(maps))

    for number, (name, labels) in enumerate(maps.items()):
        with path.with_name(f"{name}-{path.name}" if name else path.name).open("wb") as file:
            yield file, slices(labels, number * frames)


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
