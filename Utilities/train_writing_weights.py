"""Train the small network that finds writing in exported pictures. It takes about half an hour on one core.

    python Utilities/train_writing_weights.py DATA FONT... --out EMASAMSegment/emasam/imaging/writing.onnx

It writes made-up words over the same stills as train_ultrasound_weights.py reads. docs/model-card.md names
the fonts. Saving needs the package onnxscript. After a stop, the same command resumes.
"""

import argparse
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from train_ultrasound_weights import training_stills

from emasam.cli.console import ConsoleListener
from emasam.core.masks import Mask
from emasam.core.pixels import to_rgb
from emasam.core.video import ArrayVideo, Frame
from emasam.datasets.stills import Still
from emasam.imaging.scan_area import find_scan_area
from emasam.imaging.writing import CELL
from emasam.simulation.distractions import calipers, doppler, needle, random_display
from emasam.simulation.lettering import compressed, ink_of, placed, random_line, written
from emasam.simulation.occlusions import Look, bubbles
from emasam.simulation.texture import Field, blend, smooth_noise, speckle

STEPS, BATCH, LEARNING_RATE = 40000, 32, 8e-3
SHAPE = HEIGHT, WIDTH = 96, 128
FRESH, KEPT = 12, 20000  # Making an example costs more than learning from it, so each serves a few times.

Chance = np.random.Generator
T = TypeVar("T")


class WritingNetwork(nn.Sequential):
    """From a batch of colour pictures, from 0 to 1, to the logit that each cell holds writing."""

    def __init__(self) -> None:
        super().__init__(
            *_layer(nn.Conv2d(3, 8, 4, 2, 1, bias=False)),
            *_layer(nn.Conv2d(8, 16, 4, 2, 1, bias=False)),
            *_layer(nn.Conv2d(16, 16, 3, 1, 1, bias=False)),
            *_layer(nn.Conv2d(16, 32, 2, 2, bias=False)),
            *_layer(nn.Conv2d(32, 32, 3, 1, 1, bias=False)),
            *_layer(nn.Conv2d(32, 16, (3, 5), 1, (1, 2), bias=False)),
            nn.Conv2d(16, 1, 3, 1, 1),
        )


def _layer(convolution: nn.Conv2d) -> list[nn.Module]:
    return [convolution, nn.BatchNorm2d(convolution.out_channels), nn.ReLU(inplace=True)]


def tissue_of(still: Still) -> Frame:
    """Without the scanner's own text around it, or the simulator's word at its foot."""
    area = find_scan_area(ArrayVideo(still.image[None]))
    x0, y0, x1, y1 = area.box if area else (0, 0, *still.image.shape[1::-1])
    return to_rgb(still.image[y0 : y1 - 40 * (still.name == "simulated"), x0:x1])


