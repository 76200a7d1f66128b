"""SAM 2's way of following a lesion from frame to frame, with or without the paper's pointer."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor

from emasam.core.job import Job
from emasam.core.outlines import State
from emasam.core.plan import Stretch
from emasam.core.settings import Method
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.network import Model
from emasam.tracking.marking import Marked, mark
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank
from emasam.tracking.prototype import start_prototype, update_prototype
from emasam.tracking.view import Sight

MAX_ANCHORS = 8


class Finding(NamedTuple):
    logits: Tensor
    confidence: float
    state: State


class Follower:
    """Follows one lesion through one stretch. The methods `sam2`, `paper` and `fixed-momentum`."""

    mark = staticmethod(mark)

    def __init__(self, model: Model, job: Job, stretch: Stretch, marks: Mapping[int, Marked]) -> None:
        self.model, self.settings, self.stretch = model, job.settings, stretch
        self._direction = stretch.frames.step
        self._anchors = [Anchor(frame * self._direction, m.memory, m.pointer) for frame, m in marks.items()]
        self._pointers_at_prompts = {frame: m.pointer for frame, m in marks.items()}
        self.bank = MemoryBank(model, job.video.frames)
        self.prototype = start_prototype(marks[stretch.start.frame].pointer)

    def is_before(self, frame: int) -> bool:
        """Whether all that it remembers comes before `frame`."""
        return all(time < frame * self._direction for time, _ in self.bank.memories)

    def recall(self, frame: int) -> Recall:
        now = frame * self._direction
        nearest = sorted(self._anchors, key=lambda anchor: abs(anchor.time - now))[:MAX_ANCHORS]
        gained = None if self.settings.method is Method.SAM2 else self.settings.gamma * self.prototype
        return self.bank.recall(now, nearest, gained)

    def examine(self, sight: Sight) -> Any:
        """Queue the network's work on a frame. Nothing here may wait for the device."""
        if (prompted := self._pointers_at_prompts.get(sight.frame - self._direction)) is not None:
            self.prototype = start_prototype(prompted)
        return self.model.propagate(sight.features, self.recall(sight.frame))

    def conclude(self, sight: Sight, candidates: Any) -> Finding:
        """Read what `examine` found, and queue what is to be remembered."""
        model, settings = self.model, self.settings
        logits, pointer = candidates.most_promising()
        outline = logits.cpu()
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
        return Finding(outline, confidence, State.VISIBLE if shown else State.HIDDEN)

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
