"""Settles the frames whose state rests only on the frame before, once it is known how they end."""

from emasam.core.outlines import State
from emasam.imaging.motion import Thumbnail
from emasam.tracking.guarded import state_of
from emasam.tracking.lesion_tracker import Estimate

Seen = tuple[Estimate, Thumbnail]

_LONGEST = 60  # frames


class Hindsight:
    """Weak outlines that end in a loss were its beginning, and likely ones that end in a return were its."""

    def __init__(self, threshold: float) -> None:
        self._threshold = threshold
        self.undecided: list[Seen] = []

    def take(self, estimate: Estimate, thumbnail: Thumbnail) -> list[Seen]:
        """The frames that are settled now, in order. This one comes last, unless it is undecided itself."""
        hidden, settled = _is_hidden(estimate), []
        if self.undecided and hidden != _is_hidden(self.undecided[-1][0]):
            leads_here = hidden or estimate.is_unbroken
            settled = [
                (self._alone(each) if leads_here else each, picture) for each, picture in self.undecided
            ]
            self.undecided = []
        in_doubt = hidden != _is_hidden(self._alone(estimate))
        if not (in_doubt and estimate.is_unbroken) or len(self.undecided) >= _LONGEST:
            settled, self.undecided = settled + self.undecided, []
        (self.undecided if in_doubt else settled).append((estimate, thumbnail))
        return settled

    def _alone(self, estimate: Estimate) -> Estimate:
        return estimate._replace(
            confidence=estimate.unaided, state=state_of(estimate.unaided, self._threshold)
        )


def _is_hidden(estimate: Estimate) -> bool:
    return estimate.state is State.HIDDEN
