"""Remember: a frame's features and its mask become memory tokens."""

from torch import Tensor, nn

from emasam.model.sam2_package import SAM2Base


class MemoryEncoder(nn.Module):
    def __init__(self, network: SAM2Base) -> None:
        super().__init__()
        self.encoder = network.memory_encoder
        self.scale, self.bias = network.sigmoid_scale_for_mem_enc, network.sigmoid_bias_for_mem_enc

    def forward(self, coarse: Tensor, probability: Tensor) -> Tensor:
        """`probability` is (size, size). Gives (cells, 64)."""
        return self.batched(coarse, probability[None])[0]

    def batched(self, coarse: Tensor, probability: Tensor) -> Tensor:
        """The same for several frames, with one more dimension in front of `probability` and the answer."""
        encoder = self.encoder
        mask = encoder.mask_downsampler(probability[:, None] * self.scale + self.bias)
        fused = encoder.fuser(encoder.pix_feat_proj(coarse.permute(0, 3, 1, 2)) + mask)
        return encoder.out_proj(fused).flatten(2).transpose(1, 2)
