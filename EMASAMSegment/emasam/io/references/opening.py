"""Reference masks and mask prompts: image folders, label volumes, segmentations and our results."""

import glob
from collections.abc import Sequence
from pathlib import Path

from emasam.core.errors import EmasamError, SeveralLabelsError
from emasam.core.files import IMAGE_SUFFIXES, VOLUME_SUFFIXES, has_suffix, image_files, reading
from emasam.core.geometry import Origin, VideoInfo
from emasam.core.lesion_choice import choose_lesion
from emasam.core.masks import Mask
from emasam.core.pixels import spread
from emasam.io.readers.images import ImageStack, open_image, page_count, upright_size
from emasam.io.readers.opening import is_dicom
from emasam.io.references.label_volumes import open_label_volume
from emasam.io.references.labels import LabelPicker, choices_of
from emasam.io.references.mask_images import check_size, match_frames, read_mask_image
from emasam.io.references.reference import Reference
from emasam.store.result import FILE_NAME, Result

NUMBERED_BY_INDEX = "emasam frame"
"""A text entry in the PNG masks that we export, whose names count from 0 whatever the frames are called."""

_CHECKED_AT_ONCE = 40  # for a second label. The others are checked as they are read.


def open_reference(
    path: Path | str,
    video_info: VideoInfo,
    label: int | str | None = None,
    frame_numbers: Sequence[int] | None = None,
) -> Reference:
    """The masks at `path`, by frame of the clip that `video_info` describes.

    `label` is a value or colour in the masks, a segment's or lesion's name, or "all". It is needed if there
    are several. `frame_numbers` are those of the clip's whole source, as `Video` has them.
    A clip that is a part of its source takes masks of that part, or of the whole.
    """
    path = Path(path)
    label = _as_label(label)
    with reading(path):
        reference = _open(path, video_info, label, frame_numbers)
        if label is None:
            frames = list(reference)
            reference.keep(frames[place] for place in spread(len(frames), _CHECKED_AT_ONCE))
        elif not any(reference.values()):
            raise EmasamError(f"none of its masks has the label {label}.")
        return reference


def read_mask(
    path: Path | str, video_info: VideoInfo | None, frame: int = 0, label: int | str | None = None
) -> Mask:
    """A mask prompt: one picture at `path`, or `frame` of anything that `open_reference` reads.

    `video_info` describes the clip. `label` chooses among several, as it does for a reference.
    """
    path = Path(path)
    label = _as_label(label)
    with reading(path):
        if has_suffix(path, VOLUME_SUFFIXES):
            volume = open_label_volume(path, video_info, label)
            if volume.length == 1:
                return volume.get(0, Mask())
        elif has_suffix(path, (*IMAGE_SUFFIXES, ".gif")) and _is_one_image(path):
            return read_mask_image(path, video_info, LabelPicker(label))
        if video_info is None:
            raise EmasamError("a mask here must be a single image.")
        reference = open_reference(path, video_info, label)
        if frame not in reference:
            raise EmasamError(f"it has no mask for frame {frame}.")
        return reference[frame]


def _as_label(label: int | str | None) -> int | str | None:
    return int(label) if isinstance(label, str) and label.isdecimal() else label


def _open(path: Path, video: VideoInfo, label: int | str | None, numbers: Sequence[int] | None) -> Reference:
    if (path / FILE_NAME).is_file() or path.suffix == Path(FILE_NAME).suffix:
        return _from_result(path, video, label)
    if has_suffix(path, (".mrb",)):
        raise EmasamError("only Slicer opens such a bundle. Give the result's folder, or exported masks.")
    if path.is_file() and is_dicom(path):
        from emasam.io.references.dicom_seg import open_dicom_seg

        return open_dicom_seg(path, video, label)
    if (path / "masks").is_dir():
        path = path / "masks"
    if own_map := _own_map(path, label):
        path, label = own_map, None
    if has_suffix(path, VOLUME_SUFFIXES):
        return _aligned(open_label_volume(path, video, label), video, _origin_of_export(path.parent))
    picker = LabelPicker(label)
    if path.is_dir():
        return _from_images(image_files(path), video, picker, numbers)
    if _is_one_image(path):
        return _from_images([path], video, picker, numbers)
    stack = ImageStack(path, labels=True)
    check_size(stack.info.width, stack.info.height, video)
    return _aligned(
        Reference(range(len(stack)), lambda frame: picker.mask(stack.stored(frame)), len(stack)), video
    )


