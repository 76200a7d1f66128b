"""Seconds that each job around tracking takes, as a command and from Python, on a small and a large input.

    python benchmarks/features.py [--only WORD ...] [--cpu] [--keep DIR]

small  A clip of 100 frames of 640×480, and a study of 5 clips of 100 such frames.
large  A clip of 3,000 frames of 1280×960, and a study of 100 clips of 100 frames of 640×480.

The clips are H.264, and the results hold the simulator's own masks, so only `find` and the correction run
the network. That is a box on frame 90, tracked up to frame 100. For DICOM, the clip is a cine of JPEG frames.
A command is timed from launch to exit. In Python, the imports and the model are loaded beforehand.
"""

import argparse
import json
import os
import resource
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import chdir
from dataclasses import replace
from functools import cache, partial
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory

from files import record
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

import emasam
from emasam import ArrayVideo, Editor, Outline, Result, Settings, State, Worklist
from emasam.cohort.blank_manifest import write_manifest
from emasam.core.job import Answer
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.store.clip_identity import remember_clip

SIZES = {"small": (100, 640, 480, 5), "large": (3000, 1280, 960, 100)}
PERIOD = 50


def write_clip(folder: Path, frames: int, width: int, height: int, spacing_mm: float | None) -> None:
    """clip.mp4, and its result."""
    clip = SimulatedClip(PERIOD, width, height, ablation=False)
    (folder / "result").mkdir(parents=True)
    record(ArrayVideo([clip.read(n) for n in range(PERIOD)]), folder / "clip.mp4", frames, PERIOD)
    masks = [clip.truth(n) for n in range(PERIOD)]
    with emasam.open_video(folder / "clip.mp4") as video:
        job = make_job(video, clip.prompt)
        job = replace(job, video=job.video.calibrated(spacing_mm)) if spacing_mm else job
        with Result.create(job) as result:
            result.add(
                Answer(tuple(Outline(1, n, masks[n % PERIOD], 1, State.VISIBLE) for n in range(frames)))
            )
            remember_clip(result, video)
            result.save(folder / "result")


def write_cine(frames: int, width: int, height: int) -> None:
    """cine.dcm, and a result for it with the outlines of clip.mp4."""
    with emasam.open_video("clip.mp4") as video:
        Image.fromarray(video.read(0)).save(picture := BytesIO(), "jpeg", quality=20)
    cine = Dataset()
    cine.file_meta = FileMetaDataset()
    cine.file_meta.TransferSyntaxUID = uid.JPEGBaseline8Bit
    cine.SOPClassUID = uid.UltrasoundMultiFrameImageStorage
    cine.StudyInstanceUID, cine.SeriesInstanceUID, cine.SOPInstanceUID = (
        uid.generate_uid() for _ in range(3)
    )
    cine.NumberOfFrames, cine.Columns, cine.Rows = frames, width, height
    cine.SamplesPerPixel, cine.PhotometricInterpretation, cine.PixelRepresentation = 1, "MONOCHROME2", 0
    cine.BitsAllocated, cine.BitsStored, cine.HighBit = 8, 8, 7
    cine.PixelData = encapsulate([picture.getvalue()] * frames)
    cine.save_as("cine.dcm", enforce_file_format=True)
    with emasam.open_video("cine.dcm") as video, Result.load("result") as result:
        remember_clip(result, video, ())
        result.save("cine.emasam")


def write_inputs(frames: int, width: int, height: int, clips: int) -> None:
    write_clip(Path(), frames, width, height, None)
    write_cine(frames, width, height)
    box = SimulatedClip(PERIOD, width, height, ablation=False).truth(90 % PERIOD).box
    Path("correction.json").write_text(json.dumps({"frame": 90, "box": box}))
    with Result.load("result") as result:
        Editor(result).set_video(result.job.video.calibrated(0.05))
        for plane in ("across", "along"):
            Path(plane).mkdir()
            result.save(plane)
    write_clip(Path("one"), *SIZES["small"][:3], 0.05)
    visits = ["result,patient,visit"]
    for number in range(clips):
        patient, name = f"P{number // 4}", f"cine{number % 4}"
        Path("clips", patient).mkdir(parents=True, exist_ok=True)
        shutil.copy("one/clip.mp4", f"clips/{patient}/{name}.mp4")
        for reader in "ab":
            shutil.copytree("one/result", f"{reader}/{patient}_{name}")
        visits.append(f"a/{patient}_{name},{patient},{6 * (number % 4 // 2)} months")
    Path("visits.csv").write_text("\n".join(visits))
    for reader in "ab":
        Worklist.start("clips", reader)


