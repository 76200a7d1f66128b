"""Pair two readers' work on a study clip by clip, and report how well they agree."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from emasam.cohort.entries import Entry, legible
from emasam.cohort.listing import list_all
from emasam.cohort.readings import (
    Geometry,
    Reading,
    find_readings,
    geometry_of_masks,
    lesion_of_masks,
    lesions_of_result,
)
from emasam.core.errors import EmasamError
from emasam.core.geometry import VideoInfo
from emasam.core.listener import LOG, Listener
from emasam.evaluation.agreement import Agreement, ReadLesion
from emasam.evaluation.reader_pairs import pair_lesions
from emasam.imaging.sizes import TrackedLesion
from emasam.store.clip_identity import are_of_one_clip
from emasam.store.result import Result


def agreement(
    first: Path | str,
    second: Path | str,
    *,
    clips: Path | str | None = None,
    label: int | str | None = None,
    spacing_mm: float | Sequence[float] | None = None,
    slice_spacing_mm: float | None = None,
    out: Path | str | None = None,
    listener: Listener = LOG,
) -> Agreement:
    """How well two readers' outlines of the same clips agree. Their order has no effect.

    Args:
        first: One reader's work: a cohort's results, a folder with each clip's masks, or one clip's.
        second: The other's.
        clips: The study's manifest or folder, for the patients and pixel sizes of clips that have no result.
        label: The lesion's, where masks have several.
        spacing_mm: A pixel's width, or its width and height, for clips that have no pixel size.
        slice_spacing_mm: The distance between frames, for clips that have no poses.
        out: A folder for the report.
        listener: Hears of progress, and of what is left out.
    """
    sources = sorted(Path(source).resolve() for source in (first, second))
    if sources[0] == sources[1]:
        raise EmasamError(f"{first} is given twice. Give each reader's own work.")
    names, readings = _reader_names(*sources), [find_readings(source) for source in sources]
    listed = {entry.folder.casefold(): entry for entry in list_all(clips, listener)} if clips else {}
    pairing = _Pairing(names, label, spacing_mm, slice_spacing_mm, listener)
    keys = sorted(readings[0].keys() | readings[1].keys())
    if not readings[0].keys() & readings[1].keys():
        examples = (next(iter(own.values())).entry.name or "one clip" for own in readings)
        raise EmasamError(
            "The readers have no clip of the same name: one has {}, and one {}.".format(*examples)
        )
    lesions, skipped = list[ReadLesion](), dict[str, str]()
    for done, key in enumerate(keys, start=1):
        found = {reader: own[key] for reader, own in zip(names, readings, strict=True) if key in own}
        paired, left_out = pairing.of_clip(found, listed.get(key))
        lesions += paired
        skipped |= left_out
        listener.progress(done, len(keys))
    if not lesions:
        raise EmasamError("No lesion can be compared. {}: {}".format(*next(iter(skipped.items()))))
    for name, cause in skipped.items():
        listener.notice(f"{name} is left out. {cause}")
    result = Agreement(names, lesions, skipped)
    if out is not None:
        from emasam.evaluation.agreement_report import write_agreement

        write_agreement(result, Path(out))
    return result


@dataclass(frozen=True)
class _Pairing:
    readers: tuple[str, str]
    label: int | str | None
    spacing_mm: float | Sequence[float] | None
    slice_spacing_mm: float | None
    listener: Listener

    def of_clip(
        self, found: Mapping[str, Reading], listed: Entry | None
    ) -> tuple[list[ReadLesion], dict[str, str]]:
        """The lesions that both readers have in one clip, and why anything is left out."""
        results_first = sorted(found.values(), key=lambda one: not one.is_result)
        entry = _best_known([listed, *(one.entry for one in results_first)])
        if len(found) == 1:
            return [], {entry.name: f"Only {next(iter(found))} has outlined it."}
        try:
            pairs, unpaired = pair_lesions(
                *self._lesions([one._replace(entry=entry) for one in found.values()])
            )
        except EmasamError as error:
            return [], {entry.name: str(error)}
        patient, visit = entry.patient or entry.name, entry.date or entry.visit
        return [ReadLesion(entry.name, patient, pair, entry.nodule, visit) for pair in pairs], {
            f"{entry.name}, {reader}'s {lesion.name or 'mask'}": "The other reader has no lesion there."
            for reader, own in zip(self.readers, unpaired, strict=True)
            for lesion in own
        }

    def _lesions(self, readings: Sequence[Reading]) -> list[list[TrackedLesion]]:
        """Each reader's, in the clip of these two `readings`."""
        with ExitStack() as stack:
            results = {
                one.path: stack.enter_context(Result.open(one.path)) for one in readings if one.is_result
            }
            if len(results) == 2 and not are_of_one_clip(*results.values()):
                raise EmasamError(
                    "The two results were made from different clips, or different parts of one."
                )
            geometries = (Geometry(result.job.video) for result in results.values())
            geometry = next(geometries, None) or geometry_of_masks(readings, self.listener)
            found = [
                lesions_of_result(results[one.path])
                if one.is_result
                else [lesion_of_masks(one.path, geometry, self.label)]
                for one in readings
            ]
            for reader, one, own in zip(self.readers, readings, found, strict=True):
                if not own:
                    raise EmasamError(f"{reader} has no outline in it that is up to date.")
                if one.is_result and any(map(results[one.path].out_of_date, results[one.path].job.lesions)):
                    self.listener.notice(f"{one.entry.name}: {reader}'s out-of-date outlines are left out.")
        infos = [own[0].info for own in found]
        return [
            [replace(lesion, info=self._measurable(lesion.info, infos)) for lesion in own] for own in found
        ]

    def _measurable(self, info: VideoInfo, both: Sequence[VideoInfo]) -> VideoInfo:
        if self.spacing_mm is not None and not any(one.is_calibrated for one in both):
            info = info.calibrated(self.spacing_mm)
        if self.slice_spacing_mm is not None and not any(one.is_sweep for one in both):
            info = info.with_slice_spacing(self.slice_spacing_mm)
        return info


def _best_known(entries: Sequence[Entry | None]) -> Entry:
    """The first of `entries`, with its gaps filled from the others."""
    known = [entry for entry in entries if entry]
    fields = ("name", "video", "spacing_mm", "patient", "nodule", "visit", "date")
    filled: dict[str, Any] = {"name": "The clip"}
    filled |= {name: value for name in fields for entry in known[::-1] if (value := getattr(entry, name))}
    return replace(known[0], **filled)


def _reader_names(one: Path, other: Path) -> tuple[str, str]:
    """The first step in which their paths differ, as in reader-a/results and reader-b/results."""
    steps = next((pair for pair in zip(one.parts, other.parts, strict=False) if pair[0] != pair[1]), None)
    first, second = map(legible, steps or (one.name, other.name))
    return (first, second) if first != second else ("first reader", "second reader")
