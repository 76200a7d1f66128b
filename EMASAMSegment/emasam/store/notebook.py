"""How a result shows itself in a notebook: each lesion's counts and timeline."""

from html import escape

from emasam.core.outlines import Author, State
from emasam.core.stretches import stretches
from emasam.store.tables import OUT_OF_DATE, ReadableResult

_COLORS = {State.VISIBLE: "#2e9e5b", State.UNCERTAIN: "#e6a817", State.HIDDEN: "#c8453c", OUT_OF_DATE: "#888"}


def result_html(result: ReadableResult) -> str:
    info, rows = result.job.video, []
    for label, lesion in result.job.lesions.items():
        statuses = result.statuses(label)
        frames: dict[str, list[int]] = {state: [] for state in _COLORS}
        for status in statuses:
            frames[status.state if status.up_to_date else OUT_OF_DATE].append(status.frame)
        bars = "".join(
            f'<rect x="{run.start}" width="{len(run)}" height="1" fill="{_COLORS[state]}">'
            f"<title>{state}: frames {run.start} to {run[-1]}</title></rect>"
            for state, own in frames.items()
            for run in stretches(own)
        )
        timeline = (
            f'<svg viewBox="0 0 {info.frames} 1" preserveAspectRatio="none" width="320" height="14" '
            f'style="background:#8883">{bars}</svg>'
        )
        accepted = sum(status.author is Author.ACCEPTED for status in statuses)
        cells = label, escape(lesion.name), timeline, *map(len, frames.values()), accepted
        rows.append("<tr>" + "".join(f"<td>{cell}</td>" for cell in cells) + "</tr>")
    states = [f'<span style="color:{color}">■</span> {state}' for state, color in _COLORS.items()]
    heads = "".join(f"<th>{head}</th>" for head in ("label", "lesion", "frames", *states, "accepted"))
    caption = f"<caption>{info.frames} frames of {info.width}×{info.height}</caption>"
    return f"<table>{caption}<tr>{heads}</tr>{''.join(rows)}</table>"
