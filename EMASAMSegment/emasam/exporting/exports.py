"""Write one result in the formats that other programs read."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.video import Video
from emasam.exporting import frame_tables
from emasam.io.readers.opening import GivenVideo, as_video
from emasam.io.writers import label_maps, slicer_sequence
from emasam.io.writers.current_outlines import CurrentOutlines
from emasam.io.writers.export_folder import MANIFEST, ExportFolder
from emasam.store.clip_identity import are_of_one_clip, check_clip
from emasam.store.result import FILE_NAME, Result

FRAMES_TABLE = "frames.csv"


@dataclass(frozen=True)
class Format:
    """It has one of the two writers."""

    description: str
    name: str
    """The file or folder that it makes."""
    write: Callable[[CurrentOutlines, Path, Listener], None] | None = None
    write_with_video: Callable[[CurrentOutlines, Video, Path, Listener], None] | None = None
    """For a format that needs the clip's pictures, header or place in space."""
    why_not: Callable[[Video], str | None] = lambda _: None
    """Why it does not apply to a clip."""


def _on_demand(function: str) -> Callable[..., Any]:
    """Its module takes half a second to import, for which `status` and every edit would wait."""

    def call(*arguments: Any) -> Any:
        return resolve_name(function)(*arguments)

    return call


FORMATS = {
    "png": Format("PNG masks", "masks", label_maps.write_pngs),
    "nrrd": Format("NRRD label volume", "labels.nrrd", write_with_video=label_maps.write_nrrd_volume),
    "nifti": Format("NIfTI label volume", "labels.nii.gz", write_with_video=label_maps.write_nifti_volume),
    "slicer": Format(
        "Slicer sequence", "segmentation.seq.mrb", write_with_video=slicer_sequence.write_sequence
    ),
    "dicom-seg": Format(
        "DICOM segmentation",
        "segmentation.dcm",
        write_with_video=_on_demand("emasam.io.writers.dicom_seg:write_dicom_seg"),
        why_not=_on_demand("emasam.io.writers.dicom_seg:why_no_segmentation"),
    ),
    "csv": Format("CSV measurements", "measurements.csv", frame_tables.write_measurements),
    "mp4": Format(
        "Overlay video", "overlay.mp4", write_with_video=_on_demand("emasam.exporting.overlay:write_video")
    ),
    "expected": Format("Expected outlines", "expected", label_maps.write_expected_pngs),
    "hidden": Format("List of hidden stretches", "hidden.csv", frame_tables.write_hidden),
}


def format_names(formats: Iterable[str] | str, choices: Iterable[str] = FORMATS) -> list[str]:
    """Each of `formats` once, as `choices` spells it. Commas may part several."""
    listed = (formats if isinstance(formats, str) else ",".join(formats)).split(",")
    names = list(dict.fromkeys(name.strip().lower() for name in listed if name.strip()))
    if unknown := [name for name in names if name not in choices]:
        raise EmasamError(f"There is no export format {unknown[0]!r}. Choose from {', '.join(choices)}.")
    return names


def formats_for(video: Video, formats: Iterable[str] | str, listener: Listener = LOG) -> list[str]:
    """Those of `formats` that apply to `video`. `listener` hears why the others do not."""
    reasons = {name: FORMATS[name].why_not(video) for name in format_names(formats)}
    for name, reason in reasons.items():
        if reason:
            listener.notice(f"{reason} The {name} export is left out.")
    return [name for name, reason in reasons.items() if not reason]


