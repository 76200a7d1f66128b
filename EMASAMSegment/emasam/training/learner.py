"""The network as it learns: which parameters change, and its steps for a whole batch."""

import re
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.utils import parametrize

from emasam import __version__
from emasam.model import tuned
from emasam.model.attention import Attention
from emasam.model.decoder import Decoder
from emasam.model.encoder import Encoder
from emasam.model.loading import Weights
from emasam.model.memory_encoder import MemoryEncoder
from emasam.model.sam2_package import SAM2Base
from emasam.model.tuned_header import Header
from emasam.training.recipe import Recipe

_DECODING = r"sam_mask_decoder\.(?!conv_s)|sam_prompt_encoder\.mask_downscaling\.|obj_ptr_proj\."
_REMEMBERING = r"memory_attention\.|memory_encoder\."
_ADAPTED = r"image_encoder\.trunk\.blocks\.\d+\.(attn\.(qkv|proj)|mlp\.layers\.\d)"
# Of the learning rate. The memory's layers learnt from real video, which moving stills can't replace.
_MEMORY_RATE, _ADAPTER_RATE, _NEW_PARTS_RATE = 0.3, 2.0, 5.0


class SizedSteps(NamedTuple):
    """The steps for one input size. All sizes share their parameters."""

    encoder: Encoder
    attention: Attention
    decoder: Decoder
    place_codes: Tensor


class Learner:
    def __init__(self, start: Weights, sizes: list[int], recipe: Recipe, device: torch.device) -> None:
        generator, self._base = torch.Generator().manual_seed(recipe.seed), start.base()
        self.network, additions = start.load(sizes[0])
        self._before = dict(self._base.load(sizes[0])[0].named_parameters())
        self._earlier_adapters = tuned.adapters(start.path) if start.header else {}
        with torch.random.fork_rng([]):
            torch.default_generator.manual_seed(recipe.seed)
            self.confidence_head = (additions.confidence_head or tuned.confidence_head()).requires_grad_()
        unprompted = self.network.sam_prompt_encoder.not_a_point_embed.weight
        token = unprompted if additions.search_token is None else additions.search_token
        self.search_token = nn.Parameter(token.clone().to(device))
        self.steps = {size: _sized(self.network, size, self.confidence_head, device) for size in sizes}
        self.memory_encoder, self.device = MemoryEncoder(self.network), device
        self._adapters: dict[str, _Adapter] = {}
        for name, layer in list(self.network.named_modules()) if recipe.adapter_rank else ():
            if re.fullmatch(_ADAPTED, name):
                adapter = self._adapters[name] = _Adapter(layer.weight, recipe.adapter_rank, generator)
                parametrize.register_parametrization(layer, "weight", adapter)
        modules = [module for steps in self.steps.values() for module in steps[:3]]
        nn.ModuleList([self.network, *modules]).to(device).eval()

    def parameter_groups(self) -> list[tuple[list[Tensor], float]]:
        """What learns, each group with its share of the learning rate."""
        return [
            ([p.requires_grad_() for p in self._matching(_DECODING).values()], 1),
            ([p.requires_grad_() for p in self._matching(_REMEMBERING).values()], _MEMORY_RATE),
            ([each for adapter in self._adapters.values() for each in adapter.parameters()], _ADAPTER_RATE),
            ([*self.confidence_head.parameters(), self.search_token], _NEW_PARTS_RATE),
        ]

    def write(self, path: Path, size: int | None) -> None:
        adapted = bool(self._adapters or self._earlier_adapters)
        tuned.write(
            path, Header(self._base.name, self._base.identity, size, adapted, __version__), self._tensors()
        )

    def _tensors(self) -> dict[str, Tensor]:
        """What `tuned.apply` needs to turn the base model into this one, whatever it started from."""
        tensors = {tuned.HEAD + name: each for name, each in self.confidence_head.state_dict().items()}
        for name, parameter in self._matching(f"{_DECODING}|{_REMEMBERING}").items():
            tensors |= tuned.packed_change(name, parameter.detach().cpu() - self._before[name])
        tensors |= self._earlier_adapters
        for layer, adapter in self._adapters.items():
            for prefix, factor, along in ((tuned.UP, adapter.up, 1), (tuned.DOWN, adapter.down, 0)):
                name = f"{prefix}{layer}.weight"
                earlier = [tensors[name].half()] if name in tensors else []
                tensors[name] = torch.cat([*earlier, factor.detach().cpu().half()], dim=along)
        return tensors | {tuned.SEARCH: self.search_token}

    def _matching(self, pattern: str) -> dict[str, Tensor]:
        return {name: each for name, each in self.network.named_parameters() if re.match(pattern, name)}


class _Adapter(nn.Module):
    """A low-rank change to a layer's weight (Hu et al., 2021)."""

    def __init__(self, weight: Tensor, rank: int, generator: torch.Generator) -> None:
        super().__init__()
        outputs, inputs = weight.shape
        self.up = nn.Parameter(torch.zeros(outputs, rank))
        self.down = nn.Parameter(torch.randn(rank, inputs, generator=generator) / inputs**0.5)

    def forward(self, weight: Tensor) -> Tensor:
        return weight + self.up @ self.down


def _sized(network: SAM2Base, size: int, confidence_head: nn.Module, device: torch.device) -> SizedSteps:
    side, prompt_encoder = size // 16, network.sam_prompt_encoder
    network.image_size, network.sam_image_embedding_size = size, side
    prompt_encoder.image_embedding_size, prompt_encoder.input_image_size = (side, side), (size, size)
    places = network.memory_encoder.position_encoding(torch.empty(1, 1, side, side))[0].flatten(1).T
    return SizedSteps(
        Encoder(network), Attention(network), Decoder(network, confidence_head), places.to(device)
    )
