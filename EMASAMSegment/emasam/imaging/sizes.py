"""What a study reports of a lesion: three diameters and a volume, from a sweep or from two planes."""

import math
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from typing import Any, Self

from emasam.core.calipers import Caliper, Diameter, MeasuringChoices
from emasam.core.geometry import Spacing, VideoInfo
from emasam.core.masks import Mask
from emasam.core.outlines import Author, Outline, State
from emasam.imaging.measurements import Measurement, largest_section, measure_mask, without_specks
from emasam.imaging.reconstruction import NoVolumeError, reconstruct
from emasam.imaging.solid import Solid
from emasam.store.result import Result

_DEPTHS_DISAGREE = 15  # percent


class VolumeMethod(StrEnum):
    SWEEP = "sweep"
    TWO_PLANES = "two planes"


@dataclass(frozen=True)
class MeasuredSection:
    """The frame that stands for a plane."""

    frame: int
    size: Measurement
    chosen_by_user: bool

    def __str__(self) -> str:
        size, which = self.size, "chosen by hand" if self.chosen_by_user else "the largest"
        calipers = ", with the user's calipers" if size.by_user else ""
        return f"{size.longest:.1f} × {size.across:.1f} {size.unit} on frame {self.frame} ({which}){calipers}"

    def to_json(self) -> dict[str, Any]:
        return {
            "frame": self.frame,
            "chosen_by_user": self.chosen_by_user,
            "unit": self.size.unit,
            "area": self.size.area,
            "height_over_width": self.size.height_over_width,
        } | {
            str(diameter): {"length": self.size.length(diameter), **vars(caliper)}
            for diameter, caliper in self.size.calipers.items()
        }


@dataclass(frozen=True)
class LesionSize:
    """What `emasam.measure` found."""

    lesion: str
    """Its name."""
    sections: tuple[MeasuredSection, ...]
    """The frame that was measured in each plane, with its area and calipers."""
    diameters_mm: tuple[float, ...] | None = None
    """The longest first: three with a volume, two without one, and None without a pixel size."""
    volume_ml: float | None = None
    """The volume in millilitres, or None."""
    method: VolumeMethod | None = None
    """Whether the volume is from a sweep or from two planes."""
    why_no_volume: str | None = None
    """What is missing for a volume."""
    warnings: tuple[str, ...] = ()
    """Whatever puts the figures in doubt, in sentences."""
    depths_mm: tuple[float, float] | None = None
    """The depth as each of two planes shows it."""
    invalid_poses: tuple[int, ...] = ()
    """The frames of a sweep that were left out."""
    solid: Solid | None = field(default=None, repr=False, compare=False)
    """A sweep's lesion in 3D."""

    @property
    def depth_difference_percent(self) -> float | None:
        """How much the two depths differ, as a share of their mean."""
        return _difference_percent(*self.depths_mm) if self.depths_mm else None

    @property
    def by_user(self) -> bool:
        """Whether the diameters rest on a section or a caliper that the user set."""
        by_hand = any(section.chosen_by_user or section.size.by_user for section in self.sections)
        return by_hand and self.method is not VolumeMethod.SWEEP

    @property
    def notes(self) -> list[str]:
        """`why_no_volume` and the `warnings` together."""
        return [note for note in (self.why_no_volume, *self.warnings) if note]

    def lines(self) -> list[tuple[str, str]]:
        """The figures for people to read, each after its name."""
        lines = []
        if self.volume_ml is not None and self.diameters_mm:
            how = "the sweep" if self.method is VolumeMethod.SWEEP else "two planes, as an ellipsoid"
            lines.append(("Volume", f"{millilitres(self.volume_ml)}, from {how}"))
            lines.append(("Diameters", " × ".join(f"{one:.1f}" for one in self.diameters_mm) + " mm"))
        if self.depths_mm:
            depths = "{:.1f} and {:.1f} mm".format(*self.depths_mm)
            lines.append(("Depths", f"{depths}, which differ by {self.depth_difference_percent:.0f}%"))
        if left_out := len(self.invalid_poses):
            lines.append(("Left out", f"{left_out} frame{'s' * (left_out > 1)} with no valid pose"))
        return lines + [("Section", str(section)) for section in self.sections]

    def to_json(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "solid"} | {
            "sections": [section.to_json() for section in self.sections],
            "depth_difference_percent": self.depth_difference_percent,
            "by_user": self.by_user,
        }


