"""NIfTI files, as nibabel reads them."""

import zlib
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.filebasedimages import ImageFileError
from nibabel.spatialimages import HeaderDataError

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, has_suffix
from emasam.core.geometry import RAS_TO_LPS
from emasam.io.readers.volume_header import SECONDS_PER_UNIT, Stream, VolumeHeader, millimetres, refusal

_COMMENT = 6


def read_nifti(path: Path) -> VolumeHeader:
    with decoding(HeaderDataError, ValueError, KeyError, OSError, EOFError, zlib.error):
        try:
            image: Any = nibabel.load(path)
        except ImageFileError:
            raise EmasamError("it is not a NIfTI file, or it is cut short.") from None
        header, data = image.header, image.dataobj
        length_unit, time_unit = header.get_xyzt_units()
    sizes, dtype = list(data.shape), data.dtype
    kinds = ["space", "space", "space", "list", "channel", "channel", "channel"][: len(sizes)]
    if dtype.names:  # RGB
        sizes, kinds, dtype = [len(dtype.names), *sizes], ["channel", *kinds], np.dtype(np.uint8)
    if dtype.kind not in "uif":
        raise refusal("datatype", dtype)
    step = float(header["pixdim"][4]) * SECONDS_PER_UNIT.get(time_unit, 0)
    is_placed = header["sform_code"] or header["qform_code"]
    matrix = RAS_TO_LPS @ image.affine if is_placed else np.diag([*header["pixdim"][1:4], 1.0])
    matrix[:3] *= millimetres("xyzt_units", length_unit)
    comments = (each.get_content() for each in header.extensions if each.get_code() == _COMMENT)
    return VolumeHeader(
        sizes,
        kinds,
        dtype,
        Stream(path, 0, has_suffix(path, (".gz",)), data.offset),
        matrix,
        step * np.arange(sizes[kinds.index("list")]) if "list" in kinds else (),
        dict(comment.decode(errors="replace").rstrip("\0").partition("=")[::2] for comment in comments),
        (float(data.slope), float(data.inter)),
    )
