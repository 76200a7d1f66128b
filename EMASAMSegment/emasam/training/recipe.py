"""What fine-tuning can be asked for. Light to import, so that `emasam --help` can show the defaults."""

from dataclasses import dataclass

from emasam.core.errors import EmasamError


@dataclass(frozen=True)
class Recipe:
    steps: int = 300
    """How many times the weights are changed."""
    learning_rate: float = 1e-4
    """How large those changes are, at the peak of their schedule."""
    adapter_rank: int = 0
    """Of low-rank adapters on the image encoder. With 0 the encoder is frozen."""
    seed: int = 0
    """Decides which patients are kept out, and the order of training."""
    episodes: int = 1
    """In each step. More are for a GPU."""

    def __post_init__(self) -> None:
        if min(self.steps, self.episodes) < 1 or not 0 < self.learning_rate < 1:
            raise EmasamError(
                "Training needs at least one step and one episode, and a learning rate between 0 and 1."
            )
        if min(self.adapter_rank, self.seed) < 0:
            raise EmasamError("The adapters' rank and the seed can't be negative.")
