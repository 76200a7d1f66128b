"""Two readers' agreement, as CSV tables and one self-contained HTML page."""

import json
import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from emasam.core.files import replacing
from emasam.evaluation.agreement import OVERLAP, SIZES, Agreement
from emasam.evaluation.agreement_statistics import Statistic
from emasam.evaluation.figures import to_png
from emasam.evaluation.pages import write_page
from emasam.io.tables import write_csv

PAGE = "agreement.html"
_STATISTICS = ("icc", "bias", "lower_limit", "upper_limit")


def write_agreement(agreement: Agreement, folder: Path) -> Path:
    """Write the files of `agreement` in `folder`, and give the page's path."""
    plot = bland_altman_plot(agreement) if agreement.sizes else None
    page = write_page(folder / PAGE, PAGE, agreement=agreement, overlap=OVERLAP, sizes=SIZES, plot=plot)
    write_csv(
        folder / "agreement-summary.csv",
        ["measure", "statistic", "value", "low_95", "high_95"],
        ((*names, one.value, *(one.interval or (None, None))) for *names, one in _statistics(agreement)),
    )
    write_csv(
        folder / "agreement-lesions.csv",
        ["clip", "patient", "lesion", "frames", "dice", "hd95", "distance_unit", "one_sided"],
        (
            (read.clip, read.patient, p.name, len(p.frames), p.dice, p.hd95, p.unit, p.one_sided)
            for read, p in ((read, read.pair) for read in agreement.lesions)
        ),
    )
    write_csv(
        folder / "agreement-sizes.csv",
        ["measure", "patient", "subject", *agreement.readers, "notes"],
        ((one.size, one.patient, one.subject, *one.values, one.notes) for one in agreement.size_pairs),
    )
    with replacing(folder / "agreement.json") as partial:
        partial.write_text(json.dumps(agreement.to_json(), indent=2))
    if plot:
        with replacing(folder / "agreement.png") as partial:
            partial.write_bytes(plot)
    return page


def bland_altman_plot(agreement: Agreement) -> bytes:
    """A PNG with a panel for each kind of size."""
    from matplotlib.figure import Figure

    columns = min(2, len(agreement.sizes))
    rows = math.ceil(len(agreement.sizes) / columns)
    figure = Figure((5 * columns, 3.1 * rows), dpi=120, layout="constrained")
    for place, (name, size) in enumerate(agreement.sizes.items(), start=1):
        panel, (first, second) = figure.add_subplot(rows, columns, place), np.transpose(size.pairs)
        panel.axhline(0, color="0.85", lw=1)
        for line, style in ((size.bias, "-"), (size.lower_limit, "--"), (size.upper_limit, "--")):
            if line.value is not None:
                panel.axhline(line.value, color="#d1362b", ls=style, lw=1)
        panel.plot((first + second) / 2, first - second, "o", color="#1f5fa8", ms=4)
        panel.set_title(SIZES[name], loc="left", fontsize=10)
        panel.set_xlabel("Mean of the two readers")
        panel.set_ylabel("{} − {}".format(*agreement.readers), parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    return to_png(figure)


def _statistics(agreement: Agreement) -> Iterator[tuple[str, str, Statistic]]:
    for name, statistic in agreement.overlap.items():
        yield f"{name}_{agreement.distance_unit}" if OVERLAP[name].is_length else name, "mean", statistic
    for name, size in agreement.sizes.items():
        yield name, "count", Statistic(len(size.pairs))
        yield from ((name, statistic, getattr(size, statistic)) for statistic in _STATISTICS)
