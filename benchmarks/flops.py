"""One frame's floating-point operations, counted by torch. Run, it prints what the EMA pointer adds."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from emasam.core.job import ModelInfo
from emasam.model.loading import Weights
from emasam.model.network import Model
from emasam.tracking.memory_bank import RECENT_MEMORIES, RECENT_POINTERS


def frame_flops(name: str, size: int, memory_tokens: int) -> int:
    """Only shapes are computed."""
    model = Model(Weights.find(name).load(size)[0], ModelInfo(name, "", size, "meta", "float32", ""))
    with torch.device("meta"), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        features = model.encoder(torch.empty(1, size, size, 3))
        values, weights = torch.empty(memory_tokens, 64), torch.empty(memory_tokens)
        model.propagator(*features, values, values, weights.long(), weights)
        model.memory_encoder(features.coarse, torch.empty(size, size))
    return counter.get_total_flops()


if __name__ == "__main__":
    for name, size in (("large", 1024), ("small", 384)):
        full_bank = (1 + RECENT_MEMORIES) * (size // 16) ** 2 + 4 * (1 + RECENT_POINTERS)
        plain, with_pointer = (frame_flops(name, size, full_bank + tokens) for tokens in (0, 4))
        extra = with_pointer / plain - 1
        print(f"{name} at {size}: {plain / 1e9:.0f} GFLOP a frame, and {extra:.4%} more with the pointer")
