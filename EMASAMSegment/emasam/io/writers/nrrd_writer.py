"""NRRD files of labels, written a piece at a time."""

import gzip
from collections.abc import Iterable, Mapping, Sequence
from typing import IO

import numpy as np
from numpy.typing import NDArray

from emasam.core.files import one_line
from emasam.core.geometry import Matrix, Spacing, VideoInfo
from emasam.core.video import Video


def placement(video: Video, info: VideoInfo, spacing: Spacing | None = None) -> Matrix:
    """Column, row and frame to LPS millimetres: as in the source volume, else as Slicer lays out a cine.

    `spacing` is the pixel size of one frame, for a clip that has no single one.
    """
    spacing = spacing or info.spacing_mm
    if video.ijk_to_lps is None:
        matrix = np.diag([1, 1, info.slice_spacing_mm or 1.0, 1])
    else:
        matrix = np.array(video.ijk_to_lps, float)
    lengths = np.linalg.norm(matrix[:3, :2], axis=0)
    if spacing and not np.allclose(spacing, lengths):  # calibrated by hand, or not a volume
        matrix[:3, :2] *= spacing / lengths
    return matrix


def write_nrrd(
    file: IO[bytes],
    sizes: Sequence[int],
    kinds: Sequence[str],
    ijk_to_lps: Matrix,
    pieces: Iterable[NDArray[np.uint8]],
    fields: Mapping[str, str],
) -> None:
    """`kinds` has "domain" three times, and perhaps "list". `fields` end in `: ` or `:=`, as in the file."""
    vectors = ["({},{},{})".format(*column.tolist()) for column in ijk_to_lps[:3].T]
    directions = iter(vectors)
    header = {
        "type: ": "unsigned char",
        "dimension: ": str(len(sizes)),
        "space: ": "left-posterior-superior",
        "sizes: ": " ".join(map(str, sizes)),
        "space directions: ": " ".join("none" if kind == "list" else next(directions) for kind in kinds),
        "kinds: ": " ".join(kinds),
        "encoding: ": "gzip",
        "space origin: ": vectors[3],
        **fields,
    }
    lines = (key + one_line(value).replace("\\", "\\\\") for key, value in header.items())
    file.write("\n".join(["NRRD0004", *lines, "", ""]).encode())
    write_gzip(file, pieces)


def write_gzip(file: IO[bytes], pieces: Iterable[bytes | NDArray[np.uint8]]) -> None:
    with gzip.GzipFile("", "wb", compresslevel=1, fileobj=file, mtime=0) as stream:
        for piece in pieces:
            stream.write(piece if isinstance(piece, bytes) else piece.tobytes())
