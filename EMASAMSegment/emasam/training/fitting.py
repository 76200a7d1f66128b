"""The optimiser's loop. Each step draws from its own seed, so a resumed run ends as an unbroken one would."""

import math
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from emasam.core.errors import EmasamError
from emasam.core.files import reading, replacing
from emasam.core.listener import Listener

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.05  # of the steps
_MAX_GRADIENT = 1.0


def fit(
    parameters: list[Tensor],
    loss_at: Callable[[np.random.Generator], Tensor],
    *,
    steps: int,
    learning_rate: float,
    seed: int,
    checkpoint: Path,
    request: str,
    listener: Listener,
) -> list[float]:
    """Each step's loss. `checkpoint` is resumed from, if it was written for the same `request`."""
    optimiser, losses = torch.optim.AdamW(parameters, weight_decay=0, fused=True), []
    if checkpoint.exists():
        with reading(checkpoint):
            saved = torch.load(checkpoint, "cpu", weights_only=True)
        if saved["request"] != request:
            raise EmasamError(
                f"{checkpoint} is an unfinished run with other clips or options. "
                "Delete it, or name another file."
            )
        for parameter, value in zip(parameters, saved["parameters"], strict=True):
            parameter.data.copy_(value)
        optimiser.load_state_dict(saved["optimiser"])
        losses = saved["losses"]
        listener.notice(f"Resuming after step {len(losses)}.")
    saved_at = time.monotonic()
    for step in range(len(losses), steps):
        done = (step + 0.5) / steps
        schedule = min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        optimiser.param_groups[0]["lr"] = learning_rate * schedule
        optimiser.zero_grad()
        loss = loss_at(np.random.default_rng([seed, step]))
        loss.backward()
        if not torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT).isfinite():
            checkpoint.unlink(missing_ok=True)
            raise EmasamError(f"Training diverged at step {step + 1}. Lower the learning rate.")
        optimiser.step()
        losses.append(loss.item())
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS or len(losses) == steps:
            state = {"request": request, "parameters": parameters, "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save(state | {"losses": losses}, file)
            saved_at = time.monotonic()
        listener.progress(len(losses), steps)
    return losses


def plot_losses(losses: list[float], path: Path) -> None:
    from matplotlib.figure import Figure
    from scipy.ndimage import uniform_filter1d

    axes = (figure := Figure(figsize=(6, 3.2), layout="constrained")).subplots()
    steps = range(1, len(losses) + 1)
    axes.plot(steps, losses, ".", color="0.75", markersize=3, label="Each step")
    axes.plot(steps, uniform_filter1d(losses, max(1, len(losses) // 10)), label="Moving average")
    axes.set(xlabel="Step", ylabel="Training loss", ylim=0)
    axes.legend(frameon=False)
    with replacing(path) as partial:
        figure.savefig(partial, dpi=120)
