"""Which frames to visit, in which order, and which outlines are out of date.

A lesion's frames fall into stretches, each followed in one direction from one prompt. An outline carries a
digest of all that its stretch depends on. Corrections, resuming and reuse all follow from comparing digests.
"""

import hashlib
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from emasam.core.job import MODEL_CHOICES, Checkpoint, Job
from emasam.core.prompts import Prompt
from emasam.core.settings import Method
from emasam.core.visits import Visits

_PAINTED = "painted"  # in place of a digest: a person's mask depends on nothing
_ALWAYS_DIGESTED = ("method", "alpha0", "gamma", "threshold")


@dataclass(frozen=True)
class Stretch:
    start: Prompt
    frames: range
    """In the order of tracking, from the frame next to `start`."""
    anchors: tuple[Prompt, ...]
    """The prompts that stay in memory throughout."""
    digest: str


class LesionPlan:
    """How one lesion's prompts divide the clip into stretches."""

    def __init__(self, job: Job, label: int, context: Any = None) -> None:
        """For the lesion `label` of `job`. `context` is what format 1's digests held beside prompts."""
        self.label, self._frame_count, given = label, job.video.frames, job.lesions[label]
        self._absent = {frame for prompt in given.prompts if prompt.is_absence for frame in prompt.frames}
        self._lesion = lesion = replace(given, prompts=tuple(_single_frames(given.prompts)))
        self._origin = lesion.origin
        self._restarts_at_prompts = job.settings.method is Method.GUARDED
        self._context = context or _context(job, label)
        self.prompts = {prompt.frame: prompt for prompt in lesion.prompts}
        """Those that a tracker is shown. Of a range without the lesion, these are its two ends."""
        self.stretches = list(self._divide(job.video.frames)) if self._origin else []

    def prompt_on(self, frame: int) -> Prompt | None:
        """Also inside a range without the lesion."""
        return self.prompts.get(frame) or (Prompt.not_visible(frame) if frame in self._absent else None)

    def guide(self, prompt: Prompt) -> Prompt | None:
        """The prompt whose memory tells what the clicks of `prompt` refer to, if they need one."""
        if prompt.is_absence or self._stands_alone(prompt):
            return None
        return self._last_before(prompt, filter(self._stands_alone, self._lesion.prompts))

    def digest(self, frame: int) -> str | None:
        """What an up-to-date outline on `frame` carries, or None if the frame gets no outline."""
        if frame in self._absent:
            return _PAINTED
        if prompt := self.prompts.get(frame):
            if not prompt.has_points:
                return _PAINTED
            return self._digest([prompt]) if self._origin else None
        stretch = self.stretch_at(frame)
        return stretch.digest if stretch else None

    @cached_property
    def digests(self) -> NDArray[np.object_]:
        """The `digest` of every frame, with "" for None."""
        digests = np.full(self._frame_count, "", object)
        for stretch in self.stretches:
            first, last = sorted((stretch.frames[0], stretch.frames[-1]))
            digests[first : last + 1] = stretch.digest
        for frame in self.prompts:
            digests[frame] = self.digest(frame) or ""
        digests[list(self._absent)] = _PAINTED
        return digests

    def stretch_at(self, frame: int) -> Stretch | None:
        return next((stretch for stretch in self.stretches if frame in stretch.frames), None)

    def frames_to_follow(self, stretch: Stretch) -> NDArray[np.int_]:
        """The frames of `stretch` that no prompt speaks for."""
        frames = np.arange(stretch.frames.start, stretch.frames.stop, stretch.frames.step)
        return frames[~self._is_spoken_for[frames]]

    @cached_property
    def _is_spoken_for(self) -> NDArray[np.bool_]:
        return _flags(self._absent.union(self.prompts), self._frame_count)

    def _stands_alone(self, prompt: Prompt) -> bool:
        if self._restarts_at_prompts and prompt is not self._origin:
            return bool(prompt.bounds or prompt.mask)
        return prompt.shows_lesion

    def _last_before(self, prompt: Prompt, candidates: Iterable[Prompt]) -> Prompt | None:
        """The last candidate on the way from the origin to `prompt`."""
        if self._origin is None:
            return None
        low, high = sorted((self._origin.frame, prompt.frame))
        passed = [other for other in candidates if low <= other.frame <= high]
        return min(passed, key=lambda other: abs(other.frame - prompt.frame))

    def _divide(self, frame_count: int) -> Iterator[Stretch]:
        origin = self._origin
        assert origin is not None
        in_order = sorted(self._lesion.prompts, key=lambda prompt: prompt.frame)
        for step, end in ((1, frame_count), (-1, -1)):
            if not self._restarts_at_prompts:
                # As in SAM 2 itself, every prompt acts on every frame.
                yield from self._stretch(origin, range(origin.frame + step, end, step), tuple(in_order))
                continue
            outward = [prompt for prompt in in_order[::step] if (prompt.frame - origin.frame) * step >= 0]
            for inner, outer in pairwise(outward):
                between = range(inner.frame + step, outer.frame, step)
                if between and between[0] in self._absent:
                    continue
                meeting = len(between)
                if outer.both_ways and not outer.is_absence:
                    meeting = 0 if outer.back_to is None else max(0, (outer.back_to - between.start) * step)
                yield from self._stretch(inner, between[:meeting])
                yield from self._stretch(outer, between[meeting:][::-1])
            yield from self._stretch(outward[-1], range(outward[-1].frame + step, end, step))

    def _stretch(self, start: Prompt, frames: range, anchors: tuple[Prompt, ...] = ()) -> Iterator[Stretch]:
        """One, or none if there are no `frames`."""
        if not frames:
            return
        if not anchors and start.is_absence:
            shown = self._last_before(start, (p for p in self._lesion.prompts if not p.is_absence))
            assert shown is not None
            anchors = shown, start
        anchors = anchors or (start,)
        yield Stretch(start, frames, anchors, self._digest([start, *anchors], frames.step))

    def _digest(self, prompts: list[Prompt], step: int = 0) -> str:
        guides = [guide for prompt in prompts if (guide := self.guide(prompt))]
        # Stored digests were made with this key in place.
        records = [prompt.essence.to_json() | {"both_ways": None} for prompt in prompts + guides]
        return hashlib.sha256(json.dumps([self._context, records, step]).encode()).hexdigest()[:16]


