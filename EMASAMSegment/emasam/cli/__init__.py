"""The `emasam` command. Each subcommand imports its heavy libraries only when it runs."""

import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from emasam import __version__
from emasam.cli.agreement import agreement
from emasam.cli.batch import batch
from emasam.cli.compare import compare
from emasam.cli.demo import demo
from emasam.cli.editing import accept, redo, remove, undo
from emasam.cli.evaluate import evaluate
from emasam.cli.export import export
from emasam.cli.find import find
from emasam.cli.finetune import finetune
from emasam.cli.info import info
from emasam.cli.manifest import manifest
from emasam.cli.measure import follow_up, measure
from emasam.cli.show import show
from emasam.cli.status import status
from emasam.cli.track import track
from emasam.cli.worker import worker
from emasam.core.errors import EmasamError

app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for command in (
    demo,
    info,
    show,
    find,
    track,
    manifest,
    batch,
    status,
    accept,
    remove,
    undo,
    redo,
    export,
    measure,
    follow_up,
    compare,
    agreement,
    evaluate,
    finetune,
    worker,
):
    app.command()(command)


@app.callback(invoke_without_command=True)
def _options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Outline a lesion on every frame of an ultrasound video. For research; not a medical device.

    To see it work, run emasam demo. For a command's options, run emasam COMMAND --help.
    """
    if version:
        typer.echo(__version__)
    elif context.invoked_subcommand is None:
        typer.echo(context.get_help())


def main() -> None:
    # Redirected on Windows, it has a code page that lacks most of the letters in names.
    if isinstance(sys.stdout, TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        sys.exit(app(standalone_mode=False))
    except (EmasamError, OSError) as error:
        _fail(str(error), 1)
    except typer.TyperException as error:
        _fail(error.format_message(), 2)


def _fail(message: str, exit_status: int) -> None:
    typer.echo(f"emasam: {' '.join(message.splitlines())}", err=True)
    sys.exit(exit_status)
