"""Which frames to visit, in which order, and which outlines are out of date.

A lesion's frames fall into stretches, each followed in one direction from one prompt. An outline carries a
digest of all that its stretch depends on. Corrections, resuming and reuse all follow from comparing digests.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise

from emasam.core.job import Checkpoint, Job, Visit
from emasam.core.prompts import Prompt
from emasam.core.settings import Method


@dataclass(frozen=True)
class Stretch:
    start: Prompt
    frames: range
    """In the order of tracking, from the frame next to `start`."""
    anchors: tuple[Prompt, ...]
    """The prompts that stay in memory throughout."""
    digest: str

    @property
    def source(self) -> str:  # until its callers have switched
        return self.digest


class LesionPlan:
    """How one lesion's prompts divide the clip into stretches."""

    def __init__(self, job: Job, label: int) -> None:
        given = job.lesions[label]
        self.absent = {frame for prompt in given.prompts if prompt.is_absence for frame in prompt.frames}
        """The frames on which a person says that the lesion is not visible."""
        self._lesion = lesion = replace(given, prompts=tuple(_single_frames(given.prompts)))
        self._restarts_at_prompts = job.settings.method is Method.GUARDED
        self._context = [
            label,
            job.settings.to_json(),
            job.scan_area.to_json() if job.scan_area else None,
            job.soft,
        ]
        self.prompts = {prompt.frame: prompt for prompt in lesion.prompts}
        """Those that a tracker is shown. Of a range without the lesion, these are its two ends."""
        self.stretches = [s for s in self._divide(job.video.frames) if s.frames] if lesion.origin else []

    def guide(self, prompt: Prompt) -> Prompt | None:
        """The prompt whose memory tells what the clicks of `prompt` refer to, if they need one."""
        if prompt.is_absence or self._stands_alone(prompt):
            return None
        return self._last_before(prompt, filter(self._stands_alone, self._lesion.prompts))

    def source(self, frame: int) -> str | None:  # until its callers have switched
        return self.digest(frame)

    def digest(self, frame: int) -> str | None:
        """The digest that an up-to-date outline on `frame` carries, or None if the frame gets no outline."""
        if prompt := self.prompts.get(frame) or (Prompt.not_visible(frame) if frame in self.absent else None):
            return self._digest([prompt]) if self._lesion.origin or prompt.is_absence else None
        stretch = self.stretch_at(frame)
        return stretch.source if stretch else None

    def stretch_at(self, frame: int) -> Stretch | None:
        return next((stretch for stretch in self.stretches if frame in stretch.frames), None)

    def _stands_alone(self, prompt: Prompt) -> bool:
        if self._restarts_at_prompts and prompt is not self._lesion.origin:
            return bool(prompt.bounds or prompt.mask)
        return prompt.shows_lesion

    def _last_before(self, prompt: Prompt, candidates: Iterable[Prompt]) -> Prompt | None:
        """The last candidate on the way from the origin to `prompt`."""
        if (origin := self._lesion.origin) is None:
            return None
        low, high = sorted((origin.frame, prompt.frame))
        passed = [other for other in candidates if low <= other.frame <= high]
        return min(passed, key=lambda other: abs(other.frame - prompt.frame))

    def _divide(self, frame_count: int) -> Iterator[Stretch]:
        origin = self._lesion.origin
        assert origin is not None
        in_order = sorted(self._lesion.prompts, key=lambda prompt: prompt.frame)
        for step, end in ((1, frame_count), (-1, -1)):
            if not self._restarts_at_prompts:
                # As in SAM 2 itself, every prompt acts on every frame.
                yield self._stretch(origin, range(origin.frame + step, end, step), tuple(in_order))
                continue
            outward = [prompt for prompt in in_order[::step] if (prompt.frame - origin.frame) * step >= 0]
            for inner, outer in pairwise(outward):
                between = range(inner.frame + step, outer.frame, step)
                if between and between[0] in self.absent:
                    continue
                meeting = len(between)
                if outer.both_ways and not outer.is_absence:
                    meeting = 0 if outer.back_to is None else max(0, (outer.back_to - between.start) * step)
                yield self._stretch(inner, between[:meeting])
                yield self._stretch(outer, between[meeting:][::-1])
            yield self._stretch(outward[-1], range(outward[-1].frame + step, end, step))

    def _stretch(self, start: Prompt, frames: range, anchors: tuple[Prompt, ...] = ()) -> Stretch:
        if not anchors:
            shown = self._last_before(start, (p for p in self._lesion.prompts if not p.is_absence))
            assert shown is not None
            anchors = (shown, start) if start.is_absence else (start,)
        return Stretch(start, frames, anchors, self._digest([start, *anchors], frames.step))

    def _digest(self, prompts: list[Prompt], step: int = 0) -> str:
        guides = [guide for prompt in prompts if (guide := self.guide(prompt))]
        # both_ways only moves where stretches end, which changes none of their outlines.
        plain = [replace(p, both_ways=False, back_to=None, borrowed=False) for p in prompts + guides]
        marks = [prompt.to_json() | {"both_ways": None} for prompt in plain]
        return hashlib.sha256(json.dumps([self._context, marks, step]).encode()).hexdigest()[:16]


