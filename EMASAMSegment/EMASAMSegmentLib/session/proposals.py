"""Lesions that the model suggests, shown one at a time to be taken or dismissed."""

from dataclasses import replace

from emasam.core.job import ModelInfo
from emasam.core.prompts import Lesions, Prompt
from emasam.core.settings import Method
from emasam.tracking.finding import sampled_frames
from emasam.worker import protocol
from EMASAMSegmentLib.session.tasks import WorkerTask
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.worker_client.client import WorkerClient


class FindTask(WorkerTask):
    """Looks for lesions on `frames` of a tracking's clip."""

    def __init__(self, worker: WorkerClient, tracking: Tracking, frames: range) -> None:
        job = tracking.job
        super().__init__(worker, replace(job.settings, method=Method.GUARDED, picture=job.picture))
        self.found: list[Prompt] = []
        """The likeliest first."""
        self._clip, self._frames = tracking.clip, sampled_frames(frames)

    def _begin(self, engine: ModelInfo) -> None:
        images = [self._clip.read(frame) for frame in self._frames]
        self._ask(protocol.find(self._settings, images), self._onFound)

    def _onFound(self, lesions: Lesions) -> None:
        origins = filter(None, (lesion.origin for lesion in lesions.values()))
        self.found = [replace(prompt, frame=self._frames[prompt.frame]) for prompt in origins]
        self._end(isComplete=True)


class Proposals:
    """None is part of the result until the user takes it."""

    def __init__(self, tracking: Tracking) -> None:
        self._tracking = tracking
        self._waiting: list[Prompt] = []
        self.total = 0

    @property
    def current(self) -> Prompt | None:
        return self._waiting[0] if self._waiting else None

    @property
    def number(self) -> int:
        """Of the current one, from 1."""
        return self.total - len(self._waiting) + 1

    def offer(self, found: list[Prompt]) -> None:
        self._waiting, self.total = list(found), len(found)
        self._show()

    def take(self) -> None:
        """For the selected lesion, or for a new one if that has prompts."""
        prompt, marks = self._waiting[0], self._tracking.marks
        with self._tracking.edit().step("Take proposal"):
            if marks.lesion.prompts:
                marks.addLesion()
            marks.setPrompt(replace(prompt, proposed=False))
        self.dismiss()

    def dismiss(self) -> None:
        del self._waiting[0]
        self._show()

    def _show(self) -> None:
        if self.current:
            self._tracking.clip.seek(self.current.frame)
        self._tracking.changed.emit()