def example(tissues: Sequence[Frame], fonts: Sequence[Path], rng: Chance) -> tuple[Frame, Field]:
    """A picture, and for each of its cells whether a line of writing reaches into it."""
    picture, lines = _ground(_one_of(tissues, rng), rng), np.zeros(SHAPE, np.float32)
    for _ in range(rng.choice(3, p=[0.55, 0.3, 0.15])):
        picture = _with_clutter(picture, fonts, rng)
    font, size = _one_of(fonts, rng), int(np.exp(rng.uniform(np.log(8), np.log(34))))
    # Nobody could read what stands out less than the tissue's own grain.
    least = 20 + 2 * np.abs(picture - cv2.blur(picture, (15, 15)).astype(np.float32)).mean()
    contrast, smooth = float(np.exp(rng.uniform(np.log(least), np.log(400)))), rng.random() < 0.75
    x, y = int(rng.integers(-30, WIDTH - 20)), int(rng.integers(-4, HEIGHT - 8))
    for line in range(rng.choice(4, p=[0.4, 0.45, 0.1, 0.05])):
        ink = ink_of(random_line(rng, font), font, size, smooth)
        corner = x, y + line * round(1.3 * size)
        if (on_page := placed(ink, *corner, SHAPE)).any():
            picture = written(picture, on_page, contrast, rng)
            lines += placed(np.ones_like(ink[2:-2, 2:-2]), corner[0] + 2, corner[1] + 2, SHAPE)
    if rng.random() < 0.12:  # up or down the side, or upside down
        turns = int(rng.choice([1, 1, 2, 3, 3]))
        picture, lines = (_turned(each, turns) for each in (picture, lines))
    cells = cv2.resize(lines, (WIDTH // CELL, HEIGHT // CELL), interpolation=cv2.INTER_AREA)
    return _as_recorded(picture, rng), np.minimum(3 * cells, 1)


def _one_of(things: Sequence[T], rng: Chance) -> T:
    return things[int(rng.integers(len(things)))]


def _turned(values: Field, turns: int) -> Field:
    return cv2.resize(np.rot90(values[:, :HEIGHT], turns), (WIDTH, HEIGHT))


def _ground(tissue: Frame, rng: Chance) -> Field:
    """A part of `tissue` as another scanner might show it, at times with the edge of a screen or a banner."""
    zoom = np.exp(rng.normal(-0.15, 0.4) + rng.normal(0, 0.12, 2))
    height, width = np.minimum(np.divide(SHAPE, zoom), tissue.shape[:2]).astype(int)
    y, x = rng.integers([len(tissue) - height + 1, tissue.shape[1] - width + 1])
    y *= (at_skin := rng.random() < 0.2)
    how = int(rng.choice([cv2.INTER_AREA, cv2.INTER_CUBIC, cv2.INTER_NEAREST], p=[0.5, 0.35, 0.15]))
    picture: Field = cv2.resize(tissue[y : y + height, x : x + width], (WIDTH, HEIGHT), interpolation=how)
    if at_skin:  # the probe's elements show as stripes, and above them is the screen
        stripes = smooth_noise(rng, SHAPE, (rng.uniform(4, 20), rng.uniform(1, 4))) * rng.uniform(0, 0.4)
        picture = blend(
            picture, picture * (1 + stripes[..., None]), np.arange(HEIGHT)[:, None] < rng.uniform(5, 30)
        )
        picture = np.pad(picture, ((int(rng.integers(40) * rng.integers(2)), 0), (0, 0), (0, 0)))[:HEIGHT]
    elif rng.random() < 0.3:  # a sector's echoes lie at any angle
        turn = cv2.getRotationMatrix2D((WIDTH / 2, HEIGHT / 2), rng.normal(0, 35), 1)
        picture = cv2.warpAffine(picture, turn, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    if rng.random() < 0.3:
        grain = speckle(rng, SHAPE, float(np.exp(rng.uniform(-0.3, 1.3))))[..., None]
        picture = blend(picture, picture * grain, rng.random())
    if rng.random() < 0.3:
        picture = blend(picture, cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.8, 3)), -rng.uniform(0, 2.5))
    if rng.random() < 0.4:
        picture = cv2.convertScaleAbs(
            cv2.subtract(picture, np.full(3, rng.uniform(0, 70))), None, rng.uniform(0.8, 3)
        )
    if rng.random() < 0.6:
        picture = random_display(rng)[picture[..., 1]]
    if rng.random() < 0.3:
        flat = rng.choice([0, 0, 0, 20, 60, 120, 235]) + rng.uniform(0, 60, 3) * (rng.random() < 0.3)
        corners = rng.integers(-150, 280, (4, 2)) if rng.random() < 0.5 else _rectangle(rng)
        picture = cv2.fillConvexPoly(picture.copy(), cv2.convexHull(corners.astype(np.int32)), flat.tolist())
    elif rng.random() < 0.08:  # a patterned banner
        period, axis = rng.uniform(2, 24), rng.integers(2)
        bars = np.indices(SHAPE)[axis] % period < period * rng.uniform(0.2, 0.6)
        picture = blend(np.full_like(picture, rng.integers(120)), rng.integers(140), bars)
    return np.ascontiguousarray(picture)


def _rectangle(rng: Chance) -> Field:
    (x0, x1), (y0, y1) = rng.integers([[-200, 10], [-200, 10]], [[WIDTH, 300], [HEIGHT, 300]])
    return np.array([[x0, y0], [x1, y0], [x1, y1], [x0, y1]])


def _with_clutter(picture: Field, fonts: Sequence[Path], rng: Chance) -> Field:
    """What is as sharp as writing, but names nobody and may lie on the lesion."""
    (x, y), (across, down) = rng.integers(0, [WIDTH - 20, HEIGHT - 20]), rng.integers(12, 70, 2)
    mask = Mask(int(x), int(y), np.ones((min(down, HEIGHT - y), min(across, WIDTH - x)), bool))
    look, drawn = Look(int(rng.integers(1 << 31)), WIDTH, HEIGHT, mask.box, mask.box), picture.copy()
    colour, thickness = rng.choice([120, 255, 255], 3).tolist(), int(rng.choice([1, 1, 2]))
    match rng.integers(9):
        case 0:
            return _one_of((calipers, calipers, needle, bubbles), rng)(picture, mask, 1, look)
        case 1 | 5:  # as coarse as on a whole screen
            return doppler(picture, mask, 1, replace(look, height=int(rng.integers(100, 600))))
        case 2:  # a caliper's number
            font = _one_of(fonts, rng)
            ink = placed(
                ink_of(str(rng.choice(list("1234+x*"))), font, int(rng.integers(9, 24))), x, y, SHAPE
            )
            return blend(picture, np.array(colour), ink)
        case 3:
            shape = (cv2.line, cv2.arrowedLine, cv2.rectangle)[rng.integers(3)]
            return shape(drawn, mask.box[:2], rng.integers(-40, 170, 2).tolist(), colour, thickness)
        case 4:  # a ruler, or an ECG
            if rng.random() < 0.5:
                beats = y + rng.normal(0, 1, 33).cumsum() + rng.normal(0, 20, 33) * (rng.random(33) < 0.1)
                points = np.column_stack([np.arange(33) * 4, beats]).astype(np.int32)
                return cv2.polylines(drawn, [points], False, colour, thickness)
            ruler = drawn if rng.random() < 0.6 else drawn.swapaxes(0, 1)
            ruler[y % 7 :: rng.integers(6, 40), y : y + rng.integers(2, 10)] = colour
            return drawn
    # Flow, calcifications, gas, and the glints in a camera's picture.
    cell = np.exp(rng.uniform(0.4, 2.2) + rng.normal(0, 0.25, 2))
    spots = smooth_noise(rng, SHAPE, tuple(cell)) + rng.uniform(0, 1.2) * smooth_noise(rng, SHAPE, (40, 40))
    depth = spots / spots.std() - rng.uniform(1, 2.6)
    if rng.random() < 0.5:  # in a row, as along a fold
        rows, columns = np.indices(SHAPE)
        away = np.hypot(
            (rows - y - rng.normal(0, 0.3) * (columns - x)) / rng.uniform(3, 12), (columns - x) / across
        )
        depth += 1.3 - away**2
    opacity = np.clip(depth * rng.uniform(1, 8), 0, 1)
    if rng.random() < 0.4:
        picture = blend(
            np.asarray(cv2.blur(picture, (7, 7))),
            rng.uniform([120, 50, 30], [240, 150, 110]),
            rng.uniform(0.4, 0.9),
        )
    return blend(picture, rng.choice([10, 140, 255], 3) if rng.random() < 0.5 else 255, opacity)


def _as_recorded(picture: Frame, rng: Chance) -> Frame:
    if rng.random() < 0.4:
        picture = np.asarray(cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.3, 0.9)), np.uint8)
    if rng.random() < 0.2:
        picture = blend(picture, picture + rng.normal(0, rng.uniform(1, 9), (*SHAPE, 1)), 1)
    if rng.random() < 0.15:
        picture = to_rgb(np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8))
    return compressed(picture, int(rng.integers(25, 96))) if rng.random() < 0.6 else picture


