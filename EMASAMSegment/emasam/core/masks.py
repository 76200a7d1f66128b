"""Masks cropped to what they cover, so that ten minutes of them stay small."""

import base64
import struct
import zlib
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from emasam.core.errors import EmasamError

_HEADER = struct.Struct("<4I")  # x, y, width, height


@dataclass(frozen=True, eq=False)
class _Crop:
    """The tightest rectangle around an image's non-zero pixels. False when there are none."""

    _dtype: ClassVar[type]

    x: int = 0
    """The frame's column at which `pixels` start."""
    y: int = 0
    """The frame's row at which they start."""
    pixels: NDArray[Any] = field(default_factory=lambda: np.zeros((0, 0), bool), repr=False)
    """The rectangle's values."""
    _packed: bytes | None = field(default=None, init=False, repr=False)
    """As it was read. Digests cover these bytes, and Slicer's zlib-ng packs differently from zlib."""

    @classmethod
    def from_array(cls, image: ArrayLike, x: int = 0, y: int = 0) -> Self:
        """Crop `image`, whose first pixel lies at column `x` and row `y` of the frame."""
        pixels: NDArray[Any] = np.asarray(image, cls._dtype)
        if pixels.ndim != 2:
            raise ValueError(f"A mask has two dimensions, not {pixels.ndim}.")
        rows = np.flatnonzero(pixels.any(axis=1))
        if not rows.size:
            return cls()
        band = pixels[rows[0] : rows[-1] + 1]
        columns = np.flatnonzero(band.any(axis=0))
        return cls(x + int(columns[0]), y + int(rows[0]), band[:, columns[0] : columns[-1] + 1].copy())

    def to_array(self, height: int, width: int) -> NDArray[Any]:
        """The whole frame, which has `height` rows and `width` columns."""
        return self.within((0, 0, width, height))

    def within(self, box: tuple[int, int, int, int]) -> NDArray[Any]:
        """The part of the frame inside `box`, which is x0, y0, x1, y1."""
        x0, y0, x1, y1 = box
        image: NDArray[Any] = np.zeros((y1 - y0, x1 - x0), self._dtype)
        left, top = max(x0, self.x), max(y0, self.y)
        right, bottom = min(x1, self.box[2]), min(y1, self.box[3])
        if left < right and top < bottom:
            image[top - y0 : bottom - y0, left - x0 : right - x0] = self.pixels[
                top - self.y : bottom - self.y, left - self.x : right - self.x
            ]
        return image

    @property
    def box(self) -> tuple[int, int, int, int]:
        """x0, y0, x1, y1, with exclusive ends."""
        height, width = self.pixels.shape
        return self.x, self.y, self.x + width, self.y + height

    def to_bytes(self) -> bytes:
        if self._packed:
            return self._packed
        height, width = self.pixels.shape
        body = np.packbits(self.pixels) if self._dtype is bool else self.pixels
        return _HEADER.pack(self.x, self.y, width, height) + zlib.compress(body.tobytes())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Raises ValueError if `data` is not what `to_bytes` writes."""
        try:
            x, y, width, height = _HEADER.unpack_from(data)
            body = np.frombuffer(zlib.decompress(data[_HEADER.size :]), np.uint8)
        except (struct.error, zlib.error) as error:
            raise ValueError("the mask is damaged") from error
        if cls._dtype is bool:
            body = np.unpackbits(body)[: width * height].view(bool)
        crop = cls(x, y, body.reshape(height, width))
        object.__setattr__(crop, "_packed", data)
        return crop

    def to_json(self) -> str:
        return base64.b64encode(self.to_bytes()).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls.from_bytes(base64.b64decode(text))

    def __bool__(self) -> bool:
        return bool(self.pixels.size)

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, type(self))
            and self.box == other.box
            and np.array_equal(self.pixels, other.pixels)
        )

    def __hash__(self) -> int:
        return hash(self.box)


@dataclass(frozen=True, eq=False)
class Mask(_Crop):
    """The pixels of one frame that belong to a lesion. `Mask()` is the empty mask."""

    _dtype = bool

    _given_shape: tuple[int, ...] | None = field(default=None, init=False, repr=False)
    """Of the whole frame that `of` was given."""

    @classmethod
    def of(cls, mask: "Mask | ArrayLike") -> "Mask":
        """`mask` as a user gives it: a `Mask`, or a whole frame with one label or with probabilities."""
        if isinstance(mask, Mask):
            return mask
        values = np.asarray(mask)
        if values.ndim != 2 or values.dtype.kind not in "buif":
            raise EmasamError(f"A mask is numbers shaped (height, width), not {values.dtype} {values.shape}.")
        is_soft = values.dtype.kind == "f" and np.nanmax(values, initial=0) <= 1
        if not is_soft and len(labels := np.unique(values[values > 0])) > 1:
            raise EmasamError(f"The mask has {len(labels)} labels. Give one, such as mask == {labels[0]}.")
        cropped = cls.from_array(values > (0.5 if is_soft else 0))
        object.__setattr__(cropped, "_given_shape", values.shape)
        return cropped

    def check_frame_size(self, frame: int, width: int, height: int) -> None:
        """Raise if this mask on `frame` was given as a whole frame that is not `width` by `height`."""
        if self._given_shape not in (None, (height, width)):
            raise EmasamError(
                f"The mask on frame {frame} has the shape {self._given_shape}, but the clip's frames have "
                f"{height} rows and {width} columns."
            )

    @property
    def area(self) -> int:
        """The number of pixels."""
        return int(np.count_nonzero(self.pixels))


class SoftMask(_Crop):
    """Each pixel's probability of belonging to the lesion, from 0 to 255."""

    _dtype = np.uint8


def shared_area(one: Mask, other: Mask) -> int:
    """The number of pixels that `one` and `other` both cover."""
    return int(np.count_nonzero(one.within(other.box) & other.pixels))


def dice(one: Mask, other: Mask) -> float:
    """How well `one` and `other` agree, from 0 to 1. Two empty masks agree fully."""
    return 2 * shared_area(one, other) / (one.area + other.area) if one or other else 1.0
