"""DICOM: a cine in one file, or a folder with a file for each frame."""

import io
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import numbers_in_names, reading
from emasam.core.listener import Listener
from emasam.io.readers.dicom_geometry import DicomGeometry, UncalibratedError
from emasam.io.readers.dicom_header import frame_count, numbers, value
from emasam.io.readers.dicom_pixels import DicomFile, Fragments
from emasam.io.readers.file_video import FileVideo


def open_dicom(path: Path, paths: list[Path], listener: Listener) -> FileVideo:
    files = [file for file in map(_open, paths) if file.has_image]
    if not files:
        raise EmasamError("there are no images in it, or it is cut short.")
    video: FileVideo
    if len(files) == 1 and files[0].is_movie:
        from emasam.io.readers.movies import Movie

        stream = Fragments(files[0].path.open("rb"), files[0].frames[0])
        video = Movie(path, io.BufferedReader(stream), listener)
    else:
        files = _in_order(files)
        video = _Frames(path, files)
    video.dicom_headers = [file.header for file in files]
    video.files = [file.path for file in files]
    geometry = DicomGeometry([file.header for file in files], len(video))
    video.info = geometry.timed(video.info)
    try:
        video.info = geometry.placed(video.info)
    except UncalibratedError as reason:
        video.why_uncalibrated = str(reason)
    return video


class _Frames(FileVideo):
    def __init__(self, path: Path, files: list[DicomFile]) -> None:
        self._files = files
        first = files[0].header
        if len(files) > 1:
            self.frame_numbers = numbers_in_names([file.path for file in files])
        super().__init__(
            path, len(files) if len(files) > 1 else frame_count(first), first.Columns, first.Rows
        )
        for file in files:
            self.info.check_frame_size(file.path.name, file.header.Columns, file.header.Rows)
            with reading(file.path):
                file.frames  # noqa: B018 (refuses a file that is cut short)

    def _decode(self, index: int) -> NDArray[Any]:
        if len(self._files) == 1:
            return self._files[0].decode(index)
        with reading(self._files[index].path):
            return self._files[index].decode(0)


def _open(path: Path) -> DicomFile:
    with reading(path):
        return DicomFile(path)


def _in_order(files: list[DicomFile]) -> list[DicomFile]:
    """By instance number, else as they were: in the natural order of their names."""
    if len(files) == 1:
        return files
    if cine := next((file for file in files if frame_count(file.header) > 1), None):
        raise EmasamError(f"it holds several clips. Open one of them, such as {cine.path.name}.")
    series = {str(value(file.header, "SeriesInstanceUID")) for file in files}
    places = {file: tuple(numbers(file.header, "InstanceNumber", 1)) for file in files}
    # Converters and anonymisers often give every file a series of its own.
    if 1 < len(series) < len(files):
        raise EmasamError(f"it holds {len(series)} DICOM series. Put one in a folder of its own.")
    if () in places.values() or len(set(places.values())) < len(files):
        return files
    return sorted(files, key=places.__getitem__)
