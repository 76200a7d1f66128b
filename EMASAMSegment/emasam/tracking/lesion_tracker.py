"""What all methods share: each follows one lesion through one stretch, with a memory and a pointer."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor

from emasam.core.job import Job
from emasam.core.outlines import State
from emasam.core.plan import Stretch
from emasam.imaging.expected_outline import Expected
from emasam.model.attention import Recall
from emasam.model.network import Model
from emasam.tracking.ema_pointer import start_ema_pointer
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.memory_bank import Memory, MemoryBank


class Estimate(NamedTuple):
    """One lesion on one frame, before it is drawn in the video's pixels."""

    frame: int
    logits: Tensor
    confidence: float
    state: State
    examined: bool = True
    expected: Expected | None = None
    unaided: float = 1.0
    """The confidence without the help, or the handicap, that it has from the frame before."""
    is_unbroken: bool = True
    """Whether the logits outline what those of the frame before did, shown or not."""


class LesionTracker(ABC):
    def __init__(self, model: Model, job: Job, stretch: Stretch, bank: MemoryBank, pointer: Tensor) -> None:
        self.model, self.settings, self.stretch = model, job.settings, stretch
        self.bank, self.ema_pointer = bank, start_ema_pointer(pointer)

    @abstractmethod
    def is_before(self, frame: int) -> bool:
        """Whether all that it remembers comes before `frame`."""

    @abstractmethod
    def recall(self, frame: int) -> Recall:
        """What the network is reminded of on `frame`."""

    @abstractmethod
    def examine(self, frame: InputFrame) -> Any:
        """Queue the network's work on a frame. Nothing here may wait for the device."""

    def state(self) -> dict[str, Any]:
        """All that has changed since the start of the stretch, as tensors and numbers."""
        memories = [(time, tuple(memory)) for time, memory in self.bank.memories]
        return {"memories": memories, "pointers": list(self.bank.pointers), "ema_pointer": self.ema_pointer}

    def restore(self, state: Mapping[str, Any]) -> None:
        self.bank.memories.extend((time, Memory(*memory)) for time, memory in state["memories"])
        self.bank.pointers.extend(state["pointers"])
        self.ema_pointer = state["ema_pointer"]
