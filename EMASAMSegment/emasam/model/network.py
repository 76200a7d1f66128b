"""SAM 2 as the four steps that the frame loop takes: encode, attend, decode, remember."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from emasam.core.job import ModelInfo
from emasam.model.attention import Attention, Recall
from emasam.model.decoder import Candidates, Decoder, Propagator
from emasam.model.encoder import Encoder, Features
from emasam.model.memory_encoder import MemoryEncoder
from emasam.model.runtime import Runtime, Steps
from emasam.model.sam2_package import SAM2Base, get_1d_sine_pe
from emasam.model.tuned import NO_ADDITIONS, Additions

EXCLUDE, INCLUDE, TOP_LEFT, BOTTOM_RIGHT = range(4)  # SAM 2's kinds of point


class Model:
    """A loaded network on its device. Call its steps inside `running`."""

    def __init__(self, network: SAM2Base, engine: ModelInfo, additions: Additions = NO_ADDITIONS) -> None:
        self.additions = additions
        self.companion: Model | None = None
        """The same model with or without the ultrasound weights, if that has been loaded too."""
        self.network, self.engine, self.size = network, engine, engine.size
        self.asked_for = engine
        """It differs from `engine` after a fallback."""
        self.side = engine.size // 16
        """Cells along each side of the coarse grid."""
        self.device = torch.device(engine.device)
        self.dtype: torch.dtype = getattr(torch, engine.precision)
        self.encoder, self.memory_encoder = Encoder(network), MemoryEncoder(network)
        self.decoder = Decoder(network, additions.confidence_head)
        self.propagator = Propagator(network, Attention(network), self.decoder)
        place = network.memory_encoder.position_encoding(torch.empty(1, 1, self.side, self.side))
        self.place_codes: Tensor = place[0].flatten(1).T.contiguous().to(self.device)
        steps = nn.ModuleList([self.encoder, self.propagator, self.decoder, self.memory_encoder])
        nn.ModuleList([network, steps]).to(self.device).eval()
        if self.device.type != "cpu":
            # Once here, or autocast would convert every weight on every frame.
            for layer in steps.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                    layer.to(self.dtype)
        self.runtime = Runtime(Steps(*steps), self.device)
        self.age_codes: Tensor = network.maskmem_tpos_enc.flatten(1)
        """For a memory 1 to 6 frames old, then for a prompted one."""
        self.absent_pointer: Tensor = network.no_obj_ptr[0]
        self.absent_memory: Tensor = network.no_obj_embed_spatial[0]

    @contextmanager
    def running(self) -> Iterator[None]:
        with self.runtime.running(), torch.no_grad():
            yield

    def autocast(self) -> torch.autocast:
        reduced = self.device.type in ("cuda", "mps") and self.dtype != torch.float32
        if not reduced:
            return torch.autocast("cpu", enabled=False)
        return torch.autocast(self.device.type, self.dtype, cache_enabled=False)  # graphs can't keep a cache

    def encode(self, pictures: Sequence[Tensor]) -> list[Features]:
        """Each picture is (size, size, 3) bytes."""
        pixels = torch.stack([self.runtime.upload(picture) for picture in pictures])
        with self.autocast():
            levels = self.runtime.steps.encode(pixels)
        return list(map(Features, *(level.split(1) for level in levels)))

    def propagate(self, features: Features, recall: Recall) -> Candidates:
        with self.autocast():
            return Candidates(*self.runtime.steps.propagate(*features, *self.runtime.padded(recall)))

    def remember(self, features: Features, probability: Tensor) -> Tensor:
        with self.autocast():
            return self.runtime.steps.remember(features.coarse, probability).float()

    def embed_points(
        self, points: Tensor, kinds: Tensor, hint: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The decoder's sparse and dense prompts, for `points` in input pixels and the logits `hint`."""
        marks = points.to(self.device)[None], kinds.to(self.device)[None]
        prompt_encoder = self.network.sam_prompt_encoder
        sparse, dense = prompt_encoder(marks, None, None)  # in full precision, or a point moves by pixels
        with self.autocast():
            return sparse[0], dense if hint is None else prompt_encoder.mask_downscaling(hint[None, None])

    def decode_points(
        self,
        features: Features,
        points: Tensor,
        kinds: Tensor,
        hint: Tensor | None = None,
        recall: Recall | None = None,
    ) -> Candidates:
        """Masks for `points`, starting from `hint` and guided by `recall`, if given."""
        prompts = self.embed_points(points, kinds, hint)
        with self.autocast():
            fine, middle, coarse = features
            if recall is None:
                coarse = coarse + self.network.no_mem_embed
            else:
                coarse = self.propagator.attention(coarse, *recall)
            return Candidates(*self.runtime.steps.decode(fine, middle, coarse, *prompts))

    def decode_mask(self, features: Features, mask: Tensor) -> Candidates:
        """What the decoder makes of a given (size, size) mask. SAM 2 asks this only for the pointer."""
        with self.autocast():
            dense = self.network.sam_prompt_encoder.mask_downscaling(
                self.network.mask_downsample(mask[None, None])
            )
            return Candidates(*self.runtime.steps.decode(*features, self.propagator.sparse, dense))

    def search(self, features: Features) -> Candidates:
        """The lesions in a picture, without a prompt. Only for weights that have a search token."""
        assert self.additions.search_token is not None
        fine, middle, coarse = features
        sparse = torch.cat([self.additions.search_token.to(self.device), self.propagator.sparse[:1]])
        dense = self.propagator.dense.expand(-1, -1, self.side, self.side)
        with self.autocast():
            coarse = coarse + self.network.no_mem_embed
            return Candidates(*self.runtime.steps.decode(fine, middle, coarse, sparse, dense))

    def pointer_codes(self, ages: Tensor) -> Tensor:
        """Position codes for pointers, where an age of 1 is the oldest that the bank keeps."""
        waves = get_1d_sine_pe(self.runtime.upload(ages), dim=self.network.hidden_dim)
        return self.network.obj_ptr_tpos_proj(waves)

    def at_input_size(self, logits: Tensor) -> Tensor:
        grid = self.runtime.upload(logits)[None, None]
        return F.interpolate(grid, size=(self.size, self.size), mode="bilinear")[0, 0]
