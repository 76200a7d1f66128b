"""Two published training-free rules for SAM 2's memory, written from their descriptions."""

from collections import deque

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.core.settings import Method
from emasam.evaluation.trial import Contender
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.tracking.follower import Follower
from emasam.tracking.memory_bank import Memory


class Sam3Gate(Follower):
    """SAM 3 remembers the newest frames that it was sure enough of, and the last frame whatever it was."""

    _last_was_doubtful = False

    def keep(self, time: int, memory: Memory, pointer: Tensor, candidates: Candidates) -> None:
        for queue, entry in ((self.bank.memories, memory), (self.bank.pointers, pointer)):
            kept = [earlier for _, earlier in queue][: -1 if self._last_was_doubtful else None]
            kept.append(entry)
            queue.clear()
            # A frame's age is its place among those kept.
            queue.extend(enumerate(kept, start=time + 1 - len(kept)))  # type: ignore[arg-type]
        score = candidates.quality[1:].max() * (2 * candidates.presence.sigmoid() - 1)
        self._last_was_doubtful = bool(score <= 0.01)


class SurgSam2Pruning(Follower):
    """SurgSAM2 leaves out the two middle memories that are most like the newest."""

    def recall(self, frame: int) -> Recall:
        whole = self.bank.memories
        if len(whole) < (whole.maxlen or 0):
            return super().recall(frame)
        flat = torch.stack([memory.values.float().flatten() for _, memory in whole])
        alike = F.cosine_similarity(flat[:-1], flat[-1:]).topk(2).indices.tolist()
        self.bank.memories = deque(entry for place, entry in enumerate(whole) if place not in alike)
        try:
            return super().recall(frame)
        finally:
            self.bank.memories = whole


RIVALS = (
    Contender("SAM 3's gate", Method.SAM2, Sam3Gate),
    Contender("SurgSAM2's pruning", Method.SAM2, SurgSam2Pruning),
)
