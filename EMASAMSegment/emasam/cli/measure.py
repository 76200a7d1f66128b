"""`emasam measure` and `emasam follow-up`"""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from emasam.core.errors import EmasamError

_JsonOption = Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")]


def measure(
    result: Annotated[Path, typer.Argument(help="The folder that track wrote.")],
    second: Annotated[
        Path | None, typer.Argument(help="The result of the other plane, if there are two.")
    ] = None,
    as_json: _JsonOption = False,
    lesion: Annotated[
        str | None, typer.Option(help="Which lesion, by label or name, if there are several.")
    ] = None,
    second_lesion: Annotated[
        str | None, typer.Option(help="Which lesion in the other plane, if its label or name differs.")
    ] = None,
    planes: Annotated[
        str | None, typer.Option(metavar="A:B,C:D", help="The frames of each plane, if one clip shows both.")
    ] = None,
    section: Annotated[
        list[int] | None,
        typer.Option(metavar="F", help="Measure on this frame, not the largest. Repeat for a second plane."),
    ] = None,
    slice_spacing: Annotated[
        float | None, typer.Option(metavar="MM", help="The frames are parallel slices, this far apart.")
    ] = None,
    label_volume: Annotated[
        Path | None, typer.Option(metavar="FILE.nrrd", help="Write a sweep's lesion as a label volume.")
    ] = None,
    mesh: Annotated[
        Path | None, typer.Option(metavar="FILE.stl", help="Write a sweep's lesion as a surface.")
    ] = None,
) -> None:
    """Give a lesion's diameters and its volume.

    A volume needs two planes, or a sweep whose frames have known places in space.
    """
    from emasam.exporting import measuring

    size = measuring.measure(
        result,
        second,
        lesion=lesion,
        second_lesion=second_lesion,
        planes=_ranges(planes) if planes else (),
        sections=section or (),
        slice_spacing_mm=slice_spacing,
        label_volume=label_volume,
        mesh=mesh,
    )
    if as_json:
        typer.echo(json.dumps(size.to_json()))
    else:
        for name, value in size.lines():
            typer.echo(f"{name:<12}{value}")
    for note in size.notes:
        typer.echo(note, err=as_json)
    if any(section.size.unit != "mm" for section in size.sections):
        typer.echo("For millimetres, give a pixel's width to emasam track, as --spacing MM.", err=as_json)


def follow_up(
    table: Annotated[
        Path, typer.Argument(help="A CSV file with the columns result, patient, nodule, and visit or date.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write follow_up.csv and follow_up.png there.")
    ] = None,
    as_json: _JsonOption = False,
) -> None:
    """Give the volume reduction ratio at each visit."""
    from emasam.exporting import follow_up_files
    from emasam.imaging.sizes import millilitres

    rows = follow_up_files.follow_up(table, out)
    if as_json:
        typer.echo(json.dumps([asdict(row) for row in rows]))
        return
    for row in rows:
        figures = [
            "no volume" if row.volume_ml is None else millilitres(row.volume_ml),
            None if row.reduction_percent is None else f"reduction {row.reduction_percent:.1f}%",
        ]
        whose = f"{row.patient}, {row.nodule}, {row.visit}"
        typer.echo(f"{whose}: {', '.join(filter(None, figures))}. {row.notes}".strip())


def _ranges(text: str) -> tuple[range, range]:
    if not (found := re.fullmatch(r"(\d+):(\d+), *(\d+):(\d+)", text.strip())):
        raise EmasamError(f"--planes takes two ranges of frames, such as 0:40,60:100, not {text!r}.")
    first, second, third, fourth = map(int, found.groups())
    return range(first, second), range(third, fourth)
