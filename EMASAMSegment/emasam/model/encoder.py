"""Encode: a picture becomes features at strides 4, 8 and 16."""

import math
from collections import defaultdict
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from emasam.model.sam2_package import MultiScaleBlock, SAM2Base

_MEAN = (0.485, 0.456, 0.406)
_DEVIATION = (0.229, 0.224, 0.225)


class Features(NamedTuple):
    """Each is (1, rows, columns, channels)."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor


class Encoder(nn.Module):
    """The package's Hiera and neck, without the work that is the same on every frame or is thrown away."""

    mean: Tensor
    scale: Tensor
    position: Tensor

    def __init__(self, network: SAM2Base) -> None:
        super().__init__()
        trunk, decoder = network.image_encoder.trunk, network.sam_mask_decoder
        from_32, from_16, from_8, from_4 = (level.conv for level in network.image_encoder.neck.convs)
        self.patch_embed, self.stage_ends = trunk.patch_embed, trunk.stage_ends
        self.blocks = nn.ModuleList()
        side = network.image_size // 4
        for block in trunk.blocks:
            self.blocks.append(windowed := _Block(block, side))
            side = windowed.side
        self.laterals = nn.ModuleList(
            [
                _as_linear(from_4, decoder.conv_s0),
                _as_linear(from_8, decoder.conv_s1),
                _as_linear(from_16),
                _as_linear(from_32),
            ]
        )
        self.register_buffer("mean", 255 * torch.tensor(_MEAN))
        self.register_buffer("scale", 1 / (255 * torch.tensor(_DEVIATION)))
        # sam2 has no public way to this, and is pinned to one version.
        self.register_buffer("position", trunk._get_pos_embed((network.image_size // 4,) * 2).contiguous())

    def forward(self, pixels: Tensor) -> Features:
        """`pixels` is (frames, size, size, 3) bytes."""
        x = self.patch_embed(((pixels.float() - self.mean) * self.scale).permute(0, 3, 1, 2))
        x = x + self.position
        levels: list[Tensor] = []
        for index, block in enumerate(self.blocks):
            x = block(x)
            if index in self.stage_ends:
                levels.append(self.laterals[len(levels)](x))
        fine, middle, coarse, coarsest = levels
        return Features(
            fine,
            middle,
            coarse + F.interpolate(coarsest.permute(0, 3, 1, 2), scale_factor=2.0).permute(0, 2, 3, 1),
        )


class _Block(nn.Module):
    """One Hiera block. Padding is neither projected nor attended from."""

    to_raster: Tensor

    def __init__(self, block: MultiScaleBlock, side: int) -> None:
        super().__init__()
        self.block, stride = block, 2 if block.q_stride else 1
        self.side, window = side // stride, block.window_size or side
        alike = defaultdict(list)
        for queries, keys in zip(_tiles(self.side, window // stride), _tiles(side, window), strict=True):
            alike[len(keys)].append((queries, keys))
        groups = [_Windows(tiles, block.attn.num_heads, window**2, side**2) for tiles in alike.values()]
        self.groups = nn.ModuleList(groups)
        self.register_buffer("to_raster", torch.cat([g.to_queries.flatten() for g in groups]).argsort())

    def forward(self, x: Tensor) -> Tensor:
        block, attention = self.block, self.block.attn
        normed = block.norm1(x)
        biases = attention.qkv.bias.chunk(3)
        queries, keys, values = map(F.linear, [normed] * 3, attention.qkv.weight.chunk(3), biases)
        if block.q_stride:
            x, queries = _pool(block.proj(normed)), _pool(queries)
        shape = len(x), -1, x.shape[3] // attention.num_heads
        queries, keys, values = (rows.reshape(shape) for rows in (queries, keys, values))
        if any(group.log_weights is not None for group in self.groups):
            # The package pads with zeros, which project to the bias.
            keys, values = (
                torch.cat([rows, bias.to(rows.dtype).expand(len(x), -1).reshape(shape)], dim=1)
                for rows, bias in zip((keys, values), biases[1:], strict=True)
            )
        attended = torch.cat([group(queries, keys, values) for group in self.groups], dim=1)
        x = x + attention.proj(attended.index_select(1, self.to_raster).reshape(x.shape))
        return x + block.mlp(block.norm2(x))


class _Windows(nn.Module):
    """Attention within windows that hold equally many tokens. One key stands for a window's padding."""

    to_queries: Tensor
    to_keys: Tensor
    log_weights: Tensor | None

    def __init__(self, tiles: list[tuple[Tensor, Tensor]], heads: int, room: int, padding_token: int) -> None:
        """`tiles` are each window's token numbers, of queries and of keys."""
        super().__init__()
        queries, keys = map(torch.stack, zip(*tiles, strict=True))
        log_weights = None
        if padding := room - keys.shape[1]:
            log_weights = F.pad(torch.zeros(1, keys.shape[1]), (0, 1), value=math.log(padding))
            keys = F.pad(keys, (0, 1), value=padding_token)
        self.register_buffer("log_weights", log_weights)
        for name, tokens in (("to_queries", queries), ("to_keys", keys)):
            self.register_buffer(name, tokens[:, None] * heads + torch.arange(heads)[:, None])

    def forward(self, *projected: Tensor) -> Tensor:
        """Queries, keys and values are (frames, tokens × heads, width). A gather sorts each into windows."""
        frames, _, width = projected[0].shape
        queries, keys, values = (
            rows.index_select(1, order.flatten()).view(-1, *order.shape[1:], width)
            for rows, order in zip(projected, (self.to_queries, self.to_keys, self.to_keys), strict=True)
        )
        attended = F.scaled_dot_product_attention(queries, keys, values, self.log_weights)
        return attended.reshape(frames, -1, width)


def _tiles(side: int, window: int) -> list[Tensor]:
    grid = torch.arange(side**2).view(side, side)
    return [tile.flatten() for band in grid.split(window) for tile in band.split(window, dim=1)]


def _pool(x: Tensor) -> Tensor:
    """OpenVINO takes a hundred times as long over `amax`."""
    rows = torch.maximum(*x.unflatten(1, (-1, 2)).unbind(2))
    return torch.maximum(*rows.unflatten(2, (-1, 2)).unbind(3))


def _as_linear(first: nn.Conv2d, second: nn.Conv2d | None = None) -> nn.Linear:
    """One layer that does what one 1×1 convolution does, or two in a row."""
    assert first.bias is not None
    weight, bias = first.weight.flatten(1), first.bias.data
    if second is not None:
        weight, bias = (
            second.weight.flatten(1) @ weight,
            F.linear(bias, second.weight.flatten(1), second.bias),
        )
    linear = nn.Linear(weight.shape[1], weight.shape[0])
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return linear.requires_grad_(False)
