"""Between the video's pixels and the network's square input."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from emasam.io.video import Frame, VideoInfo
from emasam.masks import Mask, SoftMask
from emasam.prompts import Point


class View:
    """The part of each frame that the network sees: the box around `scan_area`, or else all of it."""

    def __init__(self, video: VideoInfo, size: int, scan_area: Mask | None = None) -> None:
        self.size = size
        self.box = scan_area.box if scan_area else (0, 0, video.width, video.height)
        self._inside = scan_area.pixels if scan_area else True
        self._x, self._y, right, bottom = self.box
        self._shape = bottom - self._y, right - self._x

    def pixels(self, image: Frame) -> Tensor:
        """(size, size, 3), resampled as SAM 2's own loader does."""
        resized = np.array(
            Image.fromarray(image).crop(self.box).resize((self.size, self.size), Image.Resampling.BICUBIC)
        )
        return torch.from_numpy(resized).view(self.size, self.size, -1).expand(-1, -1, 3)

    def points(self, points: list[Point]) -> Tensor:
        height, width = self._shape
        shifted = torch.tensor(points).view(-1, 2) - torch.tensor([self._x, self._y])
        return (shifted / torch.tensor([width, height]) * self.size).clamp(0, self.size)

    def mask_to_input(self, mask: Mask) -> Tensor:
        """(size, size), zero or one."""
        pixels = torch.from_numpy(mask.within(self.box)).float()[None, None]
        resized = F.interpolate(pixels, size=(self.size, self.size), mode="bilinear", antialias=True)[0, 0]
        # A mask of a few pixels must not vanish.
        return ((resized >= min(0.5, float(resized.max()))) & (resized > 0)).float()

    def mask(self, logits: Tensor) -> Mask:
        return Mask.from_array((self._enlarged(logits) > 0).cpu().numpy() & self._inside, self._x, self._y)

    def soft_mask(self, logits: Tensor) -> SoftMask:
        return self.levels(self._enlarged(logits).sigmoid())

    def levels(self, fractions: Tensor) -> SoftMask:
        """A map from 0 to 1, of any resolution, in the video's pixels."""
        levels = (255 * self._enlarged(fractions)).round().byte().cpu().numpy()
        return SoftMask.from_array(levels * self._inside, self._x, self._y)

    def _enlarged(self, grid: Tensor) -> Tensor:
        return F.interpolate(grid[None, None], size=self._shape, mode="bilinear")[0, 0]
