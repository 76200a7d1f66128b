"""`emasam compare`"""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from emasam.core.errors import EmasamError


def compare(
    result: Annotated[Path, typer.Argument(metavar="DIR", help="The folder that track wrote.")],
    reference: Annotated[
        Path, typer.Argument(help="A folder of masks, a label volume, a .seg.nrrd or another result.")
    ],
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
    lesion: Annotated[
        str | None, typer.Option(help="Which of the result's lesions, by label or name.")
    ] = None,
    label: Annotated[str | None, typer.Option(help="Which of the reference's labels or segments.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also write each frame's scores and a report there.")
    ] = None,
    video: Annotated[Path | None, typer.Option(help="The clip, for pictures in that report.")] = None,
) -> None:
    """Score a result against a reference.

    Prompted, unlabelled and out-of-date frames are left out. An empty mask says that the lesion is absent.
    """
    if video and not out:
        raise EmasamError("--video is for the report's pictures, and needs --out.")

    from emasam.cli.console import ConsoleListener
    from emasam.cohort.listing import is_cohort
    from emasam.evaluation.stored import compare_result
    from emasam.io.readers.opening import open_video

    if is_cohort(result):
        raise EmasamError(
            f"{result} holds a cohort. Compare it with another reader's by emasam agreement, "
            "or score it against labelled clips by emasam evaluate --predictions."
        )
    with ConsoleListener("Comparing") as listener, open_video(video) if video else nullcontext() as clip:
        comparison = compare_result(
            result, reference, lesion=lesion, label=label, out=out, video=clip, listener=listener
        )
    sections = {
        "largest_section": comparison.largest,
        "reference_largest_section": comparison.reference_largest,
    }
    if as_json:
        more = {name: one and one.to_json() for name, one in sections.items()}
        typer.echo(json.dumps(comparison.summary.to_json() | {"worst_frame": comparison.worst_frame} | more))
        return
    for name, value in [*comparison.summary.lines(), ("Worst frame", comparison.worst_frame)]:
        typer.echo(f"{name:<26}{value:>10}")
    for name, section in zip(("Outline", "Reference"), sections.values(), strict=True):
        if section:
            typer.echo(f"{name}: {section}")
    if out:
        typer.echo(f"The report is in {out}.")
