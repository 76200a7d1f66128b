"""Each frame's time, pixel size and place from DICOM headers."""

from dataclasses import replace
from itertools import combinations

import numpy as np
from pydicom import Dataset
from pydicom.valuerep import DT, TM

from emasam.core.geometry import Matrix, Region, VideoInfo, agreed, calibration
from emasam.io.readers.dicom_header import items, number, numbers, value

_TWO_DIMENSIONAL = 1
_CENTIMETRES = 3
_TISSUE = 1
_FRAME_TIME = 0x00181063
_OVERHANG = 0.05  # scanners often end a region a pixel or a few past the image
_DAY = 86_400


class UncalibratedError(Exception):
    """The header states a pixel size that cannot be trusted."""


class DicomGeometry:
    """Of a cine, which has one header, or of a series with one for each frame."""

    def __init__(self, headers: list[Dataset], frames: int) -> None:
        self._headers, self._frames, self._first = headers, frames, headers[0]
        own = items(self._first, "PerFrameFunctionalGroupsSequence") if len(headers) == 1 else []
        self._own_groups = own if len(own) == frames else []

    def timed(self, info: VideoInfo) -> VideoInfo:
        """`info` with the times and the pixels' shape."""
        first = self._first
        milliseconds = number(first, "FrameTime")
        rate = 1000 / milliseconds if milliseconds else number(first, "CineRate")
        rate = rate or number(first, "RecommendedDisplayFrameRate")
        if 0 < rate < np.inf:
            info = replace(info, fps=round(rate, 6), times=None)
        height, width = numbers(first, "PixelAspectRatio", 2) or (0, 0)
        if min(width, height) > 0:
            info = replace(info, pixel_aspect=width / height)
        return info.with_times(self._time_vector() or self._clock_times(has_rate=bool(rate)))

    def placed(self, info: VideoInfo) -> VideoInfo:
        """`info` with the pixels' sizes and the slices' places. Raises UncalibratedError."""
        count = len(self._own_groups or self._headers)
        regions = [self._regions(frame) for frame in range(count)]
        info = info.with_regions(regions * (self._frames // count))
        if not info.is_calibrated or self._frames == 1:
            return info
        poses = [self._pose(frame) for frame in range(count)]
        if len({pose.tobytes() for pose in poses if pose is not None}) > 1:
            return info.with_poses(poses)
        distance = abs(number(self._group(0, "PixelMeasuresSequence"), "SpacingBetweenSlices"))
        return info.with_slice_spacing(distance) if distance not in (0, 1) and not info.fps else info

    def _group(self, frame: int, name: str) -> Dataset:
        """Where the elements of the functional group `name` are. Older files have them at the top."""
        header = self._headers[frame if len(self._headers) > 1 else 0]
        groups = [*self._own_groups[frame : frame + 1], *items(header, "SharedFunctionalGroupsSequence")]
        return next((item for group in groups for item in items(group, name)), header)

    def _time_vector(self) -> list[float]:
        first = self._first
        if number(first, "FrameTime") and value(first, "FrameIncrementPointer") == _FRAME_TIME:
            return []
        steps = numbers(first, "FrameTimeVector")
        # The standard begins the vector with a 0, which some scanners leave out.
        return (np.cumsum([0, *steps][-self._frames :]) / 1000).tolist() if steps else []

    def _clock_times(self, has_rate: bool) -> list[float]:
        if self._own_groups:
            frames = [self._group(frame, "FrameContentSequence") for frame in range(self._frames)]
            names = ["FrameReferenceDateTime", "FrameAcquisitionDateTime"]
        else:
            frames, names = self._headers, ["ContentTime", "AcquisitionTime", "AcquisitionDateTime"]
        for name in names:
            times = np.array([_time_of_day(frame, name) for frame in frames])
            steps = np.diff(times) % _DAY  # a recording may pass midnight
            # A clock of whole seconds cannot time frames that come faster.
            is_coarse = has_rate and not (times % 1).any()
            if len(steps) and ((steps > 0) & (steps < _DAY / 2)).all() and not is_coarse:
                return np.cumsum([0, *steps]).round(6).tolist()
        return []

    def _regions(self, frame: int) -> list[Region]:
        header = self._headers[frame if len(self._headers) > 1 else 0]
        stated = [each for each in items(header, "SequenceOfUltrasoundRegions") if _is_to_scale(each)]
        # A colour-flow picture may have no region of plain tissue.
        stated = [each for each in stated if number(each, "RegionDataType") == _TISSUE] or stated
        if stated:
            regions = [_region(each, header) for each in stated]
            if any(a.box == b.box and not agreed([a, b]) for a, b in combinations(regions, 2)):
                raise UncalibratedError("its regions disagree about the size of a pixel in one place")
            return regions
        height, width = numbers(self._group(frame, "PixelMeasuresSequence"), "PixelSpacing", 2) or (0, 0)
        spacing = calibration(width, height)
        return [Region(spacing)] if spacing else []

    def _pose(self, frame: int) -> Matrix | None:
        """With pixels of 1 mm. An enhanced ultrasound volume has a frame of reference of its own."""
        for group, space in (("", "Patient"), ("Volume", "Volume")):
            position = numbers(
                self._group(frame, f"PlanePosition{group}Sequence"), f"ImagePosition{space}", 3
            )
            axes = numbers(
                self._group(frame, f"PlaneOrientation{group}Sequence"), f"ImageOrientation{space}", 6
            )
            if position and axes:
                pose = np.eye(4)
                pose[:3] = np.column_stack([axes[:3], axes[3:], np.cross(axes[:3], axes[3:]), position])
                return pose
        return None


def _is_to_scale(region: Dataset) -> bool:
    units = number(region, "PhysicalUnitsXDirection"), number(region, "PhysicalUnitsYDirection")
    has_size = number(region, "PhysicalDeltaX") and number(region, "PhysicalDeltaY")
    is_picture = number(region, "RegionSpatialFormat") == _TWO_DIMENSIONAL
    return bool(is_picture and units == (_CENTIMETRES, _CENTIMETRES) and has_size)


def _region(region: Dataset, header: Dataset) -> Region:
    x0, y0, x1, y1 = (
        int(number(region, f"RegionLocation{name}")) for name in ("MinX0", "MinY0", "MaxX1", "MaxY1")
    )
    if max(x1 / header.Columns, y1 / header.Rows) > 1 + _OVERHANG:
        raise UncalibratedError(
            f"its scan region reaches {x1},{y1}, far outside the {header.Columns}×{header.Rows} "
            "image, which was probably resized"
        )
    spacing = abs(10 * number(region, "PhysicalDeltaX")), abs(10 * number(region, "PhysicalDeltaY"))
    return Region(spacing, (x0, y0, x1 + 1, y1 + 1) if x1 and y1 else None)


def _time_of_day(header: Dataset, name: str) -> float:
    """Seconds since midnight, or NaN."""
    text = str(value(header, name) or "").replace(":", "")
    try:
        time = DT(text) if name.endswith("DateTime") else TM(text)
    except ValueError:
        time = None
    if time is None:
        return np.nan
    return time.hour * 3600 + time.minute * 60 + time.second + time.microsecond / 1e6
