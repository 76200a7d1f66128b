"""The frame loop's one step, which the panel, the command line and the Python API all drive."""

import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import torch

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Checkpoint, Job, Visit
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.plan import Route, Stretch
from emasam.core.prompts import Prompt
from emasam.core.settings import Method
from emasam.core.video import Frame
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.follower import Finding, Follower
from emasam.tracking.guarded import GuardedFollower
from emasam.tracking.heat_map import grad_cam
from emasam.tracking.marking import Marked
from emasam.tracking.prefetcher import Lookout
from emasam.tracking.view import Sight, View

CHECKPOINT_SECONDS = 2.0


class Tracker:
    """Outlines the lesions of a job on the frames of its plan, which must come in the plan's order."""

    def __init__(
        self,
        model: Model,
        job: Job,
        checkpoints: Iterable[Checkpoint] = (),
        cache: FeatureCache | None = None,
        follower: type[Follower] | None = None,
    ) -> None:
        guarded = job.settings.method is Method.GUARDED
        self._model, self._job = model, job
        self._follower_type = follower or (GuardedFollower if guarded else Follower)
        self._view = View.of(job.video, model.size, job.scan_area if guarded else None)
        self._lookout = Lookout(model, job.video, self._view, cache)
        self._routes = {label: Route(job, label) for label in job.lesions}
        self._checkpoints = {checkpoint.source: checkpoint for checkpoint in checkpoints}
        self._marks: dict[tuple[int, int], Marked] = {}
        self._followers: dict[int, Follower] = {}
        self._last_checkpoint = time.monotonic()

    def expect(self, frame: int, read: Callable[[], Frame]) -> None:
        """Start on a frame that `visit` will be asked for, without its image, after those expected before."""
        self._lookout.expect(frame, read)

    def run(self, visits: Sequence[Visit], read: Callable[[int], Frame]) -> Iterator[Answer]:
        """`read` is called ahead of time, in another thread."""
        coming = iter(visits)
        for visit in visits:
            while self._lookout.has_room and (later := next(coming, None)):
                self.expect(later.frame, partial(read, later.frame))
            yield self.visit(visit)

    def visit(self, visit: Visit, image: Frame | None = None) -> Answer:
        try:
            with self._model.running():
                sight = self._lookout.next() if image is None else self._lookout.see(visit.frame, image)
                return self._answer(visit.labels, sight)
        except torch.OutOfMemoryError:
            raise EmasamError(
                "The GPU ran out of memory. Finished frames are kept: close other programs that use it and "
                "track again, or choose the CPU."
            ) from None

    def close(self) -> None:
        self._lookout.close()

    def heat_map(self, frame: int, label: int, image: Frame) -> Frame:
        """Grad-CAM++ for the lesion on this frame, from 0 to 255. Its prompts must have been visited."""
        route = self._routes[label]
        stretch = route.stretch_at(frame) or min(route.stretches, key=lambda s: abs(s.start.frame - frame))
        follower = self._followers.get(label)
        if follower is None or follower.stretch != stretch or not follower.is_before(frame):
            follower = self._new_follower(label, stretch)
        with self._model.running():
            heat = grad_cam(self._model, self._lookout.see(frame, image).features, follower.recall(frame))
        return self._view.levels(heat).to_array(*image.shape[:2])

    def _answer(self, labels: Sequence[int], sight: Sight) -> Answer:
        frame, findings, followed = sight.frame, {}, {}
        for label in labels:
            if prompt := self._routes[label].prompts.get(frame):
                findings[label] = self._mark(label, prompt, sight)
            else:
                followed[label] = self._follower(label, frame)
        found = self._model.runtime.side_by_side([partial(each.examine, sight) for each in followed.values()])
        for (label, follower), evidence in zip(followed.items(), found, strict=True):
            findings[label] = follower.conclude(sight, evidence)
        outlines = tuple(self._outline(label, frame, findings[label]) for label in labels)
        if time.monotonic() - self._last_checkpoint < CHECKPOINT_SECONDS:
            return Answer(outlines)
        self._last_checkpoint = time.monotonic()
        return Answer(outlines, tuple(_checkpoint(follower, frame) for follower in followed.values()))

    def _mark(self, label: int, prompt: Prompt, sight: Sight) -> Finding:
        guide = self._routes[label].guide(prompt)
        marked = self._follower_type.mark(
            self._model, self._view, sight, prompt, self._marks[label, guide.frame] if guide else None
        )
        self._marks[label, prompt.frame] = marked
        return (
            Finding(marked.logits, 0.0, State.HIDDEN)
            if prompt.is_absence
            else Finding(marked.logits, 1.0, State.VISIBLE)
        )

    def _follower(self, label: int, frame: int) -> Follower:
        follower = self._followers.get(label)
        if follower is None or frame not in follower.stretch.frames:
            stretch = self._routes[label].stretch_at(frame)
            assert stretch is not None
            follower = self._followers[label] = self._new_follower(label, stretch)
            if checkpoint := self._checkpoints.pop(stretch.source, None):
                follower.restore(
                    torch.load(io.BytesIO(checkpoint.memory), self._model.device, weights_only=True)
                )
        return follower

    def _new_follower(self, label: int, stretch: Stretch) -> Follower:
        marks = {prompt.frame: self._marks[label, prompt.frame] for prompt in stretch.anchors}
        return self._follower_type(self._model, self._job, stretch, marks)

    def _outline(self, label: int, frame: int, finding: Finding) -> Outline:
        marked = self._marks.get((label, frame))
        mask, soft = marked.mask if marked else None, None
        if mask is None:
            hidden = finding.state is State.HIDDEN
            mask = Mask() if hidden else self._view.mask(finding.logits)
            if self._job.soft:
                soft = SoftMask() if hidden else self._view.soft_mask(finding.logits)
            if not (hidden or mask):  # the network was sure of a lesion, and drew nothing inside the picture
                finding = finding._replace(confidence=0.0, state=State.HIDDEN)
        source = self._routes[label].source(frame) or ""
        return Outline(
            label, frame, mask, finding.confidence, finding.state, marked is not None, source, soft
        )


def _checkpoint(follower: Follower, frame: int) -> Checkpoint:
    memory = io.BytesIO()
    torch.save(follower.state(), memory)
    return Checkpoint(follower.stretch.source, frame, memory.getvalue())
