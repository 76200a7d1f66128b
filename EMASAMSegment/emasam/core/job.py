"""What the frame loop is asked, and what it answers. Plain data, so that it can cross to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.prompts import MAX_LESIONS, Lesions, lesions_from_json, lesions_to_json
from emasam.core.settings import Picture, Settings
from emasam.core.video import VideoInfo


@dataclass(frozen=True)
class Job:
    """Everything that decides a result, apart from the frames themselves."""

    video: VideoInfo
    lesions: Lesions
    settings: Settings = field(default_factory=Settings)
    scan_area: Mask | None = None
    """Where the picture is on the scanner's screen. None is the whole frame."""
    soft: bool = False
    """Keep each pixel's probability too."""
    found_picture: Picture | None = None
    """The kind of picture that the clip looks like, if that has been looked at. Use `picture`."""
    set_aside_area: Mask | None = None
    """The scan area that was found, for as long as a prompt lies outside it."""

    def __post_init__(self) -> None:
        if len(self.lesions) > MAX_LESIONS:
            raise EmasamError(
                f"At most {MAX_LESIONS} lesions can be tracked at once, not {len(self.lesions)}."
            )
        for label, lesion in self.lesions.items():
            if not (isinstance(label, int) and 1 <= label <= 255):
                raise EmasamError(f"The label of {lesion.name!r} must be from 1 to 255, not {label!r}.")
            for prompt in lesion.prompts:
                prompt.check_inside(self.video.frames, self.video.width, self.video.height)
        if area := self.scan_area or self.set_aside_area:
            # A prompt outside it means that the picture was misjudged: the user knows better.
            holds = all(prompt.lies_in(area) for lesion in self.lesions.values() for prompt in lesion.prompts)
            object.__setattr__(self, "scan_area", area if holds else None)
            object.__setattr__(self, "set_aside_area", None if holds else area)

    @property
    def picture(self) -> Picture:
        """Ultrasound or a camera's, and never `auto`."""
        asked = self.settings.picture
        return (self.found_picture or Picture.ULTRASOUND) if asked is Picture.AUTO else asked

    def to_json(self) -> dict[str, Any]:
        return {
            "video": self.video.to_json(),
            "lesions": lesions_to_json(self.lesions),
            "settings": self.settings.to_json(),
            "scan_area": self.scan_area.to_json() if self.scan_area else None,
            "soft": self.soft,
            "found_picture": self.found_picture,
            "set_aside_area": self.set_aside_area.to_json() if self.set_aside_area else None,
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        return cls(
            VideoInfo.from_json(record["video"]),
            lesions_from_json(record["lesions"]),
            Settings.from_json(record["settings"]),
            Mask.from_json(record["scan_area"]) if record["scan_area"] else None,
            record["soft"],
            Picture(record["found_picture"]) if record.get("found_picture") else None,
            Mask.from_json(record["set_aside_area"]) if record.get("set_aside_area") else None,
        )


@dataclass(frozen=True)
class ModelInfo:
    """What really ran, once every `auto` was settled."""

    model: str
    weights: str
    """The revision of a released model, or the SHA-256 of a weights file."""
    size: int
    device: str
    precision: str
    version: str


Engine = ModelInfo  # until its callers have switched


@dataclass(frozen=True, slots=True)
class Visit:
    """One frame to encode, and the lesions to outline on it."""

    frame: int
    labels: tuple[int, ...]


@dataclass(frozen=True)
class Checkpoint:
    """All that a stretch remembers after `frame`, so that it can go on exactly as if it had never stopped."""

    digest: str
    """The stretch's."""
    frame: int
    memory: bytes = field(repr=False)

    @property
    def source(self) -> str:  # until its callers have switched
        return self.digest


@dataclass(frozen=True)
class Answer:
    """What one visit gave: an outline for each of its lesions.

    It may also hold outlines of earlier frames of the same stretches, which replace those given before.
    """

    outlines: tuple[Outline, ...]
    checkpoints: tuple[Checkpoint, ...] = ()
