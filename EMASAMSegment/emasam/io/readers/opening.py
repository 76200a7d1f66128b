"""Open any supported file or folder as a `Video`. Each format's library is imported only for that format."""

import reprlib
import warnings
from collections.abc import Mapping, Sized
from contextlib import AbstractContextManager, ExitStack, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import IMAGE_SUFFIXES, VOLUME_SUFFIXES, has_suffix, reading, visible_files
from emasam.core.listener import LOG, Listener
from emasam.core.video import ArrayVideo, GivenSpacing, PixelSize, Video
from emasam.io.readers.file_video import FileVideo
from emasam.io.readers.volumes import Volume

MIN_SIDE = 16

GivenVideo = Video | Path | str | NDArray[Any]
"""A clip as a user gives it: open, by its path, or as its frames."""


def open_video(
    path: Path | str,
    spacing_mm: PixelSize | Mapping[int | None, PixelSize] | None = None,
    listener: Listener = LOG,
    *,
    plus_config: Path | str | None = None,
    slice_spacing_mm: float | None = None,
) -> FileVideo:
    """Open a clip. Its frames are decoded as they are read.

    Args:
        path: A video, DICOM or volume file, or a folder of frames.
        spacing_mm: A pixel's width, or its width and height, in place of what the file says. In a result it
            holds around the first prompt, for as long as the depth and zoom stay the same. If they change,
            give a size for one frame at each depth, such as `{0: 0.1, 120: 0.2}`.
        listener: Hears of anything doubtful in the file.
        plus_config: The PLUS configuration file that calibrates the probe of a tracked recording.
        slice_spacing_mm: The distance from each frame to the next, if they are parallel slices.
    """
    path = Path(path)
    # Libraries warn about headers that bend a standard, and may quote a patient's name as they do.
    with ExitStack() as on_failure:
        with reading(path), warnings.catch_warnings(action="ignore", category=UserWarning):
            video = _open_folder(path, listener) if path.is_dir() else _open_file(path, listener)
            on_failure.callback(video.close)
            if min(video.info.width, video.info.height) < MIN_SIDE:
                raise EmasamError(f"its frames are too small: each side needs at least {MIN_SIDE} pixels.")
            if isinstance(video, Volume):
                video.read_poses(Path(plus_config) if plus_config else None, listener)
            if plus_config and not video.info.poses:
                raise EmasamError("it has no tracker's readings, so a PLUS configuration does not apply.")
        video.info = video.info.with_counters(video.frame_numbers)
        if spacing_mm is not None:
            _give_spacing(video, spacing_mm if isinstance(spacing_mm, Mapping) else {None: spacing_mm})
        elif video.why_uncalibrated:
            listener.notice(
                f"{path} is uncalibrated: {video.why_uncalibrated}. Set the spacing by hand for mm."
            )
        if slice_spacing_mm is not None:
            video.info = video.info.with_slice_spacing(slice_spacing_mm)
        on_failure.pop_all()
    return video


def as_video(video: GivenVideo, listener: Listener = LOG) -> AbstractContextManager[Video]:
    """For `with`, which closes `video` only if it was opened here. `listener` is that of `open_video`."""
    if isinstance(video, str | PathLike):
        return open_video(Path(video), listener=listener)
    if isinstance(video, Video):
        return nullcontext(video)
    if isinstance(video, Sized) and not isinstance(video, Mapping | bytes):
        return nullcontext(ArrayVideo(video))
    raise EmasamError(f"video must be a path, a Video or an array of frames, not {reprlib.repr(video)}.")


def _give_spacing(video: Video, sizes: Mapping[int | None, PixelSize]) -> None:
    video.given_spacing = GivenSpacing(sizes, video.info)
    for frame, size in sizes.items():
        if frame is not None and frame not in range(len(video)):
            raise EmasamError(
                f"A spacing is for frame {frame}, but the clip has frames 0 to {len(video) - 1}."
            )
        video.info = video.info.calibrated(size, None if frame is None else range(frame, frame + 1))


def _open_folder(folder: Path, listener: Listener) -> FileVideo:
    if (folder / "frames").is_dir():
        folder = folder / "frames"
    elif (movie := folder / "frames.mp4").is_file():
        return _open_file(movie, listener)
    images, dicoms = [], []
    for file in visible_files(folder):
        if has_suffix(file, IMAGE_SUFFIXES):
            images.append(file)
        elif is_dicom(file):
            dicoms.append(file)
    if len(images) > len(dicoms):
        from emasam.io.readers.images import ImageFolder

        return ImageFolder(folder, images) if len(images) > 1 else _open_file(images[0], listener)
    if dicoms:
        from emasam.io.readers.dicom import open_dicom

        return open_dicom(folder, dicoms, listener)
    raise EmasamError("there are no images in it. Give a video file, or the folder that holds the frames.")


def _open_file(file: Path, listener: Listener) -> FileVideo:
    if not file.stat().st_size:
        raise EmasamError("the file is empty.")
    if is_dicom(file):
        from emasam.io.readers.dicom import open_dicom

        return open_dicom(file, [file], listener)
    if has_suffix(file, VOLUME_SUFFIXES):
        return Volume(file)
    if has_suffix(file, IMAGE_SUFFIXES):
        from emasam.io.readers.images import ImageStack

        return ImageStack(file)
    from emasam.io.readers.movies import Movie

    return Movie(file, file.open("rb"), listener)


def is_dicom(file: Path) -> bool:
    with file.open("rb") as stream:
        start = stream.read(132)
    # Old files have no preamble, and begin with a low element of group 2 or 8.
    return start[128:] == b"DICM" or (start[:2] in (b"\x02\0", b"\x08\0") and start[3:4] == b"\0")
