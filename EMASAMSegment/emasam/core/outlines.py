"""What tracking gives for one lesion on one frame."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from enum import StrEnum
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from emasam.core.masks import Mask, SoftMask


class State(StrEnum):
    """Whether a lesion is seen on a frame. Each state equals its name in lower case."""

    HIDDEN = "hidden"
    """The confidence is below the threshold, and the mask is empty."""
    UNCERTAIN = "uncertain"
    """There is an outline, but it deserves a look."""
    VISIBLE = "visible"
    """The model is sure of the outline."""


class Author(StrEnum):
    """Whose word an outline is. A person's is never replaced by the model's."""

    MODEL = "model"
    MARKED = "marked"
    """Drawn by the model from a person's box, lasso or clicks on this frame."""
    PAINTED = "painted"
    """A person's own mask, or their word that the lesion is not visible."""
    ACCEPTED = "accepted"
    """Checked by a person. No setting, weights or later run changes it."""


@dataclass(frozen=True)
class Outline:
    """One lesion on one frame."""

    label: int
    """The lesion's number, counted from 1."""
    frame: int
    """The frame's number, counted from 0."""
    mask: Mask
    """The lesion's pixels. It is empty while the lesion is hidden."""
    confidence: float
    """How sure the model is, from 0 to 1."""
    state: State
    """Visible, uncertain or hidden."""
    prompted: bool = False
    """Whether a person gave a prompt on this frame."""
    soft: SoftMask | None = None
    """Each pixel's probability, if that was asked for."""
    author: Author = Author.MODEL
    """model, marked, painted or accepted. A result sets this from its prompts."""
    expected: Mask | None = None
    """Where a hidden lesion is thought to lie. It is never measured, scored or exported as a label."""
    expected_margin: float = 0.0
    """How far the lesion may be from `expected`, in pixels."""
    examined: bool = True
    """Whether the network saw this frame. If not, the outline was carried over from one that it saw."""

    def __post_init__(self) -> None:
        if self.expected is not None and self.state is not State.HIDDEN:
            raise ValueError("Only a hidden lesion has an expected outline.")
        if self.prompted and self.author is Author.MODEL:
            object.__setattr__(self, "author", Author.MARKED)

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {
            "mask": self.mask.to_json(),
            "soft": None if self.soft is None else self.soft.to_json(),
            "expected": self.expected.to_json() if self.expected else None,
        }

    @classmethod
    def from_json(cls, record: Mapping[str, Any]) -> Self:
        soft = None if record["soft"] is None else SoftMask.from_json(record["soft"])
        decoded = {"mask": Mask.from_json(record["mask"]), "state": State(record["state"]), "soft": soft}
        expected = Mask.from_json(record["expected"]) if record.get("expected") else None
        author = Author(record.get("author", Author.MODEL))
        # The log of a recording that version 1.0.0 left unfinished has other keys too.
        known: dict[str, Any] = {
            field.name: record[field.name] for field in fields(cls) if field.name in record
        }
        known |= decoded | {"expected": expected, "author": author}
        return cls(**known)


class FrameStatus(NamedTuple):
    """All about an outline but its pixels."""

    frame: int
    confidence: float
    state: State
    author: Author
    up_to_date: bool
    examined: bool

    @property
    def is_doubtful(self) -> bool:
        """The model was unsure or saw no lesion, and no person has settled it."""
        return self.state is not State.VISIBLE and self.author in (Author.MODEL, Author.MARKED)


class StatusTable(NamedTuple):
    """The fields of many a `FrameStatus`, each as an array, in the order of frames."""

    frame: NDArray[np.int_]
    confidence: NDArray[np.float64]
    state: NDArray[np.object_]
    author: NDArray[np.object_]
    up_to_date: NDArray[np.bool_]
    examined: NDArray[np.bool_]

    def rows(self) -> list[FrameStatus]:
        return list(map(FrameStatus, *(column.tolist() for column in self)))
