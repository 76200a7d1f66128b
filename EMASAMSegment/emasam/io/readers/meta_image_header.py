"""MetaImage files, as ITK reads them."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import SimpleITK
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import DamagedError
from emasam.io.readers.volume_header import Stream, VolumeHeader, millimetres, numbers, placement, refusal


def read_meta_image(path: Path) -> VolumeHeader:
    fields, offset = _fields(path)
    if "DimSize" not in fields or not all(numbers("DimSize", fields["DimSize"].split())):
        raise EmasamError("there are no images in it.")
    reader = SimpleITK.ImageFileReader()
    reader.SetImageIO("MetaImageIO")
    reader.SetFileName(str(path))
    try:
        reader.ReadImageInformation()
    except RuntimeError as error:
        raise DamagedError("ITK refuses its header") from error
    sizes, axes = list(reader.GetSize()), reader.GetDimension()
    steps = np.reshape(reader.GetDirection(), (axes, axes)) * reader.GetSpacing()
    matrix = placement(steps.T[:3], reader.GetOrigin())
    matrix[:3] *= millimetres("DistanceUnits", fields.get("DistanceUnits", ""))
    kinds = ["list" if kind in ("list", "time") else "space" for kind in fields.get("Kinds", "").split()]
    stream = _stream(path, offset, fields)
    dtype = SimpleITK.GetArrayViewFromImage(SimpleITK.Image([1, 1], reader.GetPixelID())).dtype
    if stream and _is_set(fields, "BinaryDataByteOrderMSB", fields.get("ElementByteOrderMSB", "False")):
        dtype = dtype.newbyteorder(">")
    [slope], [intercept] = (
        numbers(name, [fields.get(name, default)])
        for name, default in (
            ("ElementToIntensityFunctionSlope", "1"),
            ("ElementToIntensityFunctionOffset", "0"),
        )
    )
    return VolumeHeader(
        [reader.GetNumberOfComponents(), *sizes],
        ["channel", *(kinds if len(kinds) == axes else ["space"] * axes)],
        dtype,
        stream or partial(_read_whole, reader),
        matrix,
        fields=fields,
        slope_and_intercept=(slope, intercept),
    )


def _fields(path: Path) -> tuple[dict[str, str], int]:
    """And where they end. ITK tells neither that, nor how the pixels are stored."""
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            key, equals, value = file.readline(1 << 20).decode(errors="replace").partition("=")
            if not equals and not key.isspace():
                raise EmasamError("it is not a MetaImage file, or it is cut short.")
            fields[key.strip()] = value.strip()
        return fields, file.tell()


def _stream(path: Path, offset: int, fields: dict[str, str]) -> Stream | None:
    name = fields["ElementDataFile"]
    is_series = name.startswith("LIST") or "%" in name
    if is_series or fields.get("HeaderSize", "0") != "0" or not _is_set(fields, "BinaryData", "True"):
        return None
    if not name.isprintable():
        raise refusal("ElementDataFile", repr(name[:40]))
    if name.upper() != "LOCAL":
        path, offset = path.parent / name, 0
    size = fields.get("CompressedDataSize", "")
    is_packed = _is_set(fields, "CompressedData", "False")
    return Stream(path, offset, is_packed, packed_size=int(size) if size.isdecimal() else None)


def _is_set(fields: dict[str, str], name: str, default: str) -> bool:
    return fields.get(name, default).startswith(("T", "t", "1"))


def _read_whole(reader: SimpleITK.ImageFileReader) -> NDArray[Any]:
    try:
        return SimpleITK.GetArrayFromImage(reader.Execute())
    except RuntimeError as error:
        raise DamagedError("ITK refuses its pixels") from error
