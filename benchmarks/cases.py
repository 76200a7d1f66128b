"""What accuracy is measured on: the two parts of each set, and the prompts of a user in a hurry."""

import json
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import ndimage

from emasam import Mask, Prompt
from emasam.datasets.clips import LabelledClip, open_clip
from emasam.datasets.stills import Still, read_stills

SPLIT = json.loads(Path(__file__).with_name("split.json").read_bytes())
PARTS = ("choose", "confirm")

# A row's folder, the clips' common prefix, the kinds of prompt, and on how many frames each is tried.
CLIP_SETS = {
    "nodule, box": ("ultrasound", "vtus", ("box",), 5),
    "nodule, hurried": ("ultrasound", "vtus", ("loose box", "click"), 5),
    "gland": ("ultrasound", "tg3k", ("box",), 3),
    "sweeps": ("sweeps", "", ("mask",), 1),
    "polyps": ("polyps", "", ("box",), 3),
    "changes": ("changes", "", ("mask",), 1),
    "traps": ("traps", "", ("mask",), 1),
    "sudden": ("occluded", "", ("mask",), 1),
    "gradual": ("gradual", "", ("mask",), 1),
}


def clips(data: Path, name: str, part: str) -> Iterator[tuple[LabelledClip, list[Prompt]]]:
    """Each clip with its prompts: on its own prompted frame, and on others spread over the clip."""
    folder, prefix, kinds, count = CLIP_SETS[name]
    for path in sorted((data / folder).glob(f"{prefix}*")):
        if patient_of(path.name) in SPLIT["clips"][part]:
            with open_clip(path) as clip:
                showing = [frame for frame in sorted(clip.reference) if clip.reference[frame]]
                frames = [
                    clip.prompt.frame,
                    *(showing[len(showing) * (2 * n + 1) // (2 * count - 2)] for n in range(count - 1)),
                ]
                rng = chance(path.name)
                yield clip, [prompt(kind, f, clip.reference[f], rng) for f in frames for kind in kinds]


def stills(data: Path, name: str, part: str) -> list[Still]:
    return read_stills(data / name, lambda stem: stem.split("_")[0] in SPLIT[name][part])


def patient_of(clip: str) -> str:
    return "_".join(clip.split("_")[:2])


def chance(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))


def prompt(kind: str, frame: int, truth: Mask, rng: np.random.Generator) -> Prompt:
    if kind == "mask":
        return Prompt(frame, mask=truth)
    if kind == "click":  # anywhere at least half as deep inside as the deepest pixel
        depth = _depth(truth.pixels)
        row, column = np.asarray(rng.choice(np.argwhere(depth >= depth.max() / 2))).tolist()
        return Prompt(frame, include=((truth.x + column, truth.y + row),))
    height, width = truth.pixels.shape
    slack = np.multiply(rng.uniform(0.05, 0.25, 4), [-width, -height, width, height])
    x0, y0, x1, y1 = np.add(truth.box, slack if kind == "loose box" else 0).tolist()
    return Prompt(frame, box=(x0, y0, x1, y1))


def corrected(earlier: Prompt, drawn: np.ndarray, truth: np.ndarray) -> Prompt:
    """With one more click, in the middle of the largest error."""
    missed, extra = _depth(truth & ~drawn), _depth(drawn & ~truth)
    row, column = np.unravel_index(np.maximum(missed, extra).argmax(), truth.shape)
    click = ((float(column), float(row)),)
    include, exclude = (click, ()) if truth[row, column] else ((), click)
    return Prompt(earlier.frame, earlier.box, earlier.include + include, earlier.exclude + exclude)


def _depth(inside: np.ndarray) -> np.ndarray:
    return ndimage.distance_transform_edt(np.pad(inside, 1))[1:-1, 1:-1]
