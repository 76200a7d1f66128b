"""Attend: a frame's features look up what the memory bank holds."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from emasam.model.sam2_package import SAM2Base


class Recall(NamedTuple):
    """The memory bank as one list of tokens."""

    values: Tensor
    """(tokens, 64)"""
    codes: Tensor
    """(tokens, 64): each token's place and age, added to its key."""
    cells: Tensor
    """(tokens,): the grid cell that a token came from. Pointers have cell 0, which is not rotated."""
    log_weights: Tensor
    """(tokens,): the log of how many tokens each stands for."""


class Attention(nn.Module):
    """The package's memory attention, over any subset of memory tokens and with a narrower product."""

    position: Tensor
    rotation: Tensor

    def __init__(self, network: SAM2Base) -> None:
        super().__init__()
        self.layers, self.norm = network.memory_attention.layers, network.memory_attention.norm
        side = network.sam_image_embedding_size
        code = network.image_encoder.neck.position_encoding(torch.empty(1, 1, side, side))
        self.register_buffer("position", 0.1 * code[0].flatten(1).T.contiguous())
        turns = self.layers[0].self_attn.compute_cis(end_x=side, end_y=side)
        self.register_buffer("rotation", torch.stack([turns.real, turns.imag]))

    def forward(
        self, coarse: Tensor, values: Tensor, codes: Tensor, cells: Tensor, log_weights: Tensor
    ) -> Tensor:
        """In training, `values`, `codes` and `log_weights` have a dimension in front for the batch."""
        x = coarse.reshape(*values.shape[:-2], -1, coarse.shape[-1]) + self.position
        keyed, key_rotation = values + codes, self.rotation.index_select(1, cells)
        for layer in self.layers:
            own, cross = layer.self_attn, layer.cross_attn_image
            normed = layer.norm1(x)
            queries, keys = (_rotated(p, normed, self.rotation) for p in (own.q_proj, own.k_proj))
            x = x + own.out_proj(_attend(queries, keys, own.v_proj(normed)))
            queries = _rotated(cross.q_proj, layer.norm2(x), self.rotation)
            keys = _rotated(cross.k_proj, keyed, key_rotation)
            # Attention weights sum to one, so the values can be projected afterwards, from 64 wide to 256.
            x = x + cross.out_proj(cross.v_proj(_attend(queries, keys, values, log_weights)))
            x = x + layer.linear2(F.relu(layer.linear1(layer.norm3(x))))
        return self.norm(x).reshape(coarse.shape)


def _rotated(projection: nn.Linear, x: Tensor, rotation: Tensor) -> Tensor:
    """Project, then apply the rotary code. Queries and keys share the new order of channels."""
    assert projection.bias is not None
    even, odd = (F.linear(x, projection.weight[start::2], projection.bias[start::2]) for start in (0, 1))
    cos, sin = rotation
    return torch.cat([even * cos - odd * sin, even * sin + odd * cos], dim=-1)


def _attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None = None) -> Tensor:
    if values.is_mps and (narrower := keys.shape[1] - values.shape[1]):
        # There, torch before 2.12 gives wrong answers for values that are narrower than their keys.
        return _attend(queries, keys, F.pad(values, (0, narrower)), bias)[:, :-narrower]
    shape = *queries.shape[:-1], -1
    queries, keys, values = (x.reshape(-1, 1, *x.shape[-2:]) for x in (queries, keys, values))
    bias = None if bias is None else bias.reshape(-1, 1, 1, bias.shape[-1])
    return F.scaled_dot_product_attention(queries, keys, values, bias).reshape(shape)
