"""`emasam show`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.core.errors import EmasamError


def show(
    source: Annotated[Path, typer.Argument(help="A clip, a result's folder, or a cohort's.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The picture to write, such as sheet.png.")],
    frames: Annotated[
        str | None,
        typer.Option("--frames", "--frame", metavar="F,A:B:STEP", help="One frame at full size, or several."),
    ] = None,
    video: Annotated[Path | None, typer.Option("--video", metavar="VIDEO", help="The result's clip.")] = None,
    whole_screen: Annotated[
        bool, typer.Option("--whole-screen", help="Keep the text around the picture, names and all.")
    ] = False,
) -> None:
    """Save a picture of one frame, or of several.

    Rulers give the pixel coordinates that --box takes. Given a result, it draws the outlines too.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cohort import showing

    wanted = None if frames is None else (frame for part in frames.split(",") for frame in _frames(part))
    with ConsoleListener("Drawing", "clips") as listener:
        showing.show(source, video, frames=wanted, out=out, whole_screen=whole_screen, listener=listener)
    typer.echo(f"The picture is {out}.")


def _frames(text: str) -> range:
    try:
        numbers = [int(number) for number in text.split(":")]
        return range(*numbers) if len(numbers) > 1 else range(numbers[0], numbers[0] + 1)
    except (TypeError, ValueError):
        raise EmasamError(
            f"--frames takes numbers and ranges, such as 0,12 or 0:100:10, not {text!r}."
        ) from None
