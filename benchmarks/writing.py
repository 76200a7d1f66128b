"""How much writing on tissue would show in an exported picture, and how often a lesion is taken for writing.

    python benchmarks/writing.py DATA FONT... [--part confirm]

Give fonts that the network was not trained on. A word counts as hidden if 95% of its ink is blacked out.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cases
import cv2
import numpy as np

from emasam import Mask
from emasam.core.pixels import spread, to_rgb
from emasam.core.video import Frame
from emasam.imaging.writing import find_writing
from emasam.simulation.lettering import compressed, ink_of, placed, random_word, written

FRAMES_OF_A_CLIP = 12


class Kind(NamedTuple):
    letters: range = range(5, 11)
    size: range = range(12, 25)
    contrast: float = 200
    blur: float = 0.1
    quality: int = 75


KINDS = {
    "plain": Kind(),
    "two or three letters": Kind(letters=range(2, 4)),
    "small": Kind(size=range(9, 11)),
    "faint": Kind(contrast=60),
    "smeared": Kind(blur=0.9, quality=30),
}


def pictures(data: Path, part: str) -> Iterator[tuple[Frame, Mask]]:
    """Real ultrasound that shows a target, and the target's outline."""
    for name in ("sweeps", "gland", "nodule, box"):
        for clip, _ in cases.clips(data, name, part):
            showing = [frame for frame in sorted(clip.reference) if clip.reference[frame]]
            for index in spread(len(showing), FRAMES_OF_A_CLIP):
                yield to_rgb(clip.video.read(showing[index])), clip.reference[showing[index]]
    for name in ("stills", "breast"):
        yield from (
            (to_rgb(still.image), still.mask) for still in cases.stills(data, name, part) if still.mask
        )


def is_hidden(picture: Frame, target: Mask, kind: Kind, font: Path, rng: np.random.Generator) -> bool:
    """Whether a word is found that is written across the middle of `target`."""
    word = ink_of(random_word(rng, font, int(rng.choice(kind.letters))), font, int(rng.choice(kind.size)))
    middle = np.reshape(target.box, (2, 2)).mean(axis=0) - np.divide(word.shape[::-1], 2)
    ink = placed(word, int(middle[0]), int(middle[1]), picture.shape)
    blurred = cv2.GaussianBlur(written(picture, ink, kind.contrast, rng), (0, 0), kind.blur)
    return bool(
        ink[find_writing(compressed(np.asarray(blurred, np.uint8), kind.quality))].sum() >= 0.95 * ink.sum()
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--part", choices=cases.PARTS, default="choose")
    options = parser.parse_args()
    clean, rng = list(pictures(options.data, options.part)), np.random.default_rng(0)
    harmed = sum(
        find_writing(picture)[target.to_array(*picture.shape[:2])].any() for picture, target in clean
    )
    print(f"Without a word, part of the target was blacked out in {harmed} of {len(clean)} pictures")
    for name, kind in KINDS.items():
        hidden = [is_hidden(*each, kind, rng.choice(options.fonts), rng) for each in clean]
        print(f"{name}: {np.mean(hidden):.1%} hidden")


if __name__ == "__main__":
    main()
