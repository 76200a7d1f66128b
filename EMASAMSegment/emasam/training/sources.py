"""Short runs of labelled frames, drawn at random from clips or made from stills."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Protocol, Self, TypeVar

import cv2
import numpy as np
from scipy import ndimage

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.video import ArrayVideo, Frame
from emasam.datasets.clips import LabelledClip
from emasam.datasets.stills import Still
from emasam.imaging.scan_area import find_scan_area
from emasam.running.api import make_job
from emasam.simulation.moving_stills import Target, Warp, melt, random_shape, renew_speckle
from emasam.simulation.texture import Field, blend, ramp
from emasam.training.regions import distinct_regions

T = TypeVar("T")

FRAMES = 6
_FARTHEST = 64  # frames that a run spans, unless the labels are sparser than that
_LONGEST_SIDE = 576


@dataclass
class LabelledRun:
    """Square frames. The first shows the target."""

    frames: list[Frame]
    masks: list[Mask | None]
    """Where the target is, seen or not. None where a frame is unlabelled."""
    visibility: Field
    """From 0 to 1."""
    promptable: bool = True
    """False for a region with no visible edge, which only a mask can name."""
    leaps: bool = False
    """Whether the second frame stands for one long after the first."""


@dataclass(frozen=True)
class Snapshot:
    """One square picture to prompt on, and to find lesions in."""

    image: Frame
    target: Mask
    lesions: Mask | None
    """All of them, or None where a search would prove nothing."""


class Source(Protocol):
    def run(self, size: int, rng: np.random.Generator) -> LabelledRun: ...

    def snapshot(self, size: int, rng: np.random.Generator) -> Snapshot: ...


@dataclass(frozen=True)
class Scan:
    """A still, cut to its scan area."""

    image: Frame
    lesions: Mask
    regions: tuple[Mask, ...] = ()
    """Structures that are no lesions, so that training does not unlearn them."""

    @classmethod
    def of(cls, still: Still) -> Self:
        video = ArrayVideo([still.image])
        area = make_job(video, Prompt(0, mask=still.mask)).scan_area if still.mask else find_scan_area(video)
        x0, y0, x1, y1 = box = area.box if area else (0, 0, video.info.width, video.info.height)
        scale = min(1, _LONGEST_SIDE / max(x1 - x0, y1 - y0))
        size = round(scale * (x1 - x0)), round(scale * (y1 - y0))
        image, lesions = _resized(still.image[y0:y1, x0:x1], still.mask.within(box), size)
        return cls(image, lesions, distinct_regions(_grey(image), lesions))


class StillSource:
    def __init__(self, scans: Sequence[Scan]) -> None:
        self._scans = scans
        self._lesions = [(scan, Target(scan.image, part)) for scan in scans for part in _parts(scan.lesions)]
        self._regions = [Target(scan.image, region) for scan in scans for region in scan.regions]
        self._looks = np.array([_look(target) for _, target in self._lesions])

    def snapshot(self, size: int, rng: np.random.Generator) -> Snapshot:
        kind = rng.choice(["whole", "close", "normal", "other"], p=[0.47, 0.25, 0.16, 0.12])
        scan, target = _any(self._lesions, rng)
        if kind == "normal":
            scan = self._normal_scan(rng)
            target = Target(scan.image, random_shape(scan.image.shape, rng))
        elif kind == "other":
            target = self._other_structure(rng)
        shot = _snapshot(target, _field_of_view(target, kind == "close", rng), size, rng, scan.lesions)
        if kind == "normal":
            return replace(shot, target=Mask())
        return shot if kind == "whole" else replace(shot, lesions=None)

    def run(self, size: int, rng: np.random.Generator) -> LabelledRun:
        kind, index = (
            rng.choice(["lesion", "other", "patch"], p=[0.6, 0.3, 0.1]),
            int(rng.integers(len(self._looks))),
        )
        target = self._other_structure(rng) if kind == "other" else self._lesions[index][1]
        if kind == "patch":
            target = Target(target.image, random_shape(target.image.shape, rng))
        course = rng.choice(["steady", "changes", "leaves"], p=[0.33, 0.52, 0.15])
        becomes_lesion = course == "changes" and kind == "lesion"
        later = self._lesion_like(index, rng) if becomes_lesion else self._plain_tissue(target, rng)
        leaps, pace = rng.random() < 0.35, np.exp(rng.uniform(-2.5, -0.1))
        steps = np.r_[0, rng.uniform(1, 4) if leaps else pace, pace * rng.uniform(0.3, 1.5, FRAMES - 2)]
        melting = np.r_[0, rng.uniform(0, 0.9 if leaps else 0.2), rng.uniform(0, 0.3) * np.ones(FRAMES - 2)]
        if course == "leaves":
            melting = np.r_[0, rng.uniform(0, 0.25), rng.uniform(0.12, 0.6, FRAMES - 2)]
        progress = (melting.cumsum() * (course != "steady")).clip(0, 1)
        lag = 0 if course == "leaves" else rng.uniform(0, 0.7) if becomes_lesion else rng.uniform(0.55, 0.9)
        warp, renewal = Warp(target, _field_of_view(target, False, rng), size, rng), rng.uniform(0, 0.85)
        grey, frames, masks = (
            [_grey(each.image) for each in (target, later)],
            list[Frame](),
            list[Mask | None](),
        )
        for time, melted in zip(steps.cumsum(), progress, strict=True):
            places = warp.places(time)
            picture, coverage = warp.sample(grey[0], target.mask, places, True), warp.coverage(target, places)
            if melted:
                # A target keeps its own look longer than the anatomy around it does.
                share = warp.enlarged(melted * (1 - lag * ramp(2.2 - np.hypot(*places) / 1.2)))
                picture = melt(picture, warp.sample(grey[1], later.mask, places, True), share)
                if becomes_lesion:
                    both = (
                        cv2.blur(each, (size // 24,) * 2).astype(np.uint8)
                        for each in (coverage, warp.coverage(later, places))
                    )
                    coverage = blend(next(both), next(both), share)
            frames.append(renew_speckle(picture, renewal, rng))
            masks.append(Mask.from_array(coverage > 127))
        visibility = 1 - ramp((progress - 0.35) / 0.45) * (course == "leaves")
        return LabelledRun(frames, masks, visibility, kind != "patch", leaps)

    def _lesion_like(self, index: int, rng: np.random.Generator) -> Target:
        ranked = np.linalg.norm(self._looks - self._looks[index], axis=1).argsort()
        return self._lesions[rng.choice(ranked[1:20] if len(ranked) > 1 else ranked)][1]

    def _normal_scan(self, rng: np.random.Generator) -> Scan:
        normal = [scan for scan in self._scans if not scan.lesions] or self._scans
        return _any(normal, rng)

    def _plain_tissue(self, like: Target, rng: np.random.Generator) -> Target:
        """A place of about the same size, beside the lesions of this picture or another."""
        for _ in range(20):
            scan = _any(self._scans, rng)
            sides = np.array(scan.image.shape[1::-1])
            width, height = np.maximum(1, like.extent * sides).astype(int)
            x, y = (rng.random(2) * [1, 0.7] * (sides - [width, height])).astype(int).tolist()
            place = Mask.from_array(np.ones((height, width)), x, y)
            if not scan.lesions.within(place.box).any():
                break
        return Target(scan.image, place)

    def _other_structure(self, rng: np.random.Generator) -> Target:
        """A region that stands out, or a painted one: as dark as a vessel, or as even as a gland."""
        if self._regions and rng.random() < 0.65:
            return _any(self._regions, rng)
        image = _grey(_any(self._scans, rng).image)
        mask = random_shape(image.shape, rng)
        levels = image.astype(np.float32)
        texture = (levels + 8) / (cv2.blur(levels, (9, 9)) + 8)
        around = image[mask.to_array(*image.shape)].mean()
        level = rng.uniform(0.05, 0.7) * around if rng.random() < 0.5 else around + rng.uniform(15, 60)
        opacity = cv2.blur(mask.to_array(*image.shape).astype(np.float32), (int(rng.integers(3, 12)),) * 2)
        return Target(blend(image, level * texture, opacity * rng.uniform(0.5, 1)), mask)


class ClipSource:
    """A labelled clip, cut to its scan area."""

    def __init__(self, clip: LabelledClip) -> None:
        self._clip, info = clip, clip.video.info
        area = make_job(clip.video, clip.prompt).scan_area
        self._box = area.box if area else (0, 0, info.width, info.height)
        self._labelled = sorted(clip.reference)
        self._showing = [frame for frame in self._labelled if clip.reference[frame].within(self._box).any()]
        if not self._showing:
            raise EmasamError(f"{clip.name} has no mask that shows the lesion.")

    def snapshot(self, size: int, rng: np.random.Generator) -> Snapshot:
        frame, (x0, y0, x1, y1) = int(rng.choice(self._showing)), self._box
        image = np.ascontiguousarray(self._clip.video.read(frame)[y0:y1, x0:x1])
        target = Target(image, Mask.from_array(self._clip.reference[frame].within(self._box)))
        return _snapshot(target, _field_of_view(target, rng.random() < 0.4, rng), size, rng, target.mask)

    def run(self, size: int, rng: np.random.Generator) -> LabelledRun:
        (x0, y0, x1, y1), step = self._box, rng.choice([-1, 1])
        frames, masks = list[Frame](), list[Mask | None]()
        for frame in self._frames(rng):
            label = self._clip.reference.get(frame)
            layers = self._clip.video.read(frame)[y0:y1, x0:x1], (label or Mask()).within(self._box)
            image, mask = _resized(layers[0][:, ::step], layers[1][:, ::step], (size, size))
            frames.append(image)
            masks.append(None if label is None else mask)
        return LabelledRun(frames, masks, np.ones(FRAMES))

    def _frames(self, rng: np.random.Generator) -> list[int]:
        """From one labelled frame to another, in even steps that land on labels where they can."""
        start = int(rng.choice(self._showing))
        others = sorted((frame for frame in self._labelled if frame != start), key=lambda f: abs(f - start))
        near = [frame for frame in others if abs(frame - start) <= _FARTHEST] or others[:2] or [start]
        steps, gap = np.linspace(start, rng.choice(near), FRAMES, retstep=True)
        return [self._labelled_near(frame, abs(gap) / 2) for frame in steps]

    def _labelled_near(self, frame: float, reach: float) -> int:
        after = bisect_left(self._labelled, frame)
        nearest = min(self._labelled[max(0, after - 1) : after + 1], key=lambda other: abs(other - frame))
        return nearest if abs(nearest - frame) <= reach else round(frame)


def _any(items: Sequence[T], rng: np.random.Generator) -> T:
    return items[int(rng.integers(len(items)))]


def _snapshot(target: Target, view: Field, size: int, rng: np.random.Generator, lesions: Mask) -> Snapshot:
    warp = Warp(target, view, size, rng)
    places = warp.places(rng.uniform(0, 0.7))
    mask, others = (Mask.from_array(warp.coverage(target, places, each) > 127) for each in (None, lesions))
    return Snapshot(warp.sample(target.image, target.mask, places), mask, others)


def _field_of_view(target: Target, close: bool, rng: np.random.Generator) -> Field:
    """As shares of the picture. Now and then far wider than it, so that the target is small."""
    if close:
        scale = target.extent * rng.uniform(1.5, 3.2)
    else:
        scale = np.ones(2) * np.exp(
            rng.uniform(0.1, 0.8) if rng.random() < 0.15 else rng.uniform(-0.45, 0.05)
        )
    return scale * np.exp(rng.normal(0, 0.12, 2))


def _resized(image: Frame, inside: Field, size: tuple[int, int]) -> tuple[Frame, Mask]:
    picture, coverage = (
        cv2.resize(np.ascontiguousarray(layer), size, interpolation=cv2.INTER_AREA)
        for layer in (image, inside.astype(np.uint8) * 255)
    )
    return picture.astype(np.uint8), Mask.from_array(coverage > min(127, int(coverage.max()) // 2))


def _parts(mask: Mask) -> list[Mask]:
    labels, count = ndimage.label(mask.pixels)
    parts = (Mask.from_array(labels == label, mask.x, mask.y) for label in range(1, count + 1))
    return [part for part in parts if part.area > 0.05 * mask.area]


def _look(target: Target) -> Field:
    """Lesions that are near each other by these numbers can melt into each other."""
    (x0, y0, x1, y1), inside = target.mask.box, target.mask.to_array(*target.image.shape[:2])
    ring = ndimage.maximum_filter(inside, 3 + min(x1 - x0, y1 - y0) // 2) & ~inside
    lesion, around = (np.log(10 + target.image[part].mean()) if part.any() else 0 for part in (inside, ring))
    return np.array([*np.log(target.extent), 3 * (lesion - around), 2 * around])


def _grey(image: Frame) -> Frame:
    return image if image.ndim == 2 else np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
