"""Track every clip of a study."""

from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from emasam.cohort.clip import CohortRequest, track_entry
from emasam.cohort.entries import SUMMARY, Entry
from emasam.cohort.listing import list_all, write_index
from emasam.cohort.summary import Cohort, check_replaceable, write_summary
from emasam.core.errors import EmasamError
from emasam.core.job import Run
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Picture, Settings
from emasam.exporting.exports import format_names
from emasam.exporting.follow_up_files import Examination, follow_up
from emasam.parallel.runner import choose_workers, quality_on, run_tasks
from emasam.parallel.tasks import Outcome, Task, portable
from emasam.store.result import FILE_NAME, Result

_DEFAULTS = Settings()


def batch(
    clips: Path | str,
    settings: Settings = _DEFAULTS,
    *,
    out: Path | str,
    export: Iterable[str] = (),
    soft: bool = False,
    overwrite: bool = False,
    find: bool = False,
    scheduler: str | None = None,
    listener: Listener = LOG,
) -> Cohort:
    """Track every clip of a study, each into a folder of its own, and write one summary table.

    Finished clips are skipped and unfinished ones resumed. Corrections and accepted outlines are kept.
    A clip that fails raises nothing, and is listed in `failed`.

    Args:
        clips: A manifest, or a folder of clips with their prompts files.
        settings: How to track.
        out: The folder for the results and the summary.
        export: Formats to write for each clip, as for `emasam.export`.
        soft: Keep each pixel's probability too.
        overwrite: Track a clip again if its result has other prompts or settings. Otherwise it fails.
        find: Give a clip without prompts the likeliest lesion that the model finds, marked as unreviewed.
        scheduler: The address of a Dask cluster to run on.
        listener: Hears of progress.
    """
    entries, out = list_all(clips, listener), Path(out).absolute()
    settings, formats = portable(settings), format_names(export)
    if not find and not any(e.prompts or e.problem or (out / e.folder / FILE_NAME).exists() for e in entries):
        raise EmasamError(
            f"No clip in {clips} has prompts. Give each a box or a prompts file, such as a.json for a.mp4, "
            "or let --find look for lesions."
        )
    check_replaceable(out / SUMMARY)
    write_index(out, clips, entries)
    earlier = _earlier_run(entries, out, settings)
    quality = settings.quality if earlier else quality_on(scheduler, settings, listener)
    request, numbers = (
        CohortRequest(settings, out, formats, soft, overwrite, find, quality, earlier),
        count(1),
    )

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
    ended = {name: outcome.value for name, outcome in outcomes.items() if outcome.error is None}
    cohort = Cohort(
        {name: tracked.lesions for name, tracked in ended.items() if tracked.lesions},
        {name: outcome.error for name, outcome in outcomes.items() if outcome.error is not None},
        out / SUMMARY,
        {name: tracked.how for name, tracked in ended.items() if not tracked.lesions},
    )
    write_summary(cohort, entries)
    if examinations := [
        Examination(out / entry.folder, entry.patient, entry.date or entry.visit, entry.nodule)
        for entry in entries
        if entry.patient and (entry.date or entry.visit)
    ]:
        follow_up(examinations, out)
    return cohort


def list_clips(clips: Path | str, listener: Listener = LOG) -> list[Entry]:
    """The clips of the manifest or folder `clips` that come with prompts. `listener` hears of the others."""
    entries = list_all(clips, listener)
    for entry in entries:
        if not (entry.prompts or entry.problem):
            listener.notice(f"{entry.place} has no prompts, and is passed over.")
    return [entry for entry in entries if entry.prompts or entry.problem]


def _earlier_run(entries: list[Entry], out: Path, settings: Settings) -> tuple[Run, Picture] | None:
    for entry in entries:
        with suppress(EmasamError), Result.open(out / entry.folder) as result:  # its own task will say why
            if runs := [run for run in result.serving_runs() if run.was_asked_for(settings)]:
                return runs[-1], result.job.picture
    return None


def _files(entry: Entry) -> list[Path]:
    return [path for path in (entry.video, entry.prompts) if isinstance(path, Path)]
