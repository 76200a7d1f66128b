"""Folders of images, and TIFF stacks."""

import re
import struct
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps, ImageSequence, UnidentifiedImageError

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, numbers_in_names, reading
from emasam.core.pixels import spread
from emasam.io.readers.file_video import FileVideo

_SIZES_CHECKED_AT_ONCE = 1000  # the others are checked as they are read
PILLOW_ERRORS = (OSError, SyntaxError, ValueError, EOFError, struct.error, Image.DecompressionBombError)
_TURNED_SIDEWAYS = (5, 6, 7, 8)
_MASK_NAME = re.compile(r"(?<![a-z])(mask|label|seg|segmentation|gt)s?(?![a-z])", re.IGNORECASE)


class ImageFolder(FileVideo):
    def __init__(self, path: Path, files: list[Path]) -> None:
        with open_image(files[0]) as first:
            super().__init__(path, len(files), *upright_size(first))
        for index in spread(len(files), _SIZES_CHECKED_AT_ONCE):
            with open_image(files[index]) as image:
                self.info.check_frame_size(files[index].name, *upright_size(image))
                if image.format == "TIFF" and page_count(image) > 1:
                    raise EmasamError(f"{files[index].name} is a stack of frames by itself. Open that file.")
        stem, count = Counter(file.stem for file in files).most_common(1)[0]
        if count > 1:
            raise EmasamError(f"{count} images are called {stem}. Keep one image for each frame in it.")
        masks = [file for file in files if _MASK_NAME.search(file.stem)]
        if 0 < len(masks) < len(files):
            raise EmasamError(f"it holds both frames and masks, such as {masks[0].name}. Move the masks out.")
        self.files, self.frame_numbers = files, numbers_in_names(files)

    def _decode(self, index: int) -> NDArray[Any]:
        with reading(self.files[index]), open_image(self.files[index]) as image:
            return image_pixels(image)


class ImageStack(FileVideo):
    """The pages of a TIFF, or a single picture. With `labels`, a palette's indices stay indices."""

    def __init__(self, path: Path, labels: bool = False) -> None:
        self._labels = labels
        with open_image(path) as image:
            super().__init__(path, page_count(image), *upright_size(image))
            for index in spread(len(self), _SIZES_CHECKED_AT_ONCE):
                _turn_to(image, index)
                self.info.check_frame_size(f"page {index}", *upright_size(image))
        self._image = open_image(path)

    def _decode(self, index: int) -> NDArray[Any]:
        _turn_to(self._image, index)
        return image_pixels(self._image, self._labels)

    def close(self) -> None:
        self._image.close()


def open_image(file: Path) -> Image.Image:
    with reading(file), decoding(*PILLOW_ERRORS):
        try:
            return Image.open(file)
        except UnidentifiedImageError:
            raise EmasamError("it is not an image, or it is empty or cut short.") from None


def page_count(image: Image.Image) -> int:
    # A TIFF page whose tags are damaged raises the last two.
    with decoding(*PILLOW_ERRORS, TypeError, KeyError):
        return 1 if image.format == "MPO" else sum(1 for _ in ImageSequence.Iterator(image))


def upright_size(image: Image.Image) -> tuple[int, int]:
    """Width and height, as `image_pixels` gives it."""
    return (image.height, image.width) if _orientation(image) in _TURNED_SIDEWAYS else image.size


def upright(image: Image.Image) -> Image.Image:
    """Decoded, and turned as viewers show it."""
    with decoding(*PILLOW_ERRORS):
        image.filename = ""  # type: ignore[attr-defined]  # or Pillow maps a sideways TIFF at the wrong size
        image.load()
        if _orientation(image) != 1:
            return ImageOps.exif_transpose(image) or image
    return image


def image_pixels(image: Image.Image, labels: bool = False) -> NDArray[Any]:
    """Turned as viewers show it. With `labels`, a palette's indices stay indices."""
    image = upright(image)
    plain = image.mode in ("L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I")
    if plain or (labels and image.mode == "P"):
        return np.asarray(image)
    return np.asarray(image.convert("L" if image.mode == "1" else "RGBA"))


def _orientation(image: Image.Image) -> int:
    """Pillow applies a TIFF's by itself. Asking a PNG that has none would decode it."""
    with decoding(*PILLOW_ERRORS):
        return image.getexif().get(ExifTags.Base.Orientation, 1) if "exif" in image.info else 1


def _turn_to(image: Image.Image, page: int) -> None:
    with decoding(*PILLOW_ERRORS):
        image.seek(page)
