"""What the frame loop is asked, and what it answers. Plain data, so that it can cross to a worker."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.prompts import MAX_LESIONS, Lesions, lesions_from_json, lesions_to_json
from emasam.core.settings import Picture, Quality, Settings
from emasam.core.video import VideoInfo

MODEL_CHOICES = ("quality", "model", "size", "precision", "device")
"""The settings that say what is to run, and not how it is to track."""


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

    @property
    def first_prompted_frame(self) -> int:
        """The one that the first lesion is tracked from, or 0 if there is none."""
        return next((lesion.origin.frame for lesion in self.lesions.values() if lesion.origin), 0)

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


def settled_quality(quality: Quality, device: str) -> Quality:
    """What `quality` comes to on a `device` such as "cpu"."""
    return quality if quality is not Quality.AUTO else Quality.BALANCED if device == "cpu" else Quality.BEST


@dataclass(frozen=True)
class Run:
    """What made some of a result's outlines."""

    settings: Settings
    """As they were asked for."""
    engine: ModelInfo
    quality: Quality
    """Never `auto`."""
    live: bool = False
    """The outlines were shown while the frames arrived."""

    @classmethod
    def of(cls, settings: Settings, model: ModelInfo, live: bool = False) -> Self:
        """The run of the `model` that was loaded for `settings`."""
        return cls(settings, model, settled_quality(settings.quality, model.device), live)

    def was_asked_for(self, settings: Settings) -> bool:
        """Whether each choice of model in `settings` is as it was, or names what ran. Any device will do."""
        engine, asked = self.engine, self.settings
        if settings.model is None and (settings.method, settings.picture) != (asked.method, asked.picture):
            return False  # the default weights depend on these
        ran = {
            "quality": self.quality,
            "model": engine.model,
            "size": engine.size,
            "precision": engine.precision,
        }
        return all(getattr(settings, name) in (getattr(asked, name), ran[name]) for name in ran)

    def is_same_model(self, other: "Run", any_precision: bool = False) -> bool:
        """Whether `other` had the same weights, size, quality and, unless `any_precision`, arithmetic."""
        ours, theirs = self.engine, other.engine
        return (ours.weights, ours.size, self.quality) == (theirs.weights, theirs.size, other.quality) and (
            any_precision or ours.precision == theirs.precision
        )

    def pin(self, settings: Settings) -> Settings:
        """`settings`, with the weights, size and quality that they leave open chosen as in this run."""
        # A weights file is only known by its name here, and by its path in the settings that asked for it.
        model = settings.model or self.settings.model or self.engine.model
        return replace(settings, model=model, size=self.engine.size, quality=self.quality)

    def to_row(self) -> tuple[str, str, str, bool]:
        return (
            json.dumps(self.settings.to_json()),
            json.dumps(asdict(self.engine)),
            str(self.quality),
            self.live,
        )

    @classmethod
    def from_row(cls, settings: str, engine: str, quality: str, live: int) -> Self:
        asked = Settings.from_json(json.loads(settings))
        return cls(asked, ModelInfo(**json.loads(engine)), Quality(quality), bool(live))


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


@dataclass(frozen=True)
class Answer:
    """What one visit gave: an outline for each of its lesions.

    It may also hold outlines of earlier frames of the same stretches, which replace those given before.
    """

    outlines: tuple[Outline, ...]
    checkpoints: tuple[Checkpoint, ...] = ()
