"""The module on a ten-minute recording, in the Slicer application. Exits with 1 if a target is missed.

EMASAM_SLICER=/path/to/Slicer python benchmarks/slicer_module.py [--frames 18000]

It needs what the application tests need. The outlines are synthetic. The model runs only for the last
figures, on a few frames of that recording.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import psutil
from files import record

from emasam import Prompt, Settings, load_model, track
from emasam.simulation import SimulatedClip

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "Testing"))

STEPS, TRACKED_FRAMES = 300, 60


def report(name: str, value: float, unit: str, target: float) -> bool:
    print(f"{name}: {value:,.1f} {unit} (target {target:g})")
    return value < target


def measure_scene(app: Any, clip: SimulatedClip, movie: Path) -> list[bool]:
    slicer = psutil.Process(app.process.processId)
    before = slicer.memory_info().rss
    middle = app.run("len(logic.importVideo(movie))", movie=movie) // 2
    app.run("inside.outline_every_frame(logic, masks)", masks=[clip.truth(f) for f in range(len(clip))])
    passed = []
    for name, step in (("forward", 1), ("back", -1)):
        frames = range(middle, middle + step * STEPS, step)
        times = sorted(app.run("inside.steps(logic, frames)", frames=frames))
        passed.append(report(f"a step {name}, 99th percentile", times[len(times) * 99 // 100], "ms", 50))
        print(f"  median {statistics.median(times):.1f} ms, slowest {times[-1]:.0f} ms")
    passed.append(report("memory added", (slicer.memory_info().rss - before) / 1e6, "MB", 500))
    scene = movie.with_name("scene.mrb")
    saving, reopening = app.run("inside.save_and_reopen(logic, path)", path=str(scene))
    print(f"the scene takes {scene.stat().st_size / 1e6:.1f} MB")
    return [*passed, report("saving", saving / 1000, "s", 20), report("reopening", reopening / 1000, "s", 20)]


def measure_model(app: Any, clip: SimulatedClip) -> list[bool]:
    frame, (x0, y0, x1, y1) = len(clip) * 10, clip.truth(0).box
    clicks = [Prompt(frame, include=(((x0 + x1) / 2 + n, (y0 + y1) / 2),)) for n in range(9)]
    boxes = [Prompt(frame, (x0 - n, y0, x1, y1)) for n in range(9)]
    passed = []
    for name, prompts in (("click", clicks), ("box", boxes)):
        waits = app.run("inside.waits_for_outline(logic, prompts)", prompts=prompts)
        passed.append(report(f"the outline after a {name}, median", statistics.median(waits[1:]), "ms", 150))
    pause = app.run("inside.longest_pause(logic, frames)", frames=range(frame, frame + TRACKED_FRAMES))
    return [*passed, report("the main thread's longest pause while tracking", pause, "ms", 100)]


def measure_pace(app: Any, movie: Path) -> bool:
    """The same frames through the module and through the API, and again from the worker's cache."""
    clip = SimulatedClip(TRACKED_FRAMES, height=532, seed=1, ablation=False)
    record(clip, movie, len(clip), group=len(clip))
    app.run("logic.importVideo(movie); logic.marks.setPrompt(prompt)", movie=movie, prompt=clip.prompt)
    first = app.run("inside.milliseconds(logic.track)") / len(clip)
    app.run("logic.marks.setMask(0, mask)", mask=clip.truth(0))
    again = app.run("inside.milliseconds(logic.track)") / len(clip)
    print(f"a frame: {first:.0f} ms, and {again:.0f} ms after a correction")
    model = load_model(Settings())
    track(movie, clip.prompt, frames=range(10), model=model).close()
    start = time.perf_counter()
    track(movie, clip.prompt, model=model).close()
    own = 1000 * (time.perf_counter() - start) / len(clip)
    return report("a frame, over the API's", 100 * first / own, "%", 110)


def main() -> None:
    from support.application.process import SlicerProcess
    from support.application.screen import Screen
    from support.application.user import User

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=18_000)
    frames = parser.parse_args().frames
    if not (program := os.environ.get("EMASAM_SLICER")):
        parser.error("EMASAM_SLICER must name the Slicer application.")
    clip = SimulatedClip(frames=50, height=532, ablation=False)  # H.264 wants an even height
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        record(clip, folder / "recording.mp4", frames, group=250)
        stack.callback((screen := Screen()).close)
        stack.callback((process := SlicerProcess(program, folder, screen)).kill)
        process.install()
        (app := User(process, screen)).start()
        app.run("sys.path.append(here); import inside_slicer as inside", here=str(HERE))
        passed = measure_scene(app, clip, folder / "recording.mp4") + measure_model(app, clip)
        passed.append(measure_pace(app, folder / "short.mp4"))
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
