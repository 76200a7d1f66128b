"""The Slicer module on a ten-minute recording, in a headless Slicer. Exits with 1 if a target is missed.

python benchmarks/slicer_module.py [--frames 18000]

The outlines are synthetic. The model runs only for the last figures, on a few frames of that recording.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import psutil
from files import record
from timing import Stopwatch

from emasam.core.job import Answer
from emasam.core.outlines import Outline, State
from emasam.core.plan import Route
from emasam.simulation import SimulatedClip

sys.path.insert(0, str(Path(__file__).parents[1] / "Testing"))

TRACKED_FRAMES = 60


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def report(name: str, value: float, unit: str, target: float) -> bool:
    print(f"{name}: {value:,.1f} {unit} (target {target:g})")
    return value < target


def outline_every_frame(logic: Any, clip: SimulatedClip) -> None:
    masks = [clip.truth(frame) for frame in range(len(clip))]
    logic.marks.setMask(0, masks[0])
    source = Route(logic.result.job, 1).source(1) or ""
    frames = range(1, len(logic.clip))
    outlines = (Outline(1, f, masks[f % len(masks)], 0.9, State.VISIBLE, source=source) for f in frames)
    logic.tracking.add(Answer(tuple(outlines)))
    logic.tracking.save()


def step(user: Any, frame: int) -> None:
    user.logic.clip.seek(frame)
    user.settle()


def measure_scene(user: Any, folder: Path, before: int) -> list[bool]:
    from support.slicer_app import scenes

    middle = len(user.logic.clip) // 2
    passed = []
    for name, frames in (("forward", range(middle, middle + 600)), ("back", range(middle, middle - 600, -1))):
        step(user, middle)
        times = sorted(milliseconds(partial(step, user, frame)) for frame in frames)
        passed.append(report(f"a step {name}, 99th percentile", times[len(times) * 99 // 100], "ms", 50))
        print(f"  median {statistics.median(times):.1f} ms, slowest {times[-1]:.0f} ms")
    passed.append(report("memory added", (psutil.Process().memory_info().rss - before) / 1e6, "MB", 500))
    scene = folder / "scene.mrb"
    passed.append(report("saving", milliseconds(lambda: scenes.saveAndClear(scene)) / 1000, "s", 20))
    reopening = milliseconds(lambda: scenes.load(scene)) + milliseconds(user.settle)
    print(f"  the scene takes {scene.stat().st_size / 1e6:.1f} MB")
    return [*passed, report("reopening", reopening / 1000, "s", 20)]


def measure_model(user: Any, clip: SimulatedClip) -> list[bool]:
    import slicer

    logic, frame = user.logic, len(clip) * 10
    step(user, frame)
    x0, y0, x1, y1 = clip.truth(0).box
    x, y = (x0 + x1) / 2, (y0 + y1) / 2
    clicks = [milliseconds(partial(logic.place, frame, None, [(x + n, y)])) for n in range(9)]
    boxes = [milliseconds(partial(logic.place, frame, (x0 - n, y0, x1, y1))) for n in range(9)]
    logic.marks.spread(frame, -1)
    frames = range(frame - TRACKED_FRAMES // 2, frame + TRACKED_FRAMES // 2)
    run, pauses = logic.track(frames, wait=False), []
    while run.isActive:
        pauses.append(milliseconds(slicer.app.processEvents))
        time.sleep(0.001)
    return [
        report("the outline after a click, median", statistics.median(clicks[1:]), "ms", 150),
        report("the outline after a box, median", statistics.median(boxes), "ms", 150),
        report("the main thread's longest pause while tracking", max(pauses), "ms", 100),
    ]


def measure_pace(logic: Any, movie: Path) -> bool:
    """The same frames through the module and through the API, and again from the worker's cache."""
    from emasam import track

    def pace() -> float:
        return 1000 / logic.track(range(TRACKED_FRAMES)).framesPerSecond

    clip = SimulatedClip(TRACKED_FRAMES, height=532, seed=1, ablation=False)
    record(clip, movie, len(clip), group=len(clip))
    logic.importVideo(movie)
    logic.marks.setBox(0, clip.truth(0).box)
    first = pace()
    logic.marks.setMask(0, clip.truth(0))
    print(f"a frame: {first:.0f} ms, and {pace():.0f} ms after a correction")
    track(movie, clip.prompt, frames=range(TRACKED_FRAMES), listener=(watch := Stopwatch())).close()
    return report("a frame, over the API's", 100 * first / watch.milliseconds(), "%", 110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=18_000)
    frames = parser.parse_args().frames
    from support import slicer_app

    slicer_app.start()
    from support.slicer_app.user import User, openModule

    clip = SimulatedClip(frames=50, height=532, ablation=False)  # H.264 wants an even height
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        record(clip, folder / "recording.mp4", frames, group=250)
        user, before = User(openModule()), psutil.Process().memory_info().rss
        print(f"importing: {milliseconds(lambda: user.logic.importVideo(folder / 'recording.mp4')):.0f} ms")
        outline_every_frame(user.logic, clip)
        passed = measure_scene(user, folder, before) + measure_model(user, clip)
        passed.append(measure_pace(user.logic, folder / "short.mp4"))
        user.widget.cleanup()
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
