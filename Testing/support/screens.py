"""Made-up scanner screens, with a patient's name on a banner of any look and at any side."""

import io
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage

HEIGHT, WIDTH = 480, 640
LOOKS = ("flat", "shaded down", "shaded along", "coloured", "glossy", "inverted", "dithered", "faint")
LOOKS += ("striped", "barred", "grainy", "mottled")
SIDES = ("top", "bottom", "left", "right")
_NAME = "FAMILYNAME, Given  1977-02-14  ID 770214"


@dataclass
class Screen:
    frames: np.ndarray
    picture: np.ndarray
    name: np.ndarray


def screen(look, side, seed=0, frames=4, moving=True, quality=None, noise=0):
    """`seed` chooses the picture's shape, the gap to the banner, and the size of the letters."""
    random = np.random.default_rng(seed)
    thickness, gap, size = random.integers(44, 72), random.choice([0, 4, 12, 30]), random.integers(11, 22)
    turns = {"top": 0, "left": 1, "bottom": 2, "right": 3}[side]
    length, depth = (HEIGHT, WIDTH) if turns % 2 else (WIDTH, HEIGHT)
    banner, ink = _banner(look, thickness, length, random)
    letters = Image.new("L", (length, thickness))
    lines = f"{_NAME}\nGeneral Hospital  12:41:07" if thickness > 2.4 * size + 14 else _NAME
    ImageDraw.Draw(letters).text(
        (20, 5), lines, 255, ImageFont.load_default(size), stroke_width=seed % 3 // 2
    )
    cover = np.asarray(letters)[..., None] / 255
    ground = np.full((depth, length, 3), 235.0 if look == "inverted" else random.choice([0, 0, 18]))
    ground[:thickness] = banner * (1 - cover) + ink * cover
    name, free = np.zeros((2, depth, length), bool)
    name[:thickness], free[thickness + gap : -10, 30:-30] = cover[..., 0] > 0.3, True
    ground, name, free = (np.rot90(array, turns) for array in (ground, name, free))
    picture = _shape(free, seed % 3)
    made = []
    for index in range(frames):
        if moving or not index:
            grain = ndimage.gaussian_filter(random.normal(size=(HEIGHT, WIDTH)), (0.8, 1.8))
            tissue = (90 + 25 * grain / grain.std())[..., None]
        frame = np.where(picture[..., None], 255 - tissue if look == "inverted" else tissue, ground)
        frame = (frame + random.normal(0, noise, (HEIGHT, WIDTH, 1))).clip(0, 255).round().astype(np.uint8)
        if quality:
            Image.fromarray(frame).save(saved := io.BytesIO(), "jpeg", quality=quality)
            frame = np.array(Image.open(saved))
        made.append(frame)
    return Screen(np.array(made), picture, name)


def _banner(look, thickness, length, random):
    """Its colours, and its letters'."""
    down, along = np.mgrid[0 : 1 : thickness * 1j, 0 : 1 : length * 1j][..., None]
    colours, ink = {
        "flat": (70 + 0 * down, 240),
        "shaded down": (30 + 110 * down, 250),
        "shaded along": (20 + 150 * along, 255),
        "coloured": (np.array([20, 50, 120]) + np.array([60, 90, 110]) * (down + along) / 2, (255, 220, 40)),
        "glossy": (60 + 100 * np.sin(np.pi * down) * np.array([0.6, 0.8, 1]), 255),
        "inverted": (245 - 70 * down, 10),
        "dithered": (50 + 70 * down + random.normal(0, 4, down.shape), 240),
        "faint": (70 + 30 * down, 125),
        "striped": (80 + 25 * np.sin(down * thickness), 240),
        "barred": (
            np.array([30, 60, 130]) + 20 * np.sign(np.sin((along * length + down * thickness) / 2)),
            255,
        ),
        "grainy": (80 + _grain(down.shape, 0.6, 20), 240),
        "mottled": (80 + _grain(down.shape, 1.5, 15), 230),
    }[look]
    return colours, np.array(ink)


def _grain(shape, size, spread):
    grain = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=shape), size)
    return spread * grain / grain.std()


def _shape(free, kind):
    """A linear, sector or convex picture that fills `free`."""
    rows, columns = np.nonzero(free)
    y, x = np.indices(free.shape)
    y, x = (y - rows.min()) / np.ptp(rows), (x - columns.mean()) / np.ptp(rows)
    sector = (np.hypot(x, y) < 1) & (abs(x) < 0.8 * y)
    convex = (abs(np.hypot(x, y + 0.35) - 0.87) < 0.48) & (abs(x) < 0.55 * (y + 0.35))
    return free & (True, sector, convex)[kind]


def zoomed_screen(scale=(1, 1), shift=0, seed=0, tick_step=None):
    """Tissue that is `scale` times as high and wide as usual, with fresh speckle."""
    tissue = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(600, 900)), 3)
    steps = 1 / np.array(scale, float)
    shown = ndimage.affine_transform(tissue, steps, (20, 450 + shift - 120 * steps[1]), (200, 240), order=1)
    picture = np.zeros((240, 320))
    picture[20:220, 30:270] = 110 + 400 * shown + np.random.default_rng(shift).normal(0, 12, shown.shape)
    for y in range(20, 220, tick_step) if tick_step else ():
        picture[y : y + 2, 295:301] = 255
    return picture.clip(0, 255).astype(np.uint8)
