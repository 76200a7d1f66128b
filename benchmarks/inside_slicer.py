"""The half of slicer_module.py that runs inside the Slicer application. Times are in milliseconds."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import slicer

from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Prompt
from emasam.store.result import Result


def milliseconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - start)


def draw() -> None:
    slicer.util.getModuleWidget("EMASAMSegment").panel.refresh()
    slicer.app.layoutManager().sliceWidget("Red").sliceView().forceRender()
    slicer.app.processEvents()


def outline_every_frame(logic: Any, masks: list[Mask]) -> None:
    logic.marks.setMask(0, masks[0])
    result, frames = Result.from_bytes(logic.result.to_bytes()), range(1, len(logic.clip))
    result.add(Answer(tuple(Outline(1, f, masks[f % len(masks)], 0.9, State.VISIBLE) for f in frames)))
    logic.tracking.replaceResult(result)


def steps(logic: Any, frames: range) -> list[float]:
    def step(frame: int) -> None:
        logic.review.goTo(frame)
        draw()

    step(frames.start)
    return [milliseconds(partial(step, frame)) for frame in frames[1:]]


def save_and_reopen(logic: Any, path: str) -> tuple[float, float]:
    saving = milliseconds(partial(slicer.util.saveScene, path))
    slicer.mrmlScene.Clear()
    return saving, milliseconds(partial(slicer.util.loadScene, path)) + milliseconds(logic.reopen)


def waits_for_outline(logic: Any, prompts: list[Prompt]) -> list[float]:
    """From letting go of the mouse until the outline is drawn. The tracking that follows is stopped."""

    def outline(prompt: Prompt) -> None:
        logic.prompting.replace(prompt)
        while logic.runner.isBusy and prompt.frame not in outlined_frames():
            logic.runner.worker.waitForOutput(2)
        draw()

    def outlined_frames() -> list[int]:
        statuses = logic.result.statuses(1, prompts[0].frames)
        return [status.frame for status in statuses if status.up_to_date]

    logic.review.goTo(prompts[0].frame)
    waits = []
    for prompt in prompts:
        waits.append(milliseconds(partial(outline, prompt)))
        logic.runner.interrupt()
        time.sleep(1)  # for the frames that the worker had been sent
    return waits


def longest_pause(logic: Any, frames: range) -> float:
    run, pauses = logic.track(frames, wait=False), [0.0]
    while run.isActive:
        pauses.append(milliseconds(slicer.app.processEvents))
        time.sleep(0.001)
    return max(pauses)
