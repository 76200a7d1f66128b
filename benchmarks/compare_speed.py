"""Frames a second of `compare` on 786×531 masks. Exits with 1 if a case is below the target."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from scipy import ndimage

from emasam.core.job import Answer, Job
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion
from emasam.evaluation.comparison import compare
from emasam.evaluation.stored import compare_result
from emasam.simulation import SimulatedClip
from emasam.store.result import Result

TARGET = 500
FRAMES = 600


def outline_near(frame: int, truth: Mask) -> Outline:
    """An outline a few pixels off, with a soft edge."""
    soft = ndimage.gaussian_filter(np.pad(truth.pixels * np.uint8(255), 12), 3)
    x, y = truth.x - 9, truth.y - 14
    return Outline(
        1, frame, Mask.from_array(soft > 127, x, y), 1, State.VISIBLE, soft=SoftMask.from_array(soft, x, y)
    )


def rate(name: str, work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    frames_a_second = FRAMES / (time.perf_counter() - start)
    print(f"{name}: {frames_a_second:.0f} frames a second (target {TARGET})")
    return frames_a_second


def main() -> int:
    clip = SimulatedClip(FRAMES, ablation=False)
    reference = dict(clip.reference)
    outlines = [outline_near(frame, truth) for frame, truth in reference.items()]
    with tempfile.TemporaryDirectory() as scratch:
        masks, stored = Path(scratch, "masks"), Path(scratch, "result.emasam")
        masks.mkdir()
        for frame, truth in reference.items():
            pixels = truth.to_array(clip.info.height, clip.info.width) * np.uint8(255)
            Image.fromarray(pixels).save(masks / f"{frame:05}.png")
        with Result.create(Job(clip.info, {1: Lesion((clip.prompt,))})) as result:
            result.add(Answer(tuple(outlines)))
            result.save(stored)
        rates = (
            rate("Masks in memory", lambda: compare(outlines, reference, clip.info).summary),
            rate("A stored result against PNG files", lambda: compare_result(stored, masks).summary),
        )
    return int(min(rates) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
