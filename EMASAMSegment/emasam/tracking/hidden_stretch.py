"""Gives hidden frames the place where the lesion is expected."""

from collections import deque

import torch
from torch import Tensor

from emasam.core.masks import dice
from emasam.core.outlines import State
from emasam.imaging.expected_outline import ExpectedOutline
from emasam.imaging.motion import Thumbnail, is_frozen
from emasam.model.cover import find_cover
from emasam.tracking.lesion_tracker import Estimate
from emasam.tracking.view import View

_LEAD = 5  # frames. The last ones that show the lesion may already show half of another view.
_AWAITED = 0.5  # Dice with the expected outline
_NOTHING = torch.empty(0, 0)


class HiddenStretches:
    """Takes a lesion's final estimates in order. With `hindsight`, a return revises the frames before it."""

    def __init__(self, view: View, hindsight: bool) -> None:
        self._view, self._hindsight = view, hindsight
        self._shown: deque[tuple[Thumbnail, Tensor]] = deque(maxlen=_LEAD)
        self._outline: ExpectedOutline | None = None
        self._hidden: list[Estimate] = []

    def take(self, estimate: Estimate, thumbnail: Thumbnail) -> list[Estimate]:
        """The estimate with its expected outline, after any revised ones."""
        if estimate.state is State.HIDDEN:
            return [self._while_hidden(estimate, thumbnail)]
        revised = []
        if self._outline and self._hindsight:
            bridged = list(self._outline.bridge(thumbnail, self._view.mask(estimate.logits)))
            pairs = zip(self._hidden, bridged[len(self._shown) - 1 :], strict=True)
            revised = [hidden._replace(expected=expected) for hidden, expected in pairs]
        if self._outline:
            self._outline, self._hidden = None, []
            self._shown.clear()
        if not (self._shown and is_frozen(self._shown[-1][0], thumbnail)):
            self._shown.append((thumbnail, estimate.logits))
        return [*revised, estimate]

    def is_awaited(self, thumbnail: Thumbnail, logits: Tensor) -> bool:
        """Whether `logits` outline the place from which a cover has just lifted, on a frame not yet taken."""
        place = self._outline.uncovered(thumbnail) if self._outline else None
        return place is not None and dice(place, self._view.mask(logits)) > _AWAITED

    def state(self) -> list[tuple[Tensor, Tensor]]:
        """Only while the lesion is shown."""
        return [(torch.from_numpy(thumbnail), logits) for thumbnail, logits in self._shown]

    def restore(self, state: list[tuple[Tensor, Tensor]]) -> None:
        self._shown = deque(((thumbnail.cpu().numpy(), logits.cpu()) for thumbnail, logits in state), _LEAD)

    def _while_hidden(self, estimate: Estimate, thumbnail: Thumbnail) -> Estimate:
        if self._outline is None and self._shown and (mask := self._view.mask(self._shown[0][1])):
            first, *others = (picture for picture, _ in self._shown)
            self._outline = ExpectedOutline(first, mask, self._view.box, find_cover)
            for picture in others:
                self._outline.advance(picture)
        if self._outline is None:
            return estimate
        if self._hindsight:
            self._hidden.append(estimate._replace(logits=_NOTHING))
        return estimate._replace(expected=self._outline.advance(thumbnail))
