"""Prompts as the mouse gives them: each is outlined at once, and what it improves is tracked again."""

from dataclasses import replace
from typing import Protocol

from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from EMASAMSegmentLib.session import strokes
from EMASAMSegmentLib.session.runner import Runner, whyNoModel
from EMASAMSegmentLib.session.strokes import Handle
from EMASAMSegmentLib.session.tracking import Tracking


class Prompting(Protocol):
    """For the selected lesion of a clip or a stream."""

    @property
    def onShow(self) -> Prompt | None:
        """The prompt whose box and clicks can be moved now."""

    def add(self, prompt: Prompt) -> None:
        """Its clicks join the frame's, and its box or lasso takes the place of theirs."""

    def replace(self, prompt: Prompt) -> None:
        """In place of the frame's box and clicks."""

    def remove(self, handle: Handle) -> None:
        """One part of the prompt on show."""


class ClipPrompting:
    def __init__(self, tracking: Tracking, runner: Runner) -> None:
        self._tracking, self._marks, self._runner = tracking, tracking.marks, runner

    @property
    def onShow(self) -> Prompt | None:
        return self._marks.lesion.prompt_on(self._tracking.clip.frame)

    def add(self, prompt: Prompt) -> None:
        with self._tracking.savedLater():
            self._marks.addToPrompt(prompt)
            self._followUp(prompt.frame)

    def replace(self, prompt: Prompt) -> None:
        with self._tracking.savedLater():
            self._marks.setPrompt(replace(prompt, mask=None, borrowed=False))
            self._followUp(prompt.frame)

    def remove(self, handle: Handle) -> None:
        assert self.onShow
        if rest := strokes.without(self.onShow, handle):
            self.replace(rest)
        else:
            self._marks.removePoints(frame := self.onShow.frame)
            self._followUp(frame)

    def paint(self, frame: int, mask: Mask) -> None:
        if mask != self._tracking.mask(frame, self._marks.label):
            self._marks.setMask(frame, mask)
            self._followUp(frame)

    def markNotVisible(self, frames: range) -> None:
        self._marks.setNotVisible(frames.start, frames.stop)
        self._followUp(frames.start)

    def clear(self, frames: range) -> None:
        wasTracked = self._tracking.timeline(self._marks.label).wasTracked
        self._marks.clear(frames.start, frames.stop)
        if wasTracked:
            self._followUp(frames.start, frames[-1])

    def _followUp(self, *changed: int) -> None:
        """Before the first Track, only the prompt's own frame is outlined, so that it can be looked at."""
        tracking, label = self._tracking, self._marks.label
        if (
            not self._marks.lesion.origin
            or tracking.clip.whyUnreadable()
            or whyNoModel(tracking.job.settings)
        ):
            return
        frames = tracking.timeline(label).outdatedAround(changed)
        if tracking.timeline(label).isDue(frames) or self._runner.stoppedByEdit(tracking):
            self._runner.correct(tracking, frames)
