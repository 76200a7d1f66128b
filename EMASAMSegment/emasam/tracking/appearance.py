"""How an outlined region looks: to the encoder, and in grey levels."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

_RING_WIDTH = 0.3  # of the lesion's size
_NEAR_CELLS = 2
_CELL = 4  # mask pixels along a side of a coarse cell, and input pixels along a mask pixel's
_NOISE_FLOOR = 12  # grey levels


class Match(NamedTuple):
    """Mean cosines from one frame's cells to their best matches in another."""

    lesion: Tensor
    """From lesion to lesion."""
    elsewhere: Tensor
    """From the lesion to the rest of the other frame."""
    scene: Tensor
    """From the scene to anywhere."""


class Appearance(NamedTuple):
    tokens: Tensor
    """(cells, 256), at unit length, without what the whole frame has in common."""
    lesion: Tensor
    """(cells,): how much of each cell is outlined."""
    scene: Tensor
    """(cells,): how much each cell counts as far from the outline."""
    mean: Tensor
    """(256,): the lesion's mean feature."""
    contrast: Tensor
    """(256,): that, less the mean of a ring around it."""
    echo: Tensor
    """The log brightness of the lesion less that of the ring. Gain does not change it."""
    transmission: Tensor
    """The log brightness of the lesion and all below it, less that of the tissue on either side."""

    @classmethod
    def of(cls, pixels: Tensor, coarse: Tensor, logits: Tensor) -> "Appearance":
        """Where `logits` outline nothing, their peak stands in."""
        mask = ((logits > 0) | (logits == logits.max())).float()[None]
        width = (_RING_WIDTH * mask.sum().sqrt()).floor().clamp(min=2)
        ring = _widened(mask, width) - mask
        beam = mask.cumsum(dim=1).clamp(max=1)
        flanks = (_widened(beam, 2 * width) - _widened(beam, 1)) * beam.amax(dim=2, keepdim=True)
        grey = F.avg_pool2d(pixels[None, ..., 1].float(), _CELL)
        levels = (
            _shares(torch.cat([mask, ring, beam, flanks]).flatten(1)) @ (grey + _NOISE_FLOOR).log().flatten()
        )
        cells = F.avg_pool2d(torch.cat([mask, ring]), _CELL)
        tokens = coarse.float().flatten(0, 2)
        tokens = tokens - tokens.mean(dim=0)
        inside, around = _shares(cells.flatten(1)) @ tokens
        return cls(
            F.normalize(tokens, dim=1),
            cells[0].flatten(),
            1 - F.max_pool2d(cells[:1], 2 * _NEAR_CELLS + 1, 1, _NEAR_CELLS).flatten(),
            inside,
            inside - around,
            levels[0] - levels[1],
            levels[2] - levels[3],
        )

    def match(self, other: "Appearance") -> tuple[Match, Match]:
        """To `other`, and back. Each cell takes its best match anywhere, so motion costs nothing."""
        cosines = self.tokens @ other.tokens.T
        return self._matched(other, cosines), other._matched(self, cosines.T)

    def _matched(self, other: "Appearance", cosines: Tensor) -> Match:
        core, rest = other.lesion >= other.lesion.max().clamp(max=0.5), other.lesion == 0
        lesion, elsewhere = (_shares(self.lesion) @ (cosines * cells).amax(dim=1) for cells in (core, rest))
        return Match(lesion, elsewhere, _shares(self.scene) @ cosines.amax(dim=1))


def _shares(weights: Tensor) -> Tensor:
    """An empty region, as around a lesion that fills the frame, counts as the whole frame."""
    return F.normalize(weights + 1e-6, p=1, dim=-1)


def _widened(mask: Tensor, radius: Tensor | int) -> Tensor:
    """By matrix products, whose shapes and cost do not depend on the radius."""
    places = torch.arange(mask.shape[-1], device=mask.device)
    near = ((places - places[:, None]).abs() <= radius).float()
    return (near @ mask @ near).clamp(max=1)
