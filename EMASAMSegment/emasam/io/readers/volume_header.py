"""What a NRRD, MetaImage or NIfTI header says, in one form."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emasam.core.errors import EmasamError
from emasam.core.geometry import Matrix

_MM_PER_UNIT = {
    **dict.fromkeys(["", "mm", "millimeter", "millimetre", "unknown", "?"], 1.0),
    **dict.fromkeys(["cm", "centimeter", "centimetre"], 10.0),
    **dict.fromkeys(["m", "meter", "metre"], 1000.0),
    **dict.fromkeys(["um", "µm", "μm", "micron", "micrometer", "micrometre"], 0.001),
}
SECONDS_PER_UNIT = {"s": 1.0, "sec": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "us": 1e-6, "usec": 1e-6}


@dataclass(frozen=True)
class Stream:
    """Pixels that lie in one run of bytes, so that a frame can be read by itself.

    The libraries read a packed file only whole, and a long recording does not fit in memory.
    """

    file: Path
    offset: int
    """Where the pixels, or the stream that they are packed in, start."""
    packed: bool
    skip: int = 0
    """Bytes before the first pixel, once unpacked."""
    packed_size: int | None = None


@dataclass(frozen=True)
class VolumeHeader:
    sizes: list[int]
    """From the axis that runs fastest in the file."""
    kinds: list[str]
    """For each axis: "space", "list" (time, or a segmentation's layers) or "channel"."""
    dtype: np.dtype[Any]
    pixels: Stream | Callable[[], NDArray[Any]]
    """For any other layout, a library's function that reads them all, with the fastest axis last."""
    ijk_to_lps: Matrix
    times: ArrayLike = ()
    fields: Mapping[str, Any] = field(default_factory=dict)
    slope_and_intercept: tuple[float, float] = (1, 0)


def refusal(name: str, value: object) -> EmasamError:
    return EmasamError(f"its header has {name} {value}, which cannot be read.")


def millimetres(name: str, unit: str) -> float:
    """How many make one `unit`, which the field called `name` gives."""
    if (scale := _MM_PER_UNIT.get(unit.lower().removesuffix("s"))) is None:
        raise refusal(name, repr(unit))
    return scale


def numbers(name: str, texts: Iterable[str]) -> list[float]:
    """The values of the field called `name`."""
    try:
        return [float(text) for text in texts]
    except ValueError:
        raise refusal(name, "with something other than numbers") from None


def placement(directions: Iterable[ArrayLike], origin: ArrayLike) -> Matrix:
    """From up to three axes' steps and the first voxel's place. What is missing is a step of 1, or 0."""
    matrix = np.eye(4)
    for column, vector in [*enumerate(directions), (3, origin)]:
        known = [value for value in np.atleast_1d(np.array(vector, float)) if np.isfinite(value)][:3]
        if column == 3 or any(known):
            matrix[:3, column] = np.pad(known, (0, 3 - len(known)))
    return matrix
