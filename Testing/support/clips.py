"""Small labelled clips, in memory and on disk."""

import json

import numpy as np
from PIL import Image

from emasam.core.masks import Mask
from emasam.datasets.clips import LabelledClip
from emasam.simulation import SimulatedClip


def simulated(frames=12, seed=0, ablation=False, width=160, height=128):
    video = SimulatedClip(frames, width, height, seed, ablation)
    return LabelledClip(f"simulated_{seed}", video, video.reference, video.prompt)


def save(clip, folder, first_number=0):
    """Write the layout that `open_clip` reads."""
    info = clip.video.info
    for part in ("frames", "masks"):
        (folder / part).mkdir(parents=True)
    for index in range(info.frames):
        name = f"{first_number + index:05}.png"
        Image.fromarray(clip.video.read(index)).save(folder / "frames" / name)
        if index in clip.reference:
            Image.fromarray(clip.reference[index].to_array(info.height, info.width)).save(
                folder / "masks" / name
            )
    (folder / "prompt.json").write_text(json.dumps({"frame": clip.prompt.frame, "box": clip.prompt.box}))
    return folder


def rectangle(x0, y0, x1, y1):
    return Mask(x0, y0, np.ones((y1 - y0, x1 - x0), bool))
