"""A clip's geometry: each frame's pixel size, time, number in the source file and pose, where known."""

import base64
import io
import math
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from emasam.core.errors import EmasamError

Spacing = tuple[float, float]
"""A pixel's width and height in millimetres."""
Box = tuple[int, int, int, int]
"""x0, y0, x1, y1, with exclusive ends."""
Matrix = NDArray[np.floating[Any]]

RAS_TO_LPS = np.diag([-1.0, -1.0, 1.0, 1.0])
"""And back."""

_SPACING_LIMITS_MM = (0.0001, 100.0)
_ROUNDED_SECONDS = 1e-4
_AGREEMENT = 0.005
_LEAST_FRAME_TIME_MS = 10
_LEAST_DATE = 10_000  # 010100 is 1 January 2000


class PerFrame:
    """Numbers for each frame, which cannot be changed and are small as JSON."""

    def __init__(self, values: ArrayLike, dtype: DTypeLike = np.float64) -> None:
        self.values: NDArray[Any] = np.array(values, dtype, order="C")
        self.values.flags.writeable = False

    @cached_property
    def text(self) -> str:
        file = io.BytesIO()
        np.save(file, self.values)
        return base64.b64encode(zlib.compress(file.getvalue())).decode()

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Raises ValueError if `text` is damaged."""
        try:
            values = np.load(io.BytesIO(zlib.decompress(base64.b64decode(text))))
        except zlib.error as error:
            raise ValueError("the clip's geometry is damaged") from error
        numbers = cls(values, values.dtype)
        numbers.text = text
        return numbers

    def __getitem__(self, frames: range) -> "PerFrame":
        return PerFrame(self.values[frames.start : frames.stop : frames.step], self.values.dtype)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PerFrame) and np.array_equal(self.values, other.values, equal_nan=True)

    def __hash__(self) -> int:
        return hash(self.values.shape)

    def __repr__(self) -> str:
        return f"<{len(self.values)} frames>"


@dataclass(frozen=True)
class Region:
    """A part of the screen with one pixel size, such as a pane of a split screen."""

    spacing_mm: Spacing
    box: Box | None = None
    """None is the whole frame."""


@dataclass(frozen=True)
class Scale:
    """The pixel sizes from frame `start` until the next scale. With no regions they are unknown."""

    start: int
    regions: tuple[Region, ...] = ()


@dataclass(frozen=True)
class Origin:
    """Where in its source a clip lies that is only a part of it."""

    frames: range
    length: int
    """The source's number of frames."""
    seconds: float | None = None
    """The source's time at the clip's first frame."""


