"""What a user of the command waits for, from launch to exit. Exits with 1 on a miss."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from memory import CLIP, write_movie


def seconds(*arguments: object) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "emasam", *map(str, arguments)], check=True, capture_output=True)
    return time.perf_counter() - start


def main() -> int:
    with tempfile.TemporaryDirectory() as scratch:
        write_movie(movie := Path(scratch, "clip.mp4"), 18_000)
        one_frame = "track", movie, "--box", "0:{},{},{},{}".format(*CLIP.truth(0).box), "--frames", "0:1"
        waits = {
            "--help": ([seconds("--help") for _ in range(5)], 0.5),
            "info on 18,000 frames of H.264": ([seconds("info", movie) for _ in range(5)], 0.5),
            "track on the first of them": (
                [seconds(*one_frame, "--out", f"{scratch}/{n}") for n in range(3)],
                6,
            ),
        }
    for name, (times, limit) in waits.items():
        print(f"{name}: {median(times):.2f} s (target {limit})")
    return int(any(median(times) > limit for times, limit in waits.values()))


if __name__ == "__main__":
    sys.exit(main())
