"""One result for one clip, kept in step with its nodes in the scene."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import qt

from emasam.core.job import Answer, Engine, Job
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.plan import Route
from emasam.io.references.opening import Reference
from emasam.store.result import Result
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.mirrors import mirror
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.store import Store
from EMASAMSegmentLib.session.marks import Marks, Place
from EMASAMSegmentLib.session.timeline import Timeline


class Tracking:
    def __init__(self, clip: Clip, store: Store, result: Result) -> None:
        self.clip, self.store, self.result = clip, store, result
        self.changed = Signal()
        self.outdated = Signal()
        """The marks or settings are about to change, so what the worker is doing no longer holds."""
        self.revision = 0
        """Rises with each change to the outlines or the job."""
        self.changed.connect(self._onChanged)
        self.marks = Marks(self)
        self._timelines: dict[int, Timeline] = {}
        self.mirror = mirror(clip, result, store.output, f"{clip.name} {store.title}")
        store.output = self.mirror.output
        # One stroke in Segment Editor sends several events, with half-made segments in between.
        self.mirror.touched.connect(lambda: qt.QTimer.singleShot(0, self.adoptEdits))
        clip.stepped.connect(self._onStepped)
        self.marks.adopt(self.mirror.earlierEdits())
        self.mirror.follow()
        self.mirror.write()

    @property
    def job(self) -> Job:
        return self.result.job

    @property
    def engine(self) -> Engine | None:
        """What last tracked with the present settings."""
        runs = [run for run in self.result.runs() if run.settings == self.job.settings]
        return runs[-1].engine if runs else None

    @property
    def nodes(self) -> list[Any]:
        return [self.store.node, self.mirror.output, self.mirror.node]

    def timeline(self, label: int) -> Timeline:
        if label not in self._timelines:
            self._timelines[label] = Timeline(self.result, label)
        return self._timelines[label]

    def summary(self) -> str:
        """Of the selected lesion."""
        return f"{self.marks.lesion.name}: {self.timeline(self.marks.label).summary()}."

    def mask(self, frame: int, label: int) -> Mask:
        outline = self.result.outline(frame, label)
        return outline.mask if outline else Mask()

    def masks(self, label: int) -> Mapping[int, Mask]:
        """By frame. A frame that has not been tracked is missing."""
        self.adoptEdits()
        frames = [frame for frame, _, _ in self.result.timeline(label)]
        return Reference(frames, lambda frame: self.mask(frame, label))

    def update(
        self, job: Job, outlines: Mapping[Place, Outline | None] | None = None, engine: Engine | None = None
    ) -> None:
        """Change the job and, along with it, set or remove `outlines`. `engine` made them, or the user."""
        old, outlines = self.job, outlines or {}
        if outlines or _essence(job) != _essence(old):
            self.outdated.emit()
        self.result.job = job
        for label, frame in outlines:
            self.result.remove(label, [frame])
        if kept := tuple(filter(None, outlines.values())):
            if engine:
                self.result.begin(engine, range(0))
            self.result.add(Answer(kept))
            self.result.end()
        self._timelines = {label: line for label, line in self._timelines.items() if label in job.lesions}
        for (label, frame), outline in outlines.items():
            if timeline := self._timelines.get(label):
                timeline.put(frame, outline)
        for label, timeline in self._timelines.items():
            timeline.reroute(Route(job, label))
        self.mirror.write(None if _looks(job) != _looks(old) else {frame for _, frame in outlines})
        self.save()
        self.changed.emit()

    def change(self, **parts: Any) -> None:
        """Replace parts of the job, such as its `settings`."""
        self.adoptEdits()
        if (job := replace(self.job, **parts)) != self.job:
            self.update(job)

    def replaceResult(self, result: Result) -> None:
        self.adoptEdits()
        self.outdated.emit()
        self.result = self.mirror.result = result
        self.marks.forget()
        self._timelines.clear()
        self.mirror.write()
        self.save()
        self.changed.emit()

    def add(self, answer: Answer) -> None:
        self.result.add(answer)
        for outline in answer.outlines:
            if timeline := self._timelines.get(outline.label):
                timeline.put(outline.frame, outline)
        self.mirror.write({outline.frame for outline in answer.outlines})
        self.changed.emit()

    def adoptEdits(self) -> None:
        if edits := self.mirror.takeEdits():
            self.marks.adopt(edits)

    def save(self) -> None:
        """Slicer gives no warning before it saves a scene, so the store is kept current."""
        self.store.write(self.result)

    def close(self) -> None:
        self.outdated.emit()
        self.mirror.close()
        self.clip.stepped.disconnect(self._onStepped)

    def _onChanged(self) -> None:
        self.revision += 1

    def _onStepped(self) -> None:
        self.adoptEdits()
        self.mirror.follow()


def _essence(job: Job) -> object:
    return job.settings, {label: lesion.prompts for label, lesion in job.lesions.items() if lesion.prompts}


def _looks(job: Job) -> object:
    return {label: (lesion.name, lesion.color) for label, lesion in job.lesions.items()}
