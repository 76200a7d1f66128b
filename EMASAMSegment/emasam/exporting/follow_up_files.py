"""A study's follow-up, from results on disk to a table and a plot."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields, replace
from functools import partial
from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import make_folder, replacing
from emasam.core.lesion_choice import choose_lesion
from emasam.core.prompts import new_lesion
from emasam.imaging.follow_up import FollowUpRow, NoduleClip, follow_up_rows, plot_times
from emasam.imaging.sizes import TrackedLesion
from emasam.io.tables import read_csv, write_csv
from emasam.store.result import Result

TABLE = "follow_up.csv"
PLOT = "follow_up.png"
_MOST_IN_LEGEND = 10  # as many as there are colours


@dataclass(frozen=True)
class Examination:
    """Whose clip a result is, and when it was taken."""

    result: Path | str
    """The result, or its folder."""
    patient: str
    """The same text for all of one patient's clips."""
    visit: str
    """The visit, written as in a manifest's `visit` column."""
    nodule: str = ""
    """Among several lesions, the name or label of one. If empty, each lesion counts, by its name."""


def follow_up(
    examinations: Path | str | Iterable[Examination], out: Path | str | None = None
) -> list[FollowUpRow]:
    """A row for each nodule and visit, with its diameters, volume and volume reduction ratio.

    Args:
        examinations: The study's results, or a CSV file with the columns result, patient, visit and nodule.
        out: A folder in which to write follow_up.csv and follow_up.png.
    """
    listed = _read_table(Path(examinations)) if isinstance(examinations, Path | str) else examinations
    # A result that is listed twice must not pass for two planes.
    distinct = dict.fromkeys(replace(one, result=Path(one.result).resolve()) for one in listed)
    rows = follow_up_rows(clip for examination in distinct for clip in _clips(examination))
    if out is not None:
        write_follow_up(rows, Path(out))
    return rows


def write_follow_up(rows: Sequence[FollowUpRow], folder: Path) -> None:
    columns = [field.name for field in fields(FollowUpRow)]
    table = folder / TABLE
    if table.exists() and ",".join(columns[:4]).encode() not in table.read_bytes()[:100]:
        raise EmasamError(f"{table} is not a table that emasam wrote. Move it, or choose another folder.")
    make_folder(folder)
    write_csv(table, columns, map(astuple, rows))
    _plot(rows, folder / PLOT)


def _read_table(path: Path) -> list[Examination]:
    header, rows = read_csv(path, ("result", "patient", "nodule", "visit", "date"))
    when = "date" if "date" in header and all(row.text("date") for row in rows) else "visit"
    if not rows:
        raise EmasamError(f"{path} lists no results.")
    examinations = []
    for row in rows:
        try:
            row.check_length()
            result = row.path("result", path.parent)
            if empty := [column for column in ("result", "patient", when) if not row.text(column)]:
                raise EmasamError(f"it needs a {empty[0].replace('visit', 'visit or date')}.")
        except EmasamError as error:
            raise EmasamError(f"{path} line {row.line}: {error}") from error
        examinations.append(Examination(result, row.text("patient"), row.text(when), row.text("nodule")))
    return examinations


def _clips(examination: Examination) -> Iterator[NoduleClip]:
    nodules = [examination.nodule]
    if not examination.nodule:
        try:
            with Result.open(examination.result) as result:
                nodules = [lesion.name for lesion in result.job.lesions.values()]
        except EmasamError:
            nodules = [new_lesion(1).name]  # its row will say what is wrong
    for nodule in nodules:
        lesion = partial(_lesion, examination.result, nodule)
        yield NoduleClip(str(examination.patient), nodule, str(examination.visit), lesion)


def _lesion(path: Path | str, nodule: str) -> TrackedLesion:
    with Result.open(path) as result:
        lesions = result.job.lesions
        return TrackedLesion.of(
            result, choose_lesion(lesions, nodule if len(lesions) > 1 else None, "as the nodule")
        )


def _plot(rows: Sequence[FollowUpRow], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((10, 4), dpi=150, layout="constrained")
    volumes, ratios = figure.subplots(1, 2, sharex=True)
    time_title, times = plot_times(rows)
    figures = np.array([(row.volume_ml, row.reduction_percent) for row in rows], float)
    nodules = dict.fromkeys((row.patient, row.nodule) for row in rows)
    for nodule in nodules:
        own = [(row.patient, row.nodule) == nodule for row in rows]
        for axes, values in zip((volumes, ratios), figures[own].T, strict=True):
            axes.plot(np.array(times)[own], values, "o-")
    for axes, title in ((volumes, "Volume (mL)"), (ratios, "Volume reduction ratio (%)")):
        axes.set(xlabel=time_title, ylabel=title)
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
    volumes.set_ylim(bottom=0)
    if 0 < len(nodules) <= _MOST_IN_LEGEND:
        legend = figure.legend(
            volumes.lines, map(", ".join, nodules), loc="outside right upper", frameon=False
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    with replacing(path) as partial_file:
        figure.savefig(partial_file, format="png")
