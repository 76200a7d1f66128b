"""Runs the frame loop over a lesson."""

from contextlib import closing

from torch import Tensor

from emasam.core.job import Job, Visit
from emasam.core.masks import Mask
from emasam.core.prompts import Lesion, Prompt
from emasam.core.settings import Settings
from emasam.core.video import ArrayVideo
from emasam.model.network import Model
from emasam.tracking.feature_cache import FeatureCache
from emasam.tracking.guarded import GuardedFollower
from emasam.tracking.tracker import Tracker
from emasam.training.lessons import Lesson


def rehearse(
    model: Model, lesson: Lesson, start: Prompt, settings: Settings, cache: FeatureCache | None = None
) -> dict[int, Tensor]:
    """The confidence's cues by frame, where there are any. The labels decide which frames are trusted."""
    noted = {}

    class Guided(GuardedFollower):
        def judge(self, frame: int, cues: Tensor) -> float:
            noted[frame] = cues
            return float(lesson.masks[frame] != Mask())

    job = Job(ArrayVideo(lesson.frames).info, {1: Lesion((start,))}, settings)
    with closing(Tracker(model, job, cache=cache, follower=Guided)) as tracker:
        for frame, image in enumerate(lesson.frames):
            tracker.visit(Visit(frame, (1,)), image)
    return noted
