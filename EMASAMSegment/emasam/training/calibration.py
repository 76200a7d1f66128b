"""Keeps `guarded`'s confidence true for a tuned model.

A few clips are too little to fit its head afresh. But tuning moves and stretches some of its cues, above all
SAM 2's occlusion logit. So both models track the same lessons, and the head is made to undo the difference.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from emasam.core.prompts import Prompt
from emasam.core.settings import Settings
from emasam.model.network import Model
from emasam.tracking.confidence import Head
from emasam.tracking.feature_cache import FeatureCache
from emasam.training.lessons import Lesson
from emasam.training.rehearsal import rehearse

LESSONS = 24


@torch.no_grad()
def calibrate(
    base: Model, tuned: Model, lessons: Sequence[Lesson], settings: Settings, cache: FeatureCache
) -> Head:
    """`cache` is the base model's."""
    before, after = [], []
    for lesson in lessons:
        start = Prompt(0, mask=lesson.masks[0])
        old, new = rehearse(base, lesson, start, settings, cache), rehearse(tuned, lesson, start, settings)
        before += [old[frame] for frame in old if frame in new]
        after += [new[frame] for frame in old if frame in new]
    return undoing(Head.of(), torch.stack(before), torch.stack(after)) if len(before) > 1 else Head.of()


def undoing(head: Head, before: Tensor, after: Tensor) -> Head:
    """The head that says of the cues `after` what `head` says of those `before`. Both are (frames, cues).

    No weight grows: a cue that has narrowed on the training clips may be as wide as ever on others.
    """
    stretch = ((after.std(dim=0) + 1e-6) / (before.std(dim=0) + 1e-6)).clamp(min=1)
    weights = head.weights / stretch[:, None]
    return Head(weights, head.biases + before.mean(dim=0) @ head.weights - after.mean(dim=0) @ weights)
