"""Tells a camera's picture, such as an endoscope's, from ultrasound."""

import torch.nn.functional as F
from torch import Tensor

_DARK = 24
_PATCHES = 24  # along each side; large ones average away the colour noise of compression
_BANDS = 24  # of equal brightness
_HUE_SPREAD = 1.5  # grey levels


def is_optical(pixels: Tensor) -> bool:
    """In ultrasound, even tinted or with a Doppler box, brightness decides most of the picture's colour."""
    patches = F.adaptive_avg_pool2d(pixels.permute(2, 0, 1).float(), _PATCHES).flatten(1).T
    brightness = patches.mean(dim=1)
    hues = (patches - brightness[:, None])[brightness.argsort()][brightness.sort().values > _DARK]
    bands = hues[: len(hues) // _BANDS * _BANDS].unflatten(0, (_BANDS, len(hues) // _BANDS))
    return bool(
        bands.numel()
        and (bands - bands.median(dim=1, keepdim=True).values).norm(dim=2).median() > _HUE_SPREAD
    )
