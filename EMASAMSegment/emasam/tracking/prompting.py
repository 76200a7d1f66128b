"""Prompted frames, outlined as SAM 2 does."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.imaging.motion import Thumbnail
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.network import BOTTOM_RIGHT, EXCLUDE, INCLUDE, TOP_LEFT, Model
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.memory_bank import Anchor, Memory, MemoryBank
from emasam.tracking.view import View

CERTAIN = 10.0  # the logit that SAM 2 gives to a mask from the user
_STABILITY_MARGIN, _STABLE_SHARE = 0.05, 0.98


@dataclass(frozen=True)
class PromptedFrame:
    """What a prompted frame leaves for the frames that follow."""

    thumbnail: Thumbnail
    pixels: Tensor
    coarse: Tensor
    """These three stand for the frame, which would be too large to keep for each of hundreds of prompts."""
    logits: Tensor
    """On the host."""
    mask: Mask | None
    """The outline to the pixel, where it is not to be taken from the logits."""
    memory: Memory
    pointer: Tensor
    confidence: float = 1.0

    def as_guide(self, model: Model) -> Recall:
        """A memory that tells what clicks on another frame refer to."""
        return MemoryBank(model).recall(1, [Anchor(0, self.memory, self.pointer)])


def outline_prompt(
    model: Model, frame: InputFrame, prompt: Prompt, guide: PromptedFrame | None
) -> PromptedFrame:
    if prompt.has_points:
        logits, pointer = _from_points(model, frame, prompt, guide)
    elif prompt.mask:
        mask = frame.view.mask_to_input(prompt.mask)
        candidates = model.decode_mask(frame.features, mask.to(model.device))
        logits = as_logits(mask).to(model.device)
        is_object = model.additions.knows_visibility or candidates.presence > 0
        pointer = candidates.pointers[0] if is_object else model.absent_pointer
    else:
        logits = torch.full((model.size // 4,) * 2, -CERTAIN, device=model.device)
        pointer = model.absent_pointer
    values = model.remember(frame.features, (model.at_input_size(logits) > 0).float())
    memory = Memory.whole(values + model.absent_memory if prompt.is_absence else values)
    mask_given = None if prompt.has_points else prompt.mask
    picture = frame.thumbnail, frame.pixels, frame.features.coarse.clone()
    return PromptedFrame(*picture, logits.cpu(), mask_given, memory, pointer, float(not prompt.is_absence))


def as_points(view: View, prompt: Prompt) -> tuple[Tensor, Tensor]:
    """The corners of the box, then the clicks, each with its kind."""
    box = prompt.bounds
    points = [(box[:2], TOP_LEFT), (box[2:], BOTTOM_RIGHT)] if box else []
    points += [(point, INCLUDE) for point in prompt.include] + [(point, EXCLUDE) for point in prompt.exclude]
    return view.points([point for point, _ in points]), torch.tensor([kind for _, kind in points])


def lasso_hint(inside: Tensor) -> Tensor:
    """Logits that say: perhaps here, and certainly nowhere else."""
    return (CERTAIN + 2) * inside - CERTAIN


def _from_points(
    model: Model, frame: InputFrame, prompt: Prompt, guide: PromptedFrame | None
) -> tuple[Tensor, Tensor]:
    points, kinds = as_points(frame.view, prompt)
    hint = as_logits(frame.view.mask_to_input(prompt.mask)).to(model.device) if prompt.mask else None
    candidates = model.decode_points(
        frame.features, points, kinds, hint, guide.as_guide(model) if guide else None
    )
    logits, pointer = candidates.most_promising()
    if len(kinds) == 1:  # one click is ambiguous
        return logits, pointer
    return candidates.logits[0] if _is_stable(candidates) else logits, candidates.pointers[0]


def _is_stable(candidates: Candidates) -> bool:
    single = candidates.logits[0]
    return bool((single > _STABILITY_MARGIN).sum() >= _STABLE_SHARE * (single > -_STABILITY_MARGIN).sum())


def as_logits(mask: Tensor) -> Tensor:
    logits = (2 * mask - 1) * CERTAIN
    return F.interpolate(logits[None, None], scale_factor=0.25, mode="bilinear", antialias=True)[0, 0]
