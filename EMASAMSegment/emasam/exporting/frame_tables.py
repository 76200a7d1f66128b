"""The tables with one row for each lesion and tracked frame."""

from collections.abc import Iterator
from pathlib import Path

from emasam.core.listener import Listener
from emasam.core.outlines import Outline
from emasam.core.video import Video
from emasam.io.tables import write_csv
from emasam.store.result import Result

_SHARED_COLUMNS = ("frame", "seconds", "label", "name", "state")


def write_frames(result: Result, video: Video, path: Path) -> None:
    spacing = result.job.video.spacing_mm
    columns = (*_SHARED_COLUMNS, "confidence", "prompted", "area_px", "x0", "y0", "x1", "y1", "area_mm2")
    rows = (
        (
            *shared,
            outline.confidence,
            outline.prompted,
            outline.mask.area,
            *(outline.mask.box if outline.mask else [None] * 4),
            spacing and outline.mask.area * spacing[0] * spacing[1],
        )
        for shared, outline in _rows(result, video)
    )
    write_csv(path, columns, rows)


def write_measurements(result: Result, video: Video, path: Path, listener: Listener) -> None:
    from emasam.imaging.measurements import measure, unit_of

    spacing = result.job.video.spacing_mm
    unit = unit_of(spacing)
    area = "area_mm2" if spacing else "area_px"
    rows = (
        (*shared, size.area, size.longest, size.across, size.height_over_width)
        for shared, outline in _rows(result, video)
        for size in [measure(outline.mask, spacing)]
    )
    write_csv(path, (*_SHARED_COLUMNS, area, f"longest_{unit}", f"across_{unit}", "height_over_width"), rows)


def _rows(result: Result, video: Video) -> Iterator[tuple[tuple[object, ...], Outline]]:
    for label, lesion in result.job.lesions.items():
        for outline in result.outlines(label):
            yield (outline.frame, video.seconds(outline.frame), label, lesion.name, outline.state), outline
