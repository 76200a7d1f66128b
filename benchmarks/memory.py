"""Peak memory of `emasam track` on a short and a long H.264 clip. Exits with 1 if it grows by over 10%.

    python benchmarks/memory.py [--frames N] [options of emasam track]

The prompt is inside the clip, so three frames in ten are tracked backward. Linux and macOS.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av

from emasam.simulation import SimulatedClip

SHORT = 200
TARGET = 1.10


def peak_megabytes(frames: int, options: list[str]) -> float:
    clip = SimulatedClip(frames, height=532)
    with tempfile.TemporaryDirectory() as scratch:
        movie = Path(scratch, "clip.mp4")
        with av.open(movie, "w") as container:
            stream = container.add_stream(
                "h264", 30, {"preset": "veryfast", "g": "60"}, width=786, height=532
            )
            for frame in range(frames):
                container.mux(stream.encode(av.VideoFrame.from_ndarray(clip.read(frame), "gray")))
            container.mux(stream.encode())
        prompted = frames * 3 // 10  # before the bubbles
        box = f"{prompted}:{','.join(map(str, clip.truth(prompted).box))}"
        command = [
            sys.executable,
            "-m",
            "emasam",
            "track",
            str(movie),
            "--box",
            box,
            "--out",
            f"{scratch}/result",
        ]
        start = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen([*command, *options]).pid, 0)
    if status:
        sys.exit("The run failed.")
    peak = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    print(f"{frames} frames: {peak:.0f} MB, {time.perf_counter() - start:.0f} s", flush=True)
    return peak


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=2000)
    known, options = parser.parse_known_args()
    peak_megabytes(10, options)  # a model's first run also traces its graphs
    short, long = peak_megabytes(SHORT, options), peak_megabytes(known.frames, options)
    print(f"Growth: {long / short - 1:.1%}")
    return int(long > TARGET * short)


if __name__ == "__main__":
    sys.exit(main())
