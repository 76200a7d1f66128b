"""Label maps, written a frame at a time: PNG masks, and NRRD and NIfTI volumes.

A pixel of a label map has one value. So with several lesions, each also gets a map of its own.
"""

import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from io import BytesIO
from itertools import chain
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor
from PIL.PngImagePlugin import PngInfo

from emasam.core.geometry import RAS_TO_LPS
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.stretches import stretches
from emasam.core.video import Video
from emasam.io.references.label_volumes import TRACKED_FRAMES
from emasam.io.references.opening import NUMBERED_BY_INDEX
from emasam.io.writers.current_outlines import CurrentOutlines
from emasam.io.writers.nrrd_writer import placement, write_gzip, write_nrrd

Labels = NDArray[np.uint8]


def write_pngs(current: CurrentOutlines, folder: Path, listener: Listener) -> None:
    _write_pngs(current, folder, listener, lambda outline: outline.mask)


def write_expected_pngs(current: CurrentOutlines, folder: Path, listener: Listener) -> None:
    """Only for the frames that have an expected outline."""
    _write_pngs(current, folder, listener, lambda outline: outline.expected or None)


def _write_pngs(
    current: CurrentOutlines, folder: Path, listener: Listener, mask_of: Callable[[Outline], Mask | None]
) -> None:
    frames, size = current.frames(), current.info.shape[1:]
    palette = np.zeros((256, 3), np.uint8)
    for label, lesion in current.lesions.items():
        palette[label] = ImageColor.getrgb(lesion.color)
    maps = {folder / name: labels for name, labels in _maps(current).items()}
    for subfolder in maps:
        subfolder.mkdir()
    for done, frame in enumerate(frames, start=1):
        text = PngInfo()
        text.add_text(NUMBERED_BY_INDEX, str(frame))
        outlines = filter(None, (current.outline(frame, label) for label in current.lesions))
        masks = {outline.label: mask for outline in outlines if (mask := mask_of(outline)) is not None}
        for subfolder, labels in maps.items():
            painted = [
                (label if len(labels) > 1 else 255, masks[label]) for label in labels if label in masks
            ]
            if painted:
                image = Image.fromarray(label_map(painted, *size))
                if len(labels) > 1:
                    image.putpalette(palette.tobytes())
                image.save(subfolder / f"{frame:05d}.png", pnginfo=text, compress_type=zlib.Z_RLE)
        listener.progress(done, len(frames))


def write_nrrd_volume(current: CurrentOutlines, video: Video, path: Path, listener: Listener) -> None:
    info = current.info
    sizes, kinds, fields = [info.width, info.height, info.frames], ["domain"] * 3, {}
    if video.is_sequence:
        sizes, kinds = [*sizes[:2], 1, info.frames], [*kinds, "list"]
        times = [video.seconds(frame) for frame in range(info.frames)] if info.fps else range(info.frames)
        fields = {
            "labels: ": '"" "" "" "time"' if info.fps else '"" "" "" "frame"',
            "units: ": '"" "" "" "s"' if info.fps else '"" "" "" ""',
            "DataNodeClassName:=": "vtkMRMLLabelMapVolumeNode",
            "axis 3 index type:=": "numeric",
            "axis 3 index values:=": " ".join(f"{time:.6f}" for time in times),
        }

    def write(file: IO[bytes], slices: Iterator[Labels], tracked: str) -> None:
        write_nrrd(
            file, sizes, kinds, placement(video, info), slices, fields | {f"{TRACKED_FRAMES}:=": tracked}
        )

    _write_volumes(current, path, listener, write)


def write_nifti_volume(current: CurrentOutlines, video: Video, path: Path, listener: Listener) -> None:
    from nibabel import Nifti1Header, Nifti2Header
    from nibabel.nifti1 import Nifti1Extension

    info = current.info

    def write(file: IO[bytes], slices: Iterator[Labels], tracked: str) -> None:
        header: Any = Nifti1Header() if info.frames < 2**15 else Nifti2Header()
        header.set_data_dtype(np.uint8)
        header.set_data_shape((info.width, info.height, *[1] * video.is_sequence, info.frames))
        ijk_to_ras = RAS_TO_LPS @ placement(video, info)
        header.set_qform(ijk_to_ras, "scanner")
        header.set_sform(ijk_to_ras, "scanner")
        header.set_intent("label")
        header.set_xyzt_units("mm", "sec" if video.is_sequence and info.fps else None)
        header["pixdim"][4] = 1 / (info.fps or 1)
        header.extensions.append(Nifti1Extension("comment", f"{TRACKED_FRAMES}={tracked}".encode()))
        header.write_to(start := BytesIO())
        write_gzip(file, chain([start.getvalue()], slices))

    _write_volumes(current, path, listener, write)


def _write_volumes(
    current: CurrentOutlines,
    path: Path,
    listener: Listener,
    write: Callable[[IO[bytes], Iterator[Labels], str], None],
) -> None:
    """Give `write` each volume's file, a slice for every frame of the clip, and the list of tracked ones."""
    (frames, height, width), maps = current.info.shape, _maps(current)

    def slices(labels: list[int], done: int) -> Iterator[Labels]:
        for frame in range(frames):
            outlines = filter(None, (current.outline(frame, label) for label in labels))
            yield label_map([(outline.label, outline.mask) for outline in outlines], height, width)
            listener.progress(done + frame + 1, frames * len(maps))

    for number, (name, labels) in enumerate(maps.items()):
        tracked = ",".join(f"{run.start}:{run.stop}" for run in stretches(current.frames_of_all(labels)))
        with path.with_name(f"{name}-{path.name}" if name else path.name).open("wb") as file:
            write(file, slices(labels, number * frames), tracked)


def label_map(masks: Iterable[tuple[int, Mask]], height: int, width: int) -> Labels:
    """Each of `masks` painted with its value. Where two overlap, the smaller shows."""
    pixels = np.zeros((height, width), np.uint8)
    for value, mask in sorted(masks, key=lambda pair: -pair[1].area):
        x0, y0, x1, y1 = mask.box
        pixels[y0:y1, x0:x1][mask.pixels] = value
    return pixels


def _maps(current: CurrentOutlines) -> Mapping[str, list[int]]:
    """The lesions in each map, by what sets its name apart. Users' names never become file names."""
    labels = list(current.lesions)
    return {"": labels} | {f"lesion-{label}": [label] for label in labels if len(labels) > 1}
