"""The paper's EMA pointer."""

import torch.nn.functional as F
from torch import Tensor


def start_ema_pointer(pointer: Tensor) -> Tensor:
    """The paper leaves m₀ open. It is the prompted frame's pointer, at unit length."""
    return F.normalize(pointer, dim=-1)


def update_ema_pointer(
    ema_pointer: Tensor, pointer: Tensor, confidence: float | Tensor, alpha0: float
) -> Tensor:
    """Equations 1 and 2: αₜ = α₀(1 − cₜ), and mₜ = αₜmₜ₋₁ + (1 − αₜ)pₜ at unit length."""
    alpha = alpha0 * (1 - confidence)
    return F.normalize(alpha * ema_pointer + (1 - alpha) * pointer, dim=-1)
