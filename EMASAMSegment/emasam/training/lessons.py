"""Short runs of frames, drawn at random from a user's labelled clips and stills."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.core.files import image_files
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.video import ArrayVideo, Frame
from emasam.datasets.choices import Kind
from emasam.datasets.clips import Clip
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import read_mask
from emasam.simulation.occlusions import EFFECTS, Look, label
from emasam.tracking.api import make_job

FRAMES = 6
_FARTHEST = 64  # frames that a lesson spans, unless the labels are sparser than that
_KINDS = (Kind.BUBBLES, Kind.BUBBLES, Kind.FADE, Kind.FADE, Kind.SWAP, Kind.SHADOW, Kind.SLIDE, Kind.GAIN)


@dataclass(frozen=True)
class Lesson:
    frames: list[Frame]
    masks: list[Mask | None]
    """None where a frame is unlabelled. The first always shows the lesion."""
    box: Prompt
    clicks: Prompt


class Source:
    """A clip, cut to its scan area."""

    def __init__(self, clip: Clip) -> None:
        self.clip, info = clip, clip.video.info
        area = make_job(clip.video, clip.prompt).scan_area
        self._box = area.box if area else (0, 0, info.width, info.height)
        self._labelled = sorted(clip.reference)
        self._showing = [frame for frame in self._labelled if clip.reference[frame].within(self._box).any()]
        if not self._showing:
            raise EmasamError(f"{clip.name} has no mask that shows the lesion.")

    def lesson(self, rng: np.random.Generator, chance_of_interruption: float = 0.3) -> Lesson:
        (x0, y0, x1, y1), step = self._box, rng.choice([-1, 1])
        frames, masks = [], []
        for frame in self._frames(rng):
            frames.append(np.ascontiguousarray(self.clip.video.read(frame)[y0:y1, x0:x1][:, ::step]))
            mask = self.clip.reference.get(frame)
            masks.append(None if mask is None else Mask.from_array(mask.within(self._box)[:, ::step]))
        first = masks[0]
        assert first
        if rng.random() < chance_of_interruption:
            _interrupt(frames, masks, rng)
        return Lesson(frames, masks, Prompt(0, box=first.box), _clicks(first, frames[0].shape, rng))

    def _frames(self, rng: np.random.Generator) -> list[int]:
        """From one labelled frame to another, in even steps that land on labels where they can."""
        start = int(rng.choice(self._showing))
        others = sorted((frame for frame in self._labelled if frame != start), key=lambda f: abs(f - start))
        if not others:
            return [start]
        near = [frame for frame in others if abs(frame - start) <= _FARTHEST] or others[:2]
        steps, gap = np.linspace(start, rng.choice(near), FRAMES, retstep=True)
        return list(dict.fromkeys(self._labelled_near(frame, abs(gap) / 2) for frame in steps))

    def _labelled_near(self, frame: float, reach: float) -> int:
        after = bisect_left(self._labelled, frame)
        nearest = min(self._labelled[max(0, after - 1) : after + 1], key=lambda other: abs(other - frame))
        return nearest if abs(nearest - frame) <= reach else round(frame)


def _interrupt(frames: list[Frame], masks: list[Mask | None], rng: np.random.Generator) -> None:
    """Changes up to two frames in place."""
    showing = [(frame, mask) for frame, mask in enumerate(masks) if frame and mask]
    if not showing:
        return
    chosen = showing[rng.integers(len(showing)) :][:2]
    kind = _KINDS[rng.integers(len(_KINDS))]
    look = Look.draw(frames[chosen[0][0]], chosen[0][1], int(rng.integers(1 << 31)))
    for frame, mask in chosen:
        frames[frame] = EFFECTS[kind](frames[frame], mask, 1, look.at(frame))
        masks[frame] = label(kind, mask, 1, look)


def _clicks(mask: Mask, shape: Sequence[int], rng: np.random.Generator) -> Prompt:
    """One or two on the lesion and perhaps one beside it, so that tuning does not spoil clicking."""
    inside = mask.to_array(*shape[:2])
    beside = ndimage.maximum_filter(inside, 3 + int(mask.area**0.5)) & ~inside

    def some(region: np.ndarray, count: int) -> tuple[tuple[float, float], ...]:
        return tuple((x, y) for y, x in rng.permutation(np.argwhere(region))[:count])

    return Prompt(
        0, include=some(inside, int(rng.integers(1, 3))), exclude=some(beside, int(rng.integers(2)))
    )


def read_stills(folder: Path) -> list[Clip]:
    """Each picture in `images/` that has a lesion in its namesake in `masks/`, as a clip of one frame."""
    if not all((folder / part).is_dir() for part in ("images", "masks")):
        raise EmasamError(f"{folder} needs the folders images/ and masks/.")
    masks, clips = {file.stem.casefold(): file for file in image_files(folder / "masks")}, []
    for file in image_files(folder / "images"):
        if file.stem.casefold() not in masks:
            raise EmasamError(f"{file} has no mask of the same name in {folder / 'masks'}.")
        with open_video(file) as picture:
            video = ArrayVideo([picture.read(0)])
        if mask := read_mask(masks[file.stem.casefold()], video.info, frame=0):
            clips.append(Clip(file.name, video, {0: mask}, Prompt(0, box=mask.box)))
    if not clips:
        raise EmasamError(f"{folder} holds no picture whose mask shows a lesion.")
    return clips
