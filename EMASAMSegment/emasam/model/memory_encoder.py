"""Remember: a frame's features and its mask become memory tokens."""

from sam2.modeling.sam2_base import SAM2Base
from torch import Tensor, nn


class MemoryEncoder(nn.Module):
    def __init__(self, network: SAM2Base) -> None:
        super().__init__()
        self.encoder = network.memory_encoder
        self.scale, self.bias = network.sigmoid_scale_for_mem_enc, network.sigmoid_bias_for_mem_enc

    def forward(self, coarse: Tensor, probability: Tensor) -> Tensor:
        """`probability` is (size, size). Gives (cells, 64)."""
        encoder = self.encoder
        mask = encoder.mask_downsampler(probability[None, None] * self.scale + self.bias)
        fused = encoder.fuser(encoder.pix_feat_proj(coarse.permute(0, 3, 1, 2)) + mask)
        return encoder.out_proj(fused)[0].flatten(1).T
