"""Made-up pictures that span the ranges of real ones, for checking graphs and setting their 8-bit scales."""

import cv2
import numpy as np
from numpy.typing import NDArray


def example_pictures(size: int) -> list[tuple[NDArray[np.uint8], NDArray[np.bool_]]]:
    """Each is `size` pixels a side, in RGB, and comes with the mask of its lesion."""
    rng = np.random.default_rng(0)
    ramp = np.linspace(-3, 3, size)

    def noise(rows: int, columns: int, channels: int = 1) -> NDArray[np.float64]:
        coarse = rng.normal(size=(rows, columns, channels))
        smooth = cv2.resize(coarse, (size, size), interpolation=cv2.INTER_CUBIC)
        return np.asarray(smooth, np.float64).reshape(size, size, -1)

    def disc(x: float, y: float, radius: float) -> NDArray[np.bool_]:
        return (ramp - x) ** 2 + (ramp[:, None] - y) ** 2 < radius**2

    def tissue(lesion: NDArray[np.bool_], speckle: float) -> NDArray[np.float64]:
        layers = 0.7 * noise(6, 4) + 0.4 * noise(24, 8) + 0.25 * noise(64, 24) + speckle * noise(192, 96)
        return 255 / (1 + np.exp(0.5 - 1.5 * layers + 1.8 * lesion[..., None])) * np.ones(3)

    def on_screen(picture: NDArray[np.float64]) -> NDArray[np.float64]:
        screen = picture * ((abs(ramp) < 2.4) & (ramp[:, None] > -2.4))[..., None]
        screen[size // 40 : size // 20, size // 20 : size // 2 : 3] = 255  # text
        return screen

    lesions = [disc(0, 0, 1), disc(-0.8, -0.5, 1.4), disc(1, -1, 0.4), disc(0.3, 0.8, 1.1)]
    # Grey above and coloured below, from dark to bright.
    tint = (1 - np.maximum(ramp[:, None, None] / 3, 0) * [0, 0.6, 0.9]) / (1 + np.exp(-ramp[:, None]))
    pictures = [
        (170 - 110 * lesions[0][..., None] + 80 * rng.random((size, size, 1))) * tint,
        tissue(lesions[1], 0.3),
        on_screen(tissue(lesions[2], 0.3)),
        on_screen(tissue(lesions[3], 0) * np.clip([1, 0.65, 0.45] + 0.15 * noise(5, 5, 3), 0, 1)),
    ]
    return [(picture.astype(np.uint8), lesion) for picture, lesion in zip(pictures, lesions, strict=True)]
