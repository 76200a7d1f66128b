"""The frame loop's one step, which the panel, the command line and the Python API all drive."""

import io
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import torch

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Checkpoint, Job, Visit
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask, SoftMask
from emasam.core.outlines import Outline, State
from emasam.core.plan import LesionPlan, Stretch
from emasam.core.prompts import Prompt
from emasam.core.settings import Method, Picture
from emasam.core.video import Frame
from emasam.imaging.false_colour import without_rainbow
from emasam.model.loading import preset
from emasam.model.network import Model
from emasam.tracking.examiner import Examiner
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.guarded import GuardedTracker, state_of
from emasam.tracking.heat_map import grad_cam
from emasam.tracking.hidden_stretch import HiddenStretches
from emasam.tracking.input_frame import InputFrame
from emasam.tracking.lesion_tracker import Estimate
from emasam.tracking.pacing import EveryFrame, FollowingTissue, Pacer
from emasam.tracking.prefetcher import Prefetcher
from emasam.tracking.prompting import PromptedFrame
from emasam.tracking.stretch_tracker import StretchTracker
from emasam.tracking.view import View

CHECKPOINT_SECONDS = 2.0
SMALLEST_LESION = 12  # pixels across, at the network's input size


class Tracker:
    """Outlines the lesions of a job on the frames of its plan, which must come in the plan's order."""

    def __init__(
        self,
        model: Model,
        job: Job,
        checkpoints: Iterable[Checkpoint] = (),
        cache: FeatureCache | None = None,
        rule: type[StretchTracker] | None = None,
        *,
        live: bool = False,
        listener: Listener = LOG,
    ) -> None:
        """`rule` stands in for the job's method. With `live`, no answer revises an earlier one."""
        guarded = job.settings.method is Method.GUARDED
        self._model, self._job, self._live, self._listener = model, job, live, listener
        self._rule = rule or (GuardedTracker if guarded else StretchTracker)
        self._stride = preset(job.settings, model.device).stride if guarded and not live else 1
        self._view = View.of(job.video, model.size, job.scan_area if guarded else None)
        prepare = without_rainbow if guarded and job.picture is Picture.ULTRASOUND else None
        self._prefetcher = Prefetcher(model, job.video, self._view, cache, prepare, follows_tissue=guarded)
        self._examiner = Examiner(model.runtime, self._prefetcher, every_frame=self._stride == 1)
        self._plans = {label: LesionPlan(job, label) for label in job.lesions}
        self._checkpoints = {checkpoint.digest: checkpoint for checkpoint in checkpoints}
        self._prompted: dict[tuple[int, int], PromptedFrame] = {}
        self._under_way: dict[int, Pacer] = {}
        self._held: dict[tuple[int, int], Estimate] = {}
        """By lesion and frame: estimates that have not been drawn yet."""
        self._saved_at = dict.fromkeys(job.lesions, time.monotonic())

    def expect(self, frame: int, read: Callable[[], Frame]) -> None:
        """Start on a frame that `visit` will be asked for, without its image, after those expected before."""
        self._prefetcher.expect(frame, read)

    def run(self, visits: Sequence[Visit], read: Callable[[int], Frame]) -> Iterator[Answer]:
        """`read` is called ahead of time, in another thread. An outline may come a few answers late."""
        coming = iter(visits)
        for visit in visits:
            while self._prefetcher.has_room and (later := next(coming, None)):
                self.expect(later.frame, partial(read, later.frame))
            yield self.visit(visit, may_wait=visit is not visits[-1])

    def visit(self, visit: Visit, image: Frame | None = None, may_wait: bool = False) -> Answer:
        """With `may_wait`, outlines that are about to be replaced are left to a later answer."""
        try:
            with self._model.running():
                frame = self._prefetcher.next() if image is None else self._prefetcher.now(visit.frame, image)
                return self._answer(visit.labels, frame, may_wait)
        except torch.OutOfMemoryError:
            raise EmasamError(
                "The GPU ran out of memory. Finished frames are kept: close other programs that use it and "
                "track again, or choose the CPU."
            ) from None

    def close(self) -> None:
        self._prefetcher.close()

    def heat_map(self, frame: int, label: int, image: Frame) -> Frame:
        """Grad-CAM++ for the lesion on this frame, from 0 to 255. Its prompts must have been visited."""
        plan = self._plans[label]
        stretch = plan.stretch_at(frame) or min(plan.stretches, key=lambda s: abs(s.start.frame - frame))
        tracker = self._under_way[label].tracker if label in self._under_way else None
        with self._model.running():
            if tracker is None or tracker.stretch != stretch or not tracker.is_before(frame):
                tracker = self._start(label, stretch).tracker
            heat = grad_cam(self._model, self._prefetcher.now(frame, image).features, tracker.recall(frame))
        return self._view.levels(heat).to_array(*image.shape[:2])

    def _answer(self, labels: Sequence[int], frame: InputFrame, may_wait: bool) -> Answer:
        estimates, followed = {}, {}
        for label in labels:
            if prompt := self._plans[label].prompts.get(frame.number):
                estimates[label] = [self._outline_prompt(label, prompt, frame)]
            else:
                followed[label] = self._pacer(label, frame.number)
        due = {label: pacer for label, pacer in followed.items() if pacer.needs_network(frame)}
        found = self._examiner.examine(due, frame)
        for label, pacer in followed.items():
            estimates[label] = pacer.conclude(frame, found.get(label))
        self._examiner.begin_next(due)
        self._held |= {(label, each.frame): each for label in labels for each in estimates[label]}
        waiting = {label for label, pacer in followed.items() if may_wait and pacer.is_provisional}
        present = [(label, frame.number) for label in labels]
        places = [place for place in dict.fromkeys([*present, *self._held]) if place[0] not in waiting]
        outlines = tuple(self._outline(place[0], self._held.pop(place)) for place in places)
        saved = (self._checkpoint(label, frame.number) for label in followed)
        return Answer(outlines, tuple(filter(None, saved)))

    def _outline_prompt(self, label: int, prompt: Prompt, frame: InputFrame) -> Estimate:
        guide = self._plans[label].guide(prompt)
        prompted = self._prompted[label, prompt.frame] = self._rule.outline_prompt(
            self._model, frame, prompt, self._prompted[label, guide.frame] if guide else None
        )
        if prompt.is_absence:
            return Estimate(prompt.frame, prompted.logits, 0.0, State.HIDDEN)
        # The user has said that the lesion is here, so no threshold hides it.
        state = state_of(prompted.confidence, 0.5)
        if mask := prompted.mask or self._view.mask(prompted.logits):
            self._mention_if_small(label, mask, prompt.frame)
        return Estimate(prompt.frame, prompted.logits, prompted.confidence, state)

    def _mention_if_small(self, label: int, mask: Mask, frame: int) -> None:
        x0, y0, x1, y1 = self._view.box
        least = SMALLEST_LESION * ((x1 - x0) * (y1 - y0)) ** 0.5 / self._model.size
        if (across := 2 * (mask.area / torch.pi) ** 0.5) < least:
            self._listener.notice(
                f"{self._job.lesions[label].name!r} is about {across:.0f} pixels across on frame {frame}, "
                f"and may be lost. In this clip a lesion needs {least:.0f}, or fewer at a larger input size."
            )

    def _pacer(self, label: int, frame: int) -> Pacer:
        pacer = self._under_way.get(label)
        if pacer is None or frame not in pacer.tracker.stretch.frames:
            stretch = self._plans[label].stretch_at(frame)
            assert stretch is not None
            pacer = self._under_way[label] = self._start(label, stretch)
            if checkpoint := self._checkpoints.pop(stretch.digest, None):
                pacer.restore(
                    torch.load(io.BytesIO(checkpoint.memory), self._model.device, weights_only=True)
                )
        return pacer

    def _start(self, label: int, stretch: Stretch) -> Pacer:
        prompted = {prompt.frame: self._prompted[label, prompt.frame] for prompt in stretch.anchors}
        tracker = self._rule(self._model, self._job, stretch, prompted)
        if isinstance(tracker, GuardedTracker):
            is_ultrasound = self._job.picture is Picture.ULTRASOUND
            hidden = HiddenStretches(self._view, hindsight=not self._live) if is_ultrasound else None
            return FollowingTissue(tracker, self._stride, hidden, self._live)
        return EveryFrame(tracker)

    def _checkpoint(self, label: int, frame: int) -> Checkpoint | None:
        pacer = self._under_way[label]
        if time.monotonic() - self._saved_at[label] < CHECKPOINT_SECONDS or not pacer.can_be_saved:
            return None
        self._saved_at[label] = time.monotonic()
        torch.save(pacer.state(), memory := io.BytesIO())
        return Checkpoint(pacer.tracker.stretch.digest, frame, memory.getvalue())

    def _outline(self, label: int, estimate: Estimate) -> Outline:
        frame, logits, confidence, state, examined, expected, *_ = estimate
        prompted, hidden = self._prompted.get((label, frame)), state is State.HIDDEN
        mask, soft = prompted.mask if prompted else None, None
        if mask is None:
            mask = Mask() if hidden else self._view.mask(logits)
            if self._job.soft:
                soft = SoftMask() if hidden else self._view.soft_mask(logits)
            if not (hidden or mask):  # the network was sure of a lesion, and drew nothing inside the picture
                confidence, state = 0.0, State.HIDDEN
        return Outline(
            *(label, frame, mask, confidence, state, prompted is not None),
            soft=soft,
            expected=expected.mask if expected else None,
            expected_margin=expected.margin if expected else 0.0,
            examined=examined,
        )
