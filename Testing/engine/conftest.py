import math

import pytest

from emasam import Settings, load_model
from emasam.tracking import tracker


@pytest.fixture(autouse=True)
def _no_checkpoints_by_the_clock(monkeypatch):
    """Or a slow machine would resume a stopped run from elsewhere. A test that wants them sets this to 0."""
    monkeypatch.setattr(tracker, "CHECKPOINT_SECONDS", math.inf)


@pytest.fixture(scope="session")
def model():
    """The real tiny weights, at a size that keeps the tests short."""
    return load_model(Settings(model="tiny", size=256))