def edit(change: Callable[[Editor], object], folder: str = "result") -> None:
    with Result.open(folder) as result:
        change(Editor(result))


def calibrate() -> None:
    with emasam.open_video("clip.mp4", 0.05) as video:
        emasam.track(video, out="result").close()


def correct() -> None:
    prompts = emasam.read_prompts("correction.json")
    emasam.track("clip.mp4", prompts, out="result", frames=range(100), model=model()).close()


model = cache(lambda: emasam.load_model(Settings()))
FEATURES: dict[str, Callable[[], object]] = {
    "show result --video clip.mp4 --out out.png": lambda: emasam.show("result", "clip.mp4", out="out.png"),
    "find clip.mp4 --out out.json": lambda: emasam.find("clip.mp4", model=model()),
    "status result": lambda: edit(lambda editor: editor.result.statuses()),
    "accept result": lambda: edit(lambda editor: editor.accept(1)),
    "undo across": lambda: edit(Editor.undo, "across"),
    "track clip.mp4 --spacing 0.05 --out result": calibrate,
    "track clip.mp4 --prompts correction.json --frames 0:100 --out result": correct,
    "measure across along": lambda: emasam.measure("across", "along"),
    "measure across --slice-spacing 0.02": lambda: emasam.measure("across", slice_spacing_mm=0.02),
    "export across --format csv --out out": lambda: emasam.export("across", None, "out", "csv"),
    "export cine.emasam --video cine.dcm --format dicom-seg --out out": lambda: emasam.export(
        "cine.emasam", "cine.dcm", "out", "dicom-seg"
    ),
    "manifest clips --out out.csv": lambda: write_manifest("clips", "out.csv"),
    "status a": lambda: Worklist.open("a").doubtful_first(),
    "show a --out out.png": lambda: emasam.show("a", out="out.png"),
    "follow-up visits.csv --out out": lambda: emasam.follow_up("visits.csv", "out"),
    "agreement a b --out out": lambda: emasam.agreement("a", "b", out="out"),
} | {
    f"export a --format {kind} --include visible --step 10 --out out": partial(
        emasam.export_study, "a", "out", kind, include="visible", step=10
    )
    for kind in ("nnunet", "coco", "yolo")
}


def cpu_seconds() -> float:
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def seconds(inputs: Path, work: Callable[[], object], clock: Callable[[], float]) -> float:
    """On a fresh copy of `inputs`."""
    with TemporaryDirectory() as scratch:
        copy = shutil.copytree(inputs, Path(scratch, "copy"))
        os.sync()
        with chdir(copy):
            start = clock()
            work()
            return clock() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD", help="commands that start so")
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is not idle")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the inputs there for the next run")
    options = parser.parse_args()
    clock = cpu_seconds if options.cpu else time.perf_counter
    with TemporaryDirectory() as scratch:
        folders = [(options.keep or Path(scratch)).resolve() / size for size in SIZES]
        for folder in (folder for folder in folders if not folder.exists()):
            folder.mkdir(parents=True)
            with chdir(folder):
                write_inputs(*SIZES[folder.name])
        print("Command, small and large; Python, small and large")
        for words, call in FEATURES.items():
            if words.startswith(tuple(options.only)):
                line = [sys.executable, "-m", "emasam", *words.split()]
                command = partial(subprocess.run, line, check=True, capture_output=True)
                seconds(folders[0], call, clock)  # for the imports
                times = [seconds(folder, work, clock) for work in (command, call) for folder in folders]
                print(*(f"{one:6.2f}" for one in times), f" emasam {words}", flush=True)


if __name__ == "__main__":
    main()
