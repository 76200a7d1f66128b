"""`emasam evaluate`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emasam.cli import options
from emasam.cli.options import DEFAULTS
from emasam.core.errors import EmasamError
from emasam.core.settings import Method, Settings
from emasam.datasets.choices import Kind, Occlusion, PromptKind

if TYPE_CHECKING:
    from emasam.evaluation.findings import Evaluation

_PRINTED = ("dice", "iou", "false_masks", "missed", "max_dice", "spikes")


def evaluate(
    clips: Annotated[Path, typer.Argument(help="A folder of clips, each with frames/ and masks/.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the report.")],
    method: Annotated[list[Method] | None, typer.Option(help="May repeat. By default, all.")] = None,
    prompt: Annotated[
        PromptKind, typer.Option(help="Prompt with each clip's box, or with its mask on that frame.")
    ] = PromptKind.BOX,
    occlude: Annotated[
        list[Kind] | None, typer.Option(help="Induce this interruption in each clip. May repeat.")
    ] = None,
    ramp: Annotated[int, typer.Option(help="Frames over which it builds up and clears.")] = 0,
    seed: Annotated[int, typer.Option(help="Decides how it looks.")] = 0,
    heat_map: Annotated[
        list[int] | None,
        typer.Option(metavar="F", help="A frame for Grad-CAM++. May repeat. By default, four in each clip."),
    ] = None,
    alpha0: options.Alpha0Option = DEFAULTS.alpha0,
    gamma: options.GammaOption = DEFAULTS.gamma,
    threshold: options.ThresholdOption = DEFAULTS.threshold,
    quality: options.QualityOption = DEFAULTS.quality,
    model: options.ModelOption = DEFAULTS.model,
    size: options.SizeOption = DEFAULTS.size,
    device: options.DeviceOption = DEFAULTS.device,
    precision: options.PrecisionOption = DEFAULTS.precision,
    scheduler: options.SchedulerOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print all figures as JSON.")] = False,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different report in DIR.")
    ] = False,
) -> None:
    """Compare the methods on labelled clips, and write the paper's tables and figures."""
    settings = Settings(DEFAULTS.method, alpha0, gamma, threshold, quality, model, size, device, precision)
    if (ramp or seed) and not occlude:
        raise EmasamError("--ramp and --seed shape an induced occlusion, and need --occlude.")

    from emasam.cli.console import ConsoleListener
    from emasam.evaluation import report, study

    with ConsoleListener("Evaluating") as listener:
        evaluation = study.evaluate(
            clips,
            settings,
            methods=method or tuple(Method),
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


def _table(evaluation: "Evaluation") -> str:
    from emasam.evaluation.comparison import METRICS

    rows = [["Method", *(METRICS[name].label for name in _PRINTED)]]
    for method, summary in evaluation.summaries.items():
        rows.append([method, *(METRICS[name].text(getattr(summary, name)) for name in _PRINTED)])
    return "\n".join(f"{title:<15}" + "".join(f"{cell:>12}" for cell in cells) for title, *cells in rows)