def _loss(logits: Tensor, cells: Tensor) -> Tensor:
    """Nearly all tissue is easy, so each picture's most writing-like clear cell counts extra."""
    each = F.binary_cross_entropy_with_logits(logits, cells, reduction="none")
    far_from_writing = F.max_pool2d(cells, 5, 1, 2) == 0
    return each.mean() + 0.05 * (each * far_from_writing).amax((2, 3)).mean()


def fit(tissues: Sequence[Frame], fonts: Sequence[Path], checkpoint: Path) -> WritingNetwork:
    torch.manual_seed(0)
    network = WritingNetwork().to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.03)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, LEARNING_RATE, STEPS, pct_start=0.05)
    parts: tuple[Any, ...] = network, optimizer, schedule
    for part, state in zip(parts, torch.load(checkpoint) if checkpoint.exists() else (), strict=False):
        part.load_state_dict(state)
    rng = np.random.default_rng(schedule.last_epoch)
    kept = [example(tissues, fonts, rng) for _ in range(KEPT // 10)]
    with ConsoleListener("Training", "steps") as listener:
        for step in range(schedule.last_epoch, STEPS):
            kept = kept[-KEPT:] + [example(tissues, fonts, rng) for _ in range(FRESH)]
            chosen = [kept[index] for index in rng.integers(len(kept), size=BATCH)]
            pictures, cells = (torch.from_numpy(np.stack(each)) for each in zip(*chosen, strict=True))
            loss = _loss(network(pictures.permute(0, 3, 1, 2) / 255), cells[:, None])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            listener.progress(step + 1, STEPS)
            if schedule.last_epoch % 500 == 0:
                torch.save([part.state_dict() for part in parts], checkpoint)
    return network


def save(network: WritingNetwork, path: Path) -> None:
    """For OpenCV to run, since importing torch would take longer than most exports do."""
    sides = {2: torch.export.Dim.DYNAMIC, 3: torch.export.Dim.DYNAMIC}
    program = torch.onnx.export(network.eval(), (torch.zeros(1, 3, *SHAPE),), dynamic_shapes=[sides])
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # the paths of the files that made it
    program.save(path, external_data=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("fonts", type=Path, nargs="+")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    tissues = [tissue_of(still) for still in training_stills(options.data)]
    save(fit(tissues, options.fonts, options.out.with_suffix(".checkpoint")), options.out)


if __name__ == "__main__":
    main()
