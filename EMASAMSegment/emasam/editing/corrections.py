"""What a new prompt means where there already is an outline."""

from dataclasses import replace

import numpy as np

from emasam.core.masks import Mask
from emasam.core.outlines import Author, State, StatusTable
from emasam.core.prompts import Lesion, Point, Prompt
from emasam.core.stretches import stretches

_SAME_THING = 0.3  # the least overlap of two boxes around one thing, as a share of their union


def combined(old: Prompt | None, new: Prompt) -> Prompt:
    """The clicks of `old` and then those of `new`, whose box or lasso takes the place of an earlier one."""
    if old is None or not new.has_points or new.mask is not None:
        return new
    around = new if new.bounds else old
    return Prompt(
        new.frame, around.box, old.include + new.include, old.exclude + new.exclude, lasso=around.lasso
    )


def with_starting_mask(prompt: Prompt, old: Prompt | None, outline: Mask | None) -> Prompt:
    """`prompt`, starting from the mask of the `old` prompt on its frame, or else from the `outline` there.

    A person's mask is always refined. The model's is only refined by clicks near it: a box, a lasso or a
    click elsewhere says that it was on the wrong thing.
    """
    if prompt.mask is not None:
        return prompt
    start, borrowed = (old.mask, old.borrowed or old.proposed) if old else (outline, True)
    if not start or (borrowed and (prompt.bounds or not all(_is_near(p, start) for p in prompt.include))):
        return prompt
    return replace(prompt, mask=start, borrowed=borrowed)


def way_back(prompt: Prompt, lesion: Lesion) -> range:
    """The frames from `prompt` to the next prompt toward the first of `lesion`. A long clip has many more."""
    origin = lesion.origin.frame if lesion.origin else prompt.frame
    others = [other.frame for other in lesion.prompts if not other.proposed] + [origin]
    if origin < prompt.frame:
        return range(max(frame for frame in others if frame < prompt.frame), prompt.frame)
    return range(prompt.frame, min((frame for frame in others if frame > prompt.frame), default=origin))


def reaching_back(prompt: Prompt, lesion: Lesion, statuses: StatusTable, outline: Mask) -> Prompt:
    """`prompt`, also tracked back toward the first prompt of `lesion` over the frames that it may improve.

    That is through the nearest doubtful stretch among `statuses`, where the model will have gone wrong.
    Without one it is all the way if the `outline` on the prompt's frame was on the wrong thing, and else no
    frame: on real clips, confident outlines lost as often as they gained. It ends before a frame that a
    person has prompted or accepted.
    """
    origin = lesion.origin
    if origin is None or origin.frame == prompt.frame or prompt.is_absence or prompt.both_ways:
        return prompt
    step, is_models = 1 if origin.frame > prompt.frame else -1, statuses.author == Author.MODEL
    way = np.arange(prompt.frame + step, origin.frame, step)
    way = way[np.logical_and.accumulate(np.isin(way, statuses.frame[is_models]))]
    doubtful = way[np.isin(way, statuses.frame[statuses.state != State.VISIBLE])]
    if nearest := stretches((doubtful * step).tolist()):
        return replace(prompt, back_to=nearest[0][-1] * step)
    was_wrong = outline and not agrees(prompt, outline)
    return replace(prompt, back_to=int(way[-1])) if len(way) and was_wrong else prompt


def agrees(prompt: Prompt, outline: Mask) -> bool:
    """Whether `prompt` is about the thing that `outline` is on."""
    box = prompt.bounds or (prompt.mask.box if prompt.mask and not prompt.borrowed else None)
    if not outline or box is None:
        return bool(outline) and all(_is_near(point, outline) for point in prompt.include)
    x0, y0, x1, y1 = outline.box
    shared = max(0, min(x1, box[2]) - max(x0, box[0])) * max(0, min(y1, box[3]) - max(y0, box[1]))
    return shared >= _SAME_THING * ((x1 - x0) * (y1 - y0) + (box[2] - box[0]) * (box[3] - box[1]) - shared)


def _is_near(point: Point, mask: Mask) -> bool:
    """Within its box, grown by half its size on each side."""
    x0, y0, x1, y1 = mask.box
    return abs(point[0] - (x0 + x1) / 2) <= x1 - x0 and abs(point[1] - (y0 + y1) / 2) <= y1 - y0
