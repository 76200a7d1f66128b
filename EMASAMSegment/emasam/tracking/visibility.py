"""How likely it is that what the network outlined is the lesion, and how far the outline can be trusted."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from torch import Tensor

from emasam.core.job import Job
from emasam.core.settings import Picture
from emasam.model.decoder import Proposal
from emasam.model.network import Model
from emasam.tracking.appearance import Appearance
from emasam.tracking.cues import Expectation, Head
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.prompting import PromptedFrame

_POOR, _GOOD = 0.45, 0.85  # predicted IoU


class Past(NamedTuple):
    """What the last examined frame says about this one."""

    visibility: float
    shown: bool | None
    """None next to a frame on which the user said that the lesion is not visible."""
    is_unbroken: bool
    """Whether the new outline lies where the tissue's motion has taken the last one."""
    leads_to_loss: bool = False
    """Only hindsight can know that."""


NO_PAST = Past(1.0, None, False)
BEFORE_LOSS = NO_PAST._replace(leads_to_loss=True)


class Visibility:
    """SAM 2's own judgement, which holds for a camera's picture. Subclasses judge ultrasound."""

    bank_depth: int | None = None
    """How many recent frames to remember, if not as many as SAM 2 does."""

    def gather(self, frame: InputFrame, proposal: Proposal) -> Any:
        """Queue whatever `judge` needs. Nothing here may wait for the device, or change this object."""
        return proposal.presence

    def judge(self, evidence: Any, past: Past) -> float:
        return float(evidence.sigmoid())

    def confidence(self, visibility: float, proposal: Proposal) -> float:
        return visibility

    def trust(self, evidence: Any, logits: Tensor, visibility: float) -> Tensor:
        """Take note of a frame that is to be remembered, and give the logits to remember it by."""
        return logits

    def state(self) -> dict[str, Any]:
        return {}

    def restore(self, state: Mapping[str, Any]) -> None:
        pass


class TrainedVisibility(Visibility):
    """Following an unbroken outline needs little evidence. Taking one up again needs far more."""

    bank_depth = 4
    FOLLOWING, REGAINING, LEAVING = 2.0, -1.5, -0.5  # added to the log odds

    def judge(self, evidence: Tensor, past: Past) -> float:
        follows = past.shown and past.is_unbroken
        odds = self.FOLLOWING if follows else self.REGAINING if past.shown is False else 0.0
        return float((evidence.cpu() + odds + self.LEAVING * past.leads_to_loss).sigmoid())

    def confidence(self, visibility: float, proposal: Proposal) -> float:
        return outline_confidence(visibility, float(proposal.quality))


class CueVisibility(Visibility):
    """For the released weights, whose own judgement stays positive while they outline other tissue."""

    # A mask that is remembered as drawn creeps outward, most of all into whatever is about to hide it.
    _CAUTION, _CAUTION_IN_DOUBT = 0.3, 2.0  # logits

    def __init__(self, model: Model, job: Job, prompted: PromptedFrame) -> None:
        self._runtime, self._alpha0, self._head = (
            model.runtime,
            job.settings.alpha0,
            Head.of(model.additions.guard),
        )
        pixels, logits = (each.to(model.device) for each in (prompted.pixels, prompted.logits))
        self._prompted = Appearance.of(pixels, prompted.coarse, logits)
        self._expectation = Expectation.at_prompt(self._prompted)

    def gather(self, frame: InputFrame, proposal: Proposal) -> tuple[Appearance, Tensor]:
        picture = self._runtime.upload(frame.pixels), frame.features.coarse
        return self._runtime.accelerated(_cues)(proposal, *picture, self._prompted, self._expectation)

    def judge(self, evidence: tuple[Appearance, Tensor], past: Past) -> float:
        return self._head.confidence(evidence[1].cpu(), past.visibility)

    def trust(self, evidence: tuple[Appearance, Tensor], logits: Tensor, visibility: float) -> Tensor:
        self._expectation = self._expectation.after(*evidence, self._alpha0)
        return logits - self._CAUTION - self._CAUTION_IN_DOUBT * (1 - visibility)

    def state(self) -> dict[str, Any]:
        return {"expectation": tuple(self._expectation)}

    def restore(self, state: Mapping[str, Any]) -> None:
        self._expectation = Expectation(*state["expectation"])


def visibility_for(model: Model, job: Job, prompted: PromptedFrame) -> Visibility:
    if model.additions.knows_visibility:
        return TrainedVisibility()
    return Visibility() if job.picture is Picture.CAMERA else CueVisibility(model, job, prompted)


def outline_confidence(visibility: float, quality: float) -> float:
    """Above one half, it falls with the IoU that the network expects. So a poor outline is still drawn."""
    fit = min(max((quality - _POOR) / (_GOOD - _POOR), 0), 1)
    return visibility if visibility < 0.5 else 0.5 + (visibility - 0.5) * fit


def _cues(
    proposal: Proposal, pixels: Tensor, coarse: Tensor, prompted: Appearance, expectation: Expectation
) -> tuple[Appearance, Tensor]:
    seen = Appearance.of(pixels, coarse, proposal.logits)
    return seen, expectation.cues(seen, prompted, proposal.logits, proposal.presence)
