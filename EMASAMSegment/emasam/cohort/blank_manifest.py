"""A manifest for a folder of clips, with pictures to read each clip's box from."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from emasam.cohort.entries import Entry
from emasam.cohort.listing import list_all
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.pixels import middles
from emasam.core.threads import Threads
from emasam.exporting import sheets
from emasam.io.readers.opening import open_video
from emasam.io.tables import write_csv

_COLUMNS = ("name", "patient", "visit", "frame", "x0", "y0", "x1", "y1", "spacing_mm", "video", "prompts")
_FRAMES_OF_EACH_CLIP = 3


def write_manifest(clips: Path | str, out: Path | str, listener: Listener = LOG) -> Path:
    """List a folder's clips in a manifest, whose boxes are left to fill in. Gives the path of their pictures.

    Args:
        clips: The folder.
        out: The CSV file to write, which must be new. The pictures go beside it, as a PNG file.
        listener: Hears of progress, and of clips that cannot be read.
    """
    out = Path(out)
    picture = out.with_suffix(".png")
    if not Path(clips).is_dir():
        raise EmasamError(f"{clips}: there is no such folder.")
    if out.suffix.lower() != ".csv":
        raise EmasamError(f"{out}: a manifest's name must end in .csv.")
    if taken := next((path for path in (out, picture) if path.exists()), None):
        raise EmasamError(f"{taken} is there already. Choose another name.")
    threads = Threads(listener)
    found = threads.each(
        partial(_tiles, listener=threads), list_all(clips, listener), lambda entry: entry.name
    )
    if not (tiles := dict(found)):
        raise EmasamError(f"None of the clips in {clips} can be read.")
    sheets.save_picture(sheets.sheet(tiles.values()), picture)
    write_csv(out, _COLUMNS, (map(_cells(entry, out).get, _COLUMNS) for entry in tiles), for_editing=True)
    return picture


def _tiles(entry: Entry, listener: Listener) -> Sequence[Image.Image]:
    if entry.video is None:
        raise EmasamError(entry.problem)
    with open_video(entry.video, listener=listener) as video:
        # The lesion is seldom in view on the very first or last frame.
        return sheets.tiles(video, None, middles(len(video), _FRAMES_OF_EACH_CLIP), name=entry.name)


def _cells(entry: Entry, manifest: Path) -> dict[str, str]:
    paths = {"video": entry.video, "prompts": entry.prompts}
    ways = {name: _way(path, manifest) for name, path in paths.items() if isinstance(path, Path)}
    return ways | {"name": entry.name, "patient": entry.patient}


def _way(path: Path, manifest: Path) -> str:
    folder = manifest.parent.resolve()
    if path.resolve().anchor != folder.anchor:
        return path.resolve().as_posix()
    # With the dot, no path starts like a spreadsheet's formula.
    return "./" + Path(os.path.relpath(path.parent.resolve(), folder), path.name).as_posix()
