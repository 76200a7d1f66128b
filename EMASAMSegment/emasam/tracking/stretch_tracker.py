"""SAM 2's way of following a lesion from frame to frame, with or without the paper's pointer."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from emasam.core.job import Job
from emasam.core.outlines import State
from emasam.core.plan import Stretch
from emasam.core.settings import Method
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.network import Model
from emasam.tracking.ema_pointer import start_ema_pointer, update_ema_pointer
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.lesion_tracker import Estimate, LesionTracker
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank
from emasam.tracking.prompting import PromptedFrame, outline_prompt

MAX_ANCHORS = 8


class StretchTracker(LesionTracker):
    """The methods `sam2`, `paper` and `fixed-momentum`."""

    outline_prompt = staticmethod(outline_prompt)

    def __init__(
        self, model: Model, job: Job, stretch: Stretch, prompted: Mapping[int, PromptedFrame]
    ) -> None:
        bank = MemoryBank(model, job.video.frames)
        super().__init__(model, job, stretch, bank, prompted[stretch.start.frame].pointer)
        self._direction = stretch.frames.step
        self._anchors = [
            Anchor(frame * self._direction, m.memory, m.pointer) for frame, m in prompted.items()
        ]
        self._pointers_at_prompts = {frame: m.pointer for frame, m in prompted.items()}

    def is_before(self, frame: int) -> bool:
        return all(time < frame * self._direction for time, _ in self.bank.memories)

    def recall(self, frame: int) -> Recall:
        now = frame * self._direction
        nearest = sorted(self._anchors, key=lambda anchor: abs(anchor.time - now))[:MAX_ANCHORS]
        gained = None if self.settings.method is Method.SAM2 else self.settings.gamma * self.ema_pointer
        return self.bank.recall(now, nearest, gained)

    def examine(self, frame: InputFrame) -> Any:
        if (prompted := self._pointers_at_prompts.get(frame.number - self._direction)) is not None:
            self.ema_pointer = start_ema_pointer(prompted)
        return self.model.propagate(frame.features, self.recall(frame.number))

    def conclude(self, frame: InputFrame, candidates: Any) -> Estimate:
        """Read what `examine` found, and queue what is to be remembered."""
        logits, pointer = candidates.most_promising()
        confidence = float(candidates.presence.sigmoid())
        shown = confidence > self.settings.threshold
        memory, pointer = self.remembered(frame, logits if shown else None, pointer)
        self.keep(frame.number * self._direction, memory, pointer, candidates)
        weight = 0.0 if self.settings.method is Method.FIXED_MOMENTUM else confidence
        self.ema_pointer = update_ema_pointer(self.ema_pointer, pointer, weight, self.settings.alpha0)
        return Estimate(frame.number, logits.cpu(), confidence, State.VISIBLE if shown else State.HIDDEN)

    def remembered(self, frame: InputFrame, logits: Tensor | None, pointer: Tensor) -> tuple[Memory, Tensor]:
        """A frame's memory and pointer. Without `logits`, they say that the lesion was not there."""
        model = self.model
        if logits is None:
            nothing = torch.zeros(model.size, model.size, device=model.device)
            return Memory.whole(
                model.remember(frame.features, nothing) + model.absent_memory
            ), model.absent_pointer
        return Memory.whole(model.remember(frame.features, model.at_input_size(logits).sigmoid())), pointer

    def keep(self, time: int, memory: Memory, pointer: Tensor, candidates: Candidates) -> None:
        """SAM 2 remembers every frame, whatever it made of it."""
        self.bank.add(time, memory, pointer)
