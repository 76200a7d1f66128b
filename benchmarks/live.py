"""Real sweeps fed to `Live` at a scanner's pace. Exits with 1 if it misses a target.

    python benchmarks/live.py DATA [--quality Q] [--record] [--fps N] [--clips N]

Each sweep is played from its prompted frame to its end. A frame is answered if its own outline is on show
before the next frame arrives. The frames before the prompt's first outline are counted apart.
"""

import argparse
import sys
import time
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from emasam import ArrayVideo, Live, Mask, Prompt, Settings, load_model, track
from emasam.core.masks import dice
from emasam.core.settings import Quality
from emasam.core.video import Frame
from emasam.datasets.clips import open_clip

LEAST_ANSWERED = 0.99


class Shown(NamedTuple):
    """What a viewer had for one frame."""

    mask: Mask | None
    seconds: float
    """From when the frame was due."""
    network_fps: float
    network_delay: float | None


def play(live: Live, frames: list[Frame], prompt: Mask, fps: float) -> list[Shown]:
    live.push(frames[0])
    live.mark(mask=prompt)
    start, shown = time.perf_counter(), []
    for number, frame in enumerate(frames[1:], start=1):
        due = start + number / fps
        time.sleep(max(0, due - time.perf_counter()))
        live.push(frame)
        outline, seconds, status = live.outlines().get(1), time.perf_counter() - due, live.status()
        mask = outline.mask if outline and outline.frame == number else None
        shown.append(Shown(mask, seconds, status.outlined_fps, status.delay))
    return shown


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quality", type=Quality, default=Quality.BALANCED)
    parser.add_argument("--record", action="store_true")
    parser.add_argument("--fps", type=float, default=30)
    parser.add_argument("--clips", type=int, default=6)
    options = parser.parse_args()
    settings = Settings(quality=options.quality)
    model = load_model(settings)
    every, waits, pairs = list[Shown](), list[int](), list[tuple[Mask, Mask, Mask | None]]()
    for folder in islice(sorted((options.data / "sweeps").iterdir()), options.clips):
        with open_clip(folder) as clip:
            numbers = range(clip.prompt.frame, len(clip.video))
            frames, truths = [clip.video.read(n) for n in numbers], [clip.reference.get(n) for n in numbers]
        assert truths[0]
        with track(ArrayVideo(frames), Prompt(0, mask=truths[0]), settings, model=model) as result:
            from_file = [outline.mask for outline in result.outlines()]
        with (
            TemporaryDirectory() if options.record else nullcontext() as record,
            Live(settings, record=record, model=model) as live,
        ):
            shown = play(live, frames, truths[0], options.fps)
        waits.append(first := next(n for n, each in enumerate(shown) if each.mask is not None))
        every += shown[first:]
        masks = [each.mask or Mask() for each in shown[first:]]
        pairs += zip(masks, from_file[first + 1 :], truths[first + 1 :], strict=True)

    answered = mean(each.mask is not None and each.seconds < 1 / options.fps for each in every)
    usual, slow, worst = 1000 * np.percentile([each.seconds for each in every], [50, 99, 100])
    running = [(each.network_fps, 1000 * each.network_delay) for each in every if each.network_delay]
    print(f"A prompt's first outline came after {min(waits)} to {max(waits)} frames.")
    print(f"Answered: {answered:.1%} of {len(every)} frames (at least {LEAST_ANSWERED:.0%})")
    print(f"From a frame to its outline: {usual:.1f} ms, 99% within {slow:.0f} ms, at most {worst:.0f} ms")
    print("The network: {:.1f} frames a second, {:.0f} ms behind".format(*np.median(running, axis=0)))
    alike = mean(dice(one, file) for one, file, _ in pairs if one or file)
    print(f"Dice against tracking the file: {alike:.3f}")
    scores = np.mean([(dice(one, true), dice(file, true)) for one, file, true in pairs if true], axis=0)
    print("Dice against the labels: {:.3f} live, {:.3f} from the file".format(*scores))
    return int(answered < LEAST_ANSWERED)


if __name__ == "__main__":
    sys.exit(main())