Route = LesionPlan  # until its callers have switched


def _single_frames(prompts: Iterable[Prompt]) -> Iterator[Prompt]:
    for prompt in prompts:
        if prompt.stop is None:
            yield prompt
        else:
            yield from map(Prompt.not_visible, (prompt.frame, prompt.stop - 1))


@dataclass(frozen=True)
class Plan:
    visits: list[Visit]
    checkpoints: tuple[Checkpoint, ...] = ()
    """Where the unfinished stretches among the visits take up again."""


def plan(
    job: Job,
    sources: Mapping[int, Mapping[int, str]] | None = None,
    checkpoints: Iterable[Checkpoint] = (),
    frames: range | None = None,
) -> Plan:
    """The visits that bring `frames` up to date, given the `sources` of stored outlines by label and frame.

    Frames between a prompt and `frames` are tracked on the way.
    """
    wanted = range(job.video.frames) if frames is None else frames
    saved = {checkpoint.source: checkpoint for checkpoint in checkpoints}
    # In this order: prompts that stand alone, prompts that need those, forward, backward.
    passes: list[dict[int, list[int]]] = [defaultdict(list) for _ in range(4)]
    resumed = []
    for label in job.lesions:
        route, stored = Route(job, label), (sources or {}).get(label, {})
        needed = {p for p in route.prompts.values() if p.frame in wanted and _is_due(route, p.frame, stored)}
        for stretch in route.stretches:
            todo = _frames_to_track(route, stretch, stored, wanted)
            if not todo:
                continue
            needed.update(stretch.anchors)
            if (checkpoint := saved.get(stretch.source)) and _all_current(
                stretch, checkpoint.frame, todo, stored
            ):
                todo = todo[todo.index(checkpoint.frame) + 1 :]
                resumed.append(checkpoint)
            for frame in todo:
                passes[2 if stretch.frames.step > 0 else 3][frame].append(label)
        for prompt in needed | {guide for prompt in needed if (guide := route.guide(prompt))}:
            passes[1 if route.guide(prompt) else 0][prompt.frame].append(label)
    visits = [
        Visit(frame, tuple(labels[frame]))
        for labels in passes
        for frame in sorted(labels, reverse=labels is passes[-1])
    ]
    return Plan(visits, tuple(resumed))


def _is_due(route: Route, frame: int, stored: Mapping[int, str]) -> bool:
    return route.source(frame) not in (None, stored.get(frame))


def _frames_to_track(route: Route, stretch: Stretch, stored: Mapping[int, str], wanted: range) -> list[int]:
    """From the start of the stretch to its last wanted frame that is out of date."""
    frames = [frame for frame in stretch.frames if frame not in route.prompts and frame not in route.absent]
    while frames and (frames[-1] not in wanted or stored.get(frames[-1]) == stretch.source):
        frames.pop()
    return frames


def _all_current(stretch: Stretch, last: int, todo: list[int], stored: Mapping[int, str]) -> bool:
    return last in todo and all(stored.get(frame) == stretch.source for frame in todo[: todo.index(last) + 1])
