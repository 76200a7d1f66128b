"""Better masks than SAM 2 gives by itself: the first one from a box, and a tidier one on each frame."""

import numpy as np
import torch
from scipy import ndimage
from skimage.filters import threshold_otsu
from torch import Tensor

from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.model.encoder import Features
from emasam.model.network import Model
from emasam.tracking.marking import CERTAIN, Marked, as_points, mark
from emasam.tracking.view import Region, Sight, View

_CLOSE_UP = 1.5  # times the box
_CORE_SHARE = 0.4
_REGROWTHS = 2
_MINOR_PART = 0.3  # of the strongest part's summed logits


def mark_with_care(model: Model, view: View, sight: Sight, prompt: Prompt, guide: Marked | None) -> Marked:
    if prompt.box and not prompt.mask and (mask := cut_out(view, *logits_in_box(model, view, sight, prompt))):
        prompt = Prompt(prompt.frame, mask=mask)
    return mark(model, view, sight, prompt, guide)


def logits_in_box(model: Model, view: View, sight: Sight, prompt: Prompt) -> tuple[Tensor, Region]:
    """In ultrasound SAM 2 ranks a box's pixels well, but often fills the box or leaves half the lesion out.

    So the mask is grown again from its surest core, in the whole picture and in a close-up, and the two are
    averaged.
    """
    assert prompt.box is not None
    x0, y0, x1, y1 = prompt.box
    marked = np.array(
        [(x0, y0), (x1, y1), *((x + side, y + side) for x, y in prompt.include for side in (-2, 2))]
    )
    low, high = marked.min(axis=0), marked.max(axis=0)
    margin = (high - low) * (_CLOSE_UP - 1) / 2
    close_up = View(_whole_pixels(low - margin, high + margin), model.size)
    region = _whole_pixels(np.maximum(low, view.box[:2]), np.minimum(high, view.box[2:]))
    views = (view, sight.features), (close_up, model.encode([close_up.pixels(sight.image)])[0])
    both = [each.logits_in(region, _regrown(model, each, features, prompt)) for each, features in views]
    return torch.stack(both).mean(dim=0), region


def cut_out(view: View, logits: Tensor, region: Region) -> Mask:
    """Halfway between the decoder's own cut, at zero, and the one that best parts the region's pixels."""
    values = logits.detach().cpu().numpy()
    return view.within_picture(Mask.from_array(values > threshold_otsu(values) / 2, *region[:2]))


def _regrown(model: Model, view: View, features: Features, prompt: Prompt) -> Tensor:
    points, kinds = as_points(view, prompt)
    logits = model.decode_points(features, points, kinds).logits[0]
    (x0, y0), (x1, y1) = (points[0] / 4).floor().int().tolist(), (points[1] / 4).ceil().int().tolist()
    boxed, core = logits[y0:y1, x0:x1], torch.full_like(logits, -CERTAIN)
    core[y0:y1, x0:x1] = (3 * (boxed - boxed.quantile(1 - _CORE_SHARE))).clamp(-CERTAIN, CERTAIN)
    for _ in range(_REGROWTHS):
        core = model.decode_points(features, points, kinds, core).logits[0]
    return core


def _whole_pixels(low: np.ndarray, high: np.ndarray) -> Region:
    (x0, y0), (x1, y1) = np.floor(low).astype(int).tolist(), np.ceil(high).astype(int).tolist()
    return x0, y0, x1, y1


def tidied(logits: Tensor) -> Tensor:
    """Without specks away from the lesion."""
    values = logits.detach().numpy()
    parts, count = ndimage.label(values > 0)
    if count < 2:
        return logits
    strengths = np.bincount(parts.ravel(), values.ravel().clip(0))
    specks = torch.from_numpy((strengths < _MINOR_PART * strengths.max())[parts] & (parts > 0))
    return torch.where(specks, -logits.clamp(min=1), logits)


def caught_up(logits: Tensor, prompted: Tensor) -> Tensor:
    """SAM 2 holds on to the prompted size and draws a lesion that has grown too small, so it is cut wider."""
    growth = ((logits > 0).sum().clamp(min=1) / (prompted > 0).sum().clamp(min=1)).log()
    return logits + growth.clamp(0, 1)
