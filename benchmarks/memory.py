"""Whether memory stays flat, and the pace steady. Exits with 1 if either worsens by over 10%.

    python benchmarks/memory.py [--frames N] [--clips N] [--quality Q] [--cases CASE ...]

recording  A short and a long H.264 clip, which play one simulated ablation back and forth. The prompt is in
           the middle, so the first half of a run goes forward and the second half backward.
zooming    A short and a long clip whose lesion keeps changing size, and with it the memory bank's length.
clips      One model over a few and over many short clips, with lesions of different sizes.

Each run has a process of its own. Linux only.
"""

import argparse
import math
import multiprocessing
import re
import sys
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from files import record
from timing import Stopwatch

from emasam import ArrayVideo, Mask, Prompt, Settings, load_model, track
from emasam.core.settings import Quality
from emasam.core.video import Frame, Video, VideoInfo
from emasam.simulation import SimulatedClip

CLIP = SimulatedClip(frames=51, height=532)
PERIOD = 2 * (len(CLIP) - 1)
SHORT, TARGET = 200, 1.10
FEW_CLIPS, CLIP_FRAMES = 10, 12

T = TypeVar("T")


def write_movie(path: Path, frames: int) -> None:
    pictures = [CLIP.read(min(frame, PERIOD - frame)) for frame in range(PERIOD)]
    record(ArrayVideo(pictures), path, frames, group=PERIOD)


class Zooming(Video):
    """The lesion swells to three times its width and shrinks again, never twice in the same steps."""

    def __init__(self, frames: int, first: int = 0) -> None:
        self.info, self._first = VideoInfo(frames, CLIP.info.width, CLIP.info.height), first
        self._picture, self._lesion = CLIP.read(0), CLIP.truth(0).to_array(self.info.height, self.info.width)
        self._centre = np.argwhere(self._lesion).mean(axis=0)[::-1].tolist()
        self.prompt = Prompt(0, box=Mask.from_array(self._zoomed(self._lesion.view(np.uint8), 0)).box)

    def read(self, index: int) -> Frame:
        return self._zoomed(self._picture, index)

    def _zoomed(self, picture: Frame, index: int) -> Frame:
        zoom = cv2.getRotationMatrix2D(self._centre, 0, 2 - math.cos((self._first + index) / 41))
        return cv2.warpAffine(picture, zoom, picture.shape[1::-1]).astype(np.uint8)


def peak_megabytes() -> float:
    # Not getrusage, whose peak a process inherits from its parent.
    return int(re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())[0]) / 1e3


def in_fresh_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        return fresh.submit(function, *arguments).result()


def track_recording(frames: int, settings: Settings) -> tuple[float, list[float]]:
    """Peak megabytes, and when each frame was finished."""
    prompt, watch = Prompt(frames // 2 // PERIOD * PERIOD, box=CLIP.truth(0).box), Stopwatch()
    with tempfile.TemporaryDirectory() as scratch:
        in_fresh_process(write_movie, movie := Path(scratch, "clip.mp4"), frames)
        track(movie, prompt, settings, out=movie.with_suffix(""), listener=watch).close()
    return peak_megabytes(), watch.moments


def track_zooming(clips: int, frames: int, settings: Settings) -> float:
    """Peak megabytes."""
    model = load_model(settings)
    for number in range(clips):
        clip = Zooming(frames, first=37 * number)
        with tempfile.TemporaryDirectory() as scratch:
            track(clip, clip.prompt, settings, out=Path(scratch, "result"), model=model).close()
    return peak_megabytes()


def is_flat(unit: str, counts: tuple[int, int], peaks: Sequence[float]) -> bool:
    (few, many), (low, high) = counts, peaks
    print(f"{few} {unit}: {low:.0f} MB. {many}: {high:.0f} MB, {high / low - 1:+.1%}.")
    return high <= TARGET * low


def recording(options: argparse.Namespace, settings: Settings) -> bool:
    counts = SHORT, options.frames
    (short, _), (long, moments) = (in_fresh_process(track_recording, frames, settings) for frames in counts)
    count = min(1000, len(moments) // 2 - 1)
    first, last = (
        1000 * (end - start) / count
        for start, end in (moments[: count + 1 : count], moments[-count - 1 :: count])
    )
    flat = is_flat("frames of a recording", counts, (short, long))
    print(f"The first {count}: {first:.1f} ms a frame. The last, backward: {last:.1f} ms.")
    return flat and last <= TARGET * first


def zooming(options: argparse.Namespace, settings: Settings) -> bool:
    counts = SHORT, options.frames
    peaks = [in_fresh_process(track_zooming, 1, frames, settings) for frames in counts]
    return is_flat("frames of a lesion that changes size", counts, peaks)


def clips(options: argparse.Namespace, settings: Settings) -> bool:
    counts = FEW_CLIPS, options.clips
    peaks = [in_fresh_process(track_zooming, count, CLIP_FRAMES, settings) for count in counts]
    return is_flat(f"clips of {CLIP_FRAMES} frames", counts, peaks)


def main() -> int:
    cases = {case.__name__: case for case in (recording, zooming, clips)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--clips", type=int, default=100)
    parser.add_argument("--quality", type=Quality, default=Quality.AUTO)
    parser.add_argument("--cases", nargs="+", choices=cases, default=list(cases))
    options = parser.parse_args()
    settings = Settings(quality=options.quality)
    load_model(settings)  # a model's first run also exports its graphs
    passed = [cases[name](options, settings) for name in options.cases]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
