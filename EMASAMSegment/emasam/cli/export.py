"""`emasam export`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.core.errors import EmasamError
from emasam.datasets.training_sets.choices import DEFAULT_FOLDS, Include

_FORMATS = (
    "A training set: nnunet, coco, yolo or finetune. "
    "For each clip: png, nrrd, nifti, slicer, dicom-seg, csv, mp4, expected or hidden."
)
_VIDEO = "Each result's clip. For a cohort whose clips have moved, their manifest or folder."


def export(
    results: Annotated[list[Path], typer.Argument(help="Results' folders, or a cohort's.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write to.")],
    formats: Annotated[list[str], typer.Option("--format", metavar="FORMAT,...", help=_FORMATS)],
    video: Annotated[list[Path] | None, typer.Option("--video", metavar="VIDEO", help=_VIDEO)] = None,
    include: Annotated[
        Include,
        typer.Option(help="Train on accepted and painted outlines, or on the model's visible ones too."),
    ] = Include.ACCEPTED,
    step: Annotated[int, typer.Option(min=1, metavar="N", help="Train on every Nth frame.")] = 1,
    folds: Annotated[
        int,
        typer.Option(min=2, metavar="N", help="Deal the patients into N parts. The first is for validation."),
    ] = DEFAULT_FOLDS,
) -> None:
    """Write masks, tables, a video or a training set."""
    from emasam.cli.console import ConsoleListener
    from emasam.cohort.exporting import export_study

    with ConsoleListener("Exporting") as listener:
        done = export_study(
            results, out, formats, video=video, include=include, step=step, folds=folds, listener=listener
        )
        for name, cause in done.failed.items():
            listener.notice(f"{name}: {cause}")
    for folder, training_set in done.training_sets.items():
        typer.echo(f"{folder} holds {training_set}.")
    if count := len(done.folders):
        typer.echo(f"The files of {count} clip{'s' * (count > 1)} are in {out}.")
    if done.failed:
        raise EmasamError(f"{len(done.failed)} of {len(done.failed) + count} clips were not exported.")
