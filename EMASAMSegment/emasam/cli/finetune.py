"""`emasam finetune`"""

from dataclasses import fields
from pathlib import Path
from typing import Annotated

import typer

from emasam.cli import options
from emasam.core.settings import Settings
from emasam.training.recipe import Recipe

_RECIPE = Recipe()


@options.with_settings(without=["method", "threshold"])
def finetune(
    clips: Annotated[Path, typer.Argument(help="A folder of clips, each with frames/ and masks/.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The tuned weights, a .safetensors file.")],
    validate: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Clips to keep out of training. May repeat. By default, a fifth of the patients.",
        ),
    ] = None,
    stills: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also train on the stills in its images/ and masks/.")
    ] = None,
    steps: Annotated[int, typer.Option(help="How many steps to train for.")] = _RECIPE.steps,
    learning_rate: Annotated[
        float, typer.Option(help="The learning rate, at its peak.")
    ] = _RECIPE.learning_rate,
    adapter_rank: Annotated[
        int, typer.Option(help="Above 0, the image encoder is tuned too. This is meant for a GPU.")
    ] = _RECIPE.adapter_rank,
    seed: Annotated[int, typer.Option(help="Decides the split and the order of training.")] = _RECIPE.seed,
    episodes: Annotated[
        int, typer.Option(help="How many short runs each step trains on. Raise it on a GPU.")
    ] = _RECIPE.episodes,
    settings: Settings = options.DEFAULTS,
) -> None:
    """Teach the model your own labelled clips.

    If it is stopped, the same command goes on where it was.
    """
    recipe = Recipe(steps, learning_rate, adapter_rank, seed, episodes)

    from emasam.cli.console import ConsoleListener
    from emasam.evaluation.summary import METRICS, Metric
    from emasam.training.finetune import finetune

    with ConsoleListener("Training", "steps") as listener:
        tuning = finetune(
            clips, out, settings, recipe, validate_on=validate or (), stills=stills, listener=listener
        )
    typer.echo(f"{'':<12}{'Before':>8}{'After':>8}")
    for figure in fields(tuning.before):
        metric = METRICS.get(figure.name, Metric("Brier score", ".3f", False))
        before, after = (metric.text(getattr(each, figure.name)) for each in (tuning.before, tuning.after))
        typer.echo(f"{metric.label:<12}{before:>8}{after:>8}")
    if faults := tuning.after.worse_than(tuning.before):
        typer.echo(f"The tuned model is worse on the validation clips: it has {' and '.join(faults)}.")
    typer.echo(f"The weights are {out}, and the loss curve is {tuning.loss_curve}.")
