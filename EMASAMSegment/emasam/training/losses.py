"""One batch's loss: prompt and correct as a user would, search without a prompt, and track."""

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.utils import parametrize

from emasam.core.settings import Settings
from emasam.model.decoder import Candidates
from emasam.model.encoder import Features
from emasam.model.network import EXCLUDE, INCLUDE
from emasam.model.sam2_package import get_1d_sine_pe
from emasam.tracking.ema_pointer import start_ema_pointer, update_ema_pointer
from emasam.tracking.memory_bank import RECENT_POINTERS, TOKENS_PER_POINTER, thinning_weights
from emasam.tracking.prompting import CERTAIN
from emasam.training.episodes import Episode
from emasam.training.learner import Learner
from emasam.training.simulated_user import NO_POINT, correction, first_prompt
from emasam.training.sources import FRAMES

_CORRECTIONS = 2
_OWN_START = 0.35  # the share of runs that start from the model's own first outline
_SLIPS = 0.5  # the share that remember their outlines wrongly
_SEARCH_WEIGHT, _VISIBILITY_WEIGHT = 0.5, 2.0


class BatchLoss:
    def __init__(self, learner: Learner, batch: Episode, settings: Settings) -> None:
        self._learner, self._network, self._settings = learner, learner.network, settings
        self._batch = batch = Episode(*(field.to(learner.device, non_blocking=True) for field in batch))
        self._size, self._truth = batch.pixels.shape[2], batch.masks / 255
        self._steps, self._prompt_encoder = learner.steps[self._size], self._network.sam_prompt_encoder
        self._no_point = self._prompt_encoder.not_a_point_embed.weight
        self._no_hint = self._prompt_encoder.no_mask_embed.weight.view(1, -1, 1, 1)

    def parts(self) -> dict[str, Tensor]:
        with parametrize.cached():
            levels = self._steps.encoder(self._batch.pixels.transpose(0, 1).flatten(0, 1))
        pictures = list(map(Features, *(level.split(len(self._truth)) for level in levels)))
        frames, snapshots = pictures[:FRAMES], pictures[FRAMES:]
        prompting, first_outlines = self._prompting([frames[0], *snapshots])
        outlining, visibility = self._tracking(frames, first_outlines)
        searching = _SEARCH_WEIGHT * self._searching(snapshots)
        return {
            "prompting": prompting,
            "searching": searching,
            "tracking": outlining,
            "visibility": visibility,
        }

    def _prompting(self, pictures: list[Features]) -> tuple[Tensor, Tensor]:
        features, runs = self._without_memory(pictures), len(self._truth)
        truth = _in_a_row(torch.cat([self._truth[:, :1], self._truth[:, FRAMES:]], dim=1))
        counts = truth.amax(dim=(1, 2)) > 0.5
        counts[:runs] &= self._batch.promptable
        points, kinds, hint, hinted = first_prompt(truth)
        losses, outlines = [], []
        for _ in range(1 + _CORRECTIONS):
            dense = torch.where(
                hinted[:, None, None, None],
                self._prompt_encoder.mask_downscaling(hint[:, None]),
                self._no_hint,
            )
            input_size = self._prompt_encoder.input_image_size[0]
            with torch.autocast(points.device.type, enabled=False):  # or a point moves by pixels
                sparse, _ = self._prompt_encoder((points * input_size, kinds), None, None)
            candidates = self._steps.decoder.batched(*features, sparse, dense)
            losses.append(_mean(_outline_loss(candidates, truth), counts))
            outlines.append(logits := candidates.blended().logits.detach())
            click, on_lesion = correction(logits, truth)
            # A click on a tracked or painted outline comes with nothing but that outline.
            alone = torch.rand_like(click[:, 0]) < 0.25
            points = torch.cat([points, click[:, None]], dim=1)
            kind = torch.where(on_lesion, INCLUDE, EXCLUDE)
            kinds = torch.cat([kinds.masked_fill(alone[:, None], NO_POINT), kind[:, None]], dim=1)
            hint = torch.where(
                alone[:, None, None], CERTAIN * (8 * logits).tanh(), logits.clamp(-CERTAIN, CERTAIN)
            )
            hinted = torch.ones_like(hinted)
        return losses[0] + sum(losses[1:]) / _CORRECTIONS, outlines[0][:runs]

    def _searching(self, pictures: list[Features]) -> Tensor:
        truth, counts = _in_a_row(self._batch.lesions) / 255, _in_a_row(self._batch.searchable)
        sparse = torch.cat([self._learner.search_token, self._no_point]).expand(len(truth), -1, -1)
        candidates = self._steps.decoder.batched(*self._without_memory(pictures), sparse, self._no_hint)
        present = truth.amax(dim=(1, 2)) > 0.5
        presence = F.binary_cross_entropy_with_logits(candidates.presence, present.float(), reduction="none")
        return _mean(_outline_loss(candidates, truth), counts & present) + _mean(presence, counts)

    def _tracking(self, frames: list[Features], first_outlines: Tensor) -> tuple[Tensor, Tensor]:
        batch, network, runs = self._batch, self._network, len(self._truth)
        true_logits = F.avg_pool2d(CERTAIN * (2 * self._truth[:, :FRAMES] - 1), 2)
        fits = _dice((first_outlines > 0).float(), (true_logits[:, 0] > 0).float()) > 0.7
        own = fits & batch.promptable & _by_chance(fits, _OWN_START)
        logits = torch.where(own[:, None, None], first_outlines, true_logits[:, 0])
        mask, unprompted = (self._at_input_size(logits) > 0).float(), self._no_point.expand(runs, 2, -1)
        dense = self._prompt_encoder.mask_downscaling(network.mask_downsample(mask[:, None]))
        pointer = self._steps.decoder.batched(*frames[0], unprompted, dense).pointers[:, 0]
        ema_pointer, clock = start_ema_pointer(pointer), torch.zeros_like(own).long()
        anchor_time = -torch.randint_like(clock, RECENT_POINTERS) * batch.leaps
        bank = [(self._remember(frames[0], mask, logits), pointer, anchor_time, torch.ones_like(own))]
        slip = (
            torch.randn_like(self._truth[:, 0, 0, :2]) * (batch.promptable & _by_chance(own, _SLIPS))[:, None]
        )
        overdrawn, losses = _by_chance(own, 0.25), []
        for frame, (fine, middle, coarse) in enumerate(frames[1:], start=1):
            recall = self._recall(bank, clock + 1, self._settings.gamma * ema_pointer)
            attended = self._steps.attention(coarse, *recall)
            candidates = self._steps.decoder.batched(fine, middle, attended, unprompted, self._no_hint)
            proposal, visibility = candidates.blended(), batch.visibility[:, frame]
            given = batch.leaps & (frame == 1)
            seen = F.binary_cross_entropy_with_logits(
                proposal.presence, visibility.clamp(min=0), reduction="none"
            )
            outline = _outline_loss(candidates, self._truth[:, frame])
            losses.append(
                [_mean(outline, (visibility > 0.3) & ~given), _mean(seen, (visibility >= 0) & ~given)]
            )
            if frame < FRAMES - 1:
                logits = torch.where(given[:, None, None], true_logits[:, frame], proposal.logits.detach())
                logits, kept = _slipped(logits, slip, overdrawn), batch.remembered[:, frame]
                clock = clock + kept
                memory = self._remember(frames[frame], self._at_input_size(logits).sigmoid(), logits)
                bank.append((memory, proposal.pointer, clock, kept))
                confidence = proposal.presence.detach().sigmoid()[:, None]
                updated = update_ema_pointer(ema_pointer, proposal.pointer, confidence, self._settings.alpha0)
                ema_pointer = torch.where(kept[:, None], updated, ema_pointer)
        outlining, seeing = (torch.stack(each).mean() for each in zip(*losses, strict=True))
        return outlining, _VISIBILITY_WEIGHT * seeing

    def _remember(self, features: Features, probability: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        values = self._learner.memory_encoder.batched(features.coarse, probability)
        return values.float(), thinning_weights(logits).flatten(1)

    def _recall(
        self,
        bank: list[tuple[tuple[Tensor, Tensor], Tensor, Tensor, Tensor]],
        now: Tensor,
        ema_pointer: Tensor,
    ) -> tuple[Tensor, ...]:
        """What `MemoryBank.recall` gives, for a batch: a token that is left out has no weight."""
        memories, pointers, times, kept = zip(*bank, strict=True)
        network, places = self._network, self._steps.place_codes
        ages = torch.stack([now - time for time in times] + [0 * now], dim=1).clamp(max=RECENT_POINTERS)
        slots = ages[:, :-1].clamp(max=len(network.maskmem_tpos_enc)) - 1
        slots[:, 0] = -1  # the prompted frame's
        memory_codes = (places + network.maskmem_tpos_enc.flatten(1)[slots][:, :, None]).flatten(1, 2)
        waves = get_1d_sine_pe(ages / RECENT_POINTERS, dim=network.hidden_dim)
        pointer_codes = network.obj_ptr_tpos_proj(waves).repeat_interleave(TOKENS_PER_POINTER, dim=1)
        pointer_values = torch.stack([*pointers, ema_pointer], dim=1).view(pointer_codes.shape)
        pointer_weights = torch.stack([*kept, kept[0]], dim=1).repeat_interleave(TOKENS_PER_POINTER, dim=1)
        weights = [each * is_kept[:, None] for (_, each), is_kept in zip(memories, kept, strict=True)]
        values = torch.cat([*(each for each, _ in memories), pointer_values], dim=1)
        codes, log_weights = (
            torch.cat([memory_codes, pointer_codes], 1),
            torch.cat([*weights, pointer_weights], 1).log(),
        )
        cells = F.pad(
            torch.arange(len(places), device=now.device).repeat(len(bank)), (0, pointer_values.shape[1])
        )
        if now.is_cuda:  # there, waiting to learn which tokens count would cost more than it saves
            return values, codes, cells, log_weights
        used = log_weights.isfinite().any(dim=0)
        return values[:, used], codes[:, used], cells[used], log_weights[:, used]

    def _without_memory(self, pictures: list[Features]) -> Features:
        fine, middle, coarse = map(torch.cat, zip(*pictures, strict=True))
        return Features(fine, middle, coarse + self._network.no_mem_embed)

    def _at_input_size(self, logits: Tensor) -> Tensor:
        return F.interpolate(logits[:, None], size=(self._size,) * 2, mode="bilinear")[:, 0]


def _outline_loss(candidates: Candidates, truth: Tensor) -> Tensor:
    """For each picture. A tuned model knows which structure is meant, so all four masks learn it."""
    logits = F.interpolate(candidates.logits, size=truth.shape[1:], mode="bilinear")
    truth = truth[:, None].expand_as(logits)
    # Against the lesion's area, so that a small lesion's edge counts as much as a large one's.
    entropy = F.binary_cross_entropy_with_logits(logits, truth, reduction="none").sum(dim=(2, 3))
    area = truth.sum(dim=(2, 3)) + 0.02 * truth[0, 0].numel()
    dice = _dice((logits > 0).float(), truth)
    quality = F.l1_loss(candidates.quality, dice / (2 - dice), reduction="none")
    return (0.5 * (entropy / area).log1p() + 2 * (1 - _dice(logits.sigmoid(), truth)) + 0.5 * quality).mean(
        dim=1
    )


def _slipped(logits: Tensor, slip: Tensor, overdrawn: Tensor) -> Tensor:
    """With a side cut off, or added. In a real sweep, new parts of a lesion come into the plane."""
    shift = 0.4 * slip * (logits > 0).float().mean(dim=(1, 2)).sqrt()[:, None]
    steps = torch.linspace(-1, 1, logits.shape[1], device=logits.device)
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), dim=-1) + shift[:, None, None]
    moved = F.grid_sample(logits[:, None], places, padding_mode="border", align_corners=True)[:, 0]
    return torch.where(overdrawn[:, None, None], logits.maximum(moved), logits.minimum(moved))


def _by_chance(like: Tensor, share: float) -> Tensor:
    return torch.rand_like(like.float()) < share


def _dice(drawn: Tensor, truth: Tensor) -> Tensor:
    return (2 * (drawn * truth).sum(dim=(-2, -1)) + 1) / ((drawn + truth).sum(dim=(-2, -1)) + 1)


def _mean(losses: Tensor, counts: Tensor) -> Tensor:
    return (losses * counts).sum() / counts.sum().clamp(min=1)


def _in_a_row(pictures: Tensor) -> Tensor:
    """From (episodes, pictures, …) to the order of the features."""
    return pictures.transpose(0, 1).flatten(0, 1)
