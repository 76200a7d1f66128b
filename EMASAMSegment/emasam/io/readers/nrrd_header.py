"""NRRD files, Slicer's sequences among them, as pynrrd reads them."""

import io
import math
import re
import zlib
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import nrrd
import numpy as np
from numpy.typing import ArrayLike, NDArray

from emasam.core.files import decoding
from emasam.core.geometry import Matrix
from emasam.io.readers.volume_header import (
    SECONDS_PER_UNIT,
    Stream,
    VolumeHeader,
    millimetres,
    placement,
    refusal,
)

_PYNRRD_ERRORS = (nrrd.NRRDError, ValueError, KeyError, IndexError, OSError, EOFError, zlib.error)
_KINDS = {
    **dict.fromkeys(["domain", "space", "none", "???", "stub", "scalar"], "space"),
    **dict.fromkeys(["list", "time"], "list"),
    **dict.fromkeys(["vector", "covariant-vector", "2-vector", "3-vector", "4-vector"], "channel"),
    **dict.fromkeys(["3-color", "4-color", "rgb-color", "rgba-color"], "channel"),
}
_SIGNS_TO_LPS = {
    **dict.fromkeys(["right-anterior-superior", "ras", "rast"], (-1, -1, 1)),
    **dict.fromkeys(["left-anterior-superior", "las", "last"], (1, -1, 1)),
    **dict.fromkeys(["left-posterior-superior", "lps", "lpst"], (1, 1, 1)),
    **dict.fromkeys(["", "scanner-xyz", "3d-right-handed", "3d-left-handed"], (1, 1, 1)),
}
_PACKED = ("gz", "gzip")
# The format lets these be written without their spaces.
_SPELLINGS = {
    name.replace(" ", ""): name for name in ("data file", "byte skip", "line skip", "axis mins", "axis maxs")
}


def read_nrrd(path: Path) -> VolumeHeader:
    with path.open("rb") as file, decoding(*_PYNRRD_ERRORS):
        fields = nrrd.read_header(line.decode(errors="replace") for line in file)  # it would drop accents
        offset = file.tell()
    fields = {_SPELLINGS.get(name, name): value for name, value in fields.items()}
    for name in ("sizes", "type", "encoding"):
        if name not in fields:
            raise refusal("no", name)
    sizes = fields["sizes"].tolist()
    for name in ("kinds", "spacings", "space directions", "units", "labels", "axis mins", "axis maxs"):
        if len(fields.get(name, sizes)) != len(sizes):
            raise refusal(name, f"for {len(fields[name])} of {len(sizes)} axes")
    kinds, dtype = _kinds(fields), _dtype(fields)
    pixels = _stream(path, offset, fields, math.prod(sizes) * dtype.itemsize)
    return VolumeHeader(
        sizes,
        kinds,
        dtype,
        pixels or partial(_read_whole, path, offset, fields),
        _ijk_to_lps(fields, [axis for axis, kind in enumerate(kinds) if kind == "space"][:3]),
        next((_times(fields, axis) for axis, kind in enumerate(kinds) if kind == "list"), ()),
        fields,
    )


def _kinds(fields: Mapping[str, Any]) -> list[str]:
    kinds = []
    for axis in range(len(fields["sizes"])):
        stated = _of_axis(fields, "kinds", axis, "domain")
        if (kind := _KINDS.get(stated.lower())) is None:
            raise refusal("kinds", repr(stated))
        step = np.array(_of_axis(fields, "space directions", axis, [1]), float, ndmin=1)[:3]
        is_time = _of_axis(fields, "units", axis, "") in SECONDS_PER_UNIT
        if kind == "space" and (is_time or not np.nan_to_num(step).any()):
            kind = "channel" if axis == 0 and not is_time else "list"
        kinds.append(kind)
    return kinds


def _dtype(fields: Mapping[str, Any]) -> np.dtype[Any]:
    """pynrrd tells it only by reading, so it is given an image with no pixels."""
    empty = {"dimension": 1, "sizes": np.array([0]), "encoding": "gzip"}
    stated = {name: fields[name] for name in ("type", "endian") if name in fields}
    if fields["encoding"].lower() in ("ascii", "text", "txt"):
        stated["endian"] = "little"
    try:
        return nrrd.read_data(empty | stated, io.BytesIO()).dtype
    except (nrrd.NRRDError, KeyError, ValueError):
        raise refusal("type", f"{fields['type']!r} and endian {fields.get('endian')!r}") from None


