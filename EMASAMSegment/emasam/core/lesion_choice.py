"""Which of a clip's lesions the user means."""

from emasam.core.errors import EmasamError
from emasam.core.prompts import Lesions


def choose_lesion(lesions: Lesions, wanted: int | str | None, how: str = "with --lesion") -> int:
    """The label of the one among `lesions` whose label or name is `wanted`, or with None of the only one.

    `how` tells the user where to choose.
    """
    if not lesions:
        raise EmasamError("The result has no lesions.")
    chosen = [label for label, lesion in lesions.items() if wanted in (None, label, str(label), lesion.name)]
    if len(chosen) != 1:
        listed = ", ".join(f"{label} ({lesion.name})" for label, lesion in lesions.items())
        raise EmasamError(f"Choose one of the result's lesions {how}: {listed}.")
    return chosen[0]
