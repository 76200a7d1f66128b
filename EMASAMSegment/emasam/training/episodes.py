"""Batches to learn from: runs of frames with events painted over them, and single pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Dataset, default_collate

from emasam.core.masks import Mask
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame
from emasam.datasets.choices import Kind
from emasam.simulation.bubbles import paint_gas
from emasam.simulation.distractions import DISTRACTIONS, random_display, with_twin
from emasam.simulation.occlusions import EFFECTS, Look, label
from emasam.simulation.texture import Field, blend, ramp
from emasam.training.sources import FRAMES, LabelledRun, Source

SNAPSHOTS = 2
_SHARES = {
    None: 0.22,
    Kind.FADE: 0.2,
    Kind.BUBBLES: 0.18,
    Kind.SWAP: 0.13,
    Kind.SHADOW: 0.04,
    Kind.GAIN: 0.04,
    Kind.ZOOM: 0.13,
    Kind.SLIDE: 0.045,
    Kind.LIFT: 0.015,
}
_COVERS = (Kind.FADE, Kind.BUBBLES, Kind.SHADOW)


class Episode(NamedTuple):
    """A run's frames, then the snapshots. In a batch, each field has one more dimension in front."""

    pixels: Tensor
    """(pictures, size, size, 3) bytes"""
    masks: Tensor
    """(pictures, size / 2, size / 2), from 0 to 255"""
    visibility: Tensor
    """(pictures,), from 0 to 1, or below 0 where no loss applies"""
    remembered: Tensor
    """(FRAMES,): whether the frame enters the memory. Some hidden ones do, as after a mistake."""
    promptable: Tensor
    leaps: Tensor
    lesions: Tensor
    """(SNAPSHOTS, size / 2, size / 2): what a search should find"""
    searchable: Tensor


@dataclass(frozen=True)
class Batches(Dataset):
    """Each step draws from its own seed, so a resumed run sees what an unbroken one would."""

    sources: Sequence[Source]
    shares: Sequence[float]
    sizes: Sequence[int]
    episodes: int
    """At the first size. A batch of another size has about as many pixels."""
    seed: int

    def __getitem__(self, step: int) -> Episode:
        rng = np.random.default_rng([self.seed, step])
        size, odds = self.sizes[step % len(self.sizes)], np.divide(self.shares, sum(self.shares))
        count = max(1, round(self.episodes * (self.sizes[0] / size) ** 2))
        chosen = rng.choice(len(self.sources), count, p=odds)
        return default_collate([make_episode(self.sources[index], size, rng) for index in chosen])


def make_episode(source: Source, size: int, rng: np.random.Generator) -> Episode:
    while not (run := source.run(size, rng)).masks[0]:
        pass  # a sliver of a region may fall between the pixels
    kind = list(_SHARES)[rng.choice(len(_SHARES), p=list(_SHARES.values()))]
    if rng.random() < (0.5 if kind is Kind.FADE else 0.2):
        _add_twin(run, rng)
    if kind:
        _add_occlusion(run, kind, source, rng)
    misleads = kind in _COVERS and rng.random() < 0.5
    frames = _on_screen(run.frames, run.masks, rng, onset=int(rng.integers(FRAMES - 1)))
    shots = [source.snapshot(size, rng) for _ in range(SNAPSHOTS)]
    frames += [_on_screen([shot.image], [shot.target], rng, onset=0)[0] for shot in shots]
    masks = [*run.masks, *(shot.target for shot in shots)]
    visibility = np.r_[run.visibility, np.ones(SNAPSHOTS)] * [bool(mask) for mask in masks]
    remembered = (visibility[:FRAMES] > 0.5) | misleads | [mask is None for mask in run.masks]
    visibility[[mask is None for mask in masks]] = -1
    return Episode(
        torch.from_numpy(np.stack(frames)),
        _coverage(masks, size),
        torch.from_numpy(visibility).float(),
        torch.from_numpy(remembered),
        torch.tensor(run.promptable),
        torch.tensor(bool(run.leaps and visibility[1] > 0.9)),
        _coverage([shot.lesions for shot in shots], size),
        torch.tensor([shot.lesions is not None for shot in shots]),
    )


def _add_twin(run: LabelledRun, rng: np.random.Generator) -> None:
    first, size = run.masks[0], len(run.frames[0])
    if first and (shift := _shift_clear_of(first, size, rng)):
        for frame in range(rng.choice([0, rng.integers(FRAMES)]), FRAMES):
            if mask := run.masks[frame]:
                run.frames[frame] = with_twin(run.frames[frame], mask, shift)


