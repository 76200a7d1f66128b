"""Frames in doubt take the side of the frame that ends the doubt."""

import pytest

from emasam import State
from emasam.tracking.hindsight import Hindsight
from emasam.tracking.lesion_tracker import Estimate

# Sure, shown only for following on, hidden only for coming after a loss, gone, and sure of another place.
KINDS = {"S": (0.95, 0.9), "s": (0.7, 0.3), "h": (0.3, 0.7), "H": (0.01, 0.05), "J": (0.9, 0.95)}


@pytest.mark.parametrize(
    ("given", "shown"),
    [
        ("SssS", "1111"),
        ("SssH", "1000"),
        ("HhhS", "0111"),
        ("HhhH", "0000"),
        ("HhhJ", "0001"),
        ("SshS", "1011"),
    ],
)
def test_doubt_is_settled_by_how_it_ends(given, shown):
    hindsight, settled = Hindsight(0.5), []
    for frame, kind in enumerate(given):
        confidence, unaided = KINDS[kind]
        state = State.VISIBLE if confidence > 0.5 else State.HIDDEN
        settled += hindsight.take(
            Estimate(frame, None, confidence, state, True, None, unaided, kind != "J"), None
        )
    assert [estimate.frame for estimate, _ in settled] == list(range(len(given)))
    assert "".join(str(int(estimate.state is not State.HIDDEN)) for estimate, _ in settled) == shown
    assert all((estimate.confidence < 0.5) == (estimate.state is State.HIDDEN) for estimate, _ in settled)
