"""One result for one clip, and its nodes in the scene.

An edit goes one way: from the panel, the console or Segment Editor to the engine's editor, which changes the
result and says what changed. Only then are the segments, the timelines and the saved copy brought into line.
"""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import qt

from emasam.core.job import Job, ModelInfo
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.editing.editor import Editor, ResultChange
from emasam.io.references.opening import Reference
from emasam.store.result import Result
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.result_node import ResultNode
from EMASAMSegmentLib.scene.segment_display import SegmentEdit, showResult
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.views import drawnOnce
from EMASAMSegmentLib.session.marks import Marks
from EMASAMSegmentLib.session.timeline import Timeline

_PROGRESS_SECONDS = 0.5  # refreshing the panel takes processor time from the worker
_SAVE_MILLISECONDS = 300  # after a prompt: longer than its outline takes, and shorter than the Save dialog


class Tracking:
    """Reading changes nothing. Every change starts with `edit`."""

    def __init__(self, clip: Clip, store: ResultNode, result: Result) -> None:
        self.clip, self.store = clip, store
        self.changed = Signal()
        self.outdated = Signal()
        """The prompts or settings have changed, so what the worker is doing no longer holds."""
        self.revision = 0
        """Rises with each change to the outlines or the job."""
        self.isRunning = False
        """While a run adds to it, which then saves it now and then."""
        self._announcedAt = 0.0
        self._isSavingLater = False
        self._saver = qt.QTimer()
        self._saver.setSingleShot(True)
        self._saver.timeout.connect(self.save)
        self._timelines: dict[int, Timeline] = {}
        self._editor = Editor(result, self._onChange)
        self._looks = _looks(result.job)
        self.marks = Marks(self._editor, self.edit, self.changed)
        self.segments = showResult(clip, result, store.output, f"{clip.name} {store.title}")
        store.output = self.segments.output
        self.segments.edited.connect(self._onSegmentsEdited)
        # One stroke in Segment Editor sends several events, with half-made segments in between.
        self.segments.touched.connect(lambda: qt.QTimer.singleShot(0, self.segments.reportEdits))
        self.segments.start()

    @property
    def result(self) -> Result:
        return self._editor.result

    @property
    def job(self) -> Job:
        return self.result.job

    @property
    def modelInfo(self) -> ModelInfo | None:
        """What last tracked with the model that the settings ask for."""
        runs = self.result.serving_runs()
        return runs[-1].engine if runs else None

    @property
    def nodes(self) -> list[Any]:
        return [self.store.node, self.segments.output, self.segments.node]

    def timeline(self, label: int) -> Timeline:
        if label not in self._timelines:
            self._timelines[label] = Timeline(self.result, label)
        return self._timelines[label]

    def mask(self, frame: int, label: int) -> Mask:
        outline = self.result.outline(frame, label)
        return outline.mask if outline else Mask()

    def masks(self, label: int) -> Mapping[int, Mask]:
        """By frame. A frame that has not been tracked is missing."""
        frames = [frame for frame, _, _ in self.result.timeline(label)]
        return Reference(frames, lambda frame: self.mask(frame, label))

    def edit(self) -> Editor:
        """The editor, once it has heard of anything that was painted before this change."""
        self.segments.reportEdits()
        return self._editor

    def change(self, **parts: Any) -> None:
        """Replace parts of the job, such as its `settings`."""
        self.edit().set_job(replace(self.job, **parts), f"Change {' and '.join(parts)}")

    def replaceResult(self, result: Result) -> None:
        self.edit().result = self.segments.result = result
        self._looks = None
        self._onChange(ResultChange(frozenset(), stops_run=True, job_changed=True))

    def save(self) -> None:
        """Slicer gives no warning before it saves a scene, so the node is kept current."""
        if not self._isSavingLater:
            self._saver.stop()
            self.store.write(self.result)

    @contextmanager
    def savedLater(self) -> Iterator[None]:
        """For a prompt and the run that it starts. Saving a long clip would hold up the outline."""
        self._isSavingLater = True
        try:
            yield
        finally:
            self._isSavingLater = False
            if self.isRunning:
                self.store.node.StorableModified()  # so that the Save dialog ticks it
                self._saver.start(_SAVE_MILLISECONDS)
            else:
                self.save()

    def close(self) -> None:
        self.outdated.emit()
        self.segments.close()

    def _onSegmentsEdited(self, edits: list[SegmentEdit]) -> None:
        """What the user did in Segment Editor becomes prompts, so that tracking never overwrites it."""
        with self._editor.step("Paint"):
            for edit in edits:
                self._editor.restyle(edit.label, edit.name, edit.color)
                if edit.mask is not None:
                    self._editor.set_prompt(edit.label, Prompt(edit.frame, mask=edit.mask))

    def _onChange(self, change: ResultChange) -> None:
        if change.stops_run:
            self.outdated.emit()
        if change.job_changed or not self.isRunning:
            self._timelines.clear()
        for label, frame in change.places:
            if timeline := self._timelines.get(label):
                timeline.update(self.result, frame)
        looks, self._looks = self._looks, _looks(self.job)
        frames = {frame for _, frame in change.places}
        isUnseen = self.isRunning and not change.job_changed and self.clip.frame not in frames
        with drawnOnce():
            self.segments.write(frames if looks == self._looks else None)
            self.revision += 1
            if not isUnseen or time.monotonic() - self._announcedAt > _PROGRESS_SECONDS:
                self._announcedAt = time.monotonic()
                self.changed.emit()
        if not self.isRunning:
            self.save()


def _looks(job: Job) -> object:
    return {label: (lesion.name, lesion.color) for label, lesion in job.lesions.items()}
