"""A DICOM segmentation that refers to the source's frames. It names the patient, as DICOM requires.

Not built with highdicom, which takes several frames only if they have places in space, and a cine's do not.
"""

import warnings
from collections.abc import Iterable, Sequence
from copy import deepcopy
from datetime import datetime
from pathlib import Path
from typing import IO, Any

import numpy as np
from PIL import ImageColor
from pydicom import Dataset, config, uid
from pydicom.dataset import FileMetaDataset
from pydicom.tag import Tag

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.files import one_line
from emasam.core.geometry import Spacing, VideoInfo
from emasam.core.listener import Listener
from emasam.core.outlines import Outline
from emasam.core.prompts import Lesion
from emasam.core.video import Video
from emasam.io.writers.current_outlines import CurrentOutlines

_IDENTIFIERS = ("StudyInstanceUID", "SeriesInstanceUID", "SOPInstanceUID", "SOPClassUID")
# These may be empty but must be there, and anonymisers often delete them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "PatientOrientation"),
    *("AccessionNumber", "ReferringPhysicianName", "StudyID", "StudyDate", "StudyTime"),
)
_MAY_BE_MISSING = (
    *("IssuerOfPatientID", "StudyDescription", "PatientAge", "BodyPartExamined"),
    *("PatientIdentityRemoved", "DeidentificationMethod", "DeidentificationMethodCodeSequence"),
    *("LossyImageCompression", "LossyImageCompressionRatio", "LossyImageCompressionMethod"),
)
_MAX_LABEL_BYTES = 64
_MAX_PIXEL_BYTES = 2**32 - 2
_PIXEL_DATA_HEADER = b"\xe0\x7f\x10\x00OB\0\0"

Plane = tuple[int, int]
"""A segment's number, and a frame of the clip."""


def why_no_segmentation(video: Video) -> str | None:
    """None if a segmentation can refer to the files of `video`."""
    headers = video.dicom_headers
    if not headers:
        return "A DICOM segmentation must refer to DICOM frames, and this clip is not DICOM."
    if missing := [name for name in _IDENTIFIERS if not all(header.get(name) for header in headers)]:
        return f"A DICOM segmentation cannot refer to this clip, which has no {missing[0]}."
    if len({header.SeriesInstanceUID for header in headers}) > 1:
        return "A DICOM segmentation refers to one series, and these frames belong to several."
    return None


