"""Masks that are images, and the frame that each belongs to."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.core.files import numbers_in_names, reading
from emasam.core.geometry import VideoInfo, are_counters
from emasam.core.masks import Mask
from emasam.io.readers.images import image_pixels, open_image, upright, upright_size
from emasam.io.references.labels import LabelPicker

_LUMA = (0.299, 0.587, 0.114)


def read_mask_image(file: Path, video: VideoInfo | None, picker: LabelPicker) -> Mask:
    with reading(file), open_image(file) as image:
        if video:
            check_size(*upright_size(image), video)
        if image.mode in ("1", "L", "RGB") and image.format != "JPEG" and not picker.wants_black:
            return _cropped_first(upright(image), picker)
        pixels = image_pixels(image, labels=True)
        if image.format == "JPEG":  # it keeps brightness sharper than colour
            grey = pixels if pixels.ndim == 2 else (pixels[..., :3] @ _LUMA).round().astype(np.uint8)
            return picker.mask(grey, is_jpeg=True)
        if image.mode == "P" and not picker.is_by_number:
            colors = np.zeros((256, 3), np.uint8)
            palette = np.reshape(image.getpalette() or (), (-1, 3))
            colors[: len(palette)] = palette
            # An editor that saves with a palette may put black anywhere in it.
            if colors[0].any() and not colors[np.unique(pixels)].any(axis=1).all():
                pixels = colors[pixels]
        return picker.mask(pixels)


def _cropped_first(image: Image.Image, picker: LabelPicker) -> Mask:
    """Copying a whole frame of black into an array takes a third as long as decoding it."""
    if not (box := image.getbbox()):
        return Mask()
    mask = picker.mask(image_pixels(image.crop(box)))
    return Mask(box[0] + mask.x, box[1] + mask.y, mask.pixels) if mask else mask


def check_size(width: int, height: int, video: VideoInfo) -> None:
    if (width, height) != (video.width, video.height):
        raise EmasamError(f"it is {width}×{height}, but the clip is {video.width}×{video.height}.")


def match_frames(files: list[Path], frames: int, frame_numbers: Sequence[int] | None) -> Sequence[int]:
    """The frame of each file."""
    numbers = numbers_in_names(files)
    if numbers is None or frames == len(files) == 1:
        if len(files) != frames:
            raise EmasamError(f"its {len(files)} masks have no numbers to match them to the {frames} frames.")
        return range(frames)
    number, count = Counter(numbers).most_common(1)[0]
    if count > 1:
        raise EmasamError(f"{count} masks have the number {number}. Keep one mask for each frame in it.")
    if frame_numbers is None and len(files) == frames and not are_counters(numbers):
        return range(frames)  # a result does not keep numbers that could be dates
    index_of = {number: index for index, number in enumerate(frame_numbers or ())}
    if len(index_of) == frames and index_of.keys() >= set(numbers):
        return [index_of[number] for number in numbers]
    # Where the frames have numbers of their own, only a full set of masks is surely counted from 0.
    if max(numbers) < frames and (len(numbers) == frames or index_of.keys().isdisjoint(numbers)):
        return numbers
    stray = next(file for file, n in zip(files, numbers, strict=True) if n not in (index_of or range(frames)))
    raise EmasamError(
        f"it is unclear which frame {stray.name} belongs to. "
        f"Number the masks like the frames' own files, or from 0 to {frames - 1}."
    )
