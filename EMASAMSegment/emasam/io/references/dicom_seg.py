"""A DICOM segmentation of a clip's frames, as a reference."""

import warnings
from pathlib import Path

import numpy as np
import pydicom

from emasam.core.errors import EmasamError, SeveralLabelsError
from emasam.core.files import decoding
from emasam.core.geometry import VideoInfo
from emasam.core.masks import Mask
from emasam.io.readers.dicom_header import PYDICOM_ERRORS
from emasam.io.references.labels import choices_of
from emasam.io.references.mask_images import check_size
from emasam.io.references.reference import Reference


def open_dicom_seg(path: Path, info: VideoInfo, label: int | str | None) -> Reference:
    """The segment `label` of the file at `path`, by frame of the clip `info`.

    `label` is the segment's name or number, and may be None if there is only one.
    """
    # Warnings about the header may quote the patient's name. pydicom parses a field when it is asked for,
    # and raises AttributeError for one that is missing.
    with (
        warnings.catch_warnings(action="ignore"),
        pydicom.config.disable_value_validation(),
        decoding(*PYDICOM_ERRORS, AttributeError),
    ):
        dataset = pydicom.dcmread(path)
        if dataset.get("SegmentationType") != "BINARY" or dataset.file_meta.TransferSyntaxUID.is_compressed:
            raise EmasamError("it is DICOM, but not an uncompressed binary segmentation.")
        check_size(dataset.Columns, dataset.Rows, info)
        planes = _planes(dataset, _chosen_segment(dataset, label))
        size, data = info.width * info.height, np.frombuffer(dataset.PixelData, np.uint8)
    length = info.origin.length if info.origin else info.frames
    if planes and max(planes) >= length:
        raise EmasamError(f"it outlines frame {max(planes)}, but the clip has {length} frames.")
    if len(data) * 8 < size * len(dataset.PerFrameFunctionalGroupsSequence):
        raise EmasamError("it is cut short.")

    def read(frame: int) -> Mask:
        start, skipped = divmod(planes[info.source_frame(frame)] * size, 8)
        bits = np.unpackbits(data[start : start + size // 8 + 2], bitorder="little")
        return Mask.from_array(bits[skipped : skipped + size].reshape(info.height, info.width))

    return Reference(
        [frame for frame in range(info.frames) if info.source_frame(frame) in planes], read, info.frames
    )


def _chosen_segment(dataset: pydicom.Dataset, label: int | str | None) -> int:
    names = {segment.SegmentNumber: segment.SegmentLabel for segment in dataset.SegmentSequence}
    chosen = [number for number, name in names.items() if label in (None, number, name)]
    if len(chosen) != 1:
        listed = ", ".join(f"{number} ({name})" for number, name in names.items())
        raise SeveralLabelsError(f"choose one of its segments by label: {listed}.", choices_of(names))
    return chosen[0]


def _planes(dataset: pydicom.Dataset, segment: int) -> dict[int, int]:
    """Where each of the source's frames is among the planes."""
    shared, planes = (dataset.get("SharedFunctionalGroupsSequence") or [pydicom.Dataset()])[0], {}
    for plane, groups in enumerate(dataset.PerFrameFunctionalGroupsSequence):
        identity = groups.get("SegmentIdentificationSequence") or shared.SegmentIdentificationSequence
        if identity[0].ReferencedSegmentNumber != segment:
            continue
        found = {element.keyword: element.value for element in groups.iterall()}
        # Ours have the second where each frame is a file of its own.
        number = found.get("ReferencedFrameNumber") or found.get("TemporalPositionIndex")
        if not isinstance(number, int):
            raise EmasamError("its planes do not say which frame each belongs to.")
        planes[number - 1] = plane
    return planes
