"""Gives hidden frames the place where the lesion is expected."""

import torch

from emasam.core.outlines import State
from emasam.imaging.expected_outline import ExpectedOutline
from emasam.imaging.motion import Thumbnail, is_frozen
from emasam.tracking.stretch_tracker import Estimate
from emasam.tracking.view import View

_LONGEST_DOUBT = 30  # frames, after which an uncertain outline is the better start
_NOTHING = torch.empty(0, 0)


class HiddenStretches:
    """Takes a lesion's final estimates in order. With `hindsight`, a return revises the frames before it."""

    def __init__(self, view: View, first: Estimate, thumbnail: Thumbnail, hindsight: bool) -> None:
        self._view, self._hindsight = view, hindsight
        self._trusted = None if first.state is State.HIDDEN else (thumbnail, first)
        self._since_trusted: list[Thumbnail] = []
        self._outline: ExpectedOutline | None = None
        self._hidden: list[Estimate] = []

    @property
    def is_at_rest(self) -> bool:
        """Whether a new one, started on the last frame, would go on just as this one will."""
        return not (self._since_trusted or self._outline)

    def take(self, estimate: Estimate, thumbnail: Thumbnail) -> list[Estimate]:
        """The estimate with its expected outline, after any revised ones."""
        if estimate.state is State.HIDDEN:
            return [self._while_hidden(estimate, thumbnail)]
        revised = []
        if self._outline and self._hindsight:
            bridged = list(self._outline.bridge(thumbnail, self._view.mask(estimate.logits)))
            pairs = zip(self._hidden, bridged[len(self._since_trusted) :], strict=True)
            revised = [hidden._replace(expected=expected) for hidden, expected in pairs]
        overdue = len(self._since_trusted) >= _LONGEST_DOUBT
        if (
            self._outline
            or not self._trusted
            or (estimate.examined and (estimate.state is State.VISIBLE or overdue))
        ):
            self._trusted, self._since_trusted, self._outline, self._hidden = (
                (thumbnail, estimate),
                [],
                None,
                [],
            )
        elif self._since_trusted or not is_frozen(self._trusted[0], thumbnail):
            self._since_trusted.append(thumbnail)
        return [*revised, estimate]

    def _while_hidden(self, estimate: Estimate, thumbnail: Thumbnail) -> Estimate:
        if self._outline is None and self._trusted and (mask := self._view.mask(self._trusted[1].logits)):
            self._outline = ExpectedOutline(self._trusted[0], mask, self._view.box)
            for earlier in self._since_trusted:
                self._outline.advance(earlier)
        if self._outline is None:
            return estimate
        if self._hindsight:
            self._hidden.append(estimate._replace(logits=_NOTHING))
        return estimate._replace(expected=self._outline.advance(thumbnail))
