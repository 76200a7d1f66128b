"""A result as rows, which `frames.csv` and `hidden.csv` hold and pandas takes as they are."""

import math
from collections.abc import Iterator
from typing import Any, Protocol

from emasam.core.job import Job
from emasam.core.outlines import FrameStatus, Outline, State
from emasam.core.stretches import stretches

Row = dict[str, Any]

OUT_OF_DATE = "out of date"
IDENTITY = ("frame", "seconds", "label", "name", "state")
PROVENANCE = ("source_frame", "source_seconds", "author")
_SIZES = ("area_px", "x0", "y0", "x1", "y1", "area_mm2")
FRAME_COLUMNS = (*IDENTITY, "confidence", "prompted", *_SIZES, *PROVENANCE, "expected_margin_px")
HIDDEN_COLUMNS = (
    *("label", "name", "start_frame", "end_frame", "start_seconds", "end_seconds", "seconds"),
    *("source_start_frame", "source_end_frame"),
)


class ReadableResult(Protocol):
    """What is read of a `Result`, which offers these tables itself."""

    @property
    def job(self) -> Job: ...

    def outlines(self, label: int) -> Iterator[Outline]: ...

    def statuses(self, label: int) -> list[FrameStatus]: ...

    def out_of_date(self, label: int) -> set[int]: ...


def frame_rows(result: ReadableResult) -> Iterator[tuple[Row, Outline | None]]:
    """A row for each lesion and tracked frame, with its outline if that has a size: seen and up to date."""
    info = result.job.video
    for label, lesion in result.job.lesions.items():
        out_of_date = result.out_of_date(label)
        for outline in result.outlines(label):
            frame, mask, is_current = outline.frame, outline.mask, outline.frame not in out_of_date
            row: Row = dict.fromkeys(FRAME_COLUMNS) | {
                "frame": frame,
                "seconds": info.seconds(frame),
                "label": label,
                "name": lesion.name,
                "state": str(outline.state) if is_current else OUT_OF_DATE,
                "confidence": outline.confidence if is_current else None,
                "prompted": outline.prompted,
                "source_frame": info.source_frame(frame),
                "source_seconds": info.source_seconds(frame),
                "author": str(outline.author),
                "expected_margin_px": outline.expected_margin if is_current and outline.expected else None,
            }
            if is_current and mask:
                spacing = info.spacing(frame, mask.box)
                row |= zip(
                    _SIZES, (mask.area, *mask.box, spacing and mask.area * math.prod(spacing)), strict=True
                )
            yield row, outline if is_current and mask else None


def hidden_rows(result: ReadableResult) -> Iterator[Row]:
    """A row for each stretch on which a lesion is hidden, in the recording's own time. Ends are exclusive."""
    info = result.job.video
    for label, lesion in result.job.lesions.items():
        statuses = result.statuses(label)
        for run in stretches(one.frame for one in statuses if one.up_to_date and one.state is State.HIDDEN):
            start, last = info.source_seconds(run.start), info.source_seconds(run[-1])
            # The clip's last frame lasts as long as frames do on average.
            end = info.source_seconds(run.stop) if run.stop < info.frames else None
            if end is None and last is not None and info.fps:
                end = last + 1 / info.fps
            seconds = None if start is None or end is None else end - start
            source = info.source_frame(run.start), info.source_frame(run[-1]) + 1
            values = label, lesion.name, run.start, run.stop, start, end, seconds, *source
            yield dict(zip(HIDDEN_COLUMNS, values, strict=True))
