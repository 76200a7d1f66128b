"""Tuned weights: what training changed in a base model, and what it added."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors.torch import load_file, save
from torch import Tensor, nn

from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.model.sam2_package import SAM2Base
from emasam.model.tuned_header import KEY, Header

HEAD, CHANGE, STEP, DOWN, UP = "confidence_head.", "change.", "step.", "down.", "up."
GUARD, SEARCH = "guard", "search_token"


class Additions(NamedTuple):
    """The parts of tuned weights that SAM 2 has no place for."""

    confidence_head: nn.Module | None = None
    search_token: Tensor | None = None
    """The prompt that asks the decoder for every lesion in a picture."""
    guard: Tensor | None = None
    """Format 1 holds its own weights for the confidence's cues."""

    @property
    def knows_visibility(self) -> bool:
        """Whether the decoder has been trained to tell when a lesion is gone."""
        return self.confidence_head is not None and self.guard is None


NO_ADDITIONS = Additions()


def confidence_head() -> nn.Module:
    """The paper's two layers on the four mask tokens. They add to SAM 2's occlusion logit, at first 0."""
    last = nn.Linear(64, 1)
    for parameter in last.parameters():
        nn.init.zeros_(parameter)
    return nn.Sequential(nn.Linear(4 * 256, 64), nn.ReLU(), last)


def packed_change(name: str, change: Tensor) -> dict[str, Tensor]:
    """A matrix's change is small beside the matrix, so 8 bits for each number are enough."""
    if change.squeeze().dim() < 2:
        return {CHANGE + name: change}
    step = change.abs().amax(dim=tuple(range(1, change.dim())), keepdim=True) / 127 + 1e-12
    return {CHANGE + name: (change / step).round().to(torch.int8), STEP + name: step}


def write(path: Path, header: Header, tensors: Mapping[str, Tensor]) -> None:
    packed = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with replacing(path) as partial:
        partial.write_bytes(save(packed, {KEY: json.dumps(asdict(header))}))


def adapters(path: Path) -> dict[str, Tensor]:
    """The file's low-rank factors."""
    return {name: tensor for name, tensor in load_file(path).items() if name.startswith((UP, DOWN))}


def apply(path: Path, network: SAM2Base) -> Additions:
    """Turn the base `network` into the tuned one, with every tensor accounted for."""
    tensors = {name: tensor.float() for name, tensor in load_file(path).items()}

    def take(prefix: str) -> dict[str, Tensor]:
        return {
            name.removeprefix(prefix): tensors.pop(name) for name in [*tensors] if name.startswith(prefix)
        }

    head, ups, steps = confidence_head().requires_grad_(False), take(UP), take(STEP)
    additions = Additions(head, tensors.pop(SEARCH, None), tensors.pop(GUARD, None))
    try:
        changes = {name: change * steps.pop(name, 1) for name, change in take(CHANGE).items()}
        for name, change in (changes | {n: ups.pop(n) @ down for n, down in take(DOWN).items()}).items():
            network.get_parameter(name).add_(change)
        head.load_state_dict(take(HEAD))
        if unused := tensors or ups or steps:
            raise KeyError(min(unused))
    except (AttributeError, KeyError, RuntimeError) as error:
        raise EmasamError(f"{path} holds tensors that do not fit its base model.") from error
    return additions
