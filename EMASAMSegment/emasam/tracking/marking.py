"""Prompted frames, outlined as SAM 2 does."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.model.decoder import Candidates
from emasam.model.network import BOTTOM_RIGHT, EXCLUDE, INCLUDE, TOP_LEFT, Model
from emasam.tracking.appearance import Appearance
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank
from emasam.tracking.optical import is_optical
from emasam.tracking.view import Sight, View

CERTAIN = 10.0  # the logit that SAM 2 gives to a mask from the user
_STABILITY_MARGIN, _STABLE_SHARE = 0.05, 0.98


@dataclass(frozen=True)
class Marked:
    """What a prompted frame leaves for the frames that follow."""

    logits: Tensor
    """On the host."""
    mask: Mask | None
    """The outline to the pixel, where it is not to be taken from the logits."""
    memory: Memory
    pointer: Tensor
    appearance: Appearance
    optical: bool
    without_lesion: Sight | None
    """The frame itself, if the user said that the lesion is not on it."""


def mark(model: Model, view: View, sight: Sight, prompt: Prompt, guide: Marked | None) -> Marked:
    if prompt.has_points:
        logits, pointer = _from_points(model, view, sight, prompt, guide)
    elif prompt.mask:
        mask = view.mask_to_input(prompt.mask)
        candidates = model.decode_mask(sight.features, mask.to(model.device))
        logits = _as_logits(mask).to(model.device)
        pointer = candidates.pointers[0] if candidates.presence > 0 else model.absent_pointer
    else:
        logits = torch.full((model.size // 4,) * 2, -CERTAIN, device=model.device)
        pointer = model.absent_pointer
    values = model.remember(sight.features, (model.at_input_size(logits) > 0).float())
    return Marked(
        logits.cpu(),
        None if prompt.has_points else prompt.mask,
        Memory.whole(values + model.absent_memory if prompt.is_absence else values),
        pointer,
        Appearance.of(sight.pixels.to(model.device), sight.features.coarse, logits),
        is_optical(sight.pixels),
        sight if prompt.is_absence else None,
    )


def as_points(view: View, prompt: Prompt) -> tuple[Tensor, Tensor]:
    """The corners of the box, then the clicks, each with its kind."""
    marks = [(prompt.box[:2], TOP_LEFT), (prompt.box[2:], BOTTOM_RIGHT)] if prompt.box else []
    marks += [(point, INCLUDE) for point in prompt.include] + [(point, EXCLUDE) for point in prompt.exclude]
    return view.points([point for point, _ in marks]), torch.tensor([kind for _, kind in marks])


def _from_points(
    model: Model, view: View, sight: Sight, prompt: Prompt, guide: Marked | None
) -> tuple[Tensor, Tensor]:
    points, kinds = as_points(view, prompt)
    hint = _as_logits(view.mask_to_input(prompt.mask)).to(model.device) if prompt.mask else None
    recall = MemoryBank(model).recall(1, [Anchor(0, guide.memory, guide.pointer)]) if guide else None
    candidates = model.decode_points(sight.features, points, kinds, hint, recall)
    logits, pointer = candidates.most_promising()
    if len(kinds) == 1:  # one click is ambiguous
        return logits, pointer
    return candidates.logits[0] if _is_stable(candidates) else logits, candidates.pointers[0]


def _is_stable(candidates: Candidates) -> bool:
    single = candidates.logits[0]
    return bool((single > _STABILITY_MARGIN).sum() >= _STABLE_SHARE * (single > -_STABILITY_MARGIN).sum())


def _as_logits(mask: Tensor) -> Tensor:
    logits = (2 * mask - 1) * CERTAIN
    return F.interpolate(logits[None, None], scale_factor=0.25, mode="bilinear", antialias=True)[0, 0]
