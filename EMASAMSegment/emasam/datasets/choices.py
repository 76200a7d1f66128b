"""What an evaluation can be asked for. Light to import, so that `emasam --help` can list it."""

from dataclasses import dataclass
from enum import StrEnum

from emasam.core.errors import EmasamError


class PromptKind(StrEnum):
    BOX = "box"
    MASK = "mask"


class Kind(StrEnum):
    """What hides the lesion. Under `gain` and `zoom`, the controls, the lesion stays visible."""

    SWAP = "swap"
    BUBBLES = "bubbles"
    FADE = "fade"
    SLIDE = "slide"
    SHADOW = "shadow"
    LIFT = "lift"
    GAIN = "gain"
    ZOOM = "zoom"


@dataclass(frozen=True)
class Occlusion:
    """One occlusion to induce in a clip."""

    kind: Kind
    """What hides the lesion."""
    ramp: int = 0
    """How many frames it takes to build up, and again to clear. 0 is sudden."""
    frames: range | None = None
    """Where it is at full strength. By default, the middle of the longer side of the prompt."""
    seed: int = 0
    """Decides how it looks."""

    def __post_init__(self) -> None:
        if self.kind not in tuple(Kind):
            raise EmasamError(f"An occlusion must be one of {', '.join(Kind)}, not {self.kind!r}.")
        object.__setattr__(self, "kind", Kind(self.kind))
        if min(self.ramp, self.seed) < 0:
            raise EmasamError("An occlusion's ramp and seed can't be negative.")
