"""`emasam accept`, `remove`, `undo` and `redo`"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from emasam.cli import options
from emasam.core.errors import EmasamError
from emasam.core.files import reading

if TYPE_CHECKING:
    from emasam.editing.editor import Editor

ResultArgument = Annotated[Path, typer.Argument(help="A result's folder.")]
StepsOption = Annotated[int, typer.Option(min=1, metavar="N", help="How many changes.")]


def accept(
    results: Annotated[list[Path], typer.Argument(help="Folders of results, or a cohort's folder.")],
    frames: options.FramesOption = None,
    lesion: Annotated[str | None, typer.Option(metavar="LABEL|NAME", help="Accept only this lesion.")] = None,
    take_back: Annotated[bool, typer.Option("--take-back", help="Withdraw the acceptance.")] = False,
) -> None:
    """Record that you have checked outlines.

    No setting, weights or later run changes an accepted outline, and training sets take these by default.
    """
    from emasam.cohort.worklist import result_folders
    from emasam.core.lesion_choice import choose_lesion

    title = "Un-accept" if take_back else "Accept"
    for folder in (folder for given in results for folder in result_folders(given)):
        with _editing(folder) as editor, reading(folder), editor.step(title):
            job = editor.result.job
            wanted = None if frames is None else options.frame_range(frames, job.video.frames)
            labels = list(job.lesions) if lesion is None else [choose_lesion(job.lesions, lesion)]
            if take_back:
                count = sum(editor.unaccept(label, wanted) for label in labels)
            else:  # no sheet or video shows an outline that is out of date, so nobody has checked it
                count = sum(editor.accept(label, wanted, only_up_to_date=True) for label in labels)
            left = sum(len(editor.result.out_of_date(label, wanted)) for label in labels)
        typer.echo(f"{folder}: {count} outlines are {'no longer' if take_back else 'newly'} accepted.")
        if left:
            typer.echo(f"{left} are out of date, and not accepted. emasam track brings them up to date.")


def remove(
    result: ResultArgument,
    frames: Annotated[
        str | None, typer.Option(metavar="F|A:B", help="Remove the prompts on these frames.")
    ] = None,
    lesion: Annotated[
        str | None,
        typer.Option(metavar="LABEL|NAME", help="The lesion. Without --frames, all of it is removed."),
    ] = None,
) -> None:
    """Remove prompts, or a lesion, from a result.

    Afterwards, run track without a prompt to bring the outlines up to date.
    """
    if frames is None and lesion is None:
        raise EmasamError("Say what to remove, with --frames or --lesion.")

    from emasam.cli.describing import describe_result
    from emasam.core.lesion_choice import choose_lesion

    with _editing(result) as editor:
        job = editor.result.job
        label = choose_lesion(job.lesions, lesion)
        if frames is None:
            editor.remove_lesion(label)
        else:
            editor.remove_prompts(label, options.frame_range(frames, job.video.frames))
        if editor.result.job == job:
            raise EmasamError(f"{job.lesions[label].name} has no prompt on {frames}.")
        typer.echo(describe_result(editor.result))


def undo(result: ResultArgument, steps: StepsOption = 1) -> None:
    """Take back the last change to a result.

    The tracking that the change caused is taken back with it.
    """
    _step_through(result, steps, is_undo=True)


def redo(result: ResultArgument, steps: StepsOption = 1) -> None:
    """Repeat the change that was last taken back."""
    _step_through(result, steps, is_undo=False)


def _step_through(folder: Path, steps: int, is_undo: bool) -> None:
    from emasam.cli.describing import describe_result

    verb, titles = "undo" if is_undo else "redo", list[str]()
    with _editing(folder) as editor:
        for _ in range(steps):
            if (title := editor.undo_title if is_undo else editor.redo_title) is None:
                raise EmasamError(
                    f"{folder} has {f'only {len(titles)} steps' if titles else 'nothing'} to {verb}."
                )
            (editor.undo if is_undo else editor.redo)()
            titles.append(title)
        typer.echo(f"{verb.capitalize()}ne: {', '.join(titles)}.\n{describe_result(editor.result)}")


@contextmanager
def _editing(path: Path) -> Iterator["Editor"]:
    """Nothing is kept of an edit that fails. The folder's table of frames follows one that does not."""
    from emasam.cli.console import ConsoleListener
    from emasam.editing.editor import Editor
    from emasam.exporting.exports import follow_result
    from emasam.store.lock import alone_in
    from emasam.store.result import FILE_NAME, Result, abandoned_on_error

    folder = path if path.is_dir() else path.parent
    Result.open(path).close()  # the lock would make a folder that was mistyped
    with alone_in(folder), abandoned_on_error(Result.open(path)) as result, ConsoleListener() as listener:
        yield Editor(result)
        result.commit()
        if result.path == folder / FILE_NAME:
            try:
                follow_result(result, folder, listener)
            except EmasamError as error:  # as a failure, it would have the user repeat the edit
                listener.notice(f"The change is made, but the exports were not renewed. {error}")
        result.close()
