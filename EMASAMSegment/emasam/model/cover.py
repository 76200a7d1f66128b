"""A small network that finds cover: the parts of a picture that gas or a new shadow hides."""

from functools import cache
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import load_file
from torch import Tensor, nn

from emasam.imaging.motion import Floats, Thumbnail

WEIGHTS = Path(__file__).with_name("cover.safetensors")


class CoverNetwork(nn.Module):
    """A U-Net from a batch of `find_cover`'s three thumbnails to the logits of its answers."""

    def __init__(self) -> None:
        super().__init__()
        self.fine = nn.Sequential(_layer(5, 16, stride=2), _layer(16, 16))
        self.middle = nn.Sequential(_layer(16, 32, stride=2), _layer(32, 32))
        self.coarse = nn.Sequential(
            _layer(32, 32, stride=2), _layer(32, 32, dilation=2), _layer(32, 32, dilation=3)
        )
        self.joined = _layer(32, 16)
        self.head = nn.Sequential(_layer(16, 8), nn.Conv2d(8, 1, 1))

    def forward(self, pictures: Tensor) -> Tensor:
        levels = (pictures.float() / 255).sqrt()  # which opens up the shadows
        last, present = levels[:, 1:2], levels[:, 2:]
        # Halving the pictures would lose the cloud's grain and how it seethes.
        detail = torch.cat([present - last, present - present.roll(1, 2)], 1).abs()
        inputs = F.avg_pool2d(torch.cat([4 * levels - 2, 16 * detail], 1), 2)
        fine = self.fine(inputs.contiguous(memory_format=torch.channels_last))
        middle = self.middle(fine)
        joined = self.joined(middle + F.interpolate(self.coarse(middle), scale_factor=2))
        return self.head(fine + F.interpolate(joined, scale_factor=2))[:, 0]


def find_cover(reference: Thumbnail, last: Thumbnail, picture: Thumbnail) -> Floats:
    """For each cell of 4×4 pixels of `picture`, the chance that something hides the tissue there.

    `reference` showed the lesion, and `last` came just before `picture`.
    """
    with torch.inference_mode():
        logits = _network()(torch.from_numpy(np.stack([reference, last, picture]))[None])[0]
    return logits.sigmoid().numpy()


@cache
def _network() -> CoverNetwork:
    network = CoverNetwork()
    network.load_state_dict(load_file(WEIGHTS))
    return network.eval()


def _layer(inputs: int, outputs: int, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))
