"""Splits that never put one patient on both sides."""

import random
from collections.abc import Sequence
from typing import Protocol, TypeVar


class OfPatient(Protocol):
    @property
    def patient(self) -> str: ...


Item = TypeVar("Item", bound=OfPatient)


def split_by_patient(items: Sequence[Item], share: float, seed: int = 0) -> tuple[list[Item], list[Item]]:
    """The `items` to train on, and those of a `share` of the patients, drawn with `seed`, to validate on.

    Each side gets at least one patient, but an only patient is trained on.
    """
    patients = sorted({item.patient for item in items})
    count = min(max(1, round(share * len(patients))), max(0, len(patients) - 1))
    held = set(random.Random(seed).sample(patients, count))
    return [item for item in items if item.patient not in held], [i for i in items if i.patient in held]
