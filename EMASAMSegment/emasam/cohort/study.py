"""Track every clip of a study."""

from collections.abc import Iterable
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from emasam.cohort.clip import Request, track_entry
from emasam.cohort.entries import SUMMARY, Entry, check_distinct
from emasam.cohort.manifest import read_manifest
from emasam.cohort.saved_prompts import find_entries
from emasam.cohort.summary import Cohort, check_replaceable, write_summary
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Settings
from emasam.exporting.exports import format_names
from emasam.parallel.runner import choose_workers, run_tasks
from emasam.parallel.tasks import Outcome, Task, portable

_DEFAULTS = Settings()


def batch(
    clips: Path | str,
    settings: Settings = _DEFAULTS,
    *,
    out: Path | str,
    export: Iterable[str] = (),
    soft: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    listener: Listener = LOG,
) -> Cohort:
    """Track the clips of a manifest or of a folder of saved prompts, each into its own folder in `out`.

    Finished clips are skipped and unfinished ones resumed. A bad clip is listed in `failed`, and so is one
    whose folder holds a different result, unless `overwrite`. `scheduler` is the address of a Dask cluster.
    """
    entries, out = list_clips(clips, listener), Path(out).absolute()
    request = Request(portable(settings), out, format_names(export), soft, overwrite)
    check_replaceable(out / SUMMARY)
    out.mkdir(parents=True, exist_ok=True)
    numbers = count(1)

    def announce(name: str, outcome: Outcome) -> None:
        how = outcome.value.how if outcome.error is None else "failed"
        listener.notice(f"[{next(numbers)}/{len(entries)}] {name}: {how}")

    # A worker that sees this new name shares `out` with us, and has not merely a folder of the same name.
    with TemporaryDirectory(prefix=".shared-", dir=out) as token:
        tasks = {
            entry.name: Task(partial(track_entry, entry, request), (Path(token), *_files(entry)))
            for entry in entries
        }
        workers = choose_workers(scheduler, settings.device, len(tasks), listener)
        outcomes = run_tasks(tasks, workers, listener, on_outcome=announce)
    cohort = Cohort(
        {name: outcome.value.lesions for name, outcome in outcomes.items() if outcome.error is None},
        {name: outcome.error for name, outcome in outcomes.items() if outcome.error is not None},
        out / SUMMARY,
    )
    write_summary(cohort, entries)
    return cohort


def list_clips(clips: Path | str, listener: Listener = LOG) -> list[Entry]:
    """What `batch` would track. No video is opened."""
    source = Path(clips).absolute()
    entries = find_entries(source, listener) if source.is_dir() else read_manifest(source, listener)
    if not entries:
        hint = " Each needs a prompts file beside it, such as a.json for a.mp4." if source.is_dir() else ""
        raise EmasamError(f"{clips} holds no clips.{hint}")
    check_distinct(entries)
    return entries


def _files(entry: Entry) -> list[Path]:
    return [path for path in (entry.video, entry.prompts) if isinstance(path, Path)]
