"""Train the small network that finds gas and shadows. It takes about seven minutes on one core.

    python Utilities/train_cover_weights.py DATA --out EMASAMSegment/emasam/model/cover.safetensors

It reads the same stills as train_ultrasound_weights.py, sets them in motion, and paints events over them.
"""

import argparse
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor
from train_ultrasound_weights import training_stills

from emasam.cli.console import ConsoleListener
from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.imaging.motion import SIDE, thumbnail
from emasam.model.cover import CoverNetwork
from emasam.simulation.bubbles import paint_gas
from emasam.simulation.distractions import calipers, needle, processing
from emasam.simulation.moving_stills import random_shape
from emasam.simulation.occlusions import Look, bubbles, fade, gain, lift, shadow, slide, swap
from emasam.simulation.texture import blend, coordinates, ramp, smooth_noise
from emasam.training.sources import FRAMES, Scan, StillSource

EXAMPLES, STEPS, BATCH, LEARNING_RATE = 20000, 5000, 32, 6e-3
SIZE = 192  # at which events are painted

Effect = Callable[[Frame, Mask, float, Look], Frame]


def even_gas(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    return paint_gas(image, mask, strength, look.seed, look.step)


def dense_gas(image: Frame, mask: Mask, strength: float, look: Look) -> Frame:
    """A ragged cloud that the sound enters only a little way, with the scanner's own noise below."""
    rng, (left, top, right, bottom) = look.chance(), mask.box
    moment = look.flicker() if rng.random() < 0.7 else rng
    rx, ry = np.array([right - left, bottom - top]) / 2 * rng.uniform(1, 1.8, 2) + 2
    x, y = coordinates((0, 0, SIZE, SIZE))
    distance = np.hypot((x - (left + right) / 2) / rx, (y - (top + bottom) / 2) / ry)
    distance += rng.uniform(0, 0.15) * smooth_noise(moment, image.shape, (rng.uniform(3, 16),) * 2)
    gas = ramp((1.1 - distance) / rng.uniform(0.05, 0.5))
    grains = smooth_noise(moment, image.shape, tuple(np.exp(rng.uniform(0, 1.3)) * np.array([1, 2.2])))
    cloud = blend(image, rng.uniform(110, 240) * (1 + rng.uniform(0.05, 0.45) * grains), gas * strength)
    depth = gas.cumsum(axis=0) / ry
    shade = ramp((depth - rng.uniform(0.15, 1.2)) / rng.uniform(0.1, 0.9)) * min(1, rng.uniform(0.7, 1.4))
    floor = rng.uniform(0, 45) * (1 - rng.uniform(0, 0.6) * y / SIZE) * (1 + rng.uniform(0, 0.3) * grains)
    return blend(cloud, floor, shade * strength)


COVERS: tuple[Effect, ...] = (dense_gas, dense_gas, dense_gas, bubbles, bubbles, even_gas, even_gas, shadow)
OTHER_EVENTS: tuple[Effect, ...] = (
    fade,
    fade,
    fade,
    lift,
    lift,
    swap,
    slide,
    gain,
    needle,
    calipers,
    processing,
)


def examples(source: StillSource, rng: np.random.Generator) -> Iterator[tuple[Frame, Frame]]:
    """Three thumbnails as `find_cover` takes them, and the cover on the last, from 0 to 255."""
    while True:
        runs = [source.run(SIZE, rng) for _ in range(2)]
        for run, elsewhere in (runs, runs[::-1]) * 4:
            now, frames = int(rng.integers(2, FRAMES)), run.frames
            mask = run.masks[now] if rng.random() < 0.6 else None
            # The probe may be far from the reference by now, while the last frame is often almost the same.
            reference = (elsewhere if rng.random() < 0.25 else run).frames[0]
            pictures = [reference, blend(frames[now], frames[now - 1], rng.random() ** 2), frames[now]]
            pictures = _as_another_scanner(pictures, rng)
            yield _with_event(pictures, mask or random_shape((SIZE, SIZE), rng), rng)


def _as_another_scanner(pictures: list[Frame], rng: np.random.Generator) -> list[Frame]:
    black, curve, scale = rng.normal(0, 0.06), np.exp(rng.normal(0, 0.35)), np.exp(rng.normal(0.1, 0.25))
    levels = (255 * (scale * np.linspace(0, 1, 256) ** curve + black)).clip(0, 255).astype(np.uint8)
    # Far down, the echoes often die away into an even grey.
    deep = ramp((coordinates((0, 0, SIZE, SIZE))[1] / SIZE - rng.uniform(0.3, 1.6)) / 0.25)
    grey, blur = rng.uniform(0, 90), rng.uniform(0.1, 1.2)
    toned = (blend(levels[each], grey, 0.9 * deep) for each in pictures)
    return [np.asarray(cv2.GaussianBlur(each, (0, 0), blur), np.uint8) for each in toned]


def _with_event(pictures: list[Frame], mask: Mask, rng: np.random.Generator) -> tuple[Frame, Frame]:
    look, cover = Look.draw(pictures[2], mask, int(rng.integers(1 << 31))), np.zeros((SIZE, SIZE), np.float32)
    kind = rng.choice(["covered", "other", "cover ends", "nothing"], p=[0.55, 0.25, 0.05, 0.15])
    full = 1.0 if rng.random() < 0.7 else rng.uniform(0.4, 1)
    strengths = [rng.uniform(0, 0.9 * full) * (rng.random() < 0.3), full * (rng.random() < 0.85), full]
    effect = COVERS[rng.integers(len(COVERS))]
    if kind == "covered":
        black, white = (
            effect(np.full_like(pictures[2], level), mask, full, look.at(2)) for level in (0, 255)
        )
        cover = ramp((0.8 - (white.astype(np.float32) - black) / 255) / 0.45)
    elif kind == "other":
        effect = OTHER_EVENTS[rng.integers(len(OTHER_EVENTS))]
    elif kind == "cover ends":
        strengths[2] = 0
    if kind != "nothing":
        pictures = [
            effect(picture, mask, strength, look.at(step)) if strength else picture
            for step, (picture, strength) in enumerate(zip(pictures, strengths, strict=True))
        ]
    small = cv2.resize(cover, (SIDE // 4,) * 2, interpolation=cv2.INTER_AREA)
    return np.stack([thumbnail(each, (0, 0, SIZE, SIZE)) for each in pictures]), (255 * small).astype(
        np.uint8
    )


def fit(pictures: Tensor, covers: Tensor) -> CoverNetwork:
    torch.manual_seed(0)
    network = CoverNetwork()
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, STEPS, pct_start=0.1)
    with ConsoleListener("Training", "steps") as listener:
        for step in range(STEPS):
            chosen, mirrored = torch.randint(len(pictures), (BATCH,)), [-1] * (step % 2)
            levels = 255 * (pictures[chosen] / 255) ** (0.2 * torch.randn(BATCH, 1, 1, 1)).exp()
            logits = network(levels.flip(mirrored))
            loss = F.binary_cross_entropy_with_logits(logits, covers[chosen].flip(mirrored) / 255)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            listener.progress(step + 1, STEPS)
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    source = StillSource(list(map(Scan.of, training_stills(options.data))))
    drawn = islice(examples(source, np.random.default_rng(0)), EXAMPLES)
    pictures, covers = (torch.from_numpy(np.stack(each)) for each in zip(*drawn, strict=True))
    save_file(fit(pictures, covers).state_dict(), options.out)


if __name__ == "__main__":
    main()
