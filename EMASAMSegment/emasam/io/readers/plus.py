"""What the PLUS toolkit adds to a NRRD or MetaImage file: each frame's time and pose, and its orientation.

A transform called AToB takes coordinates in A to B. Image coordinates count pixels from the first one's
centre, once the picture is turned to MF: marked side to the right, and far side down.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, reading
from emasam.core.geometry import Matrix
from emasam.io.readers.turning import Turn
from emasam.io.readers.volume_header import numbers, refusal

_FRAME_FIELD = re.compile(r"Seq_Frame(\d+)_(.+)")
_TRANSFORM = re.compile(r"(.+?)To([A-Z0-9].*)Transform")

Link = tuple[str, str]
"""The coordinate frames that a transform leads from and to."""


@dataclass(frozen=True)
class Configuration:
    """What a PLUS configuration file says of space."""

    transforms: Mapping[Link, Matrix] = field(default_factory=dict)
    image: str = "Image"
    reference: str = "Reference"

    @classmethod
    def read(cls, path: Path) -> "Configuration":
        with reading(path):
            with decoding(ElementTree.ParseError):
                root = ElementTree.parse(path).getroot()
            transforms = {
                (each.get("From", ""), each.get("To", "")): _matrix("Matrix", each.get("Matrix", ""))
                for each in root.iterfind("CoordinateDefinitions/Transform")
            }
            if not transforms:
                raise EmasamError("it has no CoordinateDefinitions, as a PLUS configuration does.")
        names = next((each.attrib for each in root.iter("VolumeReconstruction")), {})
        return cls(
            transforms,
            names.get("ImageCoordinateFrame", cls.image),
            names.get("ReferenceCoordinateFrame", cls.reference),
        )


def configuration_beside(path: Path) -> Path | None:
    """PLUS saves `NAME_config.xml` with each recording."""
    names = (f"{stem}_config.xml" for stem in (path.stem.removesuffix(".igs"), path.stem))
    return next((file for name in names if (file := path.with_name(name)).is_file()), None)


class PlusFields:
    """False for a file that PLUS did not write."""

    def __init__(self, fields: Mapping[str, Any]) -> None:
        self._fields = fields
        self._frames: dict[int, dict[str, str]] = defaultdict(dict)
        for key, value in fields.items():
            if match := _FRAME_FIELD.fullmatch(key):
                self._frames[int(match[1])][match[2]] = value.strip()
        names = {name for frame in self._frames.values() for name in frame}
        self._links = {(m[1], m[2]): m[0] for m in map(_TRANSFORM.fullmatch, sorted(names)) if m}

    def __bool__(self) -> bool:
        return bool(self._frames)

    @property
    def is_tracked(self) -> bool:
        return bool(self._links)

    def turn(self) -> Turn:
        """To MF."""
        name, kind = self._stated("UltrasoundImageType", "ultrasound image type")
        if kind.startswith("RF"):
            raise EmasamError(f"its {name} is {kind}: it holds echo signals, not pictures.")
        name, orientation = self._stated("UltrasoundImageOrientation", "ultrasound image orientation")
        if not re.fullmatch("|XX|[MU][FN][AD]?", orientation):
            raise refusal(name, orientation)
        return Turn(flips_x=orientation[:1] == "U", flips_y=orientation[1:2] == "N")

    def times(self) -> list[float]:
        stamps = (frame.get("Timestamp", "nan") for _, frame in sorted(self._frames.items()))
        return numbers("Timestamp", stamps)

    def poses(self, frames: int, configuration: Configuration) -> list[Matrix | None] | None:
        """Image to reference for each of the `frames`, or None if no chain of transforms leads there."""
        links = [*self._links, *configuration.transforms]
        # With no marker on the patient, the tracker itself is the reference.
        is_marked = any(configuration.reference in link for link in links)
        chain = _chain(links, configuration.image, configuration.reference if is_marked else "Tracker")
        if not chain or self._links.keys().isdisjoint(link for link, _ in chain):
            return None
        return [self._pose(self._frames.get(frame, {}), chain, configuration) for frame in range(frames)]

    def _pose(
        self, frame: Mapping[str, str], chain: list[tuple[Link, bool]], configuration: Configuration
    ) -> Matrix | None:
        if not _is_ok(frame, "ImageStatus") or not _is_ok(frame, "Status"):
            return None
        pose = np.eye(4)
        for link, is_forward in chain:
            if name := self._links.get(link):
                if name not in frame or not _is_ok(frame, f"{name}Status"):
                    return None
                step = _matrix(name, frame[name])
            else:
                step = configuration.transforms[link]
            try:
                pose = step @ pose if is_forward else np.linalg.solve(step, pose)
            except np.linalg.LinAlgError:
                return None
        return pose

    def _stated(self, *names: str) -> tuple[str, str]:
        name = next((name for name in names if name in self._fields), names[0])
        return name, self._fields.get(name, "").strip().upper()


def _chain(links: list[Link], start: str, end: str) -> list[tuple[Link, bool]] | None:
    """The fewest transforms from `start` to `end`, and whether each is taken forward."""
    ways: dict[str, list[tuple[Link, bool]]] = {start: []}
    reached = [start]
    for here in reached:
        for link in links:
            there = link[1] if link[0] == here else link[0]
            if here in link and there not in ways:
                ways[there] = [*ways[here], (link, link[0] == here)]
                reached.append(there)
    return ways.get(end)


def _is_ok(frame: Mapping[str, str], name: str) -> bool:
    return frame.get(name, "OK").upper() == "OK"


def _matrix(name: str, text: str) -> Matrix:
    values = numbers(name, text.split())
    if len(values) != 16:
        raise refusal(name, f"with {len(values)} numbers in place of 16")
    return np.reshape(values, (4, 4))