def _context(job: Job, label: int) -> list[Any]:
    """The choice of model is judged by what really ran. A later setting counts once it leaves its default."""
    settings = {
        setting.name: value
        for setting in fields(job.settings)
        if (value := getattr(job.settings, setting.name)) != setting.default
        or setting.name in _ALWAYS_DIGESTED
        if setting.name not in MODEL_CHOICES
    }
    if job.picture is job.found_picture:
        settings.pop("picture", None)
    return [label, settings, job.scan_area.to_json() if job.scan_area else None, job.soft]


def _single_frames(prompts: Iterable[Prompt]) -> Iterator[Prompt]:
    for prompt in prompts:
        if prompt.stop is None:
            yield prompt
        else:
            yield from map(Prompt.not_visible, (prompt.frame, prompt.stop - 1))


@dataclass(frozen=True)
class Plan:
    visits: Visits
    checkpoints: tuple[Checkpoint, ...] = ()
    """Where the unfinished stretches among the visits take up again."""


def plan(
    job: Job,
    up_to_date: Mapping[int, Collection[int]] | None = None,
    checkpoints: Iterable[Checkpoint] = (),
    frames: range | None = None,
    lesion_plan: Callable[[int], LesionPlan] | None = None,
) -> Plan:
    """The visits that finish `frames` of `job`, given by label the frames that are `up_to_date`.

    Frames between a prompt and `frames` are tracked on the way, or from one of the `checkpoints` on.
    `lesion_plan` gives each label's plan, for a caller that has them already.
    """
    count, lesion_plan = job.video.frames, lesion_plan or partial(LesionPlan, job)
    wanted = range(count) if frames is None else frames
    saved = {checkpoint.digest: checkpoint for checkpoint in checkpoints}
    # In this order: prompts that stand alone, prompts that need those, forward, backward. A bit is a lesion.
    passes, resumed = np.zeros((4, count), np.uint64), []
    for index, label in enumerate(job.lesions):
        lesion, bit = lesion_plan(label), np.uint64(1 << index)
        is_done, is_due = _flags((up_to_date or {}).get(label, ()), count), np.zeros(count, bool)
        is_due[wanted.start : wanted.stop] = ~is_done[wanted.start : wanted.stop]
        needed = {p for frame, p in lesion.prompts.items() if is_due[frame] and lesion.digests[frame]}
        for stretch in lesion.stretches:
            todo = lesion.frames_to_follow(stretch)
            if not len(due := np.flatnonzero(is_due[todo])):
                continue
            todo = todo[: due[-1] + 1]
            needed.update(stretch.anchors)
            if (checkpoint := saved.get(stretch.digest)) and checkpoint.frame in todo:
                passed = np.argmax(todo == checkpoint.frame) + 1
                if is_done[todo[:passed]].all():
                    todo = todo[passed:]
                    resumed.append(checkpoint)
            passes[2 if stretch.frames.step > 0 else 3, todo] |= bit
        for prompt in needed | {guide for prompt in needed if (guide := lesion.guide(prompt))}:
            passes[1 if lesion.guide(prompt) else 0, prompt.frame] |= bit
    return Plan(_visits(passes, list(job.lesions)), tuple(resumed))


def _visits(passes: NDArray[np.uint64], labels: list[int]) -> Visits:
    orders = [*map(np.flatnonzero, passes[:-1]), np.flatnonzero(passes[-1])[::-1]]
    bits = np.concatenate([row[order] for row, order in zip(passes, orders, strict=True)]).tolist()
    named = {some: tuple(label for n, label in enumerate(labels) if some >> n & 1) for some in set(bits)}
    return Visits(np.concatenate(orders).tolist(), [named[some] for some in bits])


def _flags(frames: Collection[int], count: int) -> NDArray[np.bool_]:
    flags = np.zeros(count, bool)
    flags[np.fromiter(frames, int, len(frames))] = True
    return flags
