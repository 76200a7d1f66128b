"""SAM 2's way of following a lesion from frame to frame, with or without the paper's pointer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.job import Job
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.encoder import Features
from emasam.model.network import BOTTOM_RIGHT, EXCLUDE, INCLUDE, TOP_LEFT, Model
from emasam.outlines import State
from emasam.prompts import Prompt
from emasam.settings import Method
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank
from emasam.tracking.plan import Stretch
from emasam.tracking.prototype import start_prototype, update_prototype
from emasam.tracking.view import View

MAX_ANCHORS = 8
CERTAIN = 10.0  # the logit that SAM 2 gives to a mask from the user
_STABILITY_MARGIN, _STABLE_SHARE = 0.05, 0.98


class Sight(NamedTuple):
    """A frame as the network sees it."""

    frame: int
    pixels: Tensor
    features: Features


class Finding(NamedTuple):
    logits: Tensor
    confidence: float
    state: State


@dataclass(frozen=True)
class Marked:
    """What a prompted frame leaves for the frames that follow."""

    finding: Finding
    memory: Memory
    pointer: Tensor
    sight: Sight | None = None


class Follower:
    """Follows one lesion through one stretch. The methods `sam2`, `paper` and `fixed-momentum`."""

    def __init__(self, model: Model, job: Job, stretch: Stretch, marks: Mapping[int, Marked]) -> None:
        self.model, self.settings, self.stretch = model, job.settings, stretch
        self._direction = stretch.frames.step
        self._anchors = [Anchor(frame * self._direction, m.memory, m.pointer) for frame, m in marks.items()]
        self._pointers_at_prompts = {frame: m.pointer for frame, m in marks.items()}
        self.bank = MemoryBank(model, job.video.frames)
        self.prototype = start_prototype(marks[stretch.start.frame].pointer)

    @classmethod
    def mark(cls, model: Model, view: View, sight: Sight, prompt: Prompt, guide: Marked | None) -> Marked:
        """Outline a prompted frame."""
        if prompt.is_absence:
            logits, pointer = (
                torch.full((model.size // 4,) * 2, -CERTAIN, device=model.device),
                model.absent_pointer,
            )
        elif prompt.has_points:
            candidates, best = decode_prompt(model, view, sight, prompt, guide)
            logits, pointer = (
                candidates.logits[best],
                candidates.pointers[0 if point_count(prompt) > 1 else best],
            )
        else:
            assert prompt.mask is not None
            mask = view.mask_to_input(prompt.mask).to(model.device)
            candidates = model.decode_mask(sight.features, mask)
            logits = mask_as_logits(mask)
            pointer = candidates.pointers[0] if candidates.presence > 0 else model.absent_pointer
        values = model.remember(sight.features, (model.at_input_size(logits) > 0).float())
        if prompt.is_absence:
            return Marked(
                Finding(logits, 0.0, State.HIDDEN), Memory.whole(values + model.absent_memory), pointer
            )
        return Marked(Finding(logits, 1.0, State.VISIBLE), Memory.whole(values), pointer)

    def is_before(self, frame: int) -> bool:
        """Whether all that it remembers comes before `frame`."""
        return all(time < frame * self._direction for time, _ in self.bank.memories)

    def recall(self, frame: int) -> Recall:
        now = frame * self._direction
        nearest = sorted(self._anchors, key=lambda anchor: abs(anchor.time - now))[:MAX_ANCHORS]
        gained = None if self.settings.method is Method.SAM2 else self.settings.gamma * self.prototype
        return self.bank.recall(now, nearest, gained)

    def follow(self, sight: Sight) -> Finding:
        model, settings = self.model, self.settings
        if (prompted := self._pointers_at_prompts.get(sight.frame - self._direction)) is not None:
            self.prototype = start_prototype(prompted)
        candidates = model.propagate(sight.features, self.recall(sight.frame))
        best = most_promising(candidates)
        logits, pointer = candidates.logits[best], candidates.pointers[best]
        confidence = float(candidates.presence.sigmoid())
        if shown := confidence > settings.threshold:
            values = model.remember(sight.features, model.at_input_size(logits).sigmoid())
        else:
            nothing = torch.zeros(model.size, model.size, device=model.device)
            values, pointer = (
                model.remember(sight.features, nothing) + model.absent_memory,
                model.absent_pointer,
            )
        self.keep(sight.frame * self._direction, Memory.whole(values), pointer, candidates)
        weight = 0.0 if settings.method is Method.FIXED_MOMENTUM else confidence
        self.prototype = update_prototype(self.prototype, pointer, weight, settings.alpha0)
        return Finding(logits, confidence, State.VISIBLE if shown else State.HIDDEN)

    def keep(self, time: int, memory: Memory, pointer: Tensor, candidates: Candidates) -> None:
        """SAM 2 remembers every frame, whatever it made of it."""
        self.bank.add(time, memory, pointer)

    def state(self) -> dict[str, Any]:
        """All that has changed since the start of the stretch, as tensors and numbers."""
        memories = [(time, tuple(memory)) for time, memory in self.bank.memories]
        return {"memories": memories, "pointers": list(self.bank.pointers), "prototype": self.prototype}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.bank.memories.extend((time, Memory(*memory)) for time, memory in state["memories"])
        self.bank.pointers.extend(state["pointers"])
        self.prototype = state["prototype"]


def point_count(prompt: Prompt) -> int:
    return len(prompt.include) + len(prompt.exclude) + (2 if prompt.box else 0)


def decode_prompt(
    model: Model, view: View, sight: Sight, prompt: Prompt, guide: Marked | None
) -> tuple[Candidates, int]:
    """The masks for a box and clicks, and the one that SAM 2 would take."""
    corners = [prompt.box[:2], prompt.box[2:]] if prompt.box else []
    points = view.points([*corners, *prompt.include, *prompt.exclude])
    kinds = (
        [TOP_LEFT, BOTTOM_RIGHT][: len(corners)]
        + [INCLUDE] * len(prompt.include)
        + [EXCLUDE] * len(prompt.exclude)
    )
    hint = mask_as_logits(view.mask_to_input(prompt.mask).to(model.device)) if prompt.mask else None
    recall = guide and MemoryBank(model, 2**31).recall(1, [Anchor(0, guide.memory, guide.pointer)])
    candidates = model.decode_points(sight.features, points, torch.tensor(kinds), hint, recall)
    single = candidates.logits[0]
    stable = (single > _STABILITY_MARGIN).sum() >= _STABLE_SHARE * (single > -_STABILITY_MARGIN).sum()
    return candidates, 0 if len(kinds) > 1 and stable else most_promising(candidates)


def most_promising(candidates: Candidates) -> int:
    return 1 + int(candidates.quality[1:].argmax())


def mask_as_logits(mask: Tensor) -> Tensor:
    logits = (2 * mask - 1) * CERTAIN
    return F.interpolate(logits[None, None], scale_factor=0.25, mode="bilinear", antialias=True)[0, 0]
