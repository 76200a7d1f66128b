"""The headers of NRRD, MetaImage and NIfTI files, in one form."""

import gzip
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import has_suffix

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""And back."""

_META_TYPES = {"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"}
_META_TYPES |= {f"U{name}": code.replace("i", "u") for name, code in _META_TYPES.items()}
_META_TYPES |= {"FLOAT": "f4", "DOUBLE": "f8"}
_SPATIAL_KINDS = ("domain", "space", "none", "???")
_MM_PER_UNIT = {"m": 1000, "meter": 1000, "cm": 10, "um": 0.001, "micron": 0.001}


@dataclass(frozen=True)
class VolumeHeader:
    sizes: list[int]
    """From the axis that runs fastest in the file."""
    kinds: list[str]
    """For each axis: "space", "list" (time, or a segmentation's layers) or "channel"."""
    dtype: np.dtype[Any]
    data_file: Path
    offset: int
    """Where the data, or the stream that it is packed in, starts in `data_file`."""
    packed: bool
    ijk_to_lps: NDArray[np.float64]
    skip: int = 0
    """Bytes before the first pixel, once unpacked."""
    times: list[float] | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    slope_and_intercept: tuple[float, float] = (1, 0)


def read_header(path: Path) -> VolumeHeader:
    if has_suffix(path, (".nrrd", ".nhdr")):
        return _nrrd(path)
    return _meta_image(path) if has_suffix(path, (".mha", ".mhd")) else _nifti(path)


def _nrrd(path: Path) -> VolumeHeader:
    import nrrd
    from nrrd.reader import _determine_datatype

    with path.open("rb") as file:
        fields = nrrd.read_header(line.decode(errors="replace") for line in file)  # it would drop accents
        offset = file.tell()
    if fields["encoding"] not in ("raw", "gz", "gzip"):
        raise EmasamError(f"its encoding is {fields['encoding']}. Save it as raw or gzip.")
    sizes = fields["sizes"].tolist()
    kinds = [
        "space" if kind in _SPATIAL_KINDS else "list" if kind in ("list", "time") else "channel"
        for kind in fields.get("kinds", ["domain"] * len(sizes))
    ]
    spatial = [axis for axis, kind in enumerate(kinds) if kind == "space"][:3]
    directions = fields.get("space directions", np.diag(fields.get("spacings", np.ones(len(sizes)))))
    matrix = _matrix([directions[axis] for axis in spatial], fields.get("space origin", ()))
    matrix[:3] *= _MM_PER_UNIT.get(fields.get("space units", ["mm"])[0], 1)
    if fields.get("space", "").lower() in ("right-anterior-superior", "ras"):
        matrix = RAS_TO_LPS @ matrix
    detached = fields.get("data file", fields.get("datafile"))
    return VolumeHeader(
        sizes,
        kinds,
        _determine_datatype(fields),
        path.parent / detached if detached else path,
        0 if detached else offset,
        fields["encoding"] != "raw",
        matrix,
        max(0, fields.get("byte skip", 0)),
        _plus_times(fields) or _slicer_times(fields),
        fields,
    )


def _meta_image(path: Path) -> VolumeHeader:
    fields: dict[str, str] = {}
    with path.open("rb") as file:
        while "ElementDataFile" not in fields:
            key, equals, value = file.readline(1 << 20).decode(errors="replace").partition("=")
            if not equals and key != "\n":
                raise EmasamError("it is not a MetaImage file, or it is cut short.")
            fields[key.strip()] = value.strip()
        offset = file.tell()

    def numbers(key: str, default: Any) -> NDArray[np.float64]:
        return np.array(fields[key].split() if key in fields else default, float)

    def is_set(key: str) -> bool:
        return fields.get(key, "").lower() == "true"

    sizes = [int(size) for size in fields["DimSize"].split()]
    axes = len(sizes)
    directions = numbers("TransformMatrix", np.eye(axes))
    directions = directions.reshape(axes, axes) if directions.size == axes**2 else np.eye(axes)
    directions *= numbers("ElementSpacing", np.ones(axes))[:axes, None]
    order = ">" if is_set("BinaryDataByteOrderMSB") or is_set("ElementByteOrderMSB") else "<"
    local = fields["ElementDataFile"].upper() == "LOCAL"
    return VolumeHeader(
        [int(fields.get("ElementNumberOfChannels", 1)), *sizes],
        ["channel", *["space"] * axes],
        np.dtype(order + _META_TYPES[fields["ElementType"].removeprefix("MET_").removesuffix("_ARRAY")]),
        path if local else path.parent / fields["ElementDataFile"],
        offset if local else 0,
        is_set("CompressedData"),
        _matrix(list(directions[:3]), numbers("Offset", ())),
        times=_plus_times(fields),
        fields=fields,
    )


def _nifti(path: Path) -> VolumeHeader:
    from nibabel import Nifti1Header, Nifti2Header

    packed = has_suffix(path, (".gz",))
    with gzip.open(path) if packed else path.open("rb") as file:
        start = file.read(Nifti2Header.sizeof_hdr)
    version = next((kind for kind in (Nifti1Header, Nifti2Header) if kind.may_contain_header(start)), None)
    if version is None:
        raise EmasamError("it is not a NIfTI file, or it is cut short.")
    header: Any = version(start[: version.sizeof_hdr], check=False)
    sizes, dtype = list(header.get_data_shape()), header.get_data_dtype()
    kinds = ["space", "space", "space", "list", "channel", "channel", "channel"][: len(sizes)]
    if dtype.names:  # RGB
        sizes, kinds, dtype = [len(dtype.names), *sizes], ["channel", *kinds], np.dtype(np.uint8)
    length_unit, time_unit = header.get_xyzt_units()
    step = float(header["pixdim"][4]) * {"sec": 1, "msec": 1e-3, "usec": 1e-6}.get(time_unit, 0)
    frames = sizes[kinds.index("list")] if "list" in kinds else 0
    placed = header["sform_code"] or header["qform_code"]
    matrix = RAS_TO_LPS @ header.get_best_affine() if placed else np.diag([*header["pixdim"][1:4], 1.0])
    matrix[:3] *= _MM_PER_UNIT.get(length_unit, 1)
    skip = max(header.get_data_offset(), version.single_vox_offset)
    slope, intercept = header.get_slope_inter()
    times, scale = [step * frame for frame in range(frames)], (slope or 1, intercept or 0)
    return VolumeHeader(sizes, kinds, dtype, path, 0, packed, matrix, skip, times, slope_and_intercept=scale)


def _matrix(directions: list[Any], origin: Any) -> NDArray[np.float64]:
    matrix = np.eye(4)
    for column, vector in [*enumerate(directions), (3, origin)]:
        known = [value for value in np.atleast_1d(np.array(vector, float)) if np.isfinite(value)][:3]
        if column == 3 or any(known):
            matrix[:3, column] = np.pad(known, (0, 3 - len(known)))
    return matrix


def _plus_times(fields: Mapping[str, Any]) -> list[float]:
    stamps = [value for key, value in fields.items() if re.fullmatch(r"Seq_Frame\d+_Timestamp", key)]
    return _floats(stamps)


def _slicer_times(fields: Mapping[str, Any]) -> list[float]:
    values = [value for key, value in fields.items() if re.fullmatch(r"axis \d index values", key)]
    return _floats(values[0].split()) if values and "time" in fields.get("labels", ()) else []


def _floats(texts: list[str]) -> list[float]:
    try:
        return [float(text) for text in texts]
    except ValueError:
        return []
