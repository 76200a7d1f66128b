"""Write a result in the formats that other programs read."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from emasam.errors import EmasamError
from emasam.io.files import reading, replacing
from emasam.io.result import Result
from emasam.io.video import Video
from emasam.listener import LOG, Listener

MANIFEST = "exports.json"
_STAGING = ".partial-export"


@dataclass(frozen=True)
class Format:
    description: str
    name: str
    """The file or folder that it makes."""
    writer: str
    """Module and function in this package, imported on use."""

    def write(self, result: Result, video: Video, folder: Path, listener: Listener) -> None:
        module, function = self.writer.split(".")
        write: Callable[..., None] = getattr(import_module(f"{__package__}.{module}"), function)
        write(result, video, folder / self.name, listener)


FORMATS = {
    "png": Format("PNG masks", "masks", "label_maps.write_pngs"),
    "nrrd": Format("NRRD label volume", "labels.nrrd", "label_maps.write_nrrd"),
    "nifti": Format("NIfTI label volume", "labels.nii.gz", "label_maps.write_nifti"),
    "slicer": Format(
        "Slicer segmentation sequence", "segmentation.seq.mrb", "slicer_sequence.write_sequence"
    ),
    "dicom-seg": Format("DICOM segmentation", "segmentation.dcm", "dicom_seg.write_dicom_seg"),
    "csv": Format("CSV measurements", "measurements.csv", "frame_tables.write_measurements"),
    "mp4": Format("Overlay video", "overlay.mp4", "overlay.write_overlay"),
}
_FRAMES = Format("Each frame's state", "frames.csv", "frame_tables.write_frames")


def check_export(video: Video, folder: Path | str, formats: Iterable[str]) -> list[str]:
    """Refuse now, before any tracking, what `export` would refuse. Gives the formats' plain names."""
    names = list(dict.fromkeys(name.strip().lower() for name in formats if name.strip()))
    ours = {file for files in _read_manifest(Path(folder))[1].values() for file in files}
    for name in names:
        if name not in FORMATS:
            raise EmasamError(f"There is no export format {name!r}. Choose from {', '.join(FORMATS)}.")
        target = Path(folder) / FORMATS[name].name
        for file in target.glob("[0-9]*.png") if target.is_dir() else [target]:
            _check_ours(file, Path(folder), ours)
    if "dicom-seg" in names:
        from emasam.io.dicom_seg import check_source

        check_source(video)
    return names


def export(
    result: Result, video: Video, folder: Path | str, formats: Iterable[str] = (), listener: Listener = LOG
) -> list[Path]:
    """Write frames.csv and `formats`, and give their paths.

    Nothing in `folder` changes until all are whole. Exports of another result are then removed, so that the
    folder describes one result. Files that we did not write are never touched.
    """
    folder = Path(folder)
    chosen = {"frames": _FRAMES} | {name: FORMATS[name] for name in check_export(video, folder, formats)}
    if chosen.keys() - {"frames", "csv"} and not any(map(result.timeline, result.job.lesions)):
        raise EmasamError("Nothing has been tracked yet, so there is nothing to export.")
    staging = folder / _STAGING
    shutil.rmtree(staging, ignore_errors=True)  # left by a killed run
    try:
        written = {}
        for name, chosen_format in chosen.items():
            (staging / name).mkdir(parents=True)
            chosen_format.write(result, video, staging / name, listener)
            files = (file for file in (staging / name).rglob("*") if file.is_file())
            written[name] = sorted(file.relative_to(staging / name).as_posix() for file in files)
        _publish(staging, folder, written, _digest(result), listener)
    except OSError as error:
        raise EmasamError(f"The export to {folder} failed: {error.strerror or error}.") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return [folder / chosen_format.name for chosen_format in chosen.values()]


Listing = dict[str, list[str]]
"""Each format's files, relative to the folder."""


def _publish(staging: Path, folder: Path, new: Listing, digest: str, listener: Listener) -> None:
    old_digest, old = _read_manifest(folder)
    ours = {file for files in old.values() for file in files} | {_FRAMES.name}
    for file in (file for files in new.values() for file in files):
        _check_ours(folder / file, folder, ours)
    # Claim the new files first, so that a run killed from here on leaves none that the next would not touch.
    _write_manifest(
        folder, "", {name: sorted({*old.get(name, ()), *new.get(name, ())}) for name in old | new}
    )
    kept = (old if old_digest == digest else {}) | new
    for name, files in old.items():
        _remove(folder, set(files).difference(kept.get(name, ())))
        if name not in kept and name in FORMATS:
            listener.notice(f"{folder / FORMATS[name].name} showed an earlier result, and was removed.")
    for name, files in new.items():
        for parent in {(folder / file).parent for file in files}:
            parent.mkdir(parents=True, exist_ok=True)
        for file in files:
            (staging / name / file).replace(folder / file)
    _write_manifest(folder, digest, kept)


def _check_ours(file: Path, folder: Path, ours: set[str]) -> None:
    if file.relative_to(folder).as_posix() not in ours and file.exists():
        raise EmasamError(f"{file} is not an export of emasam's. Move it, or export to another folder.")


def _remove(folder: Path, files: set[str]) -> None:
    inside = [path for file in files if (path := folder / file).resolve().is_relative_to(folder.resolve())]
    for path in inside:
        path.unlink(missing_ok=True)
    for parent in sorted({path.parent for path in inside} - {folder}, reverse=True):
        if parent.is_dir() and not any(parent.iterdir()):
            parent.rmdir()


def _digest(result: Result) -> str:
    digest = hashlib.sha256(json.dumps(result.job.to_json()).encode())
    for label in result.job.lesions:
        for outline in result.outlines(label):
            digest.update(repr((outline.frame, outline.state, outline.mask.box)).encode())
            digest.update(outline.mask.pixels.tobytes())
    return digest.hexdigest()


def _read_manifest(folder: Path) -> tuple[str, Listing]:
    path = folder / MANIFEST
    if not path.exists():
        return "", {}
    with reading(path):
        record = json.loads(path.read_bytes())
        return record["result"], record["files"]


def _write_manifest(folder: Path, digest: str, files: Listing) -> None:
    with replacing(folder / MANIFEST) as partial:
        partial.write_text(json.dumps({"result": digest, "files": files}), encoding="utf-8")
