"""A DICOM segmentation that refers to the source's frames. It names the patient, as DICOM requires.

highdicom takes several frames only if they have places in space, which a cine's do not. So it builds the
segmentation of a single frame, and the others are added here.
"""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from importlib.util import find_spec
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ImageColor
from pydicom import Dataset, config, uid
from pydicom.tag import Tag

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.files import one_line
from emasam.core.listener import Listener
from emasam.core.outlines import Outline
from emasam.core.video import Video, VideoInfo
from emasam.store.result import Result

_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# These may be empty but must be there, and anonymisers often delete them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex"),
    *("AccessionNumber", "StudyID", "StudyDate", "StudyTime"),
)
_MAX_LABEL_BYTES = 64
_MAX_PIXEL_BYTES = 2**32 - 2
_PIXEL_DATA_HEADER = b"\xe0\x7f\x10\x00OB\0\0"


def check_source(video: Video) -> Sequence[Dataset]:
    """The headers of the clip's files, if a segmentation can refer to them."""
    headers = getattr(video, "dicom_headers", ())
    if not headers:
        raise EmasamError("A DICOM segmentation must refer to DICOM frames, and this clip is not DICOM.")
    if missing := [name for name in _IDENTIFIERS if not all(header.get(name) for header in headers)]:
        raise EmasamError(f"A DICOM segmentation cannot refer to this clip, which has no {missing[0]}.")
    if len({header.SeriesInstanceUID for header in headers}) > 1:
        raise EmasamError("A DICOM segmentation refers to one series, and these frames belong to several.")
    if find_spec("highdicom") is None:
        raise EmasamError(
            "A DICOM segmentation needs highdicom and pydicom 3, which Slicer has from 5.12. "
            "Use that version, or the emasam command."
        )
    return headers


def write_dicom_seg(result: Result, video: Video, path: Path, listener: Listener) -> None:
    """One plane for each lesion and tracked frame, blank where the lesion is hidden."""
    sources, lesions, info = check_source(video), result.job.lesions, result.job.video
    planes = [(n, frame) for n, label in enumerate(lesions, 1) for frame, _, _ in result.timeline(label)]
    size = -(-len(planes) * info.width * info.height // 16) * 2
    if size > _MAX_PIXEL_BYTES:
        raise EmasamError("This result is too long for a DICOM segmentation, whose pixels must fit in 4 GB.")
    # Warnings about the header, and pydicom's log of invalid values, may quote the patient's name.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        segmentation = _of_one_frame(result, sources[0])
        _refer_to(segmentation, sources, planes, is_cine=len(sources) < info.frames)
        del segmentation.PixelData
        segmentation.save_as(path)
    with path.open("ab") as file:
        file.write(_PIXEL_DATA_HEADER + size.to_bytes(4, "little"))
        end = file.tell() + size
        _write_bits(file, (outline for label in lesions for outline in result.outlines(label)), info)
        file.write(bytes(end - file.tell()))


def _of_one_frame(result: Result, header: Dataset) -> Any:
    import highdicom
    from pydicom.sr.codedict import codes

    source = deepcopy(header)
    source.decode()  # from the scanner's character set, since ours is UTF-8
    source.SOPClassUID, source.Modality = uid.UltrasoundImageStorage, "US"
    for keyword in _MAY_BE_EMPTY:
        source.setdefault(keyword, None)
    for keyword in ("NumberOfFrames", "FrameOfReferenceUID", "PixelSpacing"):
        source.pop(keyword, None)
    algorithm = highdicom.AlgorithmIdentificationSequence(
        "emasam", codes.DCM.ArtificialIntelligence, __version__
    )
    segments = [
        highdicom.seg.SegmentDescription(
            number,
            _label(lesion.name) or f"Lesion {label}",
            codes.SCT.MorphologicallyAbnormalStructure,
            codes.SCT.Lesion,
            "SEMIAUTOMATIC",
            algorithm,
            display_color=highdicom.color.CIELabColor.from_rgb(*ImageColor.getrgb(lesion.color)),
        )
        for number, (label, lesion) in enumerate(result.job.lesions.items(), start=1)
    ]
    try:
        return highdicom.seg.Segmentation(
            [source],
            np.ones((1, source.Rows, source.Columns, len(segments)), np.uint8),
            "BINARY",
            segments,
            series_instance_uid=highdicom.UID(),
            series_number=100,
            sop_instance_uid=highdicom.UID(),
            instance_number=1,
            manufacturer="emasam",
            manufacturer_model_name="emasam",
            software_versions=__version__,
            device_serial_number="none",
            series_description="Lesion outlines, for research",
            specific_character_set="ISO_IR 192",
        )
    except (AttributeError, TypeError, ValueError):
        # The library's own message may quote the header.
        raise EmasamError(
            "This clip's patient or study data is not valid for a DICOM segmentation."
        ) from None


def _refer_to(
    segmentation: Any, sources: Sequence[Dataset], planes: list[tuple[int, int]], is_cine: bool
) -> None:
    """Describe each plane by its segment's number and its frame."""
    instances = [
        _item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID)
        for source in sources
    ]
    segmentation.SourceImageSequence = segmentation.ReferencedSeriesSequence[0].ReferencedInstanceSequence = (
        instances
    )
    derivation = segmentation.PerFrameFunctionalGroupsSequence[0].DerivationImageSequence[0]
    purpose = derivation.SourceImageSequence[0].PurposeOfReferenceCodeSequence
    rank = {frame: place for place, frame in enumerate(sorted({frame for _, frame in planes}), start=1)}

    def groups(segment: int, frame: int) -> Dataset:
        source = _item(SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=purpose)
        source.update(instances[0 if is_cine else frame])
        if is_cine:
            source.ReferencedFrameNumber = frame + 1
        return _item(
            DerivationImageSequence=[
                _item(SourceImageSequence=[source], DerivationCodeSequence=derivation.DerivationCodeSequence)
            ],
            FrameContentSequence=[
                _item(TemporalPositionIndex=frame + 1, DimensionIndexValues=[segment, rank[frame]])
            ],
            SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=segment)],
        )

    segmentation.NumberOfFrames = len(planes)
    segmentation.PerFrameFunctionalGroupsSequence = [groups(*plane) for plane in planes]
    segmentation.SharedFunctionalGroupsSequence[0].pop("SegmentIdentificationSequence", None)
    segmentation.SegmentsOverlap = "UNDEFINED" if len(segmentation.SegmentSequence) > 1 else "NO"
    segmentation.DimensionIndexSequence = [
        _item(
            DimensionOrganizationUID=segmentation.DimensionOrganizationSequence[0].DimensionOrganizationUID,
            DimensionIndexPointer=Tag(index),
            FunctionalGroupPointer=Tag(group),
        )
        for index, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("TemporalPositionIndex", "FrameContentSequence"),
        )
    ]


def _write_bits(file: IO[bytes], outlines: Iterable[Outline], info: VideoInfo) -> None:
    """One plane runs on into the next, even within a byte."""
    left_over = np.zeros(0, bool)
    for outline in outlines:
        bits = np.concatenate([left_over, outline.mask.to_array(info.height, info.width).ravel()])
        whole, left_over = np.split(bits, [len(bits) // 8 * 8])
        file.write(np.packbits(whole, bitorder="little").tobytes())
    file.write(np.packbits(left_over, bitorder="little").tobytes())


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item


def _label(name: str) -> str:
    """DICOM allows a short line with no backslash."""
    return one_line(name).replace("\\", "/").encode()[:_MAX_LABEL_BYTES].decode(errors="ignore")
