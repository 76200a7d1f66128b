"""Time and pixel size from a DICOM header."""

import numpy as np
from pydicom import Dataset

from emasam.core.geometry import Spacing, calibration

_TWO_DIMENSIONAL = 1
_CENTIMETRES = 3
_TISSUE = 1
_AGREEMENT = 0.005
_OVERHANG = 0.05  # scanners often end a region a pixel or a few past the image


class UncalibratedError(Exception):
    """The header states a pixel size that cannot be trusted."""


def spacing_mm(headers: list[Dataset]) -> Spacing | None:
    spacings = [spacing for header in headers for spacing in _region_spacings(header) or [_stated(header)]]
    known = [spacing for spacing in spacings if spacing]
    if not known:
        return None
    if len(known) < len(spacings) or not np.allclose(known, known[0], rtol=_AGREEMENT, atol=0):
        raise UncalibratedError("its regions or frames disagree about the size of a pixel")
    return known[0]


def frame_times(header: Dataset) -> np.ndarray | None:
    """Seconds, where each frame has a time of its own."""
    steps = header.get("FrameTimeVector")
    if not steps or (header.get("FrameTime") and header.get("FrameIncrementPointer") == 0x00181063):
        return None
    steps = np.atleast_1d(np.array(steps, float))
    # The standard begins the vector with a 0, which some scanners leave out.
    if len(steps) == frame_count(header) - 1:
        steps = np.append(0, steps)
    return np.cumsum(steps) / 1000


def frame_rate(header: Dataset) -> float | None:
    if milliseconds := header.get("FrameTime"):
        return 1000 / float(milliseconds)
    return float(header.get("CineRate") or header.get("RecommendedDisplayFrameRate") or 0) or None


def time_of_day(header: Dataset) -> float:
    """Seconds since midnight, or NaN."""
    text = str(header.get("ContentTime") or header.get("AcquisitionTime") or "").replace(":", "")
    try:
        return int(text[:2]) * 3600 + int(text[2:4]) * 60 + float(text[4:])
    except ValueError:
        return np.nan


def frame_count(header: Dataset) -> int:
    return int(header.get("NumberOfFrames") or 1)


def pixel_aspect(header: Dataset) -> float:
    height, width = header.get("PixelAspectRatio") or (1, 1)
    return width / height if width and height else 1.0


def _region_spacings(header: Dataset) -> list[Spacing | None]:
    regions = [
        region
        for region in header.get("SequenceOfUltrasoundRegions") or ()
        if region.get("RegionSpatialFormat") == _TWO_DIMENSIONAL
        and region.get("PhysicalUnitsXDirection") == region.get("PhysicalUnitsYDirection") == _CENTIMETRES
        and region.get("PhysicalDeltaX")
        and region.get("PhysicalDeltaY")
    ]
    # A colour-flow picture may have no region of plain tissue.
    regions = [region for region in regions if region.get("RegionDataType") == _TISSUE] or regions
    for region in regions:
        right, bottom = region.get("RegionLocationMaxX1") or 0, region.get("RegionLocationMaxY1") or 0
        if max(right / header.Columns, bottom / header.Rows) > 1 + _OVERHANG:
            raise UncalibratedError(
                f"its scan region reaches {right},{bottom}, far outside the {header.Columns}×{header.Rows} "
                "image, which was probably resized"
            )
    return [(abs(10 * region.PhysicalDeltaX), abs(10 * region.PhysicalDeltaY)) for region in regions]


def _stated(header: Dataset) -> Spacing | None:
    for groups in header.get("SharedFunctionalGroupsSequence") or ():
        header = (groups.get("PixelMeasuresSequence") or [header])[0]
    height, width = header.get("PixelSpacing") or (0, 0)
    return calibration(width, height)
