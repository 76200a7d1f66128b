"""Write a result in the formats that other programs read."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.files import why_unwritable
from emasam.core.listener import LOG, Listener
from emasam.core.video import Video
from emasam.exporting.frame_tables import write_frames
from emasam.io.writers.export_folder import MANIFEST, ExportFolder
from emasam.store.result import Result

_STAGING = ".partial-export"


@dataclass(frozen=True)
class Format:
    description: str
    name: str
    """The file or folder that it makes."""
    writer: str
    """Module and function in this package, imported on use."""

    def write(self, result: Result, video: Video, folder: Path, listener: Listener) -> None:
        module, function = self.writer.rsplit(".", 1)
        write: Callable[..., None] = getattr(import_module(f"emasam.{module}"), function)
        write(result, video, folder / self.name, listener)


FORMATS = {
    "png": Format("PNG masks", "masks", "io.writers.label_maps.write_pngs"),
    "nrrd": Format("NRRD label volume", "labels.nrrd", "io.writers.label_maps.write_nrrd_volume"),
    "nifti": Format("NIfTI label volume", "labels.nii.gz", "io.writers.label_maps.write_nifti_volume"),
    "slicer": Format(
        "Slicer segmentation sequence", "segmentation.seq.mrb", "io.writers.slicer_sequence.write_sequence"
    ),
    "dicom-seg": Format("DICOM segmentation", "segmentation.dcm", "io.writers.dicom_seg.write_dicom_seg"),
    "csv": Format("CSV measurements", "measurements.csv", "exporting.frame_tables.write_measurements"),
    "mp4": Format("Overlay video", "exporting.overlay.mp4", "exporting.overlay.write_overlay"),
}
FRAMES_TABLE = "frames.csv"


def format_names(formats: Iterable[str]) -> list[str]:
    """Each once, as in `FORMATS`."""
    names = list(dict.fromkeys(name.strip().lower() for name in formats if name.strip()))
    if unknown := [name for name in names if name not in FORMATS]:
        raise EmasamError(f"There is no export format {unknown[0]!r}. Choose from {', '.join(FORMATS)}.")
    return names


def check_export(video: Video, folder: Path | str, formats: Iterable[str]) -> list[str]:
    """Refuse now, before any tracking, what `export` would refuse. Gives the formats' plain names."""
    names = format_names(formats)
    exports = ExportFolder(Path(folder))
    for name in names:
        target = Path(folder) / FORMATS[name].name
        exports.check_replaceable(name, target.glob("[0-9]*.png") if target.is_dir() else [target])
    if "dicom-seg" in names:
        from emasam.io.writers.dicom_seg import check_source

        check_source(video)
    return names


def export(
    result: Result, video: Video, folder: Path | str, formats: Iterable[str] = (), listener: Listener = LOG
) -> list[Path]:
    """Write frames.csv and `formats`, and give their paths.

    No format reaches `folder` until all are whole. Exports of another result are then removed, so that the
    folder describes one result. Files that we did not write, or that have changed since, are never touched.
    """
    folder = Path(folder)
    names = check_export(video, folder, formats)
    if names and not result.tracked_frames():
        raise EmasamError("Nothing has been tracked yet, so there is nothing to export.")
    staged = {name: folder / _STAGING / name for name in names}
    shutil.rmtree(folder / _STAGING, ignore_errors=True)  # left by a killed run
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, staging in staged.items():
            staging.mkdir(parents=True)
            FORMATS[name].write(result, video, staging, listener)
        write_frames(result, video, folder / FRAMES_TABLE)
        if staged or (folder / MANIFEST).exists():
            for name in ExportFolder(folder).publish(staged, _digest(result)):
                listener.notice(f"The {name} export in {folder} showed an earlier result, and was removed.")
    except OSError as error:
        raise EmasamError(f"The export to {folder} failed: {why_unwritable(error)}") from error
    finally:
        shutil.rmtree(folder / _STAGING, ignore_errors=True)
    return [folder / FRAMES_TABLE, *(folder / FORMATS[name].name for name in names)]


def _digest(result: Result) -> str:
    digest = hashlib.sha256(json.dumps(result.job.to_json()).encode())
    for label in result.job.lesions:
        for outline in result.outlines(label):
            digest.update(repr((outline.frame, outline.state, outline.mask.box)).encode())
            digest.update(outline.mask.pixels.tobytes())
    return digest.hexdigest()
