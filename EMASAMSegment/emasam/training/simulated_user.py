"""The prompts of a user in a hurry, for a batch of true masks. Places are shares of the picture's side."""

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.model.network import BOTTOM_RIGHT, INCLUDE, TOP_LEFT
from emasam.tracking.prompting import lasso_hint

NO_POINT = -1
_LASSO, _TIGHT_BOX, _LOOSE_BOX = 0.07, 0.33, 0.64  # the rest are single clicks


def first_prompt(truth: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Two points for each mask, their kinds, a hint at the logits' size, and whether the hint is given."""
    inside, style = truth > 0.5, torch.rand_like(truth[:, 0, 0])
    box = _box(inside)
    extent, chance = box[:, 1:] - box[:, :1], torch.rand_like(box)
    hurried = torch.where(
        torch.rand_like(chance[:, :1, :1]) < 0.75, 0.04 + 0.22 * chance, 0.4 * chance - 0.05
    )
    careful = 0.012 * torch.randn_like(box) * (torch.rand_like(chance[:, :1, :1]) < 0.5)
    slack = torch.where((style < _TIGHT_BOX)[:, None, None], careful, hurried) * extent
    boxes = torch.stack([box[:, 0] - slack[:, 0], box[:, 1] + slack[:, 1]], dim=1).clamp(0, 1)
    lasso, is_lasso = _lasso(inside, extent[:, 0].mean(dim=1)), style < _LASSO
    boxes = torch.where(is_lasso[:, None, None], _box(lasso), boxes)
    depth = _depth(inside)
    least = depth.amax(dim=(1, 2), keepdim=True) * (0.2 + 0.4 * torch.rand_like(chance[:, :1, :1]))
    click = _peak((depth >= least) * torch.rand_like(depth))
    is_click = style >= _LOOSE_BOX
    points = torch.where(is_click[:, None, None], click[:, None], boxes)
    kinds = [torch.where(is_click, INCLUDE, TOP_LEFT), torch.where(is_click, NO_POINT, BOTTOM_RIGHT)]
    return points, torch.stack(kinds, dim=1), lasso_hint(F.avg_pool2d(lasso.float(), 2)), is_lasso


def correction(logits: Tensor, truth: Tensor) -> tuple[Tensor, Tensor]:
    """A click deep in the largest error of each outline, and whether it is on the lesion."""
    drawn = F.interpolate(logits[:, None], size=truth.shape[1:], mode="bilinear")[:, 0] > 0
    missed, extra = _depth(torch.cat([(truth > 0.5) & ~drawn, drawn & (truth <= 0.5)])).chunk(2)
    on_lesion = missed.amax(dim=(1, 2)) > extra.amax(dim=(1, 2))
    depth = torch.where(on_lesion[:, None, None], missed, extra)
    return _peak(depth * (1 + 0.4 * torch.rand_like(depth))), on_lesion


def _box(inside: Tensor) -> Tensor:
    """(masks, corner, axis)"""
    spans = torch.stack([inside.any(dim=1), inside.any(dim=2)], dim=1).float()
    side = inside.shape[1]
    return torch.stack([spans.argmax(dim=2), side - spans.flip(2).argmax(dim=2)], dim=1) / side


def _depth(inside: Tensor) -> Tensor:
    """About the distance to the edge: each step peels two pixels off, and blurring breaks the ties."""
    core = inside.float()[:, None]
    depth = core * F.avg_pool2d(core, 5, 1, 2)
    for _ in range(12):
        core = -F.max_pool2d(-F.pad(core, (2,) * 4), 5, 1)
        depth = depth + core
    return depth[:, 0]


def _peak(values: Tensor) -> Tensor:
    side, place = values.shape[1], values.flatten(1).argmax(dim=1)
    return (torch.stack([place % side, place // side], dim=1) + 0.5) / side


def _lasso(inside: Tensor, extent: Tensor) -> Tensor:
    """The mask, widened unevenly by a share of its `extent`."""
    places = torch.linspace(0, 1, inside.shape[1], device=inside.device)
    blur = (-(((places - places[:, None]) / (0.2 * extent[:, None, None] + 1e-3)) ** 2) / 2).exp()
    blur = blur / blur.sum(dim=2, keepdim=True)
    cuts = torch.rand(len(inside), 1, 12, 12, device=inside.device)
    cut = 0.08 + 0.25 * F.interpolate(cuts, size=inside.shape[1:], mode="bilinear")[:, 0]
    return inside | (blur @ inside.float() @ blur.mT > cut)
