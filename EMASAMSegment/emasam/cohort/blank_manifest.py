"""A manifest for a folder of clips, with pictures to read each clip's box from."""

import os
from collections.abc import Sequence
from pathlib import Path

from PIL import Image

from emasam.cohort.listing import list_all
from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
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
    entries, rows = list_all(clips, listener), []
    tiles: list[Sequence[Image.Image]] = []
    for done, entry in enumerate(entries, start=1):
        try:
            if entry.video is None:
                raise EmasamError(entry.problem)
            with open_video(entry.video, listener=listener) as video:
                # The lesion is seldom in view on the very first or last frame.
                frames = {
                    len(video) * (2 * n + 1) // (2 * _FRAMES_OF_EACH_CLIP)
                    for n in range(_FRAMES_OF_EACH_CLIP)
                }
                tiles.append(sheets.tiles(video, None, sorted(frames), name=entry.name))
        except EmasamError as error:
            listener.notice(f"{entry.name} is left out. {error}")
        else:
            paths = {"video": entry.video, "prompts": entry.prompts}
            cells = {name: _way(path, out) for name, path in paths.items() if isinstance(path, Path)}
            rows.append(cells | {"name": entry.name, "patient": entry.patient})
        listener.progress(done, len(entries))
    if not rows:
        raise EmasamError(f"None of the clips in {clips} can be read.")
    sheets.save_picture(sheets.sheet(tiles), picture)
    write_csv(out, _COLUMNS, ([row.get(column) for column in _COLUMNS] for row in rows))
    return picture


def _way(path: Path, manifest: Path) -> str:
    folder = manifest.parent.resolve()
    if path.resolve().anchor != folder.anchor:
        return path.resolve().as_posix()
    # With the dot, no path starts like a spreadsheet's formula.
    return "./" + Path(os.path.relpath(path.parent.resolve(), folder), path.name).as_posix()