class PackedOutline:
    """An outline whose mask stays compressed, so that ten minutes of them take little memory."""

    def __init__(self, outline: Outline) -> None:
        self.state, self.author = outline.state, outline.author
        self.area, self.box = outline.mask.area, outline.mask.box
        self._packed = outline.mask.to_bytes()

    @property
    def mask(self) -> Mask:
        return Mask.from_bytes(self._packed)


@dataclass(frozen=True)
class TrackedLesion:
    """All that measuring needs of one lesion in one clip."""

    name: str
    info: VideoInfo
    outlines: Mapping[int, PackedOutline]
    choices: MeasuringChoices = field(default_factory=MeasuringChoices)
    out_of_date: Set[int] = frozenset()

    @classmethod
    def of(cls, result: Result, label: int) -> Self:
        lesion = result.job.lesions[label]
        outlines = {outline.frame: PackedOutline(outline) for outline in result.outlines(label)}
        return cls(lesion.name, result.job.video, outlines, lesion.measuring, result.out_of_date(label))

    @property
    def trusted(self) -> set[int]:
        """The frames whose outline a person marked, painted or accepted."""
        return {frame for frame, outline in self.outlines.items() if outline.author is not Author.MODEL}

    def section(self, frames: range | None = None) -> MeasuredSection | None:
        """The one that the user chose among `frames`, or else the largest. None if they have no outline."""
        frames = range(self.info.frames) if frames is None else frames
        shown = {frame: one for frame, one in self.outlines.items() if one.area and frame in frames}
        chosen = next((frame for frame in self.choices.sections if frame in shown), None)
        frame = self._largest(shown) if chosen is None else chosen
        size = None if frame is None else _measure(shown[frame].mask, frame, self.info, self.choices)
        return None if frame is None or size is None else MeasuredSection(frame, size, chosen is not None)

    def _largest(self, shown: Mapping[int, PackedOutline]) -> int | None:
        sure = {frame: one for frame, one in shown.items() if one.state is State.VISIBLE} or shown
        spacings = {frame: self.info.spacing(frame, one.box) for frame, one in sure.items()}
        # Areas in pixels cannot be ranked among those in millimetres.
        pixel_areas = {frame: math.prod(spacing) for frame, spacing in spacings.items() if spacing}
        areas = {n: sure[n].area * area for n, area in (pixel_areas or dict.fromkeys(sure, 1)).items()}
        return largest_section(areas, self.trusted)


def millilitres(volume_ml: float) -> str:
    """To the microlitre where the lesion is small, as a microcarcinoma is."""
    return f"{volume_ml:.{3 if volume_ml < 1 else 2}f} mL"


def measure_outline(result: Result, outline: Outline) -> Measurement | None:
    """The size of `outline`, with the pixel size and the user's calipers that `result` has for its frame."""
    return _measure(
        outline.mask, outline.frame, result.job.video, result.job.lesions[outline.label].measuring
    )


