"""Reference masks and mask prompts: image folders, label volumes, Slicer's segmentations and our results."""

import glob
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.files import VOLUME_SUFFIXES, has_suffix, image_files, numbers_in_names, reading
from emasam.core.masks import Mask
from emasam.core.video import VideoInfo
from emasam.io.readers.images import ImageStack, open_image
from emasam.io.references.label_volumes import open_label_volume
from emasam.io.references.mask_images import check_size, read_mask_image, select
from emasam.store.result import FILE_NAME, Result

NUMBERED_BY_INDEX = "emasam frame"
"""A text entry in the PNG masks that we export, whose names count from 0 whatever the frames are called."""


class Reference(Mapping[int, Mask]):
    """Masks by frame, read on demand. A missing frame is unlabelled; an empty mask means absent."""

    def __init__(self, frames: Sequence[int], read: Callable[[int], Mask]) -> None:
        self._frames = dict.fromkeys(sorted(frames))
        self._read = read

    def __getitem__(self, frame: int) -> Mask:
        if frame not in self._frames:
            raise KeyError(frame)
        return self._read(frame)

    def __contains__(self, frame: object) -> bool:
        return frame in self._frames

    def __iter__(self) -> Iterator[int]:
        return iter(self._frames)

    def __len__(self) -> int:
        return len(self._frames)


def open_reference(
    path: Path | str,
    video_info: VideoInfo,
    label: int | str | None = None,
    frame_numbers: Sequence[int] | None = None,
) -> Reference:
    """`label` is a value in the masks, or a segment's or lesion's name. `frame_numbers` are the video's."""
    path = Path(path)
    if isinstance(label, str) and label.isdecimal():
        label = int(label)
    with reading(path):
        if (path / FILE_NAME).is_file() or path.suffix == Path(FILE_NAME).suffix:
            return _from_result(path, video_info, label)
        if has_suffix(path, (".mrb",)):
            raise EmasamError("only Slicer opens such a bundle. Give the result's folder, or exported masks.")
        if label is None:
            _check_one_lesion(path)
        if has_suffix(path, VOLUME_SUFFIXES):
            frames, read = open_label_volume(path, video_info, label)
            _check_length(frames, video_info)
            reference = Reference(range(frames), read)
        elif isinstance(label, str):
            raise EmasamError(f"its labels are numbers, and none is called {label!r}.")
        elif path.is_dir():
            files = image_files(path / "masks" if (path / "masks").is_dir() else path)
            reference = _from_images(files, video_info, label, frame_numbers)
        elif _is_one_image(path):
            reference = _from_images([path], video_info, label, frame_numbers)
        else:
            stack = ImageStack(path, labels=True)
            check_size(stack.info.width, stack.info.height, video_info)
            _check_length(len(stack), video_info)
            reference = Reference(range(len(stack)), lambda frame: select(stack.stored(frame), label))
        if label is not None and not any(reference.values()):
            raise EmasamError(f"none of its masks has the label {label}.")
        return reference


def read_mask(path: Path | str, video_info: VideoInfo | None, frame: int = 0) -> Mask:
    """A mask prompt: one picture, or `frame` of anything that `open_reference` reads."""
    path = Path(path)
    with reading(path):
        if has_suffix(path, VOLUME_SUFFIXES):
            frames, read = open_label_volume(path, video_info, None)
            if frames == 1:
                return read(0)
        elif not path.is_dir() and path.suffix != Path(FILE_NAME).suffix and _is_one_image(path):
            return read_mask_image(path, video_info)
        if video_info is None:
            raise EmasamError("a mask here must be a single image.")
        reference = open_reference(path, video_info)
        if frame not in reference:
            raise EmasamError(f"it has no mask for frame {frame}.")
        return reference[frame]


def _check_one_lesion(path: Path) -> None:
    """Our export of several lesions has a map for each beside the one of all."""
    maps = [*path.glob("lesion-*/"), *path.parent.glob(f"lesion-*-{glob.escape(path.name)}")]
    if len(maps) > 1:
        labels = ", ".join(sorted(each.name.split("-")[1] for each in maps))
        raise EmasamError(f"choose one of its lesions by label: {labels}.")


def _is_one_image(path: Path) -> bool:
    with open_image(path) as image:
        return not getattr(image, "is_animated", False)


def _from_result(path: Path, video: VideoInfo, label: int | str | None) -> Reference:
    result = Result.load(path)
    check_size(result.job.video.width, result.job.video.height, video)
    _check_length(result.job.video.frames, video)
    lesions = result.job.lesions
    chosen = [number for number, lesion in lesions.items() if label in (None, number, lesion.name)]
    if len(chosen) != 1:
        listed = ", ".join(f"{number} ({lesion.name})" for number, lesion in lesions.items())
        raise EmasamError(f"choose one of its lesions by label: {listed}.")

    def read(frame: int) -> Mask:
        outline = result.outline(frame, chosen[0])
        return outline.mask if outline else Mask()

    return Reference([frame for frame, _, _ in result.timeline(chosen[0])], read)


def _from_images(
    files: list[Path], video: VideoInfo, label: int | None, frame_numbers: Sequence[int] | None
) -> Reference:
    if not files:
        raise EmasamError("there are no mask images in it.")
    with reading(files[0]), open_image(files[0]) as first:
        check_size(*first.size, video)
        if NUMBERED_BY_INDEX in first.info:
            frame_numbers = None
    by_frame = dict(zip(_match(files, video.frames, frame_numbers), files, strict=True))
    return Reference(list(by_frame), lambda frame: read_mask_image(by_frame[frame], video, label))


def _match(files: list[Path], frames: int, frame_numbers: Sequence[int] | None) -> Sequence[int]:
    """The frame of each file."""
    numbers = numbers_in_names(files)
    if numbers is None or frames == len(files) == 1:
        if len(files) != frames:
            raise EmasamError(f"its {len(files)} masks have no numbers to match them to the {frames} frames.")
        return range(frames)
    number, count = Counter(numbers).most_common(1)[0]
    if count > 1:
        raise EmasamError(f"{count} masks have the number {number}. Keep one mask for each frame in it.")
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


def _check_length(frames: int, video: VideoInfo) -> None:
    if frames != video.frames:
        raise EmasamError(f"it has {frames} frames, but the clip has {video.frames}.")