def _aligned(reference: Reference, video: VideoInfo, origin: Origin | None = None) -> Reference:
    """`reference` numbered like `video`. Either may be a part of one source: `origin` is the reference's."""
    length = video.origin.length if video.origin else video.frames
    if origin and (origin.length, len(origin.frames)) == (length, reference.length):
        theirs = origin.frames
    elif reference.length == length:
        theirs = range(length)
    elif reference.length == video.frames:
        return reference
    else:
        raise EmasamError(f"it has {reference.length} frames, but the clip has {video.frames}.")
    sources = ((frame, video.source_frame(frame)) for frame in range(video.frames))
    places = {frame: theirs.index(source) for frame, source in sources if source in theirs}
    labelled = [frame for frame, place in places.items() if place in reference]
    return Reference(labelled, lambda frame: reference[places[frame]], video.frames)


def _origin_of_export(*folders: Path) -> Origin | None:
    """That of the result which was exported to one of these `folders`."""
    for folder in folders:
        if (folder / FILE_NAME).is_file():
            with Result.open(folder / FILE_NAME) as result:
                return result.job.video.origin
    return None


def _own_map(path: Path, label: int | str | None) -> Path | None:
    """Our export of several lesions has a map for each beside the one of all, where they hide each other."""
    found = [*path.glob("lesion-*/"), *path.parent.glob(f"lesion-*-{glob.escape(path.name)}")]
    maps = {each.name.split("-")[1]: each for each in found}
    if label is None and len(maps) > 1:
        raise SeveralLabelsError(
            f"choose one of its lesions by label: {', '.join(sorted(maps))}.", sorted(maps)
        )
    return maps.get(str(label))


def _is_one_image(path: Path) -> bool:
    with open_image(path) as image:
        return page_count(image) == 1


def _from_result(path: Path, video: VideoInfo, label: int | str | None) -> Reference:
    result = Result.load(path)
    made = result.job.video
    check_size(made.width, made.height, video)
    try:
        chosen = choose_lesion(result.job.lesions, label, "by label")
    except EmasamError as error:
        names = {number: lesion.name for number, lesion in result.job.lesions.items()}
        raise SeveralLabelsError(str(error), choices_of(names)) from None

    def read(frame: int) -> Mask:
        outline = result.outline(frame, chosen)
        return outline.mask if outline else Mask()

    tracked = result.up_to_date(chosen)
    return _aligned(Reference(tracked, read, made.frames), video, made.origin)


def _from_images(
    files: list[Path], video: VideoInfo, picker: LabelPicker, frame_numbers: Sequence[int] | None
) -> Reference:
    if not files:
        raise EmasamError("there are no mask images in it.")
    with reading(files[0]), open_image(files[0]) as first:
        check_size(*upright_size(first), video)
        is_export = NUMBERED_BY_INDEX in first.info
    origin = _origin_of_export(*files[0].parents[1:3]) if is_export else None
    length = len(origin.frames) if origin else video.origin.length if video.origin else video.frames
    if frame_numbers is None and video.counters:
        frame_numbers = video.counters.values.tolist()
    by_frame = dict(
        zip(match_frames(files, length, None if is_export else frame_numbers), files, strict=True)
    )
    reference = Reference(
        list(by_frame), lambda frame: read_mask_image(by_frame[frame], video, picker), length
    )
    return _aligned(reference, video, origin)
