"""Short clips in which something may hide the lesion, with how far it does so on each frame."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emasam.core.masks import Mask
from emasam.core.video import Frame
from emasam.datasets.choices import Kind
from emasam.simulation import SimulatedClip
from emasam.simulation.occlusions import EFFECTS, Look, label
from emasam.simulation.texture import Field, blend, ramp
from emasam.training.sweeps import SIDE, Still, sweep

FRAMES = 16
_SHARES = {
    Kind.FADE: 0.32,
    Kind.BUBBLES: 0.2,
    Kind.SWAP: 0.14,
    Kind.SHADOW: 0.08,
    Kind.GAIN: 0.1,
    Kind.ZOOM: 0.08,
    Kind.SLIDE: 0.06,
    Kind.LIFT: 0.02,
}


@dataclass(frozen=True)
class Episode:
    kind: Kind
    frames: list[Frame]
    masks: list[Mask | None]
    """Empty where the lesion is hidden, None where it is half hidden."""
    hiding: list[float]
    """From 0 to 1."""


def make_episode(stills: Sequence[Still], seed: int) -> Episode:
    """The first frame always shows the lesion. One in ten is the simulator's; the rest are from `stills`."""
    rng = np.random.default_rng(seed)
    if rng.random() < 0.1:
        clip = SimulatedClip(frames=6 * FRAMES, width=SIDE, height=SIDE, seed=seed, ablation=False)
        plain = [(clip.read(frame), clip.truth(frame)) for frame in range(0, len(clip), 6)]
    else:
        plain = list(sweep(stills, FRAMES, rng))
    kind = list(_SHARES)[rng.choice(len(_SHARES), p=list(_SHARES.values()))]
    onset, rise = rng.integers(1, 6), rng.choice([1, 3, 6])
    times = np.cumsum(
        [onset, rise if kind != Kind.SWAP else min(rise, 3), rng.integers(1, 4), rng.integers(1, 3)]
    )
    strengths = np.interp(range(FRAMES), times, [0, 1, 1, 0])
    look = Look.draw(*plain[min(times[1] + 1, FRAMES - 1)], seed)
    dissolves = kind in (Kind.BUBBLES, Kind.SHADOW) and rng.random() < 0.4
    elsewhere = list(sweep(stills, FRAMES, rng)) if kind == Kind.SWAP and rng.random() < 0.6 else None
    frames, masks, hiding = [], [], []
    for frame, ((image, mask), strength) in enumerate(zip(plain, strengths, strict=True)):
        if not strength or not mask:
            frames.append(image)
        elif elsewhere:
            other = EFFECTS[Kind.FADE](*elsewhere[frame], 1, Look.draw(*elsewhere[frame], seed))
            frames.append(blend(image, other, strength))
        elif dissolves:
            frames.append(blend(image, EFFECTS[kind](image, mask, 1, look.at(frame)), strength))
        else:
            frames.append(EFFECTS[kind](image, mask, strength, look.at(frame)))
        masks.append(seen := label(kind, mask, strength, look))
        hiding.append(float(strength if seen is None else not seen))
    screen = _screen(rng)
    return Episode(kind, [(image * screen).astype(np.uint8) for image in frames], masks, hiding)


def _screen(rng: np.random.Generator) -> Field:
    """What stays put as the probe moves: sound that dies with depth, and black beside the picture."""
    rows, columns = np.ogrid[-1 : 1 : SIDE * 1j, -1 : 1 : SIDE * 1j]
    depth = 1 - rng.uniform(0, 1) ** 0.7 * ramp((rows - rng.uniform(0.1, 0.6)) / 0.6)
    left, top, right = rng.uniform(0.8, 1.2, 3)
    return depth * (columns > -left) * (rows > -top) * (columns < right)