@dataclass(frozen=True)
class VideoInfo:
    """All that is known of a clip but its pixels. It names no patient, and results keep it.

    Ask the methods, which answer None where the answer is unknown:

        info.spacing(frame, mask.box)   # millimetres for each pixel, there and then
        info.seconds(frame), info.source_frame(frame), info.source_seconds(frame)
        info.pose(frame) @ (x, y, 0, 1)
    """

    frames: int
    width: int
    height: int
    fps: float | None = None
    """The mean rate."""
    spacing_mm: Spacing | None = None
    """A pixel's width and height, if one size holds for every frame and place."""
    scales: tuple[Scale, ...] = ()
    """The pixel sizes where no one size holds, from frame 0 on."""
    pixel_aspect: float = 1.0
    """A pixel's width over its height, where its size is unknown."""
    times: PerFrame | None = None
    """Seconds from the first frame, unless the frames come evenly at `fps`."""
    poses: PerFrame | None = None
    """The top three rows of each `pose`. An invalid one is NaN."""
    slice_spacing_mm: float | None = None
    """The distance from each frame to the next, if they are the parallel slices of a volume."""
    origin: Origin | None = None
    counters: PerFrame | None = None
    """The numbers in the names of all the source's frame files, if they are too small to be dates."""

    @property
    def shape(self) -> tuple[int, int, int]:
        """Frames, height and width."""
        return self.frames, self.height, self.width

    @property
    def is_calibrated(self) -> bool:
        """Whether the size of any pixel is known."""
        return bool(self.spacing_mm or self.scales)

    @property
    def is_sweep(self) -> bool:
        """Whether the frames have places in space."""
        return bool(self.poses or self.slice_spacing_mm)

    def check_frame_size(self, name: str, width: int, height: int) -> None:
        """Refuse the frame called `name` unless it is `width` by `height` like the others."""
        if (width, height) != (self.width, self.height):
            raise EmasamError(
                f"the frames are of mixed sizes: {name} is {width}×{height}, "
                f"but the first is {self.width}×{self.height}."
            )

    def spacing(self, frame: int, box: Box | None = None) -> Spacing | None:
        """The one size of the pixels of `frame` in `box`, or in all of it. None if they have several."""
        regions = self.regions(frame)
        if box is not None:
            regions = tuple(region for region in regions if _overlap(region.box, box))
        return agreed(regions)

    def regions(self, frame: int) -> tuple[Region, ...]:
        """The parts of `frame` whose pixel size is known."""
        if self.spacing_mm or not self.scales:
            return (Region(self.spacing_mm),) if self.spacing_mm else ()
        return self.scales[bisect_right(self.scales, frame, key=lambda scale: scale.start) - 1].regions

    def aspect(self, frame: int = 0, box: Box | None = None) -> float:
        """Width over height of the pixels of `frame` in `box`. It is known even where their size is not."""
        spacing = self.spacing(frame, box)
        return spacing[0] / spacing[1] if spacing else self.pixel_aspect

    def seconds(self, frame: int) -> float | None:
        """When `frame` was taken, counted from the clip's first."""
        if self.times:
            return float(self.times.values[frame])
        return frame / self.fps if self.fps else None

    def source_frame(self, frame: int) -> int:
        """The number of `frame` in the file that the clip is a part of, counted from 0."""
        return self.origin.frames[frame] if self.origin else frame

    def source_seconds(self, frame: int) -> float | None:
        """When `frame` was taken, counted from the first of the file that the clip is a part of."""
        seconds, start = self.seconds(frame), self.origin.seconds if self.origin else 0
        return None if seconds is None or start is None else start + seconds

    def pose(self, frame: int) -> Matrix | None:
        """The 4×4 matrix from column, row, 0, 1 of `frame` to millimetres in space.

        Whole numbers are pixel centres. The space is a tracker's reference frame, or else the patient's LPS.
        None if the pose is unknown or invalid, or the frame has no one pixel size.
        """
        spacing, matrix = self.spacing(frame), np.eye(4)
        if spacing is None or not self.is_sweep:
            return None
        if self.poses:
            matrix[:3] = self.poses.values[frame]
        else:
            matrix[2, 2:] = np.multiply(self.slice_spacing_mm or 0, (1, frame))
        lengths = np.linalg.norm(matrix[:3, :2], axis=0)
        if not (np.isfinite(matrix).all() and lengths.all()):
            return None
        matrix[:3, :2] *= spacing / lengths  # a size set by hand holds in space too
        return matrix

    def calibrated(self, spacing_mm: float | Sequence[float], frames: range | None = None) -> Self:
        """With a pixel size that was set by hand.

        `spacing_mm` is a pixel's width and height, or only its width, which keeps its shape.
        `frames` are those that it holds for, by default all. The others keep what they have.
        """
        sides = np.atleast_1d(np.asarray(spacing_mm, float)).tolist()
        low, high = _SPACING_LIMITS_MM
        if not (len(sides) in (1, 2) and all(low <= side <= high for side in sides)):
            raise EmasamError(
                f"spacing must be from {low:g} to {high:g} mm for each pixel, not {spacing_mm}."
            )
        frames = range(self.frames) if frames is None else frames
        spacing = sides[0], sides[1] if len(sides) == 2 else sides[0] / self.aspect(frames.start)
        if len(frames) == self.frames:
            return replace(self, spacing_mm=spacing, scales=())
        given = (Region(spacing),)
        return self.with_regions(given if n in frames else self.regions(n) for n in range(self.frames))

    def with_sizes_of(self, other: "VideoInfo") -> Self:
        """With the pixel sizes that `other` has."""
        return replace(
            self, spacing_mm=other.spacing_mm, scales=other.scales, pixel_aspect=other.pixel_aspect
        )

    def with_regions(self, regions: Iterable[Sequence[Region]]) -> Self:
        """With these pixel sizes. `regions` has each frame's, and is empty for a frame that has none."""
        scales, start = [], 0
        for each, run in groupby(regions, key=_simplified):
            scales.append(Scale(start, each))
            start += sum(1 for _ in run)
        known = [region for scale in scales for region in scale.regions]
        spacing = agreed(known) if all(scale.regions for scale in scales) else None
        if spacing or not known:
            return replace(self, spacing_mm=spacing, scales=())
        width, height = known[0].spacing_mm
        return replace(self, spacing_mm=None, scales=tuple(scales), pixel_aspect=width / height)

    def with_times(self, times: ArrayLike) -> Self:
        """With these `times` in seconds, if there is one for each frame and they run forward."""
        seconds = np.asarray(times, float)
        if not (len(seconds) == self.frames > 1 and seconds[-1] > seconds[0] and np.diff(seconds).min() >= 0):
            return self
        seconds = seconds - seconds[0]
        fps = round((self.frames - 1) / float(seconds[-1]), 6)
        is_even = fps > 0 and np.allclose(
            seconds, np.arange(self.frames) / fps, rtol=0, atol=_ROUNDED_SECONDS
        )
        return replace(self, fps=fps or None, times=None if is_even else PerFrame(seconds.round(9)))

    def with_poses(self, poses: Iterable[ArrayLike | None]) -> Self:
        """With these `poses`: for each frame a matrix as `pose` gives it, or None if it has no valid one.

        A clip that has no pixel size takes it from them, unless that is 1.
        """
        invalid = np.full((3, 4), np.nan)
        rows = np.array([invalid if pose is None else np.asarray(pose, float)[:3] for pose in poses])
        if rows.shape != (self.frames, 3, 4):
            raise EmasamError(f"A 4×4 pose, or None, is needed for each of the {self.frames} frames.")
        posed = replace(self, poses=PerFrame(rows, np.float32))
        if self.is_calibrated:
            return posed
        sizes = np.linalg.norm(rows[:, :, :2], axis=1).round(7)
        valid = np.array([calibration(*size) is not None for size in sizes.tolist()])
        if not valid.any():
            return posed
        # A frame whose pose is lost still has the size that the others agree on.
        usual = agreed([Region((width, height)) for width, height in sizes[valid].tolist()])
        if usual:
            return replace(posed, spacing_mm=usual)
        return posed.with_regions(
            [Region((width, height))] if is_valid else []
            for (width, height), is_valid in zip(sizes.tolist(), valid, strict=True)
        )

    def with_slice_spacing(self, millimetres: float) -> Self:
        """As parallel slices `millimetres` apart, in place of any poses."""
        if not 0 < millimetres < math.inf:
            raise EmasamError(f"The slice spacing must be above 0 mm, not {millimetres}.")
        return replace(self, slice_spacing_mm=float(millimetres), poses=None)

    def as_slices_of(self, volume: Matrix) -> Self:
        """As the slices of a `volume`, which is the 4×4 matrix from column, row and frame to millimetres."""
        normal = np.cross(volume[:3, 0], volume[:3, 1])
        distance = round(float(abs(normal @ volume[:3, 2]) / (np.linalg.norm(normal) or 1)), 7)
        if self.frames < 2 or not 0 < distance < math.inf:
            return self
        poses = np.tile(volume, (self.frames, 1, 1))
        poses[:, :, 3] += np.outer(np.arange(self.frames), volume[:, 2])
        return replace(self.with_poses(poses), slice_spacing_mm=distance)

    def with_counters(self, numbers: Sequence[int] | None) -> Self:
        """With the `numbers` in the names of the frames' files, unless they could be dates."""
        return replace(
            self, counters=PerFrame(numbers, np.int32) if numbers and are_counters(numbers) else None
        )

    def excerpt(self, frames: range) -> Self:
        """Of the clip that has only these `frames`, numbered from 0. It knows where they came from."""
        if not frames or frames.step < 1 or frames[0] < 0 or frames[-1] >= self.frames:
            raise EmasamError(
                f"The frames must lie from 0 to {self.frames - 1}, with the first before the last."
            )
        if len(frames) == self.frames:
            return self
        source = self.origin or Origin(range(self.frames), self.frames)
        kept = source.frames[frames.start : frames.stop : frames.step]
        part = replace(
            self,
            frames=len(frames),
            fps=self.fps and self.fps / frames.step,
            times=None,
            poses=self.poses and self.poses[frames],
            slice_spacing_mm=self.slice_spacing_mm and self.slice_spacing_mm * frames.step,
            origin=Origin(kept, source.length, self.source_seconds(frames[0])),
        )
        if self.times:
            part = part.with_times(self.times[frames].values)
        return part.with_regions(map(self.regions, frames)) if self.scales else part

    def to_json(self) -> dict[str, Any]:
        """The first five fields always, and the others where they say anything."""
        record = {field.name: getattr(self, field.name) for field in fields(self)[:5]}
        more: dict[str, Any] = {
            "scales": [[s.start, [[r.spacing_mm, r.box] for r in s.regions]] for s in self.scales],
            "pixel_aspect": self.pixel_aspect != 1 and self.pixel_aspect,
            "times": self.times and self.times.text,
            "poses": self.poses and self.poses.text,
            "slice_spacing_mm": self.slice_spacing_mm,
            "counters": self.counters and self.counters.text,
        }
        if origin := self.origin:
            frames = [origin.frames.start, origin.frames.stop, origin.frames.step]
            more["origin"] = {"frames": frames, "length": origin.length, "seconds": origin.seconds}
        return record | {name: value for name, value in more.items() if value}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        values = dict(record)
        values["spacing_mm"] = record["spacing_mm"] and tuple(record["spacing_mm"])
        values["scales"] = tuple(
            Scale(start, tuple(Region(tuple(spacing), box and tuple(box)) for spacing, box in regions))
            for start, regions in record.get("scales", ())
        )
        for name in record.keys() & {"times", "poses", "counters"}:
            values[name] = PerFrame.from_text(record[name])
        if origin := record.get("origin"):
            values["origin"] = Origin(range(*origin["frames"]), origin["length"], origin["seconds"])
        return cls(**values)


