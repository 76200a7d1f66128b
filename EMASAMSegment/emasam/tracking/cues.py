"""Visibility from cues, for weights that were not trained to tell when a lesion is gone.

The prompted frame never drifts, so cues that look back to it catch an occlusion however slowly it builds.
They set the lesion against its surroundings, which a sweep, a zoom or a gain change moves with it. The
trusted frames catch what happens suddenly.
"""

import json
from importlib.resources import files
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from emasam.tracking.appearance import Appearance

PARAMETERS = files(__package__) / "cues.json"
_FAINT = 0.1  # a log contrast that is hard to tell from none
_RETURN_ODDS = 0.15


class Cues(NamedTuple):
    """Each speaks for the lesion when it is high. Tuned weights of format 1 depend on this order."""

    presence: Tensor
    """SAM 2's occlusion logit."""
    sharpness: Tensor
    """The log of the mean logit inside the outline."""
    presence_kept: Tensor
    sharpness_kept: Tensor
    """Below zero by as much as those two are under their moving averages."""
    constancy: Tensor
    """The outlined cells match the prompted lesion as well as the scene matches the prompted scene."""
    return_constancy: Tensor
    """The same, from the prompted lesion to the outline."""
    return_identity: Tensor
    """The prompted lesion is found inside the outline rather than elsewhere."""
    scene_change: Tensor
    """The scene is unlike the prompted one, which excuses a lesion that differs too."""
    likeness: Tensor
    """The cosine of the lesion's mean feature to the prompted one."""
    recent_likeness: Tensor
    """And to its moving average."""
    echo_kept: Tensor
    """The share of the prompted lesion's contrast in grey levels that is left."""
    last_echo_kept: Tensor
    last_contrast_kept: Tensor
    """The share of the last trusted frame's that is left, in grey levels and in features."""
    shadow: Tensor
    """Below zero where less sound gets through than on the prompted frame."""


class Expectation(NamedTuple):
    """What the trusted frames have shown. No other frame changes it."""

    mean: Tensor
    """The moving average of the lesion's mean feature."""
    last_contrast: Tensor
    last_echo: Tensor
    certainty: Tensor | None = None
    """The moving average of presence and sharpness, which a prompted frame does not have."""

    @classmethod
    def at_prompt(cls, prompted: Appearance) -> "Expectation":
        return cls(prompted.mean, prompted.contrast, prompted.echo)

    def after(self, seen: Appearance, cues: Tensor, alpha0: float) -> "Expectation":
        certainty = cues[:2]
        usual = certainty if self.certainty is None else self.certainty
        return Expectation(
            seen.mean.lerp(self.mean, alpha0), seen.contrast, seen.echo, certainty.lerp(usual, alpha0)
        )

    def cues(self, seen: Appearance, prompted: Appearance, logits: Tensor, presence: Tensor) -> Tensor:
        """In the order of `Cues`."""
        sharpness = (logits.relu().sum() / (logits > 0).sum().clamp(min=1)).log1p()
        certainty = torch.stack([presence, sharpness])
        kept = (certainty - (certainty if self.certainty is None else self.certainty)).clamp(max=0)
        there, back = seen.match(prompted)
        cues = Cues(
            presence=presence,
            sharpness=sharpness,
            presence_kept=kept[0],
            sharpness_kept=kept[1],
            constancy=there.lesion - there.scene,
            return_constancy=back.lesion - back.scene,
            return_identity=back.lesion - back.elsewhere,
            scene_change=1 - there.scene,
            likeness=F.cosine_similarity(seen.mean, prompted.mean, dim=0),
            recent_likeness=F.cosine_similarity(seen.mean, self.mean, dim=0),
            echo_kept=_share_kept(seen.echo, prompted.echo),
            last_echo_kept=_share_kept(seen.echo, self.last_echo),
            last_contrast_kept=_share_kept(seen.contrast, self.last_contrast),
            shadow=(seen.transmission - prompted.transmission).clamp(max=0),
        )
        return torch.stack(cues)


def _share_kept(now: Tensor, before: Tensor) -> Tensor:
    return (((now * before).sum() + _FAINT**2) / (before.square().sum() + _FAINT**2)).clamp(-1, 1.2)


class Head(NamedTuple):
    """One logistic regression for each way to lose a lesion. A visible one has escaped them all."""

    weights: Tensor
    """(cues, ways), none below zero."""
    biases: Tensor

    @classmethod
    def of(cls, table: Tensor | None = None) -> "Head":
        """`table` is a row for each cue, then the biases. By default, the released models' table."""
        if table is None:
            ways = json.loads(PARAMETERS.read_bytes())["ways"].values()
            table = torch.tensor([[way.get(name, 0.0) for way in ways] for name in (*Cues._fields, "bias")])
        return cls(table[:-1], table[-1])

    @property
    def table(self) -> Tensor:
        return torch.cat([self.weights, self.biases[None]])

    def probability(self, cues: Tensor) -> Tensor:
        return (cues @ self.weights + self.biases).sigmoid().prod(dim=-1)

    def confidence(self, cues: Tensor, last_confidence: float) -> float:
        """A lesion that was hidden a frame ago is likelier to be hidden still, which lowers the odds."""
        probability, odds = float(self.probability(cues)), _RETURN_ODDS ** (1 - last_confidence)
        return odds * probability / (odds * probability + 1 - probability)
