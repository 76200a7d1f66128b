"""Which outlines a change of prompts or a model's answer may replace, and whose word the new ones are."""

from dataclasses import replace

from emasam.core.masks import Mask
from emasam.core.outlines import Author, Outline, State
from emasam.core.plan import LesionPlan
from emasam.core.prompts import Lesion, Prompt
from emasam.store.history import Place
from emasam.store.outline_table import OUTDATED_DIGEST, OutlineTable


def follow_prompts(table: OutlineTable, plan: LesionPlan, old: Lesion, new: Lesion) -> set[Place]:
    """The lesion of `plan` has changed from `old` to `new`. Returns where outlines changed with it."""
    label, before, after = plan.label, _by_frame(old), _by_frame(new)
    changed = [frame for frame, prompt in after.items() if prompt != before.get(frame)]
    places = table.set_accepted(label, changed, False)
    for frame in changed:
        if not after[frame].has_points:
            _paint(table, plan, frame, after[frame])
            places.add((label, frame))
    gone = before.keys() - after.keys() if after else table.frames(label)
    return places | table.remove(label, gone, keep_accepted=True)


def take_outline(
    table: OutlineTable, plan: LesionPlan, outline: Outline, run: int | None, up_to_date: bool
) -> bool:
    """Store the `outline` that `run` made, unless a person has painted or accepted the one that is there."""
    frame = int(outline.frame)
    prompt, digest = plan.prompt_on(frame), plan.digest(frame) or ""
    painted = prompt if prompt and not prompt.has_points else None
    if table.stands(plan.label, frame, digest if painted else None):
        return False
    if painted:
        _paint(table, plan, frame, painted)
    else:
        made = replace(outline, prompted=False) if prompt and prompt.proposed else outline
        author = Author.MARKED if made.prompted else Author.MODEL
        table.write(made, author, digest if up_to_date else OUTDATED_DIGEST, run)
    return True


def _paint(table: OutlineTable, plan: LesionPlan, frame: int, prompt: Prompt) -> None:
    mask = prompt.mask or Mask()
    state = State.VISIBLE if mask else State.HIDDEN
    outline = Outline(plan.label, frame, mask, float(bool(mask)), state, not prompt.proposed, examined=False)
    table.write(outline, Author.MODEL if prompt.proposed else Author.PAINTED, plan.digest(frame) or "", None)


def _by_frame(lesion: Lesion) -> dict[int, Prompt]:
    """What each frame's own outline depends on."""
    absent = Prompt.not_visible(0)
    return {
        frame: absent if prompt.is_absence else replace(prompt.essence, proposed=prompt.proposed)
        for prompt in lesion.prompts
        for frame in prompt.frames
    }
