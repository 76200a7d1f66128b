"""A frame or a contact sheet, of a clip, a result or a cohort."""

from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from PIL import Image

from emasam.cohort.tracked_clips import holds_results, is_result, tracked_clips
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.threads import Threads
from emasam.exporting import sheets
from emasam.exporting.tracked_clip import TrackedClip
from emasam.io.readers.opening import GivenVideo, as_video
from emasam.store.result import Result

_FRAMES_OF_EACH_CLIP = 5
_COHORT_TILE_SIDE = 260


def show(
    source: GivenVideo | Result,
    video: GivenVideo | None = None,
    *,
    frames: int | Iterable[int] | None = None,
    out: Path | str | None = None,
    whole_screen: bool = False,
    listener: Listener = LOG,
) -> Image.Image:
    """A picture of numbered frames, with rulers in the clip's pixels. A notebook displays it.

    Args:
        source: A clip, a result, whose outlines are drawn, or a cohort's folder, which gives each clip a row.
        video: The result's clip. For a cohort whose clips have moved, their manifest or folder.
        frames: One frame, which is shown at full size, or several. By default they are spread over the clip.
        out: A file to save the picture as, such as sheet.png.
        whole_screen: Keep the text around the scan area, which may name the patient.
        listener: Hears of a cohort's clips that cannot be shown.
    """
    if out is not None:
        sheets.check_picture_name(Path(out))
    wanted = (
        None if frames is None else [int(frames)] if isinstance(frames, int | np.integer) else list(frames)
    )
    path = Path(source) if isinstance(source, Path | str) else None
    with ExitStack() as stack:
        if path and holds_results(path):
            rows = _cohort_rows(path, video, wanted, whole_screen, listener)
        elif isinstance(source, Result) or (isinstance(source, Path | str) and is_result(Path(source))):
            (clip,) = tracked_clips(source, video, listener)
            result = stack.enter_context(clip.open_result())
            rows = sheets.rows_of(stack.enter_context(clip.open_video(result)), result, wanted, whole_screen)
        elif video is not None:
            raise EmasamError(f"{path or 'The first argument'} is not a result, so it takes no --video.")
        else:
            opened = stack.enter_context(as_video(source, listener))
            rows = sheets.rows_of(opened, None, wanted, whole_screen)
    picture = sheets.sheet(rows)
    if out is not None:
        sheets.save_picture(picture, Path(out))
    return picture


def _cohort_rows(
    folder: Path, listing: GivenVideo | None, wanted: list[int] | None, whole_screen: bool, listener: Listener
) -> list[Sequence[Image.Image]]:
    def row(clip: TrackedClip) -> Sequence[Image.Image]:
        with clip.open_result() as result, clip.open_video(result) as video:
            frames = wanted or sheets.frames_to_show(video, result, _FRAMES_OF_EACH_CLIP)
            return sheets.tiles(video, result, frames, _COHORT_TILE_SIDE, whole_screen, clip.title)

    threads = Threads(listener)
    clips = tracked_clips(folder, listing, threads)
    if not (rows := [tiles for _, tiles in threads.each(row, clips, lambda clip: clip.title)]):
        raise EmasamError("None of the cohort's clips can be shown.")
    return rows
