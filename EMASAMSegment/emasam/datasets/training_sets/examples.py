"""Which frames of a result may be trained on."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from emasam.core.masks import Mask
from emasam.core.outlines import Author, FrameStatus, State
from emasam.core.video import Frame, Video
from emasam.datasets.training_sets.choices import Include
from emasam.imaging.shown_area import cut_out, shown_area_of
from emasam.store.result import Result

_CHECKED = (Author.ACCEPTED, Author.PAINTED)
_COLOUR_NOISE = 8  # grey levels between channels that compression gives a grey picture


@dataclass(frozen=True)
class Instance:
    """One lesion in an example."""

    label: int
    category: str
    mask: Mask
    """In the pixels of the example's picture."""
    status: FrameStatus


@dataclass(frozen=True)
class Example:
    name: str
    frame: int
    picture: Frame
    corner: tuple[int, int]
    """The frame's column and row at which the picture starts."""
    instances: Sequence[Instance]


def is_label(status: FrameStatus, include: Include) -> bool:
    """Whether the outline may be taken as true. That a lesion is hidden, only a person can vouch for."""
    is_sure = include is Include.VISIBLE and status.state is State.VISIBLE
    return status.up_to_date and (status.author in _CHECKED or is_sure)


def labelled_frames(result: Result, include: Include) -> dict[int, dict[int, FrameStatus]]:
    """By frame and label, the outlines of each frame that shows a lesion and leaves none unaccounted for.

    A lesion that is untracked or in doubt would otherwise be taught as background.
    """
    labels = [
        label for label, lesion in result.job.lesions.items() if lesion.prompts or result.timeline(label)
    ]
    frames: dict[int, dict[int, FrameStatus]] = {}
    for label in labels:
        for status in result.statuses(label):
            if is_label(status, include):
                frames.setdefault(status.frame, {})[label] = status
    shown = {
        frame: {label: status for label, status in statuses.items() if status.state is not State.HIDDEN}
        for frame, statuses in sorted(frames.items())
        if len(statuses) == len(labels)
    }
    return {frame: statuses for frame, statuses in shown.items() if statuses}


def spaced(frames: Sequence[int], step: int) -> list[int]:
    """From the first of `frames` on, each that is at least `step` after the last one taken."""
    taken: list[int] = []
    for frame in frames:
        if not taken or frame - taken[-1] >= step:
            taken.append(frame)
    return taken


def category_of(name: str) -> str:
    """Nodule 1 and Nodule 2 are both of the category "nodule"."""
    return re.sub(r"[\s_#-]+\d+$", "", " ".join(name.lower().split())) or "lesion"


def examples(
    clip: str, result: Result, video: Video, frames: Mapping[int, Mapping[int, FrameStatus]]
) -> Iterator[Example]:
    """Each of `frames`, as `labelled_frames` gives them, cropped to what may be shown of `video`."""
    shown = shown_area_of(result, video)
    for frame, statuses in frames.items():
        instances = [
            Instance(outline.label, category_of(result.job.lesions[label].name), mask, status)
            for label, status in statuses.items()
            if (outline := result.outline(frame, label))
            and (mask := Mask.from_array(outline.mask.within(shown.box) & shown.pixels))
        ]
        if instances:
            picture = _grey_if_colourless(cut_out(video.read(frame), shown))
            yield Example(f"{clip}_{frame:05d}", frame, picture, (shown.x, shown.y), instances)


def _grey_if_colourless(picture: Frame) -> Frame:
    if picture.ndim == 2:
        return picture
    green = picture[..., 1]
    is_grey = all(abs(picture[..., other].astype("int16") - green).max() <= _COLOUR_NOISE for other in (0, 2))
    return green if is_grey else picture