def _stream(path: Path, offset: int, fields: Mapping[str, Any], size: int) -> Stream | None:
    encoding, skip = fields["encoding"], fields.get("byte skip", 0)
    if detached := fields.get("data file"):
        if re.match(r"LIST\b|\S*%\d*d\S* ", detached):
            raise refusal("data file", "as a series of files")
        path, offset = path.parent / detached, 0
    if skip < -1 or (skip == -1 and encoding != "raw"):
        raise refusal("byte skip", f"{skip} with encoding {encoding}")
    if encoding != "raw" and encoding not in _PACKED:
        return None
    with path.open("rb") as file:
        file.seek(offset)
        for _ in zip(range(fields.get("line skip", 0)), file, strict=False):
            pass
        offset = file.tell()
    if skip == -1:  # the pixels end where the file does
        return Stream(path, max(offset, path.stat().st_size - size), False)
    return Stream(path, offset, encoding in _PACKED, skip)


def _read_whole(path: Path, offset: int, fields: Mapping[str, Any]) -> NDArray[Any]:
    if fields["encoding"] not in ("ascii", "ASCII", "text", "txt", "bzip2", "bz2"):
        raise refusal("encoding", repr(fields["encoding"]))
    with path.open("rb") as file, decoding(*_PYNRRD_ERRORS):
        file.seek(offset)
        return nrrd.read_data(dict(fields), file, str(path), index_order="C")


def _ijk_to_lps(fields: Mapping[str, Any], axes: list[int]) -> Matrix:
    space = fields.get("space", "")
    if (signs := _SIGNS_TO_LPS.get(space.lower().removesuffix("-time"))) is None:
        raise refusal("space", repr(space))
    if "space directions" in fields:
        matrix = placement(
            [fields["space directions"][axis] for axis in axes], fields.get("space origin", ())
        )
        units = [millimetres("space units", unit) for unit in fields.get("space units", ())[:3]]
        matrix[: len(units)] *= np.array(units)[:, None]
    else:
        units = [millimetres("units", _of_axis(fields, "units", axis, "")) for axis in axes]
        steps = np.multiply([_step(fields, axis) for axis in axes], units)
        matrix = placement(np.diag(np.nan_to_num(steps)), fields.get("space origin", ()))
    matrix[:3] *= np.array(signs)[:, None]
    return matrix


def _times(fields: Mapping[str, Any], axis: int) -> ArrayLike:
    is_time = "time" in (_of_axis(fields, "labels", axis, ""), _of_axis(fields, "kinds", axis, ""))
    direction = np.array(_of_axis(fields, "space directions", axis, ()), float, ndmin=1)
    unit, step = _of_axis(fields, "units", axis, ""), _step(fields, axis)
    if len(direction) == 4 and np.isfinite(direction[3]):  # a space that has time
        unit, step = _of_axis(fields, "space units", 3, ""), direction[3]
    # Slicer leaves a colour axis out when it counts them.
    if values := fields.get(f"axis {axis} index values") or fields.get(f"axis {axis - 1} index values"):
        try:
            return np.array(values.split(), float) * SECONDS_PER_UNIT[unit or ("s" if is_time else "")]
        except (ValueError, KeyError):  # Slicer's index may be any text, or count frames
            return ()
    return np.arange(fields["sizes"][axis]) * step * SECONDS_PER_UNIT.get(unit, np.nan)


def _step(fields: Mapping[str, Any], axis: int) -> float:
    """NaN if the header gives none."""
    low, high, step = (
        _of_axis(fields, name, axis, np.nan) for name in ("axis mins", "axis maxs", "spacings")
    )
    centering = _of_axis(fields, "centerings", axis, _of_axis(fields, "centers", axis, ""))
    steps = fields["sizes"][axis] - (centering == "node")
    return step if np.isfinite(step) else (high - low) / max(1, steps)


def _of_axis(fields: Mapping[str, Any], name: str, axis: int, default: Any) -> Any:
    values = fields.get(name, ())
    values = values.split() if isinstance(values, str) else values
    return values[axis] if axis < len(values) else default
