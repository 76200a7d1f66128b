"""From a picture as a file stores it to the picture as it is shown."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Turn:
    """Applied in this order."""

    transposed: bool = False
    flips_x: bool = False
    flips_y: bool = False

    def apply(self, pixels: NDArray[Any]) -> NDArray[Any]:
        pixels = np.swapaxes(pixels, 0, 1) if self.transposed else pixels
        return pixels[:: -1 if self.flips_y else 1, :: -1 if self.flips_x else 1]

    def flips_undone(self, width: int, height: int) -> NDArray[np.float64]:
        """The 4×4 matrix from a pixel as it is shown to where it was before the flips."""
        matrix = np.eye(4)
        for axis, (flips, size) in enumerate([(self.flips_x, width), (self.flips_y, height)]):
            if flips:
                matrix[axis, [axis, 3]] = -1, size - 1
        return matrix
