"""Labelled stills: a folder with images/ and masks/."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.files import image_files
from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import read_mask


@dataclass(frozen=True)
class Still:
    name: str
    image: Frame
    mask: Mask
    """Empty in normal tissue."""


def read_stills(folder: Path, wanted: Callable[[str], bool] = lambda _: True) -> list[Still]:
    """Each picture in `images/` whose name is `wanted`, with its namesake in `masks/`."""
    if not all((folder / part).is_dir() for part in ("images", "masks")):
        raise EmasamError(f"{folder} needs the folders images/ and masks/.")
    masks, stills = {file.stem.casefold(): file for file in image_files(folder / "masks")}, []
    for file in (file for file in image_files(folder / "images") if wanted(file.stem)):
        if file.stem.casefold() not in masks:
            raise EmasamError(f"{file} has no mask of the same name in {folder / 'masks'}.")
        with open_video(file) as picture:
            mask = read_mask(masks[file.stem.casefold()], picture.info, frame=0)
            stills.append(Still(file.stem, picture.read(0), mask))
    if not any(still.mask for still in stills):
        raise EmasamError(f"{folder} holds no picture whose mask shows a lesion.")
    return stills
