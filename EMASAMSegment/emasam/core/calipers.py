"""What the user decided about measuring a lesion. None of it changes an outline."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any, Self

from emasam.core.errors import EmasamError


class Diameter(StrEnum):
    LONGEST = "longest"
    ACROSS = "across"


@dataclass(frozen=True)
class Caliper:
    """A diameter's two ends, each a column and a row. Whole numbers are pixel centres."""

    start: tuple[float, float]
    end: tuple[float, float]
    by_user: bool = False

    def __post_init__(self) -> None:
        for name in ("start", "end"):
            x, y = getattr(self, name)
            object.__setattr__(self, name, (float(x), float(y)))
        if not 0 < math.dist(self.start, self.end) < math.inf:
            raise EmasamError("A caliper needs two different ends.")


@dataclass(frozen=True)
class MeasuringChoices:
    """False while the user has decided nothing.

    choices = MeasuringChoices().with_section(12).with_caliper(12, Diameter.ACROSS, Caliper((5, 5), (5, 40)))
    """

    calipers: tuple[tuple[int, Diameter, Caliper], ...] = ()
    """The calipers that were moved, each after its frame and its diameter."""
    sections: tuple[int, ...] = ()
    """Frames to measure on in place of the largest section: at most one in each plane."""
    planes: tuple[range, ...] = ()
    """The frames of each plane, if the clip shows two."""

    def __post_init__(self) -> None:
        if not self.planes:
            return
        if len(self.planes) != 2 or not all(self.planes):
            raise EmasamError("Two planes in one clip need two ranges of frames, and neither may be empty.")
        if max(plane.start for plane in self.planes) < min(plane.stop for plane in self.planes):
            raise EmasamError("The two planes' ranges of frames overlap.")

    def __bool__(self) -> bool:
        return bool(self.calipers or self.sections or self.planes)

    def calipers_on(self, frame: int) -> dict[Diameter, Caliper]:
        return {diameter: caliper for on, diameter, caliper in self.calipers if on == frame}

    def with_caliper(self, frame: int, diameter: Diameter, caliper: Caliper) -> Self:
        others = (one for one in self.calipers if one[:2] != (frame, diameter))
        return replace(self, calipers=(*others, (frame, Diameter(diameter), replace(caliper, by_user=True))))

    def without_calipers(self, frame: int) -> Self:
        return replace(self, calipers=tuple(one for one in self.calipers if one[0] != frame))

    def with_section(self, frame: int) -> Self:
        """Measure on `frame`, in place of any other that was chosen in its plane."""
        return replace(self, sections=(*self.without_section(frame).sections, frame))

    def without_section(self, frame: int) -> Self:
        """Go back to the largest section in the plane that holds `frame`."""
        plane = self.plane_of(frame)
        return replace(self, sections=tuple(one for one in self.sections if self.plane_of(one) != plane))

    def plane_of(self, frame: int) -> range | None:
        return next((plane for plane in self.planes if frame in plane), None)

    def to_json(self) -> dict[str, Any]:
        record = {
            "calipers": [
                {"frame": frame, "diameter": str(diameter), "start": caliper.start, "end": caliper.end}
                for frame, diameter, caliper in self.calipers
            ],
            "sections": self.sections,
            "planes": [(plane.start, plane.stop) for plane in self.planes],
        }
        return {name: value for name, value in record.items() if value}

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            tuple(
                (int(one["frame"]), Diameter(one["diameter"]), Caliper(one["start"], one["end"], True))
                for one in record.get("calipers", ())
            ),
            tuple(map(int, record.get("sections", ()))),
            tuple(range(start, stop) for start, stop in record.get("planes", ())),
        )
