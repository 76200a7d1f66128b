"""A model that learns as the tracker runs it, and SAM 2's losses."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

import torch
import torch.nn.functional as F
from sam2.modeling.sam2_base import SAM2Base
from torch import Tensor, nn
from torchvision.ops import sigmoid_focal_loss

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.core.settings import Precision, Settings
from emasam.core.video import ArrayVideo
from emasam.model import tuned
from emasam.model.attention import Recall
from emasam.model.decoder import Candidates
from emasam.model.devices import choose_precision
from emasam.model.encoder import Features
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.marking import as_points
from emasam.tracking.mask_repair import cut_out, logits_in_box
from emasam.tracking.view import Sight, View
from emasam.training.lessons import Lesson
from emasam.training.rehearsal import rehearse

_TUNED = ("sam_mask_decoder.", "obj_ptr_proj.", "memory_attention.")
_IN_THE_ENCODER = ("sam_mask_decoder.conv_s0.", "sam_mask_decoder.conv_s1.")
_ADAPTED = r"image_encoder\.trunk\.blocks\.\d+\.(attn\.proj|mlp\.layers\.\d)"
_FOCAL_WEIGHT = 20  # against 1 for each of the other losses


class Student(Model):
    """Without adapters, `base` encodes the frames, and `cache` keeps their features."""

    def __init__(self, network: SAM2Base, base: Model, cache: FeatureCache, adapter_rank: int) -> None:
        if adapter_rank:
            _add_adapters(network, adapter_rank)
        network.confidence_head = tuned.confidence_head()
        super().__init__(network, replace(base.engine, precision="float32"))
        self._base, self._cache, self._adapted = base, cache, bool(adapter_rank)
        fastest = choose_precision(Precision.AUTO, self.device, LOG)  # float16 would need scaled gradients
        self._in_bfloat16 = fastest is Precision.BFLOAT16 and base.dtype != torch.float32
        self._before = {
            name: parameter.requires_grad_().detach().clone()
            for name, parameter in network.named_parameters()
            if name.startswith(_TUNED) and not name.startswith(_IN_THE_ENCODER)
        }
        self.learning = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self._proposed: list[Candidates] = []

    @contextmanager
    def running(self) -> Iterator[None]:
        yield

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, self._in_bfloat16)

    def encode(self, pictures: Sequence[Tensor]) -> list[Features]:
        if self._adapted:
            return super().encode(pictures)
        with torch.no_grad():
            return [Features(*map(Tensor.float, each)) for each in self._cache.encode(self._base, pictures)]

    def propagate(self, features: Features, recall: Recall) -> Candidates:
        self._proposed.append(super().propagate(features, recall))
        return self._proposed[-1]

    @torch.no_grad()
    def remember(self, features: Features, probability: Tensor) -> Tensor:
        return super().remember(features, probability)

    def loss(self, lesson: Lesson, settings: Settings) -> Tensor:
        """Marks the first frame and tracks the rest, as a user would."""
        info, first = ArrayVideo(lesson.frames).info, lesson.masks[0]
        assert first
        view = View.of(info, self.size)
        pixels = view.pixels(lesson.frames[0])
        sight = Sight(0, lesson.frames[0], pixels, self.encode([pixels])[0])
        logits, region = logits_in_box(self, view, sight, lesson.box)
        decoded = (
            self.decode_points(sight.features, *as_points(view, p)) for p in (lesson.box, lesson.clicks)
        )
        marking = [self._loss(candidates, view, first) for candidates in decoded]
        marking.append(_mask_loss(logits[None], torch.from_numpy(first.within(region)).to(logits)))
        self._proposed.clear()
        rehearse(self, lesson, Prompt(0, mask=cut_out(view, logits, region) or first), settings)
        pairs = zip(self._proposed, lesson.masks[1:], strict=True)
        tracking = [self._loss(candidates, view, mask) for candidates, mask in pairs if mask is not None]
        return torch.stack(marking + tracking).mean()

    def changes(self) -> dict[str, Tensor]:
        """What `tuned.apply` needs to turn the base model into this one."""
        tensors = {}
        for name, parameter in self.learning.items():
            layer, _, factor = name.partition(".lora_")
            if name in self._before:
                tensors[tuned.CHANGE + name] = (parameter - self._before[name]).half()
            elif factor:
                tensors[f"{tuned.DOWN if factor.startswith('A') else tuned.UP}{layer}.weight"] = parameter
            else:
                tensors[name] = parameter
        return tensors

    def _loss(self, candidates: Candidates, view: View, mask: Mask) -> Tensor:
        """A tuned model knows which structure is meant, so all four candidates learn the one mask."""
        presence = candidates.presence
        visibility = F.binary_cross_entropy_with_logits(presence, presence.new_tensor(bool(mask)))
        if not mask:
            return visibility
        truth = F.avg_pool2d(view.mask_to_input(mask)[None], 4)[0].to(self.device)
        drawn, labelled = candidates.logits > 0, truth >= 0.5
        iou = (drawn & labelled).sum(dim=(1, 2)) / (drawn | labelled).sum(dim=(1, 2)).clamp(min=1)
        return _mask_loss(candidates.logits, truth) + F.l1_loss(candidates.quality, iou) + visibility


def _mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    probability = logits.sigmoid()
    dice = (2 * (probability * truth).sum(dim=(1, 2)) + 1) / (probability.sum(dim=(1, 2)) + truth.sum() + 1)
    # SAM 2's alpha is 0.25, which weighs the background three times as much as the lesion.
    focal = sigmoid_focal_loss(logits, truth.expand_as(logits), alpha=0.5, reduction="mean")
    return _FOCAL_WEIGHT * focal + 1 - dice.mean()


def _add_adapters(network: nn.Module, rank: int) -> None:
    try:
        from peft import LoraConfig, inject_adapter_in_model
    except ImportError:
        raise EmasamError("Adapters need peft, which emasam's extra `train` installs.") from None
    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=rank, target_modules=_ADAPTED), network)
