"""Folders of images, and TIFF stacks."""

import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from emasam.core.errors import EmasamError
from emasam.core.files import numbers_in_names, reading
from emasam.core.pixels import spread
from emasam.io.readers.file_video import FileVideo

_SIZES_CHECKED_AT_ONCE = 1000  # the others are checked as they are read
_MASK_NAME = re.compile(r"(?<![a-z])(mask|label|seg|segmentation|gt)s?(?![a-z])", re.IGNORECASE)


class ImageFolder(FileVideo):
    def __init__(self, path: Path, files: list[Path]) -> None:
        self._files = files
        with open_image(files[0]) as first:
            super().__init__(path, len(files), *first.size)
        for index in spread(len(files), _SIZES_CHECKED_AT_ONCE):
            with open_image(files[index]) as image:
                self.info.check_frame_size(files[index].name, *image.size)
                if image.format == "TIFF" and getattr(image, "is_animated", False):
                    raise EmasamError(f"{files[index].name} is a stack of frames by itself. Open that file.")
        stem, count = Counter(file.stem for file in files).most_common(1)[0]
        if count > 1:
            raise EmasamError(f"{count} images are called {stem}. Keep one image for each frame in it.")
        masks = [file for file in files if _MASK_NAME.search(file.stem)]
        if 0 < len(masks) < len(files):
            raise EmasamError(f"it holds both frames and masks, such as {masks[0].name}. Move the masks out.")
        self.frame_numbers = numbers_in_names(files)

    def _decode(self, index: int) -> NDArray[Any]:
        with reading(self._files[index]), open_image(self._files[index]) as image:
            return image_pixels(image)


class ImageStack(FileVideo):
    """The pages of a TIFF, or a single picture. With `labels`, a palette's indices stay indices."""

    def __init__(self, path: Path, labels: bool = False) -> None:
        self._labels = labels
        with open_image(path) as image:
            super().__init__(path, getattr(image, "n_frames", 1), *image.size)
            for index in spread(len(self), _SIZES_CHECKED_AT_ONCE):
                image.seek(index)
                self.info.check_frame_size(f"page {index}", *image.size)
        self._image = open_image(path)

    def _decode(self, index: int) -> NDArray[Any]:
        self._image.seek(index)
        return image_pixels(self._image, self._labels)

    def close(self) -> None:
        self._image.close()


def open_image(file: Path) -> Image.Image:
    with reading(file):
        try:
            return Image.open(file)
        except UnidentifiedImageError:
            raise EmasamError("it is not an image, or it is empty or cut short.") from None


def image_pixels(image: Image.Image, labels: bool = False) -> NDArray[Any]:
    plain = image.mode in ("L", "LA", "RGB", "RGBA", "F") or image.mode.startswith("I")
    if plain or (labels and image.mode == "P"):
        return np.asarray(image)
    return np.asarray(image.convert("L" if image.mode == "1" else "RGBA"))
