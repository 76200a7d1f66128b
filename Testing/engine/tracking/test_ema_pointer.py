"""Equations 1 and 2, against values worked out by hand."""

import math

import pytest
import torch

from emasam.tracking.ema_pointer import start_ema_pointer, update_ema_pointer


def test_ema_pointer_starts_at_unit_length():
    assert start_ema_pointer(torch.tensor([3.0, 4.0])).tolist() == pytest.approx([0.6, 0.8])


@pytest.mark.parametrize(
    ("alpha0", "confidence", "expected"),
    [
        (0.9, 1.0, (0, 1)),  # α = 0: the new pointer alone
        (0.9, 0.0, (9 / math.sqrt(85), 2 / math.sqrt(85))),  # α = 0.9: (0.9, 0.2)
        (0.8, 0.5, (1 / math.sqrt(10), 3 / math.sqrt(10))),  # α = 0.4: (0.4, 1.2)
        (0.0, 0.3, (0, 1)),
    ],
)
def test_update_follows_the_papers_equations(alpha0, confidence, expected):
    updated = update_ema_pointer(torch.tensor([1.0, 0.0]), torch.tensor([0.0, 2.0]), confidence, alpha0)
    assert updated.tolist() == pytest.approx(expected)
