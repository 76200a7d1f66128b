"""An outline as a row of the database, in the order of `OUTLINE_COLUMNS`."""

from collections.abc import Sequence
from typing import Any

from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Author, Outline, State
from emasam.store.database import checksum_of

# Several times faster than calling the enums, on ten minutes of outlines.
STATES, AUTHORS = {str(state): state for state in State}, {str(author): author for author in Author}


def to_row(outline: Outline, author: Author, digest: str, run: int | None) -> tuple[Any, ...]:
    """`author` is whose word `outline` is, unless it is accepted. `digest` and `run` lie behind it."""
    checked = (
        outline.label,
        int(outline.frame),
        float(outline.confidence),
        float(outline.expected_margin),
        str(outline.state),
        str(author),
        outline.mask.to_bytes(),
        None if outline.soft is None else outline.soft.to_bytes(),
        outline.expected.to_bytes() if outline.expected else None,
    )
    flags = bool(outline.prompted), bool(outline.examined), outline.author is Author.ACCEPTED
    return *checked, *flags, digest, run, checksum_of(*checked)


def from_row(row: Sequence[Any]) -> Outline:
    label, frame, confidence, margin, state, author, mask, soft, expected = row[:9]
    prompted, examined, accepted = row[9:12]
    return Outline(
        label,
        frame,
        Mask.from_bytes(mask),
        confidence,
        STATES[state],
        bool(prompted),
        soft=None if soft is None else SoftMask.from_bytes(soft),
        author=Author.ACCEPTED if accepted else AUTHORS[author],
        expected=Mask.from_bytes(expected) if expected else None,
        expected_margin=margin,
        examined=bool(examined),
    )
