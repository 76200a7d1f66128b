"""Prompts that are given again for a result that exists, by a command or by a cohort's list."""

from dataclasses import replace

from emasam.core.errors import EmasamError
from emasam.core.prompts import Lesion, Lesions, Prompt, default_color, lesions_from_json, lesions_to_json
from emasam.editing.corrections import agrees, combined
from emasam.editing.editor import Editor
from emasam.store.records import Record


class OtherPromptsError(EmasamError):
    """The given prompts would replace some that the result has."""


def merge_given(editor: Editor, given: Lesions, overwrite: bool) -> None:
    """Add the `given` prompts to those of the editor's result. To replace any takes `overwrite`.

    With `overwrite`, a list that starts each lesion on the frame that it started on is taken as complete.
    A lesion that it names without prompts stays as it is.
    """
    stored = editor.result.job.lesions
    restated = {label for label, lesion in given.items() if _restates(lesion, stored.get(label))}
    unchanged = {label for label in given.keys() & stored.keys() if not given[label].prompts}
    if overwrite and restated and restated | unchanged == given.keys() & stored.keys():
        # Accepted outlines would go with their lesion.
        kept = {n: old for n, old in stored.items() if n in given or editor.result.accepted_frames(n)}
        new = {n: _styled(one, stored.get(n), n) for n, one in given.items() if n not in unchanged}
        editor.set_lesions(kept | new)
        return
    for label, lesion in given.items():
        old = stored.get(label)
        editor.set_lesion(label, replace(_styled(lesion, old, label), prompts=(old or lesion).prompts))
        for prompt in lesion.prompts:
            _add(editor, label, prompt, overwrite, as_given=label in restated)


def merge_listed(editor: Editor, listed: Lesions, overwrite: bool) -> None:
    """Follow the changes to a cohort's `listed` prompts since the last time. Corrections made meanwhile stay.

    To replace or remove a prompt takes `overwrite`.
    """
    result = editor.result
    before, lesions = (
        lesions_from_json(result.records[Record.LISTED_LESIONS] or []),
        dict(result.job.lesions),
    )
    for label in sorted(before.keys() | listed.keys()):
        was, now = before.get(label, Lesion()), listed.get(label, Lesion())
        if was == now:
            continue
        lesion = lesions.get(label, Lesion())
        gone = [p for p in was.prompts if p not in now.prompts and _has(lesion, p)]
        new = [p for p in now.prompts if p not in was.prompts and not _has(lesion, p)]
        if not overwrite and (gone or any(lesion.without(p.frames) != lesion for p in new)):
            raise OtherPromptsError
        for prompt in gone:
            lesion = lesion.without(prompt.frames)
        for prompt in new:
            lesion = lesion.with_prompt(prompt)
        if now.origin in new:  # tracking starts where the list says
            lesion = replace(lesion, prompts=tuple(sorted(lesion.prompts, key=lambda p: p != now.origin)))
        lesions[label] = replace(_styled(now, lesions.get(label), label), prompts=lesion.prompts)
        if not (lesion.prompts or result.accepted_frames(label)):
            del lesions[label]
    editor.set_lesions(lesions)
    result.records[Record.LISTED_LESIONS] = lesions_to_json(listed)


def _add(editor: Editor, label: int, prompt: Prompt, overwrite: bool, as_given: bool) -> None:
    lesion = editor.result.job.lesions[label]
    if _has(lesion, prompt):
        return
    old = lesion.prompt_on(prompt.frame)
    if old and old.has_points and prompt.mask is None and prompt.bounds in (None, old.bounds):
        include = tuple(click for click in prompt.include if click not in old.include)
        exclude = tuple(click for click in prompt.exclude if click not in old.exclude)
        if include or exclude:
            editor.set_prompt(label, combined(old, Prompt(old.frame, include=include, exclude=exclude)))
            return
    in_the_way = (p for p in lesion.prompts if p.frame < prompt.frames.stop and prompt.frame < p.frames.stop)
    if not overwrite and any(not (p.is_absence and prompt.is_absence) for p in in_the_way):
        raise OtherPromptsError
    if as_given:
        editor.set_lesion(label, lesion.with_prompt(prompt))
    else:
        # Frames that were tracked well stay as a script last saw them.
        outline = editor.result.outline(prompt.frame, label)
        editor.set_prompt(label, prompt, reach_back=not (outline and agrees(prompt, outline.mask)))


def _has(lesion: Lesion, prompt: Prompt) -> bool:
    """Whether `lesion` already says all that `prompt` says."""
    if prompt.is_absence:
        absent = {frame for old in lesion.prompts if old.is_absence for frame in old.frames}
        return absent.issuperset(prompt.frames)
    old = lesion.prompt_on(prompt.frame)
    return (
        old is not None
        and (not prompt.bounds or (prompt.box, prompt.lasso) == (old.box, old.lasso))
        and prompt.mask in (None, old.mask)
        and (not prompt.both_ways or (old.both_ways, old.back_to) == (True, prompt.back_to))
        and set(prompt.include) <= set(old.include)
        and set(prompt.exclude) <= set(old.exclude)
    )


def _restates(given: Lesion, stored: Lesion | None) -> bool:
    return bool(stored and stored.origin and given.origin and given.prompt_on(stored.origin.frame))


def _styled(given: Lesion, stored: Lesion | None, label: int) -> Lesion:
    """`given`, with the name, colour and calipers of `stored` where it has none of its own."""
    if stored is None:
        return given
    plain = Lesion()
    return Lesion(
        given.prompts,
        stored.name if given.name in (plain.name, f"Lesion {label}") else given.name,
        stored.color if given.color in (plain.color, default_color(label)) else given.color,
        given.measuring or stored.measuring,
    )
