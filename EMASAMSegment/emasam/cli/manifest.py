"""`emasam manifest`"""

from pathlib import Path
from typing import Annotated

import typer


def manifest(
    clips: Annotated[Path, typer.Argument(help="A folder of clips, with a folder for each patient.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The CSV file to write, such as boxes.csv.")],
) -> None:
    """List a folder's clips in a table, for batch.

    It also writes a picture of each clip, from which to read the box that goes in the table.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cohort.blank_manifest import write_manifest

    with ConsoleListener("Listing", "clips") as listener:
        picture = write_manifest(clips, out, listener)
    typer.echo(f"Read a frame and a box for each clip from {picture}, and type them into {out}.")
