"""Decode: features and prompts become candidate masks."""

from typing import NamedTuple

from torch import Tensor, nn

from emasam.model.attention import Attention
from emasam.model.sam2_package import SAM2Base


class Candidates(NamedTuple):
    """The decoder's four masks. The first answers a clear prompt; the others, an ambiguous one."""

    logits: Tensor
    """(4, size / 4, size / 4)"""
    quality: Tensor
    """(4,): the IoU that the decoder expects of each."""
    pointers: Tensor
    """(4, 256)"""
    presence: Tensor
    """(): SAM 2's occlusion logit, positive where it sees the object."""

    def most_promising(self) -> tuple[Tensor, Tensor]:
        """The logits and the pointer of the best of the last three, chosen with no wait for the device."""
        best = 1 + self.quality[..., 1:].argmax(dim=-1)[..., None, None]
        logits = self.logits.take_along_dim(best[..., None], dim=-3).squeeze(-3)
        return logits, self.pointers.take_along_dim(best, dim=-2).squeeze(-2)

    def blended(self) -> "Proposal":
        """The mean of the first mask and the most promising one, which is steadier than either."""
        logits, pointer = self.most_promising()
        quality = (self.quality[..., 0] + self.quality[..., 1:].amax(dim=-1)) / 2
        return Proposal((self.logits[..., 0, :, :] + logits) / 2, quality, pointer, self.presence)


class Proposal(NamedTuple):
    """One mask, with what `Candidates` says of each."""

    logits: Tensor
    quality: Tensor
    pointer: Tensor
    presence: Tensor


class Decoder(nn.Module):
    position: Tensor

    def __init__(self, network: SAM2Base, confidence_head: nn.Module | None = None) -> None:
        super().__init__()
        self.decoder, self.to_pointer = network.sam_mask_decoder, network.obj_ptr_proj
        self.confidence_head = confidence_head  # only tuned weights have one
        self.register_buffer("position", network.sam_prompt_encoder.get_dense_pe())

    def forward(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, sparse: Tensor, dense: Tensor
    ) -> Candidates:
        """`sparse` is (points, 256). `dense` is (1, 256, rows, columns), or one vector for all cells."""
        return Candidates(*(part[0] for part in self.batched(fine, middle, coarse, sparse[None], dense)))

    def batched(
        self, fine: Tensor, middle: Tensor, coarse: Tensor, sparse: Tensor, dense: Tensor
    ) -> Candidates:
        """The same for several pictures, with one more dimension in front of `sparse` and the answer."""
        fine, middle, coarse = (level.permute(0, 3, 1, 2) for level in (fine, middle, coarse))
        logits, quality, tokens, presence = self.decoder.predict_masks(
            coarse, self.position, sparse, dense, repeat_image=False, high_res_features=[fine, middle]
        )
        if self.confidence_head is not None:
            presence = presence + self.confidence_head(tokens.flatten(1))
        return Candidates(*(t.float() for t in (logits, quality, self.to_pointer(tokens), presence[:, 0])))


class Propagator(nn.Module):
    """Attend, then decode without a prompt: the step that every tracked frame takes."""

    sparse: Tensor
    dense: Tensor

    def __init__(self, network: SAM2Base, attention: Attention, decoder: Decoder) -> None:
        super().__init__()
        self.attention, self.decoder = attention, decoder
        prompt_encoder = network.sam_prompt_encoder
        self.register_buffer("sparse", prompt_encoder.not_a_point_embed.weight.repeat(2, 1))
        self.register_buffer("dense", prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1))

    def forward(
        self,
        fine: Tensor,
        middle: Tensor,
        coarse: Tensor,
        values: Tensor,
        codes: Tensor,
        cells: Tensor,
        log_weights: Tensor,
    ) -> Candidates:
        attended = self.attention(coarse, values, codes, cells, log_weights)
        return self.decoder(fine, middle, attended, self.sparse, self.dense)
