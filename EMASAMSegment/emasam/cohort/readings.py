"""One reader's work on a study: results, or masks from any other program."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from emasam.cohort.entries import Entry, legible, name_of
from emasam.cohort.listing import is_cohort, read_index
from emasam.core.errors import EmasamError
from emasam.core.files import (
    VOLUME_SUFFIXES,
    has_suffix,
    image_files,
    numbers_in_names,
    reading,
    visible_files,
)
from emasam.core.geometry import VideoInfo
from emasam.core.listener import Listener
from emasam.core.outlines import Author
from emasam.core.prompts import Prompt
from emasam.datasets.clips import parts_of
from emasam.datasets.listing import patient_of
from emasam.evaluation.comparison import packed
from emasam.imaging.calibration import with_given_spacing
from emasam.imaging.sizes import TrackedLesion
from emasam.io.readers.images import open_image, upright_size
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from emasam.store.result import FILE_NAME, Result

_MOST_FRAMES = 100_000  # larger numbers in names are times or dates


class Reading(NamedTuple):
    """One reader's outlines in one clip."""

    entry: Entry
    path: Path

    @property
    def is_result(self) -> bool:
        return (self.path / FILE_NAME).is_file() or self.path.suffix == Path(FILE_NAME).suffix


class Geometry(NamedTuple):
    """What it takes to read and measure a clip's masks."""

    info: VideoInfo
    frame_numbers: Sequence[int] | None = None


def find_readings(source: Path) -> dict[str, Reading]:
    """By the name that each clip's folder has in a cohort. If `source` is one clip's, that name is empty."""
    if not source.exists():
        raise EmasamError(f"{source}: there is no such file or folder.")
    if source.is_dir() and is_cohort(source):
        found = [Reading(entry, source / entry.folder) for entry in read_index(source)]
        found = [one for one in found if one.is_result]
    else:
        found = list(_readings_under(source, source))
    readings: dict[str, Reading] = {}
    for one in found:
        first = readings.setdefault(one.entry.name and one.entry.folder.casefold(), one)
        if first is not one:
            raise EmasamError(
                f"{first.path} and {one.path} are both the outlines of {one.entry.name}: keep one."
            )
    if not readings:
        raise EmasamError(f"{source} holds no results and no masks.")
    return readings


def lesions_of_result(result: Result) -> list[TrackedLesion]:
    """Without outlines that are out of date, and without lesions that then have none."""
    lesions = []
    for lesion in (TrackedLesion.of(result, label) for label in result.job.lesions):
        current = {frame: one for frame, one in lesion.outlines.items() if frame not in lesion.out_of_date}
        if any(one.area for one in current.values()):
            lesions.append(replace(lesion, outlines=current, out_of_date=frozenset()))
    return lesions


def lesion_of_masks(path: Path, geometry: Geometry, label: int | str | None) -> TrackedLesion:
    masks = open_reference(path, geometry.info, label, geometry.frame_numbers)
    return TrackedLesion("", geometry.info, {n: packed(n, mask, Author.PAINTED) for n, mask in masks.items()})


def geometry_of_masks(readings: Sequence[Reading], listener: Listener) -> Geometry:
    """That of their clip, if it is at hand, and else what the masks themselves say."""
    videos = [(one.entry.video, one.entry.spacing_mm) for one in readings if one.entry.video]
    videos += [(one.path, None) for one in readings if one.path.is_file()]
    if videos:
        entry = readings[0].entry
        frame = entry.prompts.frame if isinstance(entry.prompts, Prompt) else entry.start or 0
        with open_video(*videos[0], listener) as video:
            info = with_given_spacing(video, min(frame, len(video) - 1), listener)
            return Geometry(info, video.frame_numbers)
    files = [image_files(one.path) for one in readings]
    with reading(files[0][0]), open_image(files[0][0]) as image:
        width, height = upright_size(image)
    numbers = sorted({n for own in files for n in numbers_in_names(own) or range(len(own))})
    if numbers[-1] < _MOST_FRAMES:
        numbers = list(range(numbers[-1] + 1))
    return Geometry(VideoInfo(len(numbers), width, height), numbers)


def _readings_under(path: Path, root: Path) -> Iterator[Reading]:
    name = "" if path == root else legible(path.relative_to(root).as_posix())
    if path.is_file():
        yield _reading(name and name.removesuffix(path.name) + name_of(path).removesuffix(".seg"), path)
    elif (path / FILE_NAME).is_file():
        yield _reading(name, path)
    elif masks := parts_of(path, "masks"):
        yield from (_reading(name, each, next(iter(parts_of(path, "frames")), None)) for each in masks)
    elif image_files(path) and not any(inside.is_dir() for inside in _inside(path)):
        yield _reading(name, path)
    else:
        for inside in _inside(path):
            yield from _readings_under(inside, root)


def _inside(folder: Path) -> list[Path]:
    folders = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))
    return [*folders, *(file for file in visible_files(folder) if has_suffix(file, VOLUME_SUFFIXES))]


def _reading(name: str, path: Path, video: Path | None = None) -> Reading:
    return Reading(Entry(name, str(path), video, patient=patient_of(name) if "/" in name else ""), path)
