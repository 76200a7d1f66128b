"""Each nodule's size at each visit, and how much of its first volume it has lost."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from emasam.core.errors import EmasamError
from emasam.core.names import name_key
from emasam.imaging.sizes import LesionSize, TrackedLesion, VolumeMethod, lesion_size
from emasam.imaging.visits import in_order, months_after_treatment, read_dates


@dataclass(frozen=True)
class NoduleClip:
    """One clip of one nodule at one visit."""

    patient: str
    nodule: str
    visit: str
    """A date, a time such as `6 months`, or a name."""
    lesion: Callable[[], TrackedLesion]
    """Called when its turn comes, so that a cohort's outlines are never in memory all at once."""


@dataclass(frozen=True)
class FollowUpRow:
    patient: str
    nodule: str
    visit: str
    months: float | None
    """Since the nodule's first visit, if the visits are dates or times."""
    diameter_1_mm: float | None
    diameter_2_mm: float | None
    diameter_3_mm: float | None
    volume_ml: float | None
    reduction_percent: float | None
    """The volume reduction ratio: 100 × (first volume − this volume) / first volume."""
    method: VolumeMethod | None
    depth_difference_percent: float | None
    by_user: bool
    notes: str
    """Why a figure is missing, or in doubt."""


def follow_up_rows(clips: Iterable[NoduleClip]) -> list[FollowUpRow]:
    """A row for each nodule and visit, in the order of time. Two `clips` of one visit are its planes."""
    clips = list(clips)
    dates = read_dates(clip.visit for clip in clips)
    nodules: dict[tuple[str, str], dict[object, list[NoduleClip]]] = {}
    for clip in clips:
        visits = nodules.setdefault((name_key(clip.patient), name_key(clip.nodule)), {})
        visits.setdefault(dates.get(clip.visit, name_key(clip.visit)), []).append(clip)
    rows: list[FollowUpRow] = []
    for visits in nodules.values():
        named = {group[0].visit: group for group in visits.values()}
        rows += _nodule_rows([(named[visit], months) for visit, months in in_order([*named], dates).items()])
    return rows


def plot_times(rows: Sequence[FollowUpRow]) -> tuple[str, list[float]]:
    """The title of a plot's time axis, and the place of each of `rows` along it."""
    months = [row.months for row in rows if row.months is not None]
    if len(months) == len(rows):
        return "Months since the first visit", months
    nodules = groupby(rows, lambda row: (row.patient, row.nodule))
    return "Visit", [float(number) for _, visits in nodules for number, _ in enumerate(visits, start=1)]


def _nodule_rows(visits: Sequence[tuple[list[NoduleClip], float | None]]) -> Iterator[FollowUpRow]:
    nodule, first = visits[0][0][0], None
    for clips, months in visits:
        size = _size_at(clips)
        first = first or size
        notes = size.notes
        reduction = None
        if size is not first and size.volume_ml is not None:
            if first.volume_ml:
                reduction = 100 * (first.volume_ml - size.volume_ml) / first.volume_ml
            notes.append(_doubt_in_ratio(nodule.visit, first, size))
        elif size.volume_ml is not None:
            reduction = 0.0
        longest, middle, shortest, *_ = (*(size.diameters_mm or ()), None, None, None)
        yield FollowUpRow(
            *(nodule.patient, nodule.nodule, clips[0].visit, months),
            *(longest, middle, shortest, size.volume_ml, reduction),
            *(size.method, size.depth_difference_percent, size.by_user, " ".join(filter(None, notes))),
        )


def _size_at(clips: Sequence[NoduleClip]) -> LesionSize:
    """A clip that gives a volume by itself comes before a pair, and the least doubtful of those first."""
    try:
        lesions = [clip.lesion() for clip in clips]
        sizes = [lesion_size(lesion) for lesion in lesions]
        with_volume = [size for size in sizes if size.volume_ml is not None]
        if with_volume or len(sizes) == 1:
            return min(with_volume or sizes, key=lambda size: len(size.warnings))
        if len(lesions) > 2:
            raise EmasamError(f"This visit has {len(lesions)} clips. List only its two planes, or one sweep.")
        return lesion_size(*lesions)
    except EmasamError as error:
        return LesionSize(clips[0].nodule, (), why_no_volume=str(error))


def _doubt_in_ratio(first_visit: str, first: LesionSize, later: LesionSize) -> str:
    if not first.volume_ml:
        return "The first visit has no volume, so there is no ratio."
    if months_after_treatment(first_visit):
        return f"There is no baseline, so the ratio counts from {first_visit}."
    if first.warnings:
        return "The first visit's volume is in doubt, and the ratio with it."
    if first.method is not later.method:
        return f"The ratio compares volumes by two methods: {first.method} and {later.method}."
    return ""