def lesion_size(lesion: TrackedLesion, second: TrackedLesion | None = None) -> LesionSize:
    """From two planes if `second` is given or `lesion` has two ranges, and otherwise as a sweep."""
    if second is not None:
        return _from_two_planes((lesion, None), (second, None))
    if planes := lesion.choices.planes:
        return _from_two_planes((lesion, planes[0]), (lesion, planes[1]))
    section = lesion.section()
    if section is None:
        return LesionSize(lesion.name, (), why_no_volume=f"{lesion.name} has no outline on any frame.")
    masks = {frame: one.mask for frame, one in lesion.outlines.items()} if lesion.info.is_sweep else {}
    if not lesion.out_of_date.isdisjoint({section.frame, *masks}):
        return _out_of_date(lesion.name)
    try:
        built = reconstruct(masks, lesion.info, lesion.trusted)
    except NoVolumeError as error:
        return _without_volume(lesion.name, (section,), str(error))
    return LesionSize(
        lesion.name,
        (section,),
        _longest_first(*built.solid.axes_mm),
        built.solid.volume_ml,
        VolumeMethod.SWEEP,
        warnings=built.warnings,
        invalid_poses=built.invalid_poses,
        solid=built.solid,
    )


def _from_two_planes(*planes: tuple[TrackedLesion, range | None]) -> LesionSize:
    name, found = planes[0][0].name, [(lesion, lesion.section(frames)) for lesion, frames in planes]
    sections = tuple(section for _, section in found if section)
    if any(section and section.frame in lesion.out_of_date for lesion, section in found):
        return _out_of_date(name)
    for which, (_, section) in zip(("first", "second"), found, strict=True):
        if section is None or section.size.unit != "mm":
            why = "no pixel size, so it needs calibrating" if section else "no outline of the lesion"
            return _without_volume(name, sections, f"The {which} plane has {why}.")

    sizes = [section.size for section in sections]
    depths = sizes[0].length(sizes[0].depth), sizes[1].length(sizes[1].depth)
    widths = [size.length(diameter) for size in sizes for diameter in Diameter if diameter is not size.depth]
    # A depth that the user set is not watered down by the model's.
    counted = [size.length(size.depth) for size in sizes if size.calipers[size.depth].by_user] or depths
    diameters = _longest_first(*widths, sum(counted) / len(counted))
    warnings: tuple[str, ...] = ()
    if (difference := _difference_percent(*depths)) > _DEPTHS_DISAGREE:
        warnings = (
            f"The depths in the two planes differ by {difference:.0f}%. "
            "Check that both pass through the middle of the same lesion, and their calibration.",
        )
    volume = math.pi / 6 * math.prod(diameters) / 1000
    return LesionSize(name, sections, diameters, volume, VolumeMethod.TWO_PLANES, None, warnings, depths)


def _without_volume(name: str, sections: tuple[MeasuredSection, ...], why: str) -> LesionSize:
    size = next((section.size for section in sections if section.size.unit == "mm"), None)
    diameters = _longest_first(size.longest, size.across) if size else None
    return LesionSize(name, sections, diameters, why_no_volume=why)


def _measure(mask: Mask, frame: int, info: VideoInfo, choices: MeasuringChoices) -> Measurement | None:
    # A speck in the other pane of a split screen must not cost the lesion its pixel size.
    box = without_specks(mask).box if mask and info.scales else mask.box
    calipers = tuple(choices.calipers_on(frame).items())
    return _measure_packed(mask.to_bytes(), info.spacing(frame, box), info.aspect(frame, box), calipers)


@lru_cache(2048)  # an open table is measured again after each correction, which changes few of its frames
def _measure_packed(
    mask: bytes, spacing: Spacing | None, aspect: float, calipers: tuple[tuple[Diameter, Caliper], ...]
) -> Measurement | None:
    return measure_mask(Mask.from_bytes(mask), spacing, aspect, dict(calipers))


def _out_of_date(name: str) -> LesionSize:
    return LesionSize(name, (), why_no_volume=f"The outlines of {name} are out of date. Track again.")


def _longest_first(*diameters: float) -> tuple[float, ...]:
    return tuple(sorted(diameters, reverse=True))


def _difference_percent(first: float, second: float) -> float:
    return 200 * abs(first - second) / (first + second)
