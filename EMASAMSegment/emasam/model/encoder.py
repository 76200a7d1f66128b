"""Encode: a picture becomes features at strides 4, 8 and 16."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from sam2.modeling.backbones.hieradet import MultiScaleBlock
from sam2.modeling.sam2_base import SAM2Base
from torch import Tensor, nn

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
    """One Hiera block. One gather sorts tokens into windows and heads, and padding is never projected."""

    to_queries: Tensor
    to_keys: Tensor
    to_raster: Tensor

    def __init__(self, block: MultiScaleBlock, side: int) -> None:
        super().__init__()
        self.block = block
        heads, window = block.attn.num_heads, block.window_size or side
        stride = 2 if block.q_stride else 1
        self.side = side // stride
        to_queries = _window_order(self.side, window // stride, heads)
        self.register_buffer("to_queries", to_queries)
        self.register_buffer("to_keys", _window_order(side, window, heads))
        self.register_buffer("to_raster", to_queries.flatten().argsort()[: self.side**2 * heads])

    def forward(self, x: Tensor) -> Tensor:
        block, attention = self.block, self.block.attn
        normed = block.norm1(x)
        biases = attention.qkv.bias.chunk(3)
        queries, keys, values = map(F.linear, [normed] * 3, attention.qkv.weight.chunk(3), biases)
        if block.q_stride:
            x, queries = _pool(block.proj(normed)), _pool(queries)
        orders = self.to_queries, self.to_keys, self.to_keys
        queries, keys, values = map(_in_windows, (queries, keys, values), biases, orders)
        attended = F.scaled_dot_product_attention(queries, keys, values).reshape(len(x), -1, values.shape[3])
        x = x + attention.proj(attended.index_select(1, self.to_raster).reshape(x.shape))
        return x + block.mlp(block.norm2(x))


def _window_order(side: int, window: int, heads: int) -> Tensor:
    """Row numbers as (window, head, place in the window). Padding points one token past the last."""
    count = -(-side // window)
    padding = count * window - side
    tokens = F.pad(torch.arange(side**2).view(side, side), (0, padding, 0, padding), value=side**2)
    windows = tokens.view(count, window, count, window).transpose(1, 2).reshape(count**2, 1, window**2)
    return windows * heads + torch.arange(heads).view(1, heads, 1)


def _in_windows(projected: Tensor, bias: Tensor, order: Tensor) -> Tensor:
    width = bias.numel() // order.shape[1]
    rows = projected.reshape(len(projected), -1, width)
    if order.numel() > rows.shape[1]:
        # The package pads with zeros, which project to the bias.
        rows = torch.cat([rows, bias.view(1, -1, width).to(rows.dtype).expand(len(rows), -1, -1)], dim=1)
    return rows.index_select(1, order.flatten()).view(-1, *order.shape[1:], width)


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
    linear = nn.Linear(weight.shape[1], weight.shape[0], device="meta")
    linear.load_state_dict({"weight": weight, "bias": bias}, assign=True)
    return linear.requires_grad_(False)
