"""Peak memory and pace on a short and a long H.264 clip. Exits with 1 if either worsens by over 10%.

    python benchmarks/memory.py [--frames N] [--quality Q]

The clips play one simulated ablation back and forth. The prompt is in the middle, so the first half of a run
goes forward and the second half backward. Linux only.
"""

import argparse
import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from files import record
from timing import Stopwatch

from emasam import ArrayVideo, Prompt, Settings, load_model, track
from emasam.core.settings import Quality
from emasam.simulation import SimulatedClip

CLIP = SimulatedClip(frames=51, height=532)
PERIOD = 2 * (len(CLIP) - 1)
SHORT, TARGET = 200, 1.10


def write_movie(path: Path, frames: int) -> None:
    pictures = [CLIP.read(min(frame, PERIOD - frame)) for frame in range(PERIOD)]
    record(ArrayVideo(pictures), path, frames, group=PERIOD)


def run(movie: Path, frames: int, quality: Quality) -> tuple[float, list[float]]:
    """Peak megabytes, and when each frame was finished."""
    prompt, watch = Prompt(frames // 2 // PERIOD * PERIOD, box=CLIP.truth(0).box), Stopwatch()
    track(movie, prompt, Settings(quality=quality), out=movie.with_suffix(""), listener=watch).close()
    # Not getrusage, whose peak a process inherits from its parent.
    peak = re.findall(r"VmHWM:\s*(\d+) kB", Path("/proc/self/status").read_text())
    return int(peak[0]) / 1e3, watch.moments


def measure(frames: int, quality: Quality) -> tuple[float, list[float]]:
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh,
    ):
        fresh.submit(write_movie, movie := Path(scratch, "clip.mp4"), frames).result()
        return fresh.submit(run, movie, frames, quality).result()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000)
    parser.add_argument("--quality", type=Quality, default=Quality.AUTO)
    options = parser.parse_args()
    load_model(Settings(quality=options.quality))  # a model's first run also exports its graphs
    (short, _), (long, moments) = (measure(frames, options.quality) for frames in (SHORT, options.frames))
    count = min(1000, options.frames // 2 - 1)
    first, last = (
        1000 * (end - start) / count
        for start, end in (moments[: count + 1 : count], moments[-count - 1 :: count])
    )
    print(f"{SHORT} frames: {short:.0f} MB. {options.frames} frames: {long:.0f} MB, {long / short - 1:+.1%}.")
    print(f"The first {count}: {first:.1f} ms a frame. The last, backward: {last:.1f} ms.")
    return int(long > TARGET * short or last > TARGET * first)


if __name__ == "__main__":
    sys.exit(main())