def are_slices(volume: Matrix) -> bool:
    """Whether the third axis of the 4×4 matrix `volume` is likely one of space.

    A clip that is saved as a volume has a step of 1 there, or its frame time in milliseconds.
    """
    width, height, step = np.linalg.norm(volume[:3, :3], axis=0).tolist()
    return calibration(width, height) is not None and abs(step - 1) > 1e-3 and step < _LEAST_FRAME_TIME_MS


def are_counters(numbers: Sequence[int]) -> bool:
    """Whether the `numbers` in files' names are too small to be dates."""
    return min(numbers) < _LEAST_DATE and max(numbers) < _LEAST_DATE + len(numbers)


def calibration(width_mm: float, height_mm: float) -> Spacing | None:
    """None for the 0 or 1 that programs write when they don't know a pixel's size."""
    spacing = abs(float(width_mm)), abs(float(height_mm))
    known = all(0 < side < math.inf for side in spacing) and any(abs(side - 1) > 1e-3 for side in spacing)
    return spacing if known else None


def agreed(regions: Sequence[Region]) -> Spacing | None:
    """The pixel size that all the `regions` have, if they have one."""
    if not regions:
        return None
    first = regions[0].spacing_mm
    sides = (pair for region in regions for pair in zip(region.spacing_mm, first, strict=True))
    return first if all(math.isclose(*pair, rel_tol=_AGREEMENT) for pair in sides) else None


def _simplified(regions: Sequence[Region]) -> tuple[Region, ...]:
    spacing = agreed(regions)
    return (Region(spacing),) if spacing else tuple(regions)


def _overlap(region: Box | None, box: Box) -> bool:
    return region is None or all(max(region[n], box[n]) < min(region[n + 2], box[n + 2]) for n in (0, 1))
