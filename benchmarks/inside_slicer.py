"""The half of slicer_module.py that runs inside the Slicer application. Times are in milliseconds."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import qt
import slicer

from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.core.outlines import Author, Outline, State
from emasam.core.prompts import Box, Point
from emasam.core.video import Frame
from emasam.store.result import Result
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.session import measuring

STREAM_RATE = 30


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def handle_events(until: Callable[[], object]) -> None:
    """As Slicer's idle event loop would."""
    while not until():
        slicer.app.processEvents(qt.QEventLoop.WaitForMoreEvents)


def pause(seconds: float) -> None:
    loop = qt.QEventLoop()
    qt.QTimer.singleShot(round(1000 * seconds), loop.quit)
    loop.exec_()


def until_drawn(
    act: Callable[[], object], is_done: Callable[[], object] = lambda: True
) -> tuple[float, float]:
    """The time from `act` until the red view has drawn its outcome, and the part that went into drawing."""
    window = slicer.app.layoutManager().sliceWidget("Red").sliceView().renderWindow()
    starts, ends, outcomes = [], [], []

    def on_start(*_: object) -> None:
        starts.append(time.perf_counter())
        outcomes.append(is_done())

    tags = [
        window.AddObserver("StartEvent", on_start),
        window.AddObserver("EndEvent", lambda *_: ends.append(time.perf_counter())),
    ]
    start = time.perf_counter()
    act()
    handle_events(until=lambda: any(outcomes))
    whole = time.perf_counter() - start
    for tag in tags:
        window.RemoveObserver(tag)
    return 1000 * whole, 1000 * (sum(ends) - sum(starts))


def outline_every_frame(logic: Any, masks: list[Mask]) -> None:
    logic.marks.setMask(0, masks[0])
    result, frames = Result.from_bytes(logic.result.to_bytes()), range(1, len(logic.clip))
    result.add(Answer(tuple(Outline(1, f, masks[f % len(masks)], 0.9, State.VISIBLE) for f in frames)))
    logic.tracking.replaceResult(result)


def steps(go_to: Callable[[int], object], frames: range) -> list[tuple[float, float]]:
    """At the pace of a held key, with the panel's refresh between the steps."""
    go_to(frames[0])
    waits = []
    for frame in frames[1:]:
        pause(0.05)
        waits.append(until_drawn(partial(go_to, frame)))
    return waits


def steps_without_module(logic: Any, frames: range) -> list[tuple[float, float]]:
    """The same sequences, stepped by their browser alone."""
    browser = logic.clip.browser
    removeNodes([node for other in logic.workspace.others for node in other.nodes])
    slicer.util.selectModule("Data")
    logic.workspace.close("")
    return steps(browser.SetSelectedItemNumber, frames)


def save_and_reopen(logic: Any, path: str) -> tuple[float, float]:
    saving = milliseconds(partial(slicer.util.saveScene, path))
    slicer.mrmlScene.Clear()
    return saving, milliseconds(partial(slicer.util.loadScene, path)) + milliseconds(logic.reopen)


def wait_for_outline(
    logic: Any, tool: str, frame: int, stroke: list[Point], rest: float
) -> tuple[float, float]:
    """From letting go of the mouse, which has rested for `rest` seconds before."""
    toolbox = slicer.util.getModuleWidget("EMASAMSegment").panel.toolbox
    logic.review.goTo(frame)
    toolbox.take(next(each for each in toolbox.tools if each.name == tool))
    toolbox.move(stroke[0])
    pause(0.4)
    toolbox.press(stroke[0], 0, False)
    for point in stroke[1:]:
        pause(0.03)
        toolbox.move(point)
    pause(rest)

    def is_outlined() -> bool:
        statuses = logic.result.statuses(1, range(frame, frame + 1))
        return any(status.up_to_date and status.author is Author.MARKED for status in statuses)

    wait = until_drawn(toolbox.release, is_outlined)
    logic.marks.undo()
    handle_events(until=lambda: logic.runner.worker.isIdle)
    return wait


def track(logic: Any, frames: range | None = None) -> tuple[float, float]:
    """As the panel does it. Gives the whole time, and the main thread's longest pause."""
    beats, timer = [time.perf_counter()], qt.QTimer()
    timer.timeout.connect(lambda: beats.append(time.perf_counter()))
    timer.start(10)
    run = logic.track(frames, wait=False)
    handle_events(until=lambda: not run.isActive)
    timer.stop()
    beats.append(time.perf_counter())
    return 1000 * (beats[-1] - beats[0]), 1000 * max(b - a for a, b in pairwise(beats))


def stream(
    volume: Any, pictures: list[Frame], after_each: Callable[[], object] = lambda: None
) -> dict[str, float]:
    """Overwrite `volume` with `pictures` at a scanner's rate, and drop those that Slicer is too late for."""
    waits, start = [], time.perf_counter()

    def write(picture: Frame) -> None:
        slicer.util.arrayFromVolume(volume)[0] = picture
        slicer.util.arrayFromVolumeModified(volume)

    number = 0
    while number < len(pictures):
        pause(max(0, start + number / STREAM_RATE - time.perf_counter()))
        waits.append(until_drawn(partial(write, pictures[number])))
        after_each()
        number = max(number + 1, int((time.perf_counter() - start) * STREAM_RATE))
    whole, drawing = zip(*waits, strict=True)
    return {
        "frames drawn a second": len(waits) / (time.perf_counter() - start),
        "ms from a frame until it is drawn, median": statistics.median(whole),
        "ms of that in drawing": statistics.median(drawing),
        "ms at most": max(whole),
    }


def follow_live(
    logic: Any, volume: Any, pictures: list[Frame], box: Box, record: Path | None
) -> dict[str, float]:
    live = logic.startLive(volume, record)
    live.mark(box)
    handle_events(until=lambda: live.session.is_up_to_date)

    def note_outline() -> None:
        outline = live.session.outlines().get(1)
        outlined.append(bool(outline and outline.mask and outline.frame == live.stream.frame))

    outlined: list[bool] = []
    stream(volume, pictures[:STREAM_RATE])  # to warm up
    figures = stream(volume, pictures[STREAM_RATE:], note_outline)
    status = live.session.status()
    logic.stopLive()
    return figures | {
        "% of drawn frames with their own outline": 100 * statistics.mean(outlined),
        "frames a second by the network": status.outlined_fps,
        "ms of its last delay": 1000 * status.delay,
    }


def features(logic: Any, folder: Path) -> dict[str, Callable[[], object]]:
    """What else the panel does with a tracked clip, in an order that works."""
    middle = len(logic.clip) // 2
    return {
        "paint a frame": lambda: logic.marks.setMask(middle, logic.tracking.mask(middle + 7, 1)),
        "undo that": logic.marks.undo,
        "accept the clip": logic.marks.accept,
        "undo the acceptance": logic.marks.undo,
        "rename the lesion": lambda: logic.marks.rename("Nodule"),
        "go to the largest section": lambda: measuring.largestFrame(logic.tracking),
        "table and plot": logic.measure,
        "keep a copy": logic.workspace.keepCopy,
        "compare": lambda: logic.compare(logic.workspace.run("copy")),
        "contact sheet": lambda: logic.saveContactSheet(folder / "sheet.png"),
        "export CSV": lambda: logic.export(folder / "csv", ["csv"], overwrite=True),
    }


def time_features(logic: Any, folder: Path) -> dict[str, float]:
    panel = slicer.util.getModuleWidget("EMASAMSegment").panel
    return {
        name: milliseconds(act) + milliseconds(panel.refresh) for name, act in features(logic, folder).items()
    }
