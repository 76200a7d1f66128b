"""`emasam.measure`: a lesion's diameters and volume, from results alone."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.files import make_folder
from emasam.core.lesion_choice import choose_lesion
from emasam.exporting.solid_files import check_target, write_label_volume, write_mesh
from emasam.imaging.sizes import LesionSize, TrackedLesion, lesion_size
from emasam.store.result import Result

Wanted = int | str | None


def measure(
    result: Result | Path | str,
    second: Result | Path | str | None = None,
    *,
    lesion: Wanted = None,
    second_lesion: Wanted = None,
    planes: Sequence[range | tuple[int, int]] = (),
    sections: Sequence[int] = (),
    slice_spacing_mm: float | None = None,
    label_volume: Path | str | None = None,
    mesh: Path | str | None = None,
) -> LesionSize:
    """Measure a lesion in one sweep, or in two planes. The results are not changed.

    Where there is no volume, `volume_ml` is None and `why_no_volume` says what is missing.

    Args:
        result: A result, or its file or folder.
        second: The result of the same lesion in the other plane.
        lesion: Which of the result's lesions, by label or name, if it has several.
        second_lesion: Which of the second's, if it has several. By default the same as `lesion`.
        planes: Two ranges of frames, if the one clip shows both planes.
        sections: The frame to measure on in each plane, in place of the largest.
        slice_spacing_mm: The distance from each frame to the next, if they are evenly spaced parallel slices.
        label_volume: A .nrrd file to write a sweep's lesion to.
        mesh: An .stl file to write its surface to.
    """
    files = [(label_volume, ".nrrd", write_label_volume), (mesh, ".stl", write_mesh)]
    for path, suffix, _ in files:
        if path:
            check_target(Path(path), suffix)
    if sum(map(bool, (second, planes, slice_spacing_mm is not None))) > 1:
        raise EmasamError("Give only one of a second result, two ranges of frames and a slice spacing.")

    lesions = _lesions(result, second, lesion, second_lesion)
    if planes:
        if not all(isinstance(plane, range) or np.shape(plane) == (2,) for plane in planes):
            raise EmasamError("planes must be two ranges of frames, such as [(0, 40), (60, 100)].")
        ranges = tuple(plane if isinstance(plane, range) else range(*plane) for plane in planes)
        lesions[0] = replace(lesions[0], choices=replace(lesions[0].choices, planes=ranges))
    if slice_spacing_mm is not None:
        lesions[0] = replace(lesions[0], info=lesions[0].info.with_slice_spacing(slice_spacing_mm))
    size = lesion_size(*_on_sections(lesions, sections))

    for path, _, write in files:
        if path and size.solid is None:
            why = size.why_no_volume or "Two planes give a volume, but no shape."
            raise EmasamError(f"There is nothing to write to {path}. {why}")
        if path and size.solid:
            make_folder(Path(path).parent)
            write(size.solid, Path(path))
    return size


def _lesions(
    first: Result | Path | str, second: Result | Path | str | None, wanted: Wanted, second_wanted: Wanted
) -> list[TrackedLesion]:
    with _opened(first) as result:
        label = choose_lesion(result.job.lesions, wanted)
        if second is None:
            return [TrackedLesion.of(result, label)]
        with _opened(second) as other:
            if second_wanted is None and len(other.job.lesions) > 1:
                second_wanted = wanted
            other_label = choose_lesion(other.job.lesions, second_wanted, "with --second-lesion")
            is_same = other is result or (other.path and result.path and other.path.samefile(result.path))
            if is_same and label == other_label:
                raise EmasamError(
                    "The two planes are one and the same. For one clip with both, use --planes."
                )
            return [TrackedLesion.of(result, label), TrackedLesion.of(other, other_label)]


def _opened(source: Result | Path | str) -> AbstractContextManager[Result]:
    return nullcontext(source) if isinstance(source, Result) else Result.open(source)


def _on_sections(lesions: list[TrackedLesion], sections: Sequence[int]) -> list[TrackedLesion]:
    """With two clips, the first frame is the first's and the second the second's."""
    planes = max(len(lesions), len(lesions[0].choices.planes))
    if len(sections) > planes:
        raise EmasamError(f"Give at most one section for each plane, not {len(sections)} for {planes}.")
    for position, frame in enumerate(sections):
        index = position % len(lesions)
        lesion = lesions[index]
        if not (frame in lesion.outlines and lesion.outlines[frame].area):
            raise EmasamError(f"{lesion.name} has no outline on frame {frame}.")
        if len(lesions) == 1 and planes == 2 and lesion.choices.plane_of(frame) is None:
            raise EmasamError(f"Frame {frame} lies in neither plane.")
        lesions[index] = replace(lesion, choices=lesion.choices.with_section(frame))
    return lesions
