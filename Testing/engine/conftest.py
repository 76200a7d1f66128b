import pytest

from emasam import Settings, load_model


@pytest.fixture(scope="session")
def model():
    """The real tiny weights, at a size that keeps the tests short."""
    return load_model(Settings(model="tiny", size=256))
