"""What a caller gives `track`, checked and put in one form."""

import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.job import Job
from emasam.core.prompts import Lesion, Lesions, Prompt, default_color
from emasam.core.video import Video

Prompts = Prompt | Lesion | Sequence[Prompt] | Sequence[Lesion] | Lesions
"""One lesion's prompts, or several lesions."""


def lesions_by_label(given: Any) -> dict[int, Lesion]:
    """From any of the forms of `Prompts`."""
    if isinstance(given, Mapping):
        return {label: item if isinstance(item, Lesion) else Lesion(item) for label, item in given.items()}
    items = list(given) if isinstance(given, Sequence | Iterator) and not isinstance(given, str) else [given]
    if not all(isinstance(item, Prompt | Lesion) for item in items):
        raise EmasamError(
            "Give the lesions as Prompt or Lesion objects, such as Prompt(0, box=(10, 20, 60, 50)), "
            f"not {reprlib.repr(given)}."
        )
    lesions = [item for item in items if isinstance(item, Lesion)]
    if prompts := tuple(item for item in items if isinstance(item, Prompt)):
        lesions.insert(0, Lesion(prompts))
    plain = Lesion()
    return {
        label: replace(lesion, color=default_color(label)) if lesion.color == plain.color else lesion
        for label, lesion in enumerate(lesions, start=1)
    }


def frame_range(frames: Any, total: int) -> range | None:
    """`frames`, a range or a pair, in a clip that has `total`. None stays None."""
    if frames is None:
        return None
    try:
        start, stop = (frames.start, frames.stop) if isinstance(frames, range | slice) else frames
        wanted = range(start or 0, total if stop is None else stop)
    except (TypeError, ValueError):
        raise EmasamError(
            f"frames must be a range, such as range(10, 50), not {reprlib.repr(frames)}."
        ) from None
    if isinstance(frames, range | slice) and frames.step not in (None, 1):
        raise EmasamError("frames must follow each other, without a step.")
    if not 0 <= wanted.start < wanted.stop <= total:
        raise EmasamError(f"Frames {wanted.start}:{wanted.stop} are not a part of the clip's 0:{total}.")
    return wanted


def check_prompts(lesions: Lesions, video: Video) -> None:
    """Raise unless the prompts of `lesions` are in the pixels of `video`."""
    info = video.info
    for prompt in (prompt for lesion in lesions.values() for prompt in lesion.prompts):
        prompt.check_inside(info.frames, info.width, info.height)
        prompt.check_in_pixels(info.width, info.height)


def check_trackable(job: Job, frames: range | None) -> None:
    """Raise unless the prompts of `job` are enough to track `frames`."""
    lesions = [lesion for lesion in job.lesions.values() if lesion.prompts]
    if not lesions:
        raise EmasamError("There is no prompt. Mark the lesion with a box, a click or a mask.")
    for lesion in lesions:
        if lesion.origin is None:
            raise EmasamError(
                f"No prompt shows where {lesion.name!r} is. It needs a box, a click on it or a mask."
            )
        if frames is not None and lesion.origin.frame not in frames:
            raise EmasamError(
                f"The first prompt of {lesion.name!r} is on frame {lesion.origin.frame}, "
                f"outside frames {frames.start}:{frames.stop}."
            )
