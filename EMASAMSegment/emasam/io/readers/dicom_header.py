"""A DICOM header's elements, checked as they are read: pydicom parses each only when it is asked for."""

import math
import struct
import zlib
from typing import Any

from pydicom import Dataset
from pydicom.errors import BytesLengthException, InvalidDicomError
from pydicom.multival import MultiValue
from pydicom.sequence import Sequence

from emasam.core.errors import EmasamError
from emasam.core.files import decoding

PYDICOM_ERRORS = (
    InvalidDicomError,
    BytesLengthException,
    NotImplementedError,
    ValueError,
    OverflowError,
    OSError,
    EOFError,
    struct.error,
    zlib.error,
)
_GREY = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_COLOR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_PARTIAL_422", "YBR_PARTIAL_420", "YBR_ICT", "YBR_RCT")


def value(header: Dataset, name: str) -> Any:
    """None if it is missing."""
    with decoding(*PYDICOM_ERRORS):
        return header.get(name)


def numbers(header: Dataset, name: str, count: int | None = None) -> list[float]:
    """Empty if it is missing. Else there are `count`, if that is given."""
    stated = value(header, name)
    if stated is None or stated == "":
        return []
    try:
        found = [float(each) for each in (stated if isinstance(stated, MultiValue | list) else [stated])]
    except (ValueError, TypeError):
        found = [math.nan]
    if not all(map(math.isfinite, found)) or count not in (None, len(found)):
        raise EmasamError(f"its {name} is not {'a number' if count == 1 else 'a list of numbers'}.")
    return found


def number(header: Dataset, name: str) -> float:
    """0 if it is missing."""
    return next(iter(numbers(header, name, 1)), 0)


def items(header: Dataset, name: str) -> list[Dataset]:
    stated = value(header, name)
    return list(stated) if isinstance(stated, Sequence) else []


def frame_count(header: Dataset) -> int:
    return int(number(header, "NumberOfFrames") or 1)


def check_pixel_module(header: Dataset) -> None:
    """After this, these elements can be read directly."""
    for name in (
        "Rows",
        "Columns",
        "SamplesPerPixel",
        "BitsAllocated",
        "BitsStored",
        "PhotometricInterpretation",
    ):
        stated = value(header, name)
        if not (stated and isinstance(stated, str if name == "PhotometricInterpretation" else int)):
            raise EmasamError(f"it has no {name}: it is damaged or cut short.")
    colors, samples = header.PhotometricInterpretation, header.SamplesPerPixel
    if colors not in {1: _GREY, 3: _COLOR}.get(samples, ()):
        raise EmasamError(
            f"its PhotometricInterpretation, {colors!r} with {samples} samples, cannot be read."
        )
    if header.BitsAllocated not in (8, 12, 16, 32):
        raise EmasamError(f"its BitsAllocated, {header.BitsAllocated}, cannot be read.")
