"""The frame loop's one step, which the panel, the command line and the Python API all drive."""

import io
import time
from collections.abc import Iterable

import torch

from emasam.errors import EmasamError
from emasam.io.video import Frame
from emasam.job import Answer, Checkpoint, Job, Visit
from emasam.masks import Mask, SoftMask
from emasam.model.network import Model
from emasam.outlines import Outline, State
from emasam.prompts import Prompt
from emasam.settings import Method
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.follower import Finding, Follower
from emasam.tracking.guarded import GuardedFollower
from emasam.tracking.heat_map import grad_cam
from emasam.tracking.marking import Marked
from emasam.tracking.plan import Route, Stretch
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
        self._model, self._job, self._cache = model, job, cache
        self._follower_type = follower or (GuardedFollower if guarded else Follower)
        self._view = View.of(job.video, model.size, job.scan_area if guarded else None)
        self._routes = {label: Route(job, label) for label in job.lesions}
        self._checkpoints = {checkpoint.source: checkpoint for checkpoint in checkpoints}
        self._marks: dict[tuple[int, int], Marked] = {}
        self._followers: dict[int, Follower] = {}
        self._last_checkpoint = time.monotonic()

    def visit(self, visit: Visit, image: Frame) -> Answer:
        outlines, followed = [], []
        with self._model.running():
            sight = self._look(visit.frame, image)
            for label in visit.labels:
                if prompt := self._routes[label].prompts.get(visit.frame):
                    finding = self._mark(label, prompt, sight)
                else:
                    followed.append(self._follower(label, visit.frame))
                    finding = followed[-1].follow(sight)
                outlines.append(self._outline(label, visit.frame, finding))
        if time.monotonic() - self._last_checkpoint < CHECKPOINT_SECONDS:
            return Answer(tuple(outlines))
        self._last_checkpoint = time.monotonic()
        return Answer(tuple(outlines), tuple(_checkpoint(follower, visit.frame) for follower in followed))

    def heat_map(self, frame: int, label: int, image: Frame) -> Frame:
        """Grad-CAM++ for the lesion on this frame, from 0 to 255. Its prompts must have been visited."""
        route = self._routes[label]
        stretch = route.stretch_at(frame) or min(route.stretches, key=lambda s: abs(s.start.frame - frame))
        follower = self._followers.get(label)
        if follower is None or follower.stretch != stretch or not follower.is_before(frame):
            follower = self._new_follower(label, stretch)
        with self._model.running():
            heat = grad_cam(self._model, self._look(frame, image).features, follower.recall(frame))
        return self._view.levels(heat).to_array(*image.shape[:2])

    def _look(self, frame: int, image: Frame) -> Sight:
        video = self._job.video
        if image.shape[:2] != (video.height, video.width):
            height, width = image.shape[:2]
            raise EmasamError(
                f"Frame {frame} is {width}×{height}, but the clip is {video.width}×{video.height}."
            )
        pixels = self._view.pixels(image)
        features = self._cache.encode(self._model, pixels) if self._cache else self._model.encode(pixels)
        return Sight(frame, image, pixels, features)

    def _mark(self, label: int, prompt: Prompt, sight: Sight) -> Finding:
        guide = self._routes[label].guide(prompt)
        marked = self._follower_type.mark(
            self._model, self._view, sight, prompt, guide and self._marks[label, guide.frame]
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
