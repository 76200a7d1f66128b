"""How well two readers agree, over all the lesions of a study."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from emasam.evaluation.agreement_statistics import SizeAgreement, Statistic, size_agreement, with_resamples
from emasam.evaluation.reader_pairs import LesionPair
from emasam.evaluation.resampling import weighted_mean
from emasam.evaluation.summary import METRICS, Metric
from emasam.imaging.follow_up import NoduleClip, follow_up_rows
from emasam.imaging.sizes import TrackedLesion

OVERLAP = {
    "dice": METRICS["dice"],
    "hd95": METRICS["hd95"],
    "one_sided": Metric("Frames outlined by only one", ".1%", False),
}
SIZES = {
    "longest_mm": "Longest diameter in the plane (mm)",
    "across_mm": "Diameter across it (mm)",
    "longest_px": "Longest diameter in the plane (px)",
    "across_px": "Diameter across it (px)",
    "diameter_1_mm": "Longest of three diameters (mm)",
    "diameter_2_mm": "Middle of three diameters (mm)",
    "diameter_3_mm": "Shortest of three diameters (mm)",
    "volume_ml": "Volume (mL)",
}


@dataclass(frozen=True)
class ReadLesion:
    """One lesion in one clip, as both readers outlined it."""

    clip: str
    patient: str
    pair: LesionPair
    nodule: str = ""
    visit: str = ""
    """Two clips of one nodule at one visit are its planes."""


@dataclass(frozen=True)
class SizePair:
    """Both readers' values for one size of one lesion."""

    size: str
    patient: str
    subject: str
    """The clip and its lesion, or the nodule and its visit."""
    values: tuple[float, float]
    notes: str = ""


@dataclass(frozen=True)
class Agreement:
    """What `emasam.agreement` found."""

    readers: tuple[str, str]
    """The readers' names, in alphabetical order. Differences are the first's less the second's."""
    lesions: list[ReadLesion] = field(repr=False)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why each clip or lesion was left out."""

    @property
    def patients(self) -> int:
        """The number of patients."""
        return len({lesion.patient for lesion in self.lesions})

    @property
    def distance_unit(self) -> str:
        """The unit of HD95. If only some clips have a pixel size, the others are left out of it."""
        return min(lesion.pair.unit for lesion in self.lesions)

    @cached_property
    def overlap(self) -> dict[str, Statistic]:
        """dice, hd95 and one_sided, each as the mean over lesions of the mean over frames."""
        pairs, unit = [lesion.pair for lesion in self.lesions], self.distance_unit
        columns: dict[str, list[Any]] = {
            "dice": [pair.dice for pair in pairs],
            "hd95": [pair.hd95 if pair.unit == unit else None for pair in pairs],
            "one_sided": [pair.one_sided for pair in pairs],
        }
        weights = with_resamples([lesion.patient for lesion in self.lesions])
        return {name: Statistic.of(weighted_mean(np.array(v, float), weights)) for name, v in columns.items()}

    @cached_property
    def size_pairs(self) -> list[SizePair]:
        """Every size that both readers' outlines give."""
        return [*self._in_the_plane(), *self._in_space()]

    @cached_property
    def sizes(self) -> dict[str, SizeAgreement]:
        """The correlation, bias and limits of each kind of size, such as longest_mm and volume_ml."""
        kinds = defaultdict(list)
        for pair in self.size_pairs:
            kinds[pair.size].append(pair)
        return {
            size: size_agreement(
                [pair.values for pair in kinds[size]], [pair.patient for pair in kinds[size]]
            )
            for size in SIZES
            if size in kinds
        }

    def to_json(self) -> dict[str, Any]:
        return {
            "readers": self.readers,
            "lesions": len(self.lesions),
            "patients": self.patients,
            "distance_unit": self.distance_unit,
            **{name: asdict(statistic) for name, statistic in self.overlap.items()},
            "sizes": {name: asdict(size) for name, size in self.sizes.items()},
            "skipped": self.skipped,
        }

    def _in_the_plane(self) -> Iterator[SizePair]:
        for read in self.lesions:
            one, other = (lesion.section() for lesion in read.pair.lesions)
            if one and other and one.size.unit == other.size.unit:
                subject, unit = _subject(read.clip, read.pair.name), one.size.unit
                yield SizePair(
                    f"longest_{unit}", read.patient, subject, (one.size.longest, other.size.longest)
                )
                yield SizePair(f"across_{unit}", read.patient, subject, (one.size.across, other.size.across))

    def _in_space(self) -> Iterator[SizePair]:
        def nodule_clip(read: ReadLesion, side: int) -> NoduleClip:
            is_alone = sum(other.clip == read.clip for other in self.lesions) == 1
            nodule = read.nodule if read.nodule and is_alone else read.pair.name
            # With no visit, nothing says that two clips show the same day.
            nodule = nodule if read.visit else _subject(read.clip, nodule)
            return NoduleClip(read.patient, nodule, read.visit, partial(_side, read.pair, side))

        rows = (follow_up_rows(nodule_clip(read, side) for read in self.lesions) for side in (0, 1))
        for one, other in zip(*rows, strict=True):
            if one.volume_ml is not None and other.volume_ml is not None:
                notes = " ".join(dict.fromkeys(filter(None, (one.notes, other.notes))))
                for size in ("diameter_1_mm", "diameter_2_mm", "diameter_3_mm", "volume_ml"):
                    values = getattr(one, size), getattr(other, size)
                    yield SizePair(size, one.patient, _subject(one.nodule, one.visit), values, notes)


def _side(pair: LesionPair, side: int) -> TrackedLesion:
    return pair.lesions[side]


def _subject(*names: str) -> str:
    return ", ".join(filter(None, names))
