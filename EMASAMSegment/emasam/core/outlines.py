"""What tracking gives for one lesion on one frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

from emasam.core.masks import Mask, SoftMask


class State(StrEnum):
    HIDDEN = "hidden"
    """The confidence is below the threshold, and the mask is empty."""
    UNCERTAIN = "uncertain"
    """Outlined, but not trusted enough to be remembered."""
    VISIBLE = "visible"


@dataclass(frozen=True)
class Outline:
    label: int
    frame: int
    mask: Mask
    confidence: float
    state: State
    prompted: bool = False
    source: str = ""
    """A digest of the prompts and settings behind this outline. It tells when the outline is out of date."""
    soft: SoftMask | None = None

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "mask": self.mask.to_json(),
            "soft": None if self.soft is None else self.soft.to_json(),
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        soft = None if record["soft"] is None else SoftMask.from_json(record["soft"])
        decoded = {"mask": Mask.from_json(record["mask"]), "state": State(record["state"]), "soft": soft}
        return cls(**{**record, **decoded})
