"""The optimiser's loop. Each step draws from its own seed, so a resumed run ends as an unbroken one would."""

import math
import time
from pathlib import Path
from pickle import UnpicklingError

import cv2
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from emasam.core.errors import EmasamError
from emasam.core.files import decoding, reading, replacing
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Precision, Settings
from emasam.model.devices import choose_precision
from emasam.training.episodes import Batches
from emasam.training.gradients import gradient_step
from emasam.training.learner import Learner
from emasam.training.recipe import Recipe

CHECKPOINT_SECONDS = 20.0
_WARM_UP = 0.05  # of the steps
_MAX_GRADIENT = 1.0


def fit(
    learner: Learner,
    batches: Batches,
    recipe: Recipe,
    settings: Settings,
    *,
    checkpoint: Path,
    request: str,
    listener: Listener,
    workers: int = 0,
) -> list[float]:
    """Each step's loss. `checkpoint` is resumed from, if it was written for the same `request`.

    `workers` processes make the batches, which a GPU would otherwise wait for.
    """
    groups = [{"params": each, "share": share} for each, share in learner.parameter_groups() if each]
    optimiser = torch.optim.AdamW(groups, weight_decay=0, fused=True)
    parameters = [parameter for group in optimiser.param_groups for parameter in group["params"]]
    losses = _resume(checkpoint, request, parameters, optimiser) if checkpoint.exists() else []
    if losses:
        listener.notice(f"Resuming after step {len(losses)}.")
    device, steps, saved_at = learner.device, range(len(losses), recipe.steps), time.monotonic()
    # float16 would need scaled gradients.
    in_bfloat16 = choose_precision(settings.precision, device, LOG) is Precision.BFLOAT16
    differentiate = gradient_step(learner, parameters, settings, in_bfloat16)
    loader = DataLoader(
        batches,
        None,
        sampler=steps,
        num_workers=workers,
        pin_memory=device.type == "cuda",
        worker_init_fn=_keep_to_one_core,
    )
    for step, batch in zip(steps, loader, strict=True):
        done = (step + 0.5) / recipe.steps
        schedule = min(1, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2
        for group in optimiser.param_groups:
            group["lr"] = recipe.learning_rate * group["share"] * schedule
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed << 32 | step)
            loss, gradients = differentiate(batch)
        for parameter, gradient in zip(parameters, gradients, strict=True):
            parameter.grad = gradient
        if not torch.nn.utils.clip_grad_norm_(parameters, _MAX_GRADIENT).isfinite():
            checkpoint.unlink(missing_ok=True)
            raise EmasamError(f"Training diverged at step {step + 1}. Lower the learning rate.")
        optimiser.step()
        losses.append(loss.item())
        if time.monotonic() - saved_at > CHECKPOINT_SECONDS or len(losses) == recipe.steps:
            state = {"request": request, "parameters": parameters, "optimiser": optimiser.state_dict()}
            with replacing(checkpoint) as partial, partial.open("wb") as file:
                torch.save(state | {"losses": losses}, file)
            saved_at = time.monotonic()
        listener.progress(len(losses), recipe.steps)
    return losses


def _resume(
    checkpoint: Path, request: str, parameters: list[Tensor], optimiser: torch.optim.Optimizer
) -> list[float]:
    with reading(checkpoint), decoding(RuntimeError, UnpicklingError, EOFError):
        saved = torch.load(checkpoint, "cpu", weights_only=True)
    if saved["request"] != request:
        raise EmasamError(
            f"{checkpoint} is an unfinished run with other clips or options. Delete it, or name another file."
        )
    for parameter, value in zip(parameters, saved["parameters"], strict=True):
        parameter.data.copy_(value)
    optimiser.load_state_dict(saved["optimiser"])
    return saved["losses"]


def _keep_to_one_core(_: int) -> None:
    cv2.setNumThreads(0)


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