def write_dicom_seg(current: CurrentOutlines, video: Video, path: Path, listener: Listener) -> None:
    """One plane for each lesion and tracked frame, blank where the lesion is hidden."""
    info, labels = current.info, [label for label in current.lesions if current.frames(label)]
    planes = [(number, frame) for number, label in enumerate(labels, 1) for frame in current.frames(label)]
    size = -(-len(planes) * info.width * info.height // 16) * 2
    if size > _MAX_PIXEL_BYTES:
        raise EmasamError("This result is too long for a DICOM segmentation, whose pixels must fit in 4 GB.")
    # Warnings about the header, and pydicom's log of invalid values, may quote the patient's name.
    with warnings.catch_warnings(action="ignore"), config.disable_value_validation():
        segmentation = _header(video.dicom_headers[0], info)
        segmentation.SegmentSequence = [
            _segment(number, label, current.lesions[label]) for number, label in enumerate(labels, start=1)
        ]
        segmentation.SegmentsOverlap = "UNDEFINED" if len(labels) > 1 else "NO"
        _refer_to(segmentation, video.dicom_headers, info, planes)
        _state_pixel_sizes(segmentation, [info.spacing(frame) for _, frame in planes])
        segmentation.save_as(path)
    with path.open("ab") as file:
        file.write(_PIXEL_DATA_HEADER + size.to_bytes(4, "little"))
        end = file.tell() + size
        outlines = (outline for label in labels for outline in current.outlines(label))
        _write_bits(file, outlines, info, len(planes), listener)
        file.write(bytes(end - file.tell()))


def _header(header: Dataset, info: VideoInfo) -> Dataset:
    """All but the segments and the planes."""
    source, now, instance = deepcopy(header), datetime.now(), uid.generate_uid(None)
    source.decode()  # from the scanner's character set, since ours is UTF-8
    segmentation = _item(
        SpecificCharacterSet="ISO_IR 192",
        SOPClassUID=uid.SegmentationStorage,
        SOPInstanceUID=instance,
        StudyInstanceUID=source.StudyInstanceUID,
        SeriesInstanceUID=uid.generate_uid(None),
        Modality="SEG",
        SeriesNumber=100,
        InstanceNumber=1,
        SeriesDescription="Lesion outlines, for research",
        Manufacturer="emasam",
        ManufacturerModelName="emasam",
        DeviceSerialNumber="none",
        SoftwareVersions=__version__,
        ContentDate=f"{now:%Y%m%d}",
        ContentTime=f"{now:%H%M%S}",
        ContentLabel="LESIONS",
        ContentDescription=None,
        ContentCreatorName=None,
        ImageType=["DERIVED", "PRIMARY"],
        SegmentationType="BINARY",
        SamplesPerPixel=1,
        PhotometricInterpretation="MONOCHROME2",
        PixelRepresentation=0,
        BitsAllocated=1,
        BitsStored=1,
        HighBit=0,
        LossyImageCompression="00",
        Rows=info.height,
        Columns=info.width,
        SharedFunctionalGroupsSequence=[Dataset()],
        **dict.fromkeys(_MAY_BE_EMPTY),
    )
    for keyword in (*_MAY_BE_EMPTY, *_MAY_BE_MISSING):
        if source.get(keyword):
            segmentation.add(source[keyword])
    segmentation.preamble = bytes(128)
    segmentation.file_meta = FileMetaDataset(
        _item(
            FileMetaInformationGroupLength=0,
            FileMetaInformationVersion=b"\0\1",
            MediaStorageSOPClassUID=uid.SegmentationStorage,
            MediaStorageSOPInstanceUID=instance,
            TransferSyntaxUID=uid.ExplicitVRLittleEndian,
            ImplementationClassUID=uid.PYDICOM_IMPLEMENTATION_UID,
        )
    )
    return segmentation


def _segment(number: int, label: int, lesion: Lesion) -> Dataset:
    from skimage.color import rgb2lab

    lab = rgb2lab(np.array(ImageColor.getrgb(lesion.color)[:3], np.uint8))
    # DICOM allows a short line with no backslash.
    name = one_line(lesion.name).replace("\\", "/").encode()[:_MAX_LABEL_BYTES].decode(errors="ignore")
    return _item(
        SegmentNumber=number,
        SegmentLabel=name or f"Lesion {label}",
        SegmentAlgorithmType="SEMIAUTOMATIC",
        SegmentAlgorithmName="emasam",
        SegmentedPropertyCategoryCodeSequence=_code("49755003", "SCT", "Morphologically Abnormal Structure"),
        SegmentedPropertyTypeCodeSequence=_code("52988006", "SCT", "Lesion"),
        RecommendedDisplayCIELabValue=((lab + np.array([0, 128, 128])) / (100, 255, 255) * 0xFFFF)
        .round()
        .clip(0, 0xFFFF)
        .astype(int)
        .tolist(),
    )


def _refer_to(
    segmentation: Dataset, sources: Sequence[Dataset], info: VideoInfo, planes: Sequence[Plane]
) -> None:
    """Describe each plane by its segment's number and its frame in the source."""
    instances = [
        _item(ReferencedSOPClassUID=source.SOPClassUID, ReferencedSOPInstanceUID=source.SOPInstanceUID)
        for source in sources
    ]
    segmentation.ReferencedSeriesSequence = [
        _item(SeriesInstanceUID=sources[0].SeriesInstanceUID, ReferencedInstanceSequence=instances)
    ]
    segmentation.SourceImageSequence = instances
    purpose = _code("121322", "DCM", "Source image for image processing operation")
    derivation = _code("113076", "DCM", "Segmentation")
    is_cine = len(sources) == 1 and (info.origin.length if info.origin else info.frames) > 1

    def groups(segment: int, frame: int) -> Dataset:
        number = info.source_frame(frame)
        source = _item(SpatialLocationsPreserved="YES", PurposeOfReferenceCodeSequence=purpose)
        source.update(instances[0 if is_cine else frame if len(sources) == info.frames else number])
        if is_cine:
            source.ReferencedFrameNumber = number + 1
        return _item(
            DerivationImageSequence=[_item(SourceImageSequence=[source], DerivationCodeSequence=derivation)],
            FrameContentSequence=[
                _item(TemporalPositionIndex=number + 1, DimensionIndexValues=[segment, number + 1])
            ],
            SegmentIdentificationSequence=[_item(ReferencedSegmentNumber=segment)],
        )

    segmentation.NumberOfFrames = len(planes)
    segmentation.PerFrameFunctionalGroupsSequence = [groups(*plane) for plane in planes]
    organisation = uid.generate_uid(None)
    segmentation.DimensionOrganizationSequence = [_item(DimensionOrganizationUID=organisation)]
    segmentation.DimensionIndexSequence = [
        _item(
            DimensionOrganizationUID=organisation,
            DimensionIndexPointer=Tag(index),
            FunctionalGroupPointer=Tag(group),
        )
        for index, group in (
            ("ReferencedSegmentNumber", "SegmentIdentificationSequence"),
            ("TemporalPositionIndex", "FrameContentSequence"),
        )
    ]


def _state_pixel_sizes(segmentation: Dataset, spacings: Sequence[Spacing | None]) -> None:
    """DICOM has one for all planes, one for each, or none."""
    known = [spacing for spacing in spacings if spacing]
    if len(known) < len(spacings):
        return
    shared, own = segmentation.SharedFunctionalGroupsSequence, segmentation.PerFrameFunctionalGroupsSequence
    places = shared if len(set(known)) == 1 else own
    for groups, (width, height) in zip(places, known, strict=False):
        # highdicom reads no pixel size without a thickness, which a frame does not have.
        measures = _item(PixelSpacing=[f"{height:.8g}", f"{width:.8g}"], SliceThickness="1")
        groups.PixelMeasuresSequence = [measures]


def _write_bits(
    file: IO[bytes], outlines: Iterable[Outline], info: VideoInfo, count: int, listener: Listener
) -> None:
    """One plane runs on into the next, even within a byte."""
    left_over = np.zeros(0, bool)
    for done, outline in enumerate(outlines, start=1):
        bits = np.concatenate([left_over, outline.mask.to_array(info.height, info.width).ravel()])
        whole, left_over = np.split(bits, [len(bits) // 8 * 8])
        file.write(np.packbits(whole, bitorder="little").tobytes())
        listener.progress(done, count)
    file.write(np.packbits(left_over, bitorder="little").tobytes())


def _code(value: str, scheme: str, meaning: str) -> list[Dataset]:
    return [_item(CodeValue=value, CodingSchemeDesignator=scheme, CodeMeaning=meaning)]


def _item(**elements: Any) -> Dataset:
    item = Dataset()
    for keyword, value in elements.items():
        setattr(item, keyword, value)
    return item
