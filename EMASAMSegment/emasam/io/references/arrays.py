"""Reference masks that are in memory already."""

import reprlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.io.references.labels import ALL
from emasam.io.references.reference import Reference

GivenMask = Mask | Outline | NDArray[Any]
GivenMasks = Mapping[int, GivenMask] | Sequence[GivenMask] | NDArray[Any]
"""By frame, or one for each frame of the clip."""


def reference_of(masks: GivenMasks, info: VideoInfo, label: int | str | None = None) -> Reference:
    """`masks` of the clip that `info` describes. `label` is a value in those that are arrays, or "all"."""
    if not isinstance(masks, Mapping | Sequence | np.ndarray):
        raise EmasamError(f"reference must be a path, or masks by frame, not {reprlib.repr(masks)}.")
    if not isinstance(masks, Mapping) and len(masks) != info.frames:
        raise EmasamError(
            f"There are {len(masks)} masks for {info.frames} frames. Give some as a dictionary by frame."
        )

    def read(frame: int) -> Mask:
        given = masks[frame]
        if isinstance(given, Outline):
            return given.mask
        if label is not None and not isinstance(given, Mask):
            given = np.greater(given, 0) if label == ALL else np.asarray(given) == label
        mask = Mask.of(given)
        mask.check_frame_size(frame, info.width, info.height)
        return mask

    reference = Reference(list(masks) if isinstance(masks, Mapping) else range(len(masks)), read)
    if label is not None and not any(reference.values()):
        raise EmasamError(f"None of the masks has the label {label!r}.")
    return reference
