"""`emasam batch`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.cli import options
from emasam.cli.options import DEFAULTS
from emasam.core.errors import EmasamError
from emasam.core.settings import Settings


def batch(
    clips: Annotated[Path, typer.Argument(help="A CSV manifest, or a folder of videos and saved prompts.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results and the summary.")],
    scheduler: options.SchedulerOption = None,
    export: options.ExportOption = None,
    soft: options.SoftOption = False,
    overwrite: options.OverwriteOption = False,
    method: options.MethodOption = DEFAULTS.method,
    alpha0: options.Alpha0Option = DEFAULTS.alpha0,
    gamma: options.GammaOption = DEFAULTS.gamma,
    threshold: options.ThresholdOption = DEFAULTS.threshold,
    quality: options.QualityOption = DEFAULTS.quality,
    model: options.ModelOption = DEFAULTS.model,
    size: options.SizeOption = DEFAULTS.size,
    device: options.DeviceOption = DEFAULTS.device,
    precision: options.PrecisionOption = DEFAULTS.precision,
) -> None:
    """Track every clip of a study, and write one summary table.

    A manifest has the columns video and prompts, or video, frame, x0, y0, x1 and y1. It may add name and
    spacing_mm. The same command skips finished clips and resumes the others.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cohort import study

    with ConsoleListener(unit="clips") as listener:
        cohort = study.batch(
            clips,
            Settings(method, alpha0, gamma, threshold, quality, model, size, device, precision),
            out=out,
            export=options.formats(export),
            soft=soft,
            overwrite=overwrite,
            scheduler=scheduler,
            listener=listener,
        )
    total = len(cohort.clips) + len(cohort.failed)
    typer.echo(f"Finished clips: {len(cohort.clips)} of {total}. The summary is {out / cohort.table.name}.")
    for name, cause in cohort.failed.items():
        typer.echo(f"{name}: {cause}", err=True)
    if cohort.failed:
        raise EmasamError(f"These clips failed: {', '.join(cohort.failed)}.")
