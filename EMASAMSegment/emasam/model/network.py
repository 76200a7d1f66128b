"""SAM 2 as the four steps that the frame loop takes: encode, attend, decode, remember."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from sam2.modeling.sam2_base import SAM2Base
from sam2.modeling.sam2_utils import get_1d_sine_pe
from torch import Tensor, nn

from emasam.job import Engine
from emasam.model.attention import Attention, Recall
from emasam.model.decoder import Candidates, Decoder, Propagator
from emasam.model.encoder import Encoder, Features
from emasam.model.memory_encoder import MemoryEncoder

EXCLUDE, INCLUDE, TOP_LEFT, BOTTOM_RIGHT = range(4)  # SAM 2's kinds of point


class Model:
    """A loaded network on its device. Call its steps inside `running`."""

    def __init__(self, network: SAM2Base, engine: Engine) -> None:
        self.engine = engine
        self.size = engine.size
        self.side = engine.size // 16
        """Cells along each side of the coarse grid."""
        self.device = torch.device(engine.device)
        self._dtype: torch.dtype = getattr(torch, engine.precision)
        self._network = network
        self._attention, self._decoder = Attention(network), Decoder(network)
        self.encoder, self.memory_encoder = Encoder(network), MemoryEncoder(network)
        self.propagator = Propagator(network, self._attention, self._decoder)
        place = network.memory_encoder.position_encoding(torch.empty(1, 1, self.side, self.side))
        self.place_codes: Tensor = place[0].flatten(1).T.contiguous().to(self.device)
        steps = nn.ModuleList([self.encoder, self.propagator, self.memory_encoder])
        nn.ModuleList([network, steps]).to(self.device).eval()
        if self.device.type != "cpu":
            # Once here, or autocast would convert every weight on every frame.
            for layer in steps.modules():
                if isinstance(layer, nn.Linear | nn.Conv2d | nn.ConvTranspose2d):
                    layer.to(self._dtype)
        self._encode: Callable[..., Any] = self.encoder
        self._propagate: Callable[..., Any] = self.propagator
        self._decode: Callable[..., Any] = self._decoder
        self._remember: Callable[..., Tensor] = self.memory_encoder
        self.age_codes: Tensor = network.maskmem_tpos_enc.flatten(1)
        """For a memory 1 to 6 frames old, then for a prompted one."""
        self.absent_pointer: Tensor = network.no_obj_ptr[0]
        self.absent_memory: Tensor = network.no_obj_embed_spatial[0]

    def use_cpu_graphs(self, folder: Path) -> None:
        """Run each frame's steps in OpenVINO. Raises RuntimeError, and changes nothing, if it disagrees with torch."""
        from emasam.model.cpu_runtime import Graph

        def graph(
            module: nn.Module, example: Callable[[], tuple[Tensor, ...]], growing: range = range(0)
        ) -> Graph:
            return Graph(
                module, example, growing, self._dtype, folder / f"{type(module).__name__}-{self.size}"
            )

        ramp = torch.linspace(-3, 3, self.size)
        disc = (ramp**2 + ramp[:, None] ** 2 < 1).float()
        noise = torch.rand(1, self.size, self.size, 1, generator=torch.Generator().manual_seed(0))
        pixels = (150 - 100 * disc[..., None] + 40 * noise).expand(-1, -1, -1, 3)

        def memory_example() -> tuple[Tensor, ...]:
            return encode(pixels)[2], disc

        def propagator_example() -> tuple[Tensor, ...]:
            cells = torch.arange(self.side**2)
            return (
                *encode(pixels),
                remember(*memory_example()),
                self.place_codes,
                cells,
                torch.zeros(len(cells)),
            )

        def decoder_example() -> tuple[Tensor, ...]:
            corners = (
                self.size * torch.tensor([[[1 / 3] * 2, [2 / 3] * 2]]),
                torch.tensor([[TOP_LEFT, BOTTOM_RIGHT]]),
            )
            sparse, dense = self._network.sam_prompt_encoder(corners, None, None)
            return *encode(pixels), sparse[0], dense.contiguous()

        encode = graph(self.encoder, lambda: (pixels,))
        remember = graph(self.memory_encoder, memory_example)
        decode = graph(self._decoder, decoder_example, growing=range(3, 4))
        self._propagate = graph(self.propagator, propagator_example, growing=range(3, 7))
        self._encode, self._remember, self._decode = encode, remember, decode

    @contextmanager
    def running(self) -> Iterator[None]:
        threads = torch.get_num_threads()
        if self._encode is not self.encoder:
            # Torch's idle threads would spin on the cores that OpenVINO needs.
            torch.set_num_threads(1)
        try:
            with torch.no_grad():
                yield
        finally:
            torch.set_num_threads(threads)

    def autocast(self) -> torch.autocast:
        reduced = self.device.type != "cpu" and self._dtype != torch.float32
        return torch.autocast(self.device.type, self._dtype if reduced else None, enabled=reduced)

    def encode(self, pixels: Tensor) -> Features:
        """`pixels` is (size, size, 3), from 0 to 255."""
        with self.autocast():
            return Features(*self._encode(pixels.to(self.device)[None].float()))

    def propagate(self, features: Features, recall: Recall) -> Candidates:
        with self.autocast():
            return Candidates(*self._propagate(*features, *recall))

    def remember(self, features: Features, probability: Tensor) -> Tensor:
        with self.autocast():
            return self._remember(features.coarse, probability).float()

    def decode_points(
        self,
        features: Features,
        points: Tensor,
        kinds: Tensor,
        hint: Tensor | None = None,
        recall: Recall | None = None,
    ) -> Candidates:
        """Masks for `points` in input pixels, starting from the logits `hint` and guided by `recall`, if given."""
        with self.autocast():
            coarse = features.coarse
            coarse = (
                coarse + self._network.no_mem_embed if recall is None else self._attention(coarse, *recall)
            )
            marks = points.to(self.device)[None], kinds.to(self.device)[None]
            sparse, dense = self._network.sam_prompt_encoder(
                marks, None, None if hint is None else hint[None, None]
            )
            return Candidates(*self._decode(features.fine, features.middle, coarse, sparse[0], dense))

    def decode_mask(self, features: Features, mask: Tensor) -> Candidates:
        """What the decoder makes of a given (size, size) mask. SAM 2 asks this only for the pointer."""
        with self.autocast():
            dense = self._network.sam_prompt_encoder.mask_downscaling(
                self._network.mask_downsample(mask[None, None])
            )
            return Candidates(*self._decode(*features, self.propagator.sparse, dense))

    def pointer_codes(self, ages: Tensor) -> Tensor:
        """Position codes for pointers, where an age of 1 is the oldest that the bank keeps."""
        return self._network.obj_ptr_tpos_proj(
            get_1d_sine_pe(ages.to(self.device), dim=self._network.hidden_dim)
        )

    def at_input_size(self, logits: Tensor) -> Tensor:
        return F.interpolate(logits[None, None], size=(self.size, self.size), mode="bilinear")[0, 0]
