"""`emasam demo`"""

from pathlib import Path
from typing import Annotated

import typer

from emasam.cli import options
from emasam.core.settings import Settings


@options.with_settings(only=["method", "quality", "device"])
def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the result.")] = Path(
        "emasam-demo"
    ),
    settings: Settings = options.DEFAULTS,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace a different result in DIR.")
    ] = False,
) -> None:
    """Track a nodule through a simulated ablation.

    It writes a video of the outlines, and saves the clip and its true masks to try other commands on.
    """
    from emasam.cli.console import ConsoleListener
    from emasam.cli.demonstration import demo as run_demo
    from emasam.evaluation.summary import METRICS
    from emasam.exporting.exports import FORMATS

    with ConsoleListener() as listener:
        listener.notice(
            "Tracking a simulated thyroid ablation, in which bubbles hide the nodule for a while."
        )
        summary = run_demo(out, settings, overwrite=overwrite, listener=listener).summary
    dice, missed, false = (
        METRICS[name].text(getattr(summary, name)) for name in ("dice", "missed", "false_masks")
    )
    typer.echo(
        f"On {summary.visible_frames} simulated frames that show the nodule: Dice {dice}, missed {missed}.\n"
        f"On {summary.absent_frames} where bubbles hide it: false masks {false}.\n"
        f"Watch {out / FORMATS['mp4'].name}. Beside it are the result, a report, and the clip itself."
    )
