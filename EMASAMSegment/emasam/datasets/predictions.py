"""What another program outlined on labelled clips."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError, SeveralLabelsError
from emasam.core.files import VOLUME_SUFFIXES, image_files, reading, visible_files
from emasam.core.lesion_choice import choose_lesion
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.pixels import spread
from emasam.core.video import Video
from emasam.io.readers.images import image_pixels, open_image
from emasam.io.references.labels import LabelPicker
from emasam.io.references.mask_images import check_size, match_frames, read_mask_image
from emasam.io.references.opening import open_reference
from emasam.store.clip_identity import check_clip
from emasam.store.result import FILE_NAME, Result

_MOST_LABELS = 16  # more grey levels than this are probabilities
_SAMPLES = 8

Predictions = Mapping[int, Mask | Outline]


def open_predictions(folder: Path, name: str, video: Video, label: int | str | None = None) -> Predictions:
    """Those in `folder` for the clip called `name`, whose frames are `video`.

    They are a folder of masks, a label volume or a result with the clip's name, or images that are named
    after the clip and the frame. A `/` in the name may be `_`. `label` chooses, where they have several.
    """
    flat = name.replace("/", "_")
    suffixes = ("", *VOLUME_SUFFIXES, ".seg.nrrd", ".tif", ".tiff")
    paths = dict.fromkeys(folder / (stem + suffix) for stem in (name, flat) for suffix in suffixes)
    found = [path for path in paths if path.exists()]
    if len(found) > 1:
        raise EmasamError(
            f"{found[0]} and {found[1].name} could each be the predictions for {name}: keep one."
        )
    if found and (found[0] / FILE_NAME).is_file():
        return _of_result(found[0], video)
    if found:
        images = image_files(found[0]) if found[0].is_dir() else []
    else:
        pattern = re.compile(rf"{re.escape(flat)}[-_]\d+\.(png|jpe?g|bmp|tiff?)", re.IGNORECASE)
        if not (images := [file for file in visible_files(folder) if pattern.fullmatch(file.name)]):
            raise EmasamError(f"{folder} has no predictions for {name}.")
    if images and _are_probabilities(images):
        return _Images(images, video, None)

    def read(label: int | str | None) -> Predictions:
        if found:
            return open_reference(found[0], video.info, label, video.frame_numbers)
        return dict(_Images(images, video, LabelPicker(int(str(label)) if str(label).isdecimal() else label)))

    # A program that was trained on one label of several writes just one.
    try:
        return read(None)
    except SeveralLabelsError:
        if label is None:
            raise
        return read(label)


class _Images(Predictions):
    """Masks as a `picker` finds them, or with none, probabilities from 0 to 255. They are read on demand."""

    def __init__(self, files: list[Path], video: Video, picker: LabelPicker | None) -> None:
        with reading(files[0].parent):
            self._files = dict(zip(match_frames(files, len(video), video.frame_numbers), files, strict=True))
        self._info, self._picker = video.info, picker

    def __getitem__(self, frame: int) -> Mask | Outline:
        file = self._files[frame]
        if self._picker:
            return read_mask_image(file, self._info, self._picker)
        with reading(file), open_image(file) as image:
            levels = np.atleast_3d(image_pixels(image))[..., 0]
            check_size(levels.shape[1], levels.shape[0], self._info)
        mask = Mask.from_array(levels > 127)
        state = State.VISIBLE if mask else State.HIDDEN
        return Outline(1, frame, mask, levels.max() / 255, state, soft=SoftMask.from_array(levels))

    def __iter__(self) -> Iterator[int]:
        return iter(self._files)

    def __len__(self) -> int:
        return len(self._files)


def _are_probabilities(files: list[Path]) -> bool:
    for file in (files[place] for place in spread(len(files), _SAMPLES)):
        with reading(file), open_image(file) as image:
            pixels = image_pixels(image, labels=True)
            if pixels.dtype == np.uint8 and np.count_nonzero(np.bincount(pixels.ravel())) > _MOST_LABELS:
                return True
    return False


def _of_result(folder: Path, video: Video) -> Predictions:
    """A frame that it was prompted on is no prediction."""
    with Result.open(folder) as result:
        check_clip(result, video)
        label = choose_lesion(result.job.lesions, None, f"to keep in {folder}")
        stale = result.out_of_date(label)
        return {o.frame: o for o in result.outlines(label) if not (o.prompted or o.frame in stale)}
