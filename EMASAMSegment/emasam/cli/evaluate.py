"""`emasam evaluate`"""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.settings import Method, Settings, describe
from emasam.datasets.choices import Kind, Occlusion, PromptKind

if TYPE_CHECKING:
    from emasam.evaluation.findings import Evaluation

_PRINTED = ("dice", "iou", "false_masks", "missed", "max_dice", "spikes")


@options.with_settings(without=["method", "model"])
def evaluate(
    clips: Annotated[
        Path,
        typer.Argument(help="A folder of clips, each with frames/ and masks/, or a CSV manifest of them."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    method: Annotated[
        list[Method] | None,
        typer.Option(
            help="A method to run. May repeat. By default all, or only guarded with several models."
        ),
    ] = None,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME|PATH", help=f"{describe('model').help} May repeat.")
    ] = None,
    predictions: Annotated[
        list[str] | None,
        typer.Option(metavar="[NAME=]DIR", help="Another method's masks for these clips. May repeat."),
    ] = None,
    predictions_only: Annotated[
        bool, typer.Option("--predictions-only", help="Score the predictions, and track nothing.")
    ] = False,
    label: Annotated[str | None, typer.Option(help="The lesion's label, where masks have several.")] = None,
    prompt: Annotated[
        PromptKind, typer.Option(help="Prompt with each clip's box, or with its mask on that frame.")
    ] = PromptKind.BOX,
    occlude: Annotated[
        list[Kind] | None, typer.Option(help="Induce this occlusion in each clip. May repeat.")
    ] = None,
    ramp: Annotated[int, typer.Option(help="Over how many frames the occlusion builds up and clears.")] = 0,
    seed: Annotated[int, typer.Option(help="Decides how the occlusion looks.")] = 0,
    heat_map: Annotated[
        list[int] | None,
        typer.Option(
            metavar="F", help="A frame to draw a heat map of. May repeat. By default, four in each clip."
        ),
    ] = None,
    settings: Settings = options.DEFAULTS,
    scheduler: options.SchedulerOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all figures as JSON.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different report in DIR.")
    ] = False,
) -> None:
    """Compare methods and models on labelled clips.

    It writes a report with the tables and figures of the EMA-SAM paper. If it is stopped, the same command
    goes on from the clips that were finished.
    """
    if (ramp or seed) and not occlude:
        raise EmasamError("--ramp and --seed shape an induced occlusion, and need --occlude.")
    if predictions_only and (method or model or not predictions):
        raise EmasamError("--predictions-only needs --predictions, and takes no --method or --model.")

    from emasam.cli.console import ConsoleListener
    from emasam.evaluation import report, study

    models = model or []
    with ConsoleListener("Evaluating") as listener:
        evaluation = study.evaluate(
            clips,
            replace(settings, model=models[0]) if len(models) == 1 else settings,
            methods=() if predictions_only else method or None,
            models=models if len(models) > 1 else (),
            predictions=_by_name(predictions or []),
            label=label,
            prompt=prompt,
            occlusions=[Occlusion(kind, ramp, seed=seed) for kind in dict.fromkeys(occlude or ())],
            heat_frames=heat_map or None,
            out=out,
            overwrite=overwrite,
            scheduler=scheduler,
            listener=listener,
        )
    if as_json:
        typer.echo(json.dumps(evaluation.to_json()))
    else:
        typer.echo(f"{_table(evaluation)}\nThe report is {out / report.PAGE}.")
    if evaluation.skipped:
        raise EmasamError(f"The report lacks these clips: {', '.join(evaluation.skipped)}.")


def _by_name(predictions: list[str]) -> dict[str, Path]:
    folders: dict[str, Path] = {}
    for text in predictions:
        is_bare = "=" not in text or Path(text).is_dir()
        name, folder = (Path(text).resolve().name, text) if is_bare else text.split("=", 1)
        if name in folders:
            raise EmasamError(
                f"Two folders of predictions are called {name}. Name each, as in NAME={folder}."
            )
        folders[name] = Path(folder).expanduser()  # a shell leaves ~ alone after =
    return folders


def _table(evaluation: "Evaluation") -> str:
    from emasam.evaluation.summary import METRICS

    first, show = next(iter(evaluation.summaries)), METRICS["dice"].difference_text
    rows = [["Method", *(METRICS[name].label for name in _PRINTED)]]
    rows += [[method, *map(summary.text, _PRINTED)] for method, summary in evaluation.summaries.items()]
    width = max(len(title) for title, *_ in rows)
    lines = [title.ljust(width) + "".join(f"{cell:>13}" for cell in cells) for title, *cells in rows]
    for method, figures in evaluation.differences.items():
        if dice := figures.get("dice"):
            spread = " (95%: {} to {})".format(*map(show, dice.interval)) if dice.interval else ""
            lines.append(f"Dice, {method} less {first}: {show(dice.value)}{spread}")
    return "\n".join(lines)
