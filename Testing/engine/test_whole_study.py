"""docs/study.md, run as printed: ten mixed clips become an nnU-Net set and a report on two readers."""

import codecs
import csv
import json

import numpy as np
import pytest
from PIL import Image

from emasam import EmasamError, Worklist
from emasam.cohort.blank_manifest import write_manifest
from emasam.cohort.listing import list_all
from emasam.core.masks import Mask, dice
from emasam.simulation import SimulatedClip
from support import manual
from support.command import emasam
from support.mixed_study import FRAMES, HEIGHT, WIDTH, write_clip, write_study
from support.notices import Notices
from support.tables import table


def fill_in(path, rows, videos, frame):
    """As a reader would, who draws each box on `frame`."""
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        for row in rows:
            box = dict(zip(("x0", "y0", "x1", "y1"), videos[row["name"]].truth(frame).box, strict=True))
            spacing = "" if row["video"].endswith((".dcm", ".gz")) else 0.2
            visit = "baseline" * (row["patient"] == "P00")
            writer.writerow(row | box | {"frame": frame, "spacing_mm": spacing, "visit": visit})


def test_ten_clips_become_an_accepted_training_set_and_a_report_on_two_readers(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    videos = write_study(tmp_path / "clips")
    commands = [words[1:] for words in manual.commands(*manual.examples("study.md", "sh"))]
    assert len([command for command in commands if command[0] != "track"]) == 9
    for command in commands:
        done = emasam(*command, *["--model", "tiny", "--size", "256"] * (command[0] == "batch"))
        assert done.returncode == 0, done.stderr
        if command[0] == "manifest":
            rows = table(tmp_path / "reader-a.csv")
            fill_in(tmp_path / "reader-a.csv", rows, videos, frame=0)
            fill_in(tmp_path / "reader-b.csv", rows, videos, frame=2)

    assert {item.name: item.status for item in Worklist.open("reader-a").items} == dict.fromkeys(
        videos, "accepted"
    )
    dataset = tmp_path / "Dataset501_Thyroid"
    clips = {row["clip"]: row for row in table(dataset.with_name(f"{dataset.name}-key.csv"))}
    outlines = table(dataset / "outlines.csv")
    assert (
        len(outlines) == json.loads((dataset / "dataset.json").read_text())["numTraining"] == 10 * FRAMES - 1
    )
    assert {row["author"] for row in outlines} == {"accepted"}
    assert len({(clips[row["clip"]]["patient"], row["fold"]) for row in outlines}) == 8
    overlaps = []
    for row in outlines:
        label = np.array(Image.open(dataset / "labelsTr" / f"{row['example']}.png")) > 0
        x, y, truth = (
            int(row["x0"]),
            int(row["y0"]),
            videos[clips[row["clip"]]["name"].replace("_", "/")].truth(int(row["frame"])),
        )
        overlaps.append(dice(Mask.from_array(label, x, y), truth))
    assert np.mean(overlaps) > 0.8

    report = json.loads((tmp_path / "agreement" / "agreement.json").read_text())
    assert (report["lesions"], report["patients"], report["skipped"]) == (10, 8, {})
    assert 0.8 < report["dice"]["value"] < 1
    assert report["one_sided"]["value"] == pytest.approx(1 / FRAMES / 10)
    assert [len(report["sizes"][size]["pairs"]) for size in ("longest_mm", "volume_ml")] == [10, 3]


def test_a_manifest_names_clips_as_their_folder_does_and_never_replaces_one(tmp_path):
    for name in ("=P00/cine.mp4", "P01/cine.mp4"):
        write_clip(tmp_path / name, SimulatedClip(FRAMES, WIDTH, HEIGHT, ablation=False))
    (tmp_path / "P01" / "cine.json").write_text('{"frame": 0, "box": [10, 10, 40, 40]}')
    (tmp_path / "P01" / "cut.mp4").write_bytes(b"not a movie")
    found, notices = list_all(tmp_path), Notices()
    write_manifest(tmp_path, tmp_path / "boxes.csv", notices)
    assert (tmp_path / "boxes.csv").read_bytes().startswith(codecs.BOM_UTF8)  # or Excel garbles accents
    listed = list_all(tmp_path / "boxes.csv")
    assert [(one.video, one.prompts) for one in listed] == [(one.video, one.prompts) for one in found[:2]]
    assert (listed[1].name, listed[1].patient) == ("P01/cine", "P01")
    assert [message.partition(".")[0] for message in notices.heard] == ["P01/cut is left out"]
    with pytest.raises(EmasamError, match="there already"):
        write_manifest(tmp_path, tmp_path / "boxes.csv")
