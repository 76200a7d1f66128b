"""Label volumes and Slicer's .seg.nrrd files, as references."""

import re
from collections.abc import Mapping
from itertools import count, takewhile
from pathlib import Path
from typing import Any

import numpy as np

from emasam.core.errors import SeveralLabelsError
from emasam.core.masks import Mask
from emasam.core.video import VideoInfo
from emasam.io.readers.volume_header import numbers
from emasam.io.readers.volumes import Volume
from emasam.io.references.labels import LabelPicker, choices_of
from emasam.io.references.mask_images import check_size
from emasam.io.references.reference import Reference

TRACKED_FRAMES = "emasam_tracked_frames"
"""A field of the label volumes that we export, such as `0:20,25:40`. Their other frames say nothing."""
_OFFSET = "Segmentation_ReferenceImageExtentOffset"


def open_label_volume(path: Path, video: VideoInfo | None, label: int | str | None) -> Reference:
    volume = Volume(path)
    if "Segment0_ID" in volume.header.fields:
        return _open_segmentation(volume, video, label)
    if video:
        check_size(volume.info.width, volume.info.height, video)
    picker = LabelPicker(label)
    return Reference(_labelled(volume), lambda frame: picker.mask(volume.stored(frame)), len(volume))


def _labelled(volume: Volume) -> list[int]:
    frames = range(len(volume))
    text = volume.header.fields.get(TRACKED_FRAMES, f"0:{len(volume)}")
    return [n for start, stop in re.findall(r"(\d+):(\d+)", text) for n in frames[int(start) : int(stop)]]


def _open_segmentation(volume: Volume, video: VideoInfo | None, label: int | str | None) -> Reference:
    fields = volume.header.fields
    size, corner = [volume.info.width, volume.info.height, len(volume)], [0, 0, 0]
    # Slicer may crop the file to its segments, and then notes where that part lies in the image.
    geometry = re.search(
        r"Reference image geometry\|([^|]+)", fields.get("Segmentation_ConversionParameters", "")
    )
    if geometry and _OFFSET in fields:
        whole = np.array(numbers("Reference image geometry", geometry[1].split(";")[17:22:2]), int) + 1
        offset = np.array(numbers(_OFFSET, fields[_OFFSET].split()), int)
        if len(whole) == len(offset) == 3 and (offset >= 0).all() and (offset + size <= whole).all():
            size, corner = whole.tolist(), offset.tolist()
    if video:
        check_size(size[0], size[1], video)
    layer, value = _find_segment(fields, label)

    def read(frame: int) -> Mask:
        if not 0 <= frame - corner[2] < len(volume):
            return Mask()
        return Mask.from_array(
            np.atleast_3d(volume.stored(frame - corner[2]))[..., layer] == value, *corner[:2]
        )

    return Reference(range(size[2]), read, size[2])


def _find_segment(fields: Mapping[str, Any], label: int | str | None) -> tuple[int, int]:
    """The layer and the value of the segment with this name, or in this place counting from 1."""
    places = list(takewhile(lambda number: f"Segment{number}_ID" in fields, count()))
    names = [fields.get(f"Segment{number}_Name", "").replace("\\\\", "\\") for number in places]
    chosen = [number for number in places if label in (None, number + 1, names[number])]
    if len(chosen) != 1:
        listed = ", ".join(f"{number + 1} ({names[number]})" for number in places)
        raise SeveralLabelsError(
            f"choose one of its segments by label: {listed}.", choices_of(dict(enumerate(names, 1)))
        )
    segment = f"Segment{chosen[0]}"
    # Before Slicer 4.11 each segment had a layer to itself.
    return int(fields.get(f"{segment}_Layer", chosen[0])), int(fields.get(f"{segment}_LabelValue", 1))
