"""Tells a camera's picture, such as an endoscope's, from ultrasound."""

import torch.nn.functional as F
from torch import Tensor

_DARK = 24
_BANDS = 64  # of equal brightness
_HUE_SPREAD = 1.5  # grey levels


def is_optical(pixels: Tensor) -> bool:
    """In ultrasound, even tinted or with a Doppler box, brightness decides the colour of most of the picture."""
    patches = F.avg_pool2d(pixels.permute(2, 0, 1).float(), 8).flatten(1).T
    brightness = patches.mean(dim=1)
    hues = (patches - brightness[:, None])[brightness.argsort()][brightness.sort().values > _DARK]
    bands = hues[: len(hues) // _BANDS * _BANDS].unflatten(0, (_BANDS, len(hues) // _BANDS))
    return bool(
        bands.numel()
        and (bands - bands.median(dim=1, keepdim=True).values).norm(dim=2).median() > _HUE_SPREAD
    )
