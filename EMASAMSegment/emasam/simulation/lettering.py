"""Made-up words, written over a picture as a scanner writes names and notes."""

import string
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from emasam.core.video import Frame
from emasam.simulation.texture import Field, blend

_LATIN = (string.ascii_uppercase, string.ascii_lowercase, string.digits)
# The first and last letters of Cyrillic, Greek, Arabic, Hebrew, Japanese, Chinese and Korean.
_SCRIPTS = ("Ая", "αω", "بغ", "את", "ぁヶ", "一龥", "가힣")


def random_word(rng: np.random.Generator, font: Path, letters: int) -> str:
    """In capitals, small letters, digits or another script that `font` has."""
    if (scripts := _scripts_of(font)) and rng.random() < len(scripts) ** 2 / 70:
        first, last = map(ord, scripts[rng.integers(len(scripts))])
        return "".join(map(chr, rng.integers(first, last + 1, letters)))
    alphabet = _LATIN[rng.choice(3, p=[0.45, 0.35, 0.2])]
    word = "".join(alphabet[index] for index in rng.integers(len(alphabet), size=letters))
    return word.capitalize() if rng.random() < 0.7 and word.islower() else word


def random_line(rng: np.random.Generator, font: Path) -> str:
    """One to three words, of at least two letters each."""
    words = [
        random_word(rng, font, int(rng.choice([2, 2, 3, 3, 4, 5, 7, 9])))
        for _ in range(rng.choice([1, 1, 2, 3]))
    ]
    return str(rng.choice([" ", " ", " ", ", ", "^", "-", "/", ":", "."])).join(words)


def ink_of(text: str, font: Path, size: int, smooth: bool = True) -> Field:
    """How much `text` covers each pixel, from 0 to 1, with two clear pixels around it."""
    face = _face(font, size)
    left, top, right, bottom = map(int, face.getbbox(text))
    page = Image.new("L", (right - left + 4, bottom - top + 4))
    pen = ImageDraw.Draw(page)
    pen.fontmode = "L" if smooth else "1"
    pen.text((2 - left, 2 - top), text, 255, face)
    return np.asarray(page, np.float32) / 255


def placed(ink: Field, x: int, y: int, shape: Sequence[int]) -> Field:
    """`ink` with its corner at `x` and `y`, on a clear page of this `shape`."""
    return np.asarray(cv2.warpAffine(ink, np.array([[1.0, 0, x], [0, 1, y]]), (shape[1], shape[0])))


def written(picture: Frame, ink: Field, contrast: float, rng: np.random.Generator) -> Frame:
    """The colour `picture` with `ink`, of the same size, standing out by up to `contrast` grey levels."""
    ground = picture[ink > 0].mean(axis=0)
    is_dark = rng.random() < (ground.mean() / 200) ** 3 + 0.03 and ground.mean() > contrast / 2
    tint = rng.choice([0.0, 0.6, 1], 3) if rng.random() < 0.3 else np.ones(3)
    tint[rng.integers(3)] = 1
    if is_dark:
        return blend(picture, np.maximum(ground - contrast, 0), ink)
    colour = tint * min(255, ground.max() + contrast / tint.mean())
    if rng.random() < 0.25:  # a dark rim or shadow
        rim = cv2.dilate(ink, np.ones((3, 3))) if rng.random() < 0.5 else np.roll(ink, (1, 1), (0, 1))
        picture = blend(picture, 0, rim)
    # Faint writing is often see-through, and so is never darker than a bright echo beneath it.
    return blend(picture, np.maximum(picture, colour) if rng.random() < 0.3 else colour, ink)


def compressed(picture: Frame, quality: int) -> Frame:
    """After saving as JPEG."""
    saved = cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
    return np.asarray(cv2.imdecode(saved, cv2.IMREAD_COLOR), np.uint8)


@cache
def _face(font: Path, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(font, size, layout_engine=ImageFont.Layout.BASIC)


@cache
def _scripts_of(font: Path) -> list[str]:
    missing = ink_of("\U0010ffff", font, 20)
    return [script for script in _SCRIPTS if not np.array_equal(ink_of(script[0], font, 20), missing)]
