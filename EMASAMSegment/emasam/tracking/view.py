"""Between the video's pixels and the network's square input."""

from functools import lru_cache

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from emasam.core.masks import Mask, SoftMask
from emasam.core.prompts import Point
from emasam.core.video import Frame, VideoInfo

Region = tuple[int, int, int, int]
"""x0, y0, x1, y1 in the video's pixels."""


class View:
    """The `box` of each frame that the network sees. Masks stay within `inside`, of the box's shape."""

    def __init__(self, box: Region, size: int, inside: NDArray[np.bool_] | bool = True) -> None:
        self.box, self.size, self._inside = box, size, inside
        self._x, self._y, right, bottom = box
        self._shape = bottom - self._y, right - self._x

    @classmethod
    def of(cls, video: VideoInfo, size: int, scan_area: Mask | None = None) -> "View":
        return (
            cls(scan_area.box, size, scan_area.pixels)
            if scan_area
            else cls((0, 0, video.width, video.height), size)
        )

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
        """Only the part that holds the lesion is enlarged."""
        rows, columns = (_enlarging(len(logits), length) for length in self._shape)
        y, x = _reach(rows, (logits > 0).any(dim=1)), _reach(columns, (logits > 0).any(dim=0))
        drawn = (rows[y] @ logits @ columns[x].T > 0).numpy() & np.broadcast_to(self._inside, self._shape)[
            y, x
        ]
        return Mask.from_array(drawn, self._x + x.start, self._y + y.start)

    def within_picture(self, mask: Mask) -> Mask:
        return Mask.from_array(mask.within(self.box) & self._inside, self._x, self._y)

    def holds(self, point: Point) -> bool:
        x0, y0, x1, y1 = self.box
        return x0 - 0.5 <= point[0] < x1 and y0 - 0.5 <= point[1] < y1

    def part_of(self, wider: "View") -> tuple[slice, slice]:
        """The rows and columns of `wider` that this view covers."""
        (x0, y0, x1, y1), (left, top) = self.box, wider.box[:2]
        return slice(y0 - top, y1 - top), slice(x0 - left, x1 - left)

    def to_grid(self, logits: Tensor) -> Tensor:
        """From one logit for each pixel of the view to the decoder's grid."""
        return F.interpolate(logits[None, None], size=(self.size // 4,) * 2, mode="bilinear", antialias=True)[
            0, 0
        ]

    def soft_mask(self, logits: Tensor) -> SoftMask:
        return self.levels(self.enlarged(logits).sigmoid())

    def levels(self, fractions: Tensor) -> SoftMask:
        """A map from 0 to 1, of any resolution, in the video's pixels."""
        levels = (255 * self.enlarged(fractions)).round().byte().cpu().numpy()
        return SoftMask.from_array(levels * self._inside, self._x, self._y)

    def enlarged(self, grid: Tensor) -> Tensor:
        return F.interpolate(grid[None, None], size=self._shape, mode="bilinear")[0, 0]


@lru_cache(maxsize=8)
def _enlarging(cells: int, pixels: int) -> Tensor:
    """Linear interpolation, as a (pixels, cells) matrix."""
    return F.interpolate(torch.eye(cells)[None], pixels, mode="linear")[0].T.contiguous()


def _reach(enlarging: Tensor, cells: Tensor) -> slice:
    reached = (enlarging @ cells.float()).nonzero()
    return slice(int(reached[0]), int(reached[-1]) + 1) if len(reached) else slice(0, 0)
