"""`emasam track`, run as users run it."""

import csv
import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from emasam import Result
from support.clips import save, simulated
from support.command import emasam
from support.data import DATA, needs_data

SMALL = ("--model", "tiny", "--size", 256)
CLIP = simulated(frames=8, width=320, height=240)
BOX = "0:" + ",".join(map(str, CLIP.prompt.box))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save(CLIP, tmp_path_factory.mktemp("clip") / "pätient 1")


def test_track_writes_a_mask_and_a_row_for_each_frame_and_protects_them(clip, tmp_path):
    command = ("track", clip / "frames", "--box", BOX, "--not-visible", 7, "--out", tmp_path, *SMALL)
    run = emasam(*command, "--export", "png")
    assert (run.returncode, run.stderr) == (0, "")
    masks = [np.array(Image.open(tmp_path / "masks" / f"{frame:05}.png")) > 0 for frame in range(8)]
    with (tmp_path / "frames.csv").open(encoding="utf-8-sig") as table:
        rows = list(csv.DictReader(table))
    assert [int(row["area_px"]) for row in rows] == [mask.sum() for mask in masks]
    assert [mask.any() for mask in masks] == [True] * 7 + [False]
    with Result.open(tmp_path) as result:
        (made,) = result.runs()
    assert (made.engine.model, made.engine.size, made.settings.method) == ("tiny", 256, "guarded")

    stored = (tmp_path / "result.emasam").read_bytes()
    assert emasam(*command).returncode == 0
    refused = emasam(*command, "--gamma", 3)
    assert (refused.returncode, "--overwrite" in refused.stderr) == (1, True)
    assert (tmp_path / "result.emasam").read_bytes() == stored
    assert emasam(*command, "--frames", "0:2", "--gamma", 3, "--overwrite").returncode == 0
    with Result.open(tmp_path) as result:
        assert (result.job.settings.gamma, len(result.timeline())) == (3, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "There is no prompt"),
        (("--box", "0:1,2,3"), "--box takes F:X0,Y0,X1,Y1"),
        (("--box", "0:9,9,3,3"), "X0 < X1"),
        (("--box", "8:1,1,9,9"), "the clip has frames 0 to 7"),
        (("--box", BOX, "--box", "0:1,1,9,9"), "For several lesions, use --prompts"),
        (("--point", "0:320,5"), "outside the 320×240 image"),
        (("--point", "0:nan,5"), "--point takes F:X,Y"),
        (("--not-point", "0:5,5"), "No prompt shows where"),
        (("--mask", "0:nowhere.png"), "nowhere.png"),
        (("--box", BOX, "--frames", "2:5"), "outside frames 2:5"),
        (("--box", BOX, "--frames", "0:9"), "not a part of the clip's 0:8"),
        (("--box", BOX, "--alpha0", "1.5"), "alpha0 must be from 0 to 0.999"),
        (("--box", BOX, "--size", "250"), "multiple of 32"),
        (("--box", BOX, "--method", "magic"), "guarded"),
        (("--box", BOX, "--export", "gif"), "no export format 'gif'"),
        (("--box", BOX, "--spacing", "0"), "--spacing takes millimetres"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(clip, tmp_path, arguments, message):
    run = emasam("track", clip, "--out", tmp_path / "out", *arguments)
    assert run.returncode != 0
    (line,) = run.stderr.splitlines()
    assert message in line
    assert not (tmp_path / "out").exists()


def test_the_command_and_the_plain_types_import_without_torch():
    script = (
        "import sys, emasam.cli, emasam.tracking.api, emasam.worker.server; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@needs_data
def test_default_settings_outline_a_real_nodule(tmp_path):
    clip = DATA / "ultrasound" / "vtus_0002"
    assert emasam("track", clip / "frames", "--box", "45:78,88,156,142", "--out", tmp_path).returncode == 0
    assert json.loads(emasam("compare", tmp_path, clip / "masks", "--json").stdout)["dice"] >= 0.88
