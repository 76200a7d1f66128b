"""Small labelled clips, in memory and on disk."""

import numpy as np

from emasam.core.masks import Mask
from emasam.datasets.clips import LabelledClip, save_clip
from emasam.simulation import SimulatedClip

save = save_clip


def simulated(frames=12, seed=0, ablation=False, width=160, height=128):
    video = SimulatedClip(frames, width, height, seed, ablation)
    return LabelledClip(f"simulated_{seed}", video, video.reference, video.prompt)


def rectangle(x0, y0, x1, y1):
    return Mask(x0, y0, np.ones((y1 - y0, x1 - x0), bool))
