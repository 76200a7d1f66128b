"""Results with outlines of known size, made without the network."""

import numpy as np

from emasam import Lesion, Mask, Outline, Prompt, Result, State
from emasam.core.geometry import VideoInfo
from emasam.core.job import Answer, Job


def ellipse(width_mm, depth_mm, spacing=(0.1, 0.1), centre=(200, 150)):
    y, x = np.ogrid[:300, :400]
    x, y = (x + 0.5 - centre[0]) * spacing[0], (y + 0.5 - centre[1]) * spacing[1]
    return Mask.from_array(np.hypot(x / width_mm, y / depth_mm) < 0.5)


def plane(width_mm, depth_mm, spacing=(0.1, 0.1)):
    """Seven frames on which the lesion grows and shrinks. It has the given size on frame 3."""
    scales = 0.7, 0.92, 0.98, 1, 0.98, 0.92, 0.7
    return [ellipse(width_mm * scale, depth_mm * scale, spacing) for scale in scales]


def result_of(*lesions, info=None, spacing=(0.1, 0.1), folder=None):
    """Each lesion is its masks, as a list or by frame. With `folder`, gives that, with the result in it."""
    lesions = [masks if isinstance(masks, dict) else dict(enumerate(masks)) for masks in lesions]
    info = info or VideoInfo(max(lesions[0]) + 1, 400, 300, spacing_mm=spacing)
    prompts = [next(Prompt(n, box=mask.box) for n, mask in masks.items() if mask) for masks in lesions]
    result = Result.create(Job(info, {n: Lesion((one,), f"Lesion {n}") for n, one in enumerate(prompts, 1)}))
    for label, masks in enumerate(lesions, 1):
        outlines = (
            Outline(label, frame, mask, float(bool(mask)), State.VISIBLE if mask else State.HIDDEN)
            for frame, mask in masks.items()
        )
        result.add(Answer(tuple(outlines)))
    if folder is None:
        return result
    folder.mkdir(parents=True)
    with result:
        result.save(folder / "result.emasam")
    return folder
