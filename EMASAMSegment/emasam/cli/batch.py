"""`emasam batch`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings


@options.with_settings()
def batch(
    clips: Annotated[Path, typer.Argument(help="A CSV manifest, or a folder of videos and saved prompts.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results and the summary.")],
    find: Annotated[
        bool, typer.Option("--find", help="Look for a lesion in clips that have no prompts, to review later.")
    ] = False,
    scheduler: options.SchedulerOption = None,
    export: options.ExportOption = None,
    soft: options.SoftOption = False,
    overwrite: options.OverwriteOption = False,
    settings: Settings = options.DEFAULTS,
) -> None:
    """Track every clip of a study.

    A manifest is a table with the columns video and prompts, or video, frame, x0, y0, x1 and y1. It may add
    name, patient, nodule, visit, date, start, stop and spacing_mm. If you run the command again, it skips
    finished clips and resumes the others. Corrections and accepted outlines are kept.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cohort import study

    with ConsoleListener(unit="clips") as listener:
        cohort = study.batch(
            clips,
            settings,
            out=out,
            export=options.formats(export),
            soft=soft,
            overwrite=overwrite,
            find=find,
            scheduler=scheduler,
            listener=listener,
        )
    total = len(cohort.clips) + len(cohort.failed) + len(cohort.unmarked)
    typer.echo(f"Finished clips: {len(cohort.clips)} of {total}. The summary is {out / cohort.table.name}.")
    if cohort.unmarked:
        typer.echo(f"Without prompts: {', '.join(cohort.unmarked)}.")
    for name, cause in cohort.failed.items():
        typer.echo(f"{name}: {cause}", err=True)
    if cohort.failed:
        raise EmasamError(f"These clips failed: {', '.join(cohort.failed)}.")
