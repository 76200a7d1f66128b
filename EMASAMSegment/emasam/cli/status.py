"""`emasam status`"""

from pathlib import Path
from typing import Annotated

import typer


def status(
    folder: Annotated[Path, typer.Argument(help="A result's folder, or a cohort's.")],
) -> None:
    """Show how far a result or a study has come.

    For a result it lists the prompts and the doubtful frames. For a study it lists the doubtful clips first.
    """
    from rich.console import Console
    from rich.table import Table

    from emasam.cli.describing import describe_result
    from emasam.cohort.listing import is_cohort
    from emasam.cohort.worklist import Worklist
    from emasam.store.result import Result

    if not is_cohort(folder):
        with Result.open(folder) as result:
            typer.echo(describe_result(result, in_full=True))
        return
    table = Table("Clip", "Patient", "Status", "Doubtful", "Accepted", "Frames", "Note", box=None)
    for item in Worklist.open(folder).doubtful_first():
        note = item.problem or ("unreviewed: found without a prompt" if item.unreviewed else "")
        counts = (str(count) if item.frames else "" for count in (item.doubtful, item.accepted, item.frames))
        table.add_row(item.name, item.entry.patient, item.status, *counts, note)
    # Names are text, never markup, and are never cut short to fit.
    Console(markup=False, highlight=False, emoji=False, width=1000).print(table)