def _add_occlusion(run: LabelledRun, kind: Kind, source: Source, rng: np.random.Generator) -> None:
    start, size = int(rng.integers(1 + run.leaps, FRAMES - 1)), len(run.frames[0])
    if not (first := run.masks[start]):
        return
    rise = rng.choice([1, 2, 4]) if kind in (*_COVERS, Kind.SLIDE, Kind.LIFT) else 1
    strengths = np.interp(range(FRAMES), np.cumsum([start - 1, rise, rng.integers(3), 1]), [0, 1, 1, 0])
    if kind in _COVERS and rng.random() < 0.4:  # it has long been building up
        strengths = np.r_[
            np.zeros(start), np.linspace(rng.uniform(0.3, 0.95), 1.15, FRAMES - start).clip(0, 1)
        ]
    elsewhere = source.run(size, rng).frames if kind is Kind.SWAP and rng.random() < 0.65 else None
    # An event beside the target hides nothing, and so its looks alone prove nothing.
    aside = _shift_clear_of(first, size, rng, level=True) if kind in _COVERS and rng.random() < 0.15 else None
    look = Look.draw(run.frames[start], first, int(rng.integers(1 << 31)))
    if kind is Kind.ZOOM and rng.random() < 0.6:
        _change_depth(run, np.flatnonzero(strengths).tolist(), rng)
        return
    effect = _gas if kind is Kind.BUBBLES and rng.random() < 0.55 else EFFECTS[kind]
    for frame in np.flatnonzero(strengths).tolist():
        strength, mask = float(strengths[frame]), run.masks[frame]
        place = mask and aside and Mask.from_array(mask.within((-aside[0], 0, size - aside[0], size)))
        if not mask or (aside and not place):
            continue
        if elsewhere:
            run.frames[frame] = elsewhere[frame]
        else:
            run.frames[frame] = effect(run.frames[frame], place or mask, strength, look.at(frame))
        if kind in (Kind.ZOOM, Kind.SLIDE):
            run.masks[frame] = label(kind, mask, strength, look)
        elif kind is not Kind.GAIN and not aside:
            run.visibility[frame] *= 1 - ramp((strength - 0.3) / 0.55)


def _gas(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    return paint_gas(image, mask, strength, look.seed, look.step)


def _change_depth(run: LabelledRun, frames: list[int], rng: np.random.Generator) -> None:
    """The picture shrinks toward the skin, on `frames` or on all the others."""
    scale, size = rng.uniform(0.45, 0.85), len(run.frames[0])
    shrink = np.array([[scale, 0, (1 - scale) * size / 2], [0, scale, rng.choice([0, 0.1]) * size]])
    for frame in frames if rng.random() < 0.7 else set(range(FRAMES)) - set(frames):
        run.frames[frame] = cv2.warpAffine(run.frames[frame], shrink, (size, size)).astype(np.uint8)
        if mask := run.masks[frame]:
            coverage = cv2.warpAffine(mask.to_array(size, size).astype(np.float32), shrink, (size, size))
            run.masks[frame] = Mask.from_array(coverage >= min(0.5, coverage.max() or 1))


def _shift_clear_of(
    mask: Mask, size: int, rng: np.random.Generator, level: bool = False
) -> tuple[int, int] | None:
    (x0, _, x1, _), (height, width) = mask.box, mask.pixels.shape
    across = int(width * rng.uniform(1.7 if level else 1.15, 2.6)) * (1 if x0 + x1 < size else -1)
    return (across, int(rng.normal(0, 0.4) * height)) if 0 < (x0 + x1) / 2 + across < size else None


def _on_screen(
    frames: list[Frame], masks: Sequence[Mask | None], rng: np.random.Generator, onset: int
) -> list[Frame]:
    """As some scanner would show them: in its colours, within its edges, and from `onset` on with clutter."""
    size, colours = len(frames[0]), random_display(rng)[:, None]
    shade, clutter = _shade(size, masks, rng), DISTRACTIONS[rng.integers(len(DISTRACTIONS))]
    cluttered = range(onset, onset + rng.integers(2, 2 * FRAMES)) if rng.random() < 0.4 else ()
    seed, sharpness = int(rng.integers(1 << 31)), rng.uniform(0.4, 0.9) if rng.random() < 0.3 else 1
    first, shown = next((mask for mask in masks if mask), Mask()), []
    for index, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        image = blend(frame, 0, shade)
        if sharpness < 1:
            small = cv2.resize(image, None, fx=sharpness, fy=sharpness, interpolation=cv2.INTER_AREA)
            image = np.asarray(cv2.resize(small, (size, size)), np.uint8)
        if mask and index in cluttered:
            image = clutter(image, mask, 1, Look(seed, size, size, first.box, first.box, index))
        shown.append(cv2.LUT(to_rgb(image), np.ascontiguousarray(colours)))
    return [np.asarray(image, np.uint8) for image in shown]


def _shade(size: int, masks: Sequence[Mask | None], rng: np.random.Generator) -> Field:
    """What stays put as the probe moves: sound that dies with depth, and black beside the picture."""
    rows, columns = np.ogrid[0 : 1 : size * 1j, 0 : 1 : size * 1j]
    boxes = np.array([mask.box for mask in masks if mask] or [(size // 2,) * 4]) / size
    low, high = boxes.min(axis=0)[:2], boxes.max(axis=0)[2:]
    depth = rng.random() ** 2 * ramp((rows - max(high[1], rng.uniform(0.4, 0.8))) / 0.3)
    (left, top), right = np.minimum(rng.uniform(-0.2, 0.15, 2), low), max(rng.uniform(0.85, 1.2), high[0])
    return np.maximum(depth, (columns < left) | (columns > right) | (rows < top)).astype(np.float32)


def _coverage(masks: Sequence[Mask | None], size: int) -> Tensor:
    whole = ((mask or Mask()).to_array(size, size).astype(np.uint8) * 255 for mask in masks)
    halves = [cv2.resize(each, (size // 2,) * 2, interpolation=cv2.INTER_AREA) for each in whole]
    return torch.from_numpy(np.stack(halves))
