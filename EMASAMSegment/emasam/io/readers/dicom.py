"""DICOM: a cine in one file, or a folder with a file for each frame."""

import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.errors import EmasamError
from emasam.core.files import numbers_in_names, reading
from emasam.core.listener import Listener
from emasam.io.readers import dicom_header
from emasam.io.readers.dicom_header import frame_count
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
        video.info = replace(video.info, fps=dicom_header.frame_rate(files[0].header) or video.info.fps)
    else:
        files = _in_order(files)
        video = _Frames(path, files)
    video.dicom_headers = [file.header for file in files]
    try:
        video.info = replace(video.info, spacing_mm=dicom_header.spacing_mm(video.dicom_headers))
    except dicom_header.UncalibratedError as reason:
        video.why_uncalibrated = str(reason)
    return video


class _Frames(FileVideo):
    def __init__(self, path: Path, files: list[DicomFile]) -> None:
        self._files = files
        first = files[0].header
        count, times = frame_count(first), dicom_header.frame_times(first)
        if len(files) > 1:
            count, times = len(files), np.array([dicom_header.time_of_day(file.header) for file in files])
            self.frame_numbers = numbers_in_names([file.path for file in files])
        super().__init__(
            path,
            count,
            first.Columns,
            first.Rows,
            times=times,
            fps=dicom_header.frame_rate(first),
            pixel_aspect=dicom_header.pixel_aspect(first),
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
    series = {file.header.get("SeriesInstanceUID") for file in files}
    numbers = [file.header.get("InstanceNumber") for file in files]
    # Converters and anonymisers often give every file a series of its own.
    if 1 < len(series) < len(files):
        raise EmasamError(f"it holds {len(series)} DICOM series. Put one in a folder of its own.")
    if None in numbers or len(set(numbers)) < len(files):
        return files
    return sorted(files, key=lambda file: file.header.InstanceNumber)