def check_export(
    video: Video | None, folder: Path | str, formats: Iterable[str] | str, listener: Listener = LOG
) -> list[str]:
    """Refuse now, before any tracking, what `export` would refuse. Gives the formats that it would write."""
    names, folder = format_names(formats), Path(folder)
    if video is None:
        if needy := [name for name in names if FORMATS[name].write_with_video]:
            raise EmasamError(f"The {needy[0]} export needs the clip itself. Give it with --video.")
    else:
        reasons = [FORMATS[name].why_not(video) for name in names]
        if reasons and all(reasons):
            raise EmasamError(reasons[0])
        names = formats_for(video, names, listener)
    exports, table = ExportFolder(folder), folder / FRAMES_TABLE
    for name in names:
        target = folder / FORMATS[name].name
        exports.check_replaceable(name, target.glob("[0-9]*.png") if target.is_dir() else [target])
    if table.is_file() and not (frame_tables.is_frames_table(table) or (folder / FILE_NAME).exists()):
        exports.check_replaceable(FRAMES_TABLE, [table])
    return names


def export(
    result: Result | Path | str,
    video: GivenVideo | None,
    folder: Path | str,
    formats: Iterable[str] | str = (),
    listener: Listener = LOG,
) -> list[Path]:
    """Write frames.csv and `formats` to `folder`, and give their paths.

    No format reaches `folder` until all are whole. Exports of another result are then removed, so that the
    folder describes one result. Files that we did not write, or that have changed since, are never touched.

    Args:
        result: A result, or its folder.
        video: Its clip, as a path or as frames. Any other is refused. PNG masks and tables need none.
        folder: Where the files go.
        formats: Any of png, nrrd, nifti, slicer, dicom-seg, csv, mp4, expected and hidden.
        listener: Hears of progress, and of a format that is left out because it does not apply to this clip.
    """
    with ExitStack() as stack:
        if not isinstance(result, Result):
            result = stack.enter_context(Result.load(result))
        clip = None if video is None else stack.enter_context(as_video(video, listener))
        if clip is not None:
            check_clip(result, clip)
        check_folder(result, Path(folder))
        return write_exports(result, clip, Path(folder), formats, listener)


def check_folder(result: Result, folder: Path) -> None:
    """Refuse a `folder` where exports of `result` would pass for those of another clip."""
    if (file := folder / FILE_NAME).is_file() and not (result.path and file.samefile(result.path)):
        with Result.open(file) as other:
            if not are_of_one_clip(result, other):
                raise EmasamError(f"{folder} holds the result of another clip. Export to another folder.")


def write_exports(
    result: Result, video: Video | None, folder: Path, formats: Iterable[str] | str, listener: Listener
) -> list[Path]:
    """As `export`, for a caller that knows `video` to be the clip of `result`."""
    names, current = check_export(video, folder, formats, listener), CurrentOutlines(result)
    if names and not current.frames():
        cause = "Every outline is out of date" if current.left_out else "Nothing has been tracked yet"
        raise EmasamError(f"{cause}, so there is nothing to export.")
    if names and current.left_out:
        listener.notice(f"Left out as out of date: {current.left_out} of the outlines. Track to renew them.")
    exports = ExportFolder(folder)
    with exports.staging() as staging:
        for name in names:
            (staging / name).mkdir()
            kind, path = FORMATS[name], staging / name / FORMATS[name].name
            if kind.write:
                kind.write(current, path, listener)
            elif kind.write_with_video and video is not None:
                kind.write_with_video(current, video, path, listener)
        frame_tables.write_frames(result, folder / FRAMES_TABLE)
        if names or (folder / MANIFEST).exists():
            outlines, content = result.export_digests()
            # Of the formats, only the measurements say whether an outline is accepted.
            still_right = FORMATS.keys() - {"csv"} if exports.result.startswith(outlines) else ()
            staged = {name: staging / name for name in names}
            for name in exports.publish(staged, f"{outlines} {content}", still_right):
                listener.notice(f"The {name} export in {folder} showed an earlier result, and was removed.")
    return [folder / FRAMES_TABLE, *(folder / FORMATS[name].name for name in names)]


def follow_result(result: Result, folder: Path, listener: Listener = LOG) -> None:
    """After an edit, renew frames.csv in `folder`, and remove the exports that no longer show `result`."""
    if (folder / FRAMES_TABLE).exists() or (folder / MANIFEST).exists():
        write_exports(result, None, folder, (), listener)
