"""A result in a few lines of text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from emasam.core.outlines import Author, State
from emasam.core.settings import Picture
from emasam.core.stretches import stretches
from emasam.store.result import Result

_MOST_LISTED = 8


def describe_result(result: Result, in_full: bool = False) -> str:
    """Each lesion's counts and what made them. `in_full` adds prompts, hidden stretches and the history."""
    lines = [line for label in result.job.lesions for line in _lesion_lines(result, label, in_full)]
    job = result.job
    if models := dict.fromkeys(
        f"the {run.engine.model} model at {run.engine.size} pixels" for run in result.runs()
    ):
        kind = "ultrasound" if job.picture is Picture.ULTRASOUND else "a camera's picture"
        how = " (--picture changes that)" if job.settings.picture is Picture.AUTO else ""
        lines.append(f"Tracked as {kind}{how}, with {' and '.join(models)}.")
    if in_full and (titles := result.history.titles()):
        lines.append(f"emasam undo takes back, in this order: {', '.join(titles[::-1][:_MOST_LISTED])}.")
    return "\n".join(lines)


def _lesion_lines(result: Result, label: int, in_full: bool) -> Iterator[str]:
    lesion, statuses = result.job.lesions[label], result.statuses(label)
    states = Counter(status.state for status in statuses)
    counts = ", ".join(f"{states[state]} {state}" for state in reversed(State))
    yield f"{lesion.name}: {len(statuses)} frames ({counts})."
    if accepted := sum(status.author is Author.ACCEPTED for status in statuses):
        yield f"  Accepted: {accepted}."
    if stale := sum(not status.up_to_date for status in statuses):
        yield f"  Out of date: {stale}. emasam track brings them up to date."
    if doubtful := stretches(status.frame for status in statuses if status.is_doubtful):
        yield f"  Doubtful on {_listed(doubtful, in_full)}."
    if in_full:
        prompts = sorted((prompt.frames for prompt in lesion.prompts), key=min)
        where = f"prompts on {_listed(prompts, True)}" if prompts else "no prompts"
        yield f"  Its label is {label}, and it has {where}."
        for row in (row for row in result.hidden_stretches() if row["label"] == label):
            times = ", from {start_seconds:.2f} s for {seconds:.2f} s" if row["seconds"] is not None else ""
            yield ("  Hidden on {start_frame}:{end_frame}" + times + ".").format_map(row)


def _listed(spans: Sequence[range], in_full: bool) -> str:
    shown = spans if in_full else spans[:_MOST_LISTED]
    text = ", ".join(f"{span.start}:{span.stop}" if len(span) > 1 else str(span.start) for span in shown)
    text = f"frame{'s' * (sum(map(len, spans)) > 1)} {text}"
    return text if len(shown) == len(spans) else f"{text} and {len(spans) - len(shown)} more stretches"
