"""`emasam agreement`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emasam.cli import options

if TYPE_CHECKING:
    from emasam.evaluation.agreement import Agreement


def agreement(
    first: Annotated[Path, typer.Argument(help="One reader's results, or a folder with each clip's masks.")],
    second: Annotated[Path, typer.Argument(help="The same for the other reader.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write a report there.")] = None,
    clips: Annotated[
        Path | None,
        typer.Option(help="The study's manifest or folder, for the patients and pixel sizes of masks."),
    ] = None,
    label: Annotated[str | None, typer.Option(help="The lesion's label, where masks have several.")] = None,
    spacing: options.SpacingOption = None,
    slice_spacing: options.SliceSpacingOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all figures as JSON.")] = False,
) -> None:
    """Report how well two readers agree.

    It compares their outlines, diameters and volumes. Clips are paired by name, and the order of the readers
    has no effect. --spacing and --slice-spacing apply only to clips that have none of their own.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cohort.agreement import agreement as compare_readers
    from emasam.evaluation.agreement_report import PAGE

    with ConsoleListener("Comparing", "clips") as listener:
        found = compare_readers(
            first,
            second,
            clips=clips,
            label=label,
            spacing_mm=options.spacing(spacing) if spacing else None,
            slice_spacing_mm=slice_spacing,
            out=out,
            listener=listener,
        )
    typer.echo(json.dumps(found.to_json()) if as_json else _in_words(found))
    if out and not as_json:
        typer.echo(f"The report is {out / PAGE}.")


def _in_words(found: "Agreement") -> str:
    from emasam.evaluation.agreement import OVERLAP, SIZES

    def number(value: float | None, style: str) -> str:
        return "–" if value is None else format(value, style)

    first, second = found.readers
    lines = [f"Lesions: {len(found.lesions)}. Patients: {found.patients}. Bias is {first} less {second}."]
    for name, metric in OVERLAP.items():
        one = found.overlap[name]
        spread = " (95%: {} to {})".format(*map(metric.text, one.interval)) if one.interval else ""
        lines.append(f"{metric.label:<36}{metric.text(one.value, found.distance_unit)}{spread}")
    for name, size in found.sizes.items():
        bias, low, high = (
            number(one.value, "+.3f") for one in (size.bias, size.lower_limit, size.upper_limit)
        )
        icc = number(size.icc.value, ".3f")
        lines.append(
            f"{SIZES[name]:<36}ICC {icc}, bias {bias}, limits {low} to {high}, n = {len(size.pairs)}"
        )
    return "\n".join(lines)
