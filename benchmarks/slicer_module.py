"""The module on short clips and a ten-minute one, in the Slicer application. Exits with 1 on a missed target.

EMASAM_SLICER=/path/to/Slicer python benchmarks/slicer_module.py [--frames 18000] [--features] [--live]

It needs what the application tests need. The window is 1366×700. A wait ends when the view has been drawn.
The long recording's outlines are synthetic, and the model runs on only a few of its frames.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from files import record

from emasam import Settings, load_model, track
from emasam.core.video import ArrayVideo
from emasam.io.readers.opening import open_video
from emasam.simulation import SimulatedClip

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent / "Testing"))

STEPS, PROMPTS, TRACKED_FRAMES, RUNS = 100, 5, 120, 4
RESTS = {"box, let go in full swing": 0, "box, let go after 0.2 s at rest": 0.2, "click": 0.08}


def report(name: str, value: float, unit: str, target: float) -> bool:
    print(f"{name}: {value:,.1f} {unit} (target {target:g})")
    return value < target


def report_waits(name: str, waits: list[tuple[float, float]], target: float) -> bool:
    whole, drawing = zip(*waits, strict=True)
    passed = report(f"{name}, median", statistics.median(whole), "ms", target)
    print(f"  {statistics.median(drawing):.0f} ms of that is Slicer's drawing; slowest {max(whole):.0f} ms")
    return passed


def measure_prompts(app: Any, clip: SimulatedClip, frames: range) -> list[bool]:
    """Each on a frame that the worker has not seen."""
    passed, unseen = [], iter(frames)
    app.run("logic.warmUp()")
    app.finish()
    for name, rest in RESTS.items():
        waits = []
        for frame in islice(unseen, PROMPTS):
            box = clip.truth(frame % len(clip)).box
            path = np.linspace(box[:2], box[2:], 13).tolist()
            tool, points = ("Include", path[6:7]) if name == "click" else ("Box", path)
            values = tool, frame, list(map(tuple, points)), rest
            waits.append(app.run("inside.wait_for_outline(logic, *values)", values=values))
        passed.append(report_waits(f"the outline after a {name}", waits, 150))
    return passed


def report_features(app: Any, folder: Path) -> None:
    for name, wait in app.run("inside.time_features(logic, folder)", folder=folder).items():
        print(f"{name}: {wait / 1000:.2f} s")


def measure_long_clip(app: Any, folder: Path, frames: int, with_features: bool) -> list[bool]:
    print(f"A recording of {frames:,} frames")
    clip = SimulatedClip(frames=50, height=532, seed=2, ablation=False)  # H.264 wants an even height
    record(clip, movie := folder / "recording.mp4", frames, group=250)
    slicer = psutil.Process(app.process.processId)
    before = slicer.memory_info().rss
    middle = app.run("len(logic.importVideo(movie))", movie=movie) // 2
    app.run("inside.outline_every_frame(logic, masks)", masks=[clip.truth(f) for f in range(len(clip))])
    passed = []
    for name, step in (("forward", 1), ("back", -1)):
        some = range(middle, middle + step * STEPS, step)
        passed.append(
            report_waits(f"a step {name}", app.run("inside.steps(logic.review.goTo, some)", some=some), 50)
        )
    passed.append(report("memory added", (slicer.memory_info().rss - before) / 1e6, "MB", 500))
    saving, reopening = app.run("inside.save_and_reopen(logic, path)", path=str(folder / "scene.mrb"))
    print(f"the scene takes {(folder / 'scene.mrb').stat().st_size / 1e6:.1f} MB")
    passed += [report("saving", saving / 1000, "s", 20), report("reopening", reopening / 1000, "s", 20)]
    passed += measure_prompts(app, clip, range(middle, frames))
    app.run("logic.marks.setBox(middle, box)", middle=middle, box=clip.truth(middle % len(clip)).box)
    _, pause = app.run("inside.track(logic, some)", some=range(middle, middle + TRACKED_FRAMES))
    if with_features:
        report_features(app, folder)
    app.run("slicer.mrmlScene.Clear()")
    return [*passed, report("the main thread's longest pause while tracking", pause, "ms", 100)]


def measure_short_clip(app: Any, folder: Path, with_features: bool) -> list[bool]:
    """Other clips for each run, since the worker remembers frames. The API tracks them from memory too."""
    print(f"Clips of {TRACKED_FRAMES} frames")
    model, runs, passed = load_model(Settings()), [], []
    for seed in range(RUNS + 1):
        clip = SimulatedClip(TRACKED_FRAMES, height=532, seed=seed)
        record(clip, movie := folder / f"{seed}.mp4", len(clip), group=len(clip))
        app.run("slicer.mrmlScene.Clear(); logic.importVideo(movie); None", movie=movie)
        if seed == 0:
            passed += measure_prompts(app, clip, range(len(clip)))
        app.run("logic.marks.setPrompt(prompt)", prompt=clip.prompt)
        app.settle()
        with open_video(movie) as video:
            frames = ArrayVideo([video.read(frame) for frame in range(len(video))])
        module, pause = app.run("inside.track(logic)")
        app.settle()
        start = time.perf_counter()
        track(frames, clip.prompt, model=model).close()
        runs.append((module, 1000 * (time.perf_counter() - start), pause))
    modules, apis, pauses = zip(*runs[1:], strict=True)  # the first warms both up
    print(
        f"a frame: {np.mean(modules) / len(clip):.1f} ms, and {np.mean(apis) / len(clip):.1f} ms by the API"
    )
    passed.append(report("tracking, over the API's time", 100 * sum(modules) / sum(apis), "%", 110))
    passed.append(report("the main thread's longest pause while tracking", max(pauses), "ms", 100))
    some = range(STEPS)
    passed.append(report_waits("a step", app.run("inside.steps(logic.review.goTo, some)", some=some), 50))
    if with_features:
        report_features(app, folder)
        app.run(
            "slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)"
        )
    report_waits("a step without the module", app.run("inside.steps_without_module(logic, some)"), 50)
    app.run("slicer.mrmlScene.Clear(); slicer.util.selectModule(MODULE)")
    return passed


def measure_live(app: Any, folder: Path) -> None:
    """The stream runs forward and back through one clip."""
    clip = SimulatedClip(TRACKED_FRAMES, height=532, ablation=False)
    pictures = [clip.read(frame) for frame in range(len(clip))]
    app.run("pictures += pictures[::-1] + pictures", pictures=pictures, box=clip.prompt.box)
    cases = {
        "followed": "inside.follow_live(logic, volume, pictures, box, None)",
        "followed and recorded": "inside.follow_live(logic, volume, pictures, box, folder / 'live')",
        "without the module": "inside.stream(volume, pictures)",
    }
    for name, code in cases.items():
        app.run("volume = slicer.util.addVolumeFromArray(pictures[0][None].copy(), np.diag([-1, -1, 1, 1]))")
        app.run("volume.GetDisplayNode().SetAutoWindowLevel(False)")
        app.run("slicer.util.setSliceViewerLayers(volume, fit=True)")
        print(f"A stream of 30 frames a second, {name}")
        for figure, value in app.run(code, folder=folder).items():
            print(f"  {value:.1f} {figure}")
        app.run("slicer.mrmlScene.RemoveNode(volume)")


def main() -> None:
    from support.application.clips import useLaptopScreen
    from support.application.process import SlicerProcess
    from support.application.screen import Screen
    from support.application.user import User

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=18_000, help="of the long recording, or 0 for none")
    parser.add_argument(
        "--features", action="store_true", help="also time measuring, comparing and exporting"
    )
    parser.add_argument("--live", action="store_true", help="time live tracking, and nothing else")
    arguments = parser.parse_args()
    if not (program := os.environ.get("EMASAM_SLICER")):
        parser.error("EMASAM_SLICER must name the Slicer application.")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        stack.callback((screen := Screen()).close)
        stack.callback((process := SlicerProcess(program, folder, screen)).kill)
        process.install()
        (app := User(process, screen)).start()
        app.run("sys.path.append(here); import inside_slicer as inside", here=str(HERE))
        useLaptopScreen(app)
        if arguments.live:
            app.run(
                "slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)"
            )
            measure_live(app, folder)
            return
        passed = measure_short_clip(app, folder, arguments.features)
        if arguments.frames:
            passed += measure_long_clip(app, folder, arguments.frames, arguments.features)
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
