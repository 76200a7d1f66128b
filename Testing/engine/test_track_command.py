"""`emasam track`, run as users run it."""

import json
import subprocess
import sys
from dataclasses import fields

import nibabel
import numpy as np
import pytest
import typer
from PIL import Image

from emasam import EmasamError, Lesion, Prompt, Result, Settings, track
from emasam.cli import app
from support.clips import save, simulated
from support.command import emasam
from support.data import DATA, needs_data
from support.tables import table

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
    rows = table(tmp_path / "frames.csv")
    assert [int(row["area_px"] or 0) for row in rows] == [mask.sum() for mask in masks]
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
        assert (result.job.settings.gamma, result.tracked_frames()) == (3, [0, 1, 7])


def test_a_result_is_corrected_accepted_and_undone_from_the_command_line(clip, tmp_path, capsys):
    def run(*arguments):
        app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    def states():
        return [row["state"] == "hidden" for row in table(tmp_path / "frames.csv")]

    x0, y0, x1, y1 = CLIP.prompt.box
    lasso = f"0:{x0},{y0},{x1},{y0},{x1},{y1},{x0},{y1}"
    said = run(
        "track", clip, "--lasso", lasso, "--out", tmp_path, "--spacing", 0.1, "--export", "png", *SMALL
    )
    assert "Tracked as ultrasound" in said
    assert "3 outlines are newly accepted" in run("accept", tmp_path, "--frames", ":3")
    assert len(list(tmp_path.glob("masks/*.png"))) == 8
    run("track", clip, "--not-visible", "6:8", "--out", tmp_path)
    assert states() == [False] * 6 + [True] * 2
    assert "Hidden on 6:8" in run("status", tmp_path)
    run("undo", tmp_path)
    assert states() == [False] * 8
    run("redo", tmp_path)
    run("remove", tmp_path, "--frames", "6:8")
    run("track", clip, "--out", tmp_path)
    result = Result.load(tmp_path)
    assert (states(), result.accepted_frames(), result.job.video.spacing_mm) == (
        [False] * 8,
        [0, 1, 2],
        (0.1, 0.1),
    )


def test_overwriting_one_lesions_box_leaves_the_other_lesions(clip, tmp_path):
    def track_lesion(label, box, *more):
        words = "track", clip, "--lesion", label, "--box", box, "--out", tmp_path, *SMALL, *more
        app(list(map(str, words)), standalone_mode=False)
        return Result.load(tmp_path)

    track_lesion(1, BOX)
    second = list(track_lesion(2, "0:20,20,60,60").outlines(2))
    result = track_lesion(1, "0:100,100,150,150", "--overwrite")
    assert [lesion.prompts[0].box for lesion in result.job.lesions.values()] == [
        (100, 100, 150, 150),
        (20, 20, 60, 60),
    ]
    assert list(result.outlines(2)) == second


def test_one_number_for_spacing_keeps_the_shape_of_pixels_that_are_not_square(tmp_path):
    frames = np.array([CLIP.video.read(0)] * 2).T
    nibabel.save(nibabel.Nifti1Image(frames, np.diag([0.2, 0.4, 1, 1])), tmp_path / "clip.nii")
    arguments = ("track", tmp_path / "clip.nii", "--box", BOX, "--spacing", 0.1, "--out", tmp_path, *SMALL)
    app(list(map(str, arguments)), standalone_mode=False)
    assert Result.load(tmp_path).job.video.spacing_mm == pytest.approx((0.1, 0.2))


@pytest.mark.parametrize("command", ["track", "batch"])
def test_every_setting_is_an_option(command):
    names = {option.name for option in typer.main.get_command(app).commands[command].params}
    assert names >= {setting.name for setting in fields(Settings)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: track(CLIP.video, (1, 2, 30, 40)), "Give the lesions as Prompt"),
        (lambda: track(CLIP.video, CLIP.prompt, {"gamma": 3}), "must be a Settings"),
        (lambda: track(CLIP.video, CLIP.prompt, frames=3), "must be a range"),
        (lambda: track(CLIP.video, CLIP.prompt, frames=range(0, 8, 2)), "without a step"),
        (lambda: track(None, CLIP.prompt), "video must be"),
        (lambda: track(CLIP.video, CLIP.prompt, out=__file__), "is a file. Choose a folder"),
        (lambda: track(CLIP.video, Prompt(0, mask=np.ones((120, 160)))), "240 rows and 320 columns"),
        (lambda: Prompt(0, box=(1, 2, 3)), "must be X0, Y0, X1, Y1"),
        (lambda: Prompt(0.5, include=[(1, 2)]), "whole number"),
        (lambda: Prompt(0, include=[(1, float("nan"))]), "X, Y pairs"),
        (lambda: Prompt(0, mask=np.ones((2, 2, 2, 2))), "mask"),
    ],
)
def test_odd_arguments_in_python_get_a_message(call, message):
    with pytest.raises(EmasamError, match=message):
        call()


def test_arguments_with_one_meaning_are_taken():
    assert Prompt(np.int64(3), np.array([1, 2, 3, 4]), (5, 6)) == Prompt(3, (1, 2, 3, 4), [(5, 6)])
    assert Prompt(0, mask=np.eye(3) * 255).mask.area == 3
    assert Lesion(CLIP.prompt, "cut \ud83d").name.encode() == "cut \ufffd".encode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "There is no prompt"),
        (("--box", "0:1,2,3"), "--box takes F:X0,Y0,X1,Y1"),
        (("--box", "0:9,9,3,3"), "X0 < X1"),
        (("--box", "8:1,1,9,9"), "the clip has frames 0 to 7"),
        (("--box", "0:0.2,0.3,0.6,0.7"), "in fractions"),
        (("--box", BOX, "--mask-label", "2"), "--mask-label is for --mask"),
        (("--lasso", "0:1,1,9,9"), "--lasso takes"),
        (("--box", BOX, "--not-visible", "0:3"), "both a prompt and --not-visible"),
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
        "import sys, emasam.cli, emasam.running.api, emasam.worker.server; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@needs_data
def test_default_settings_outline_a_real_nodule(tmp_path):
    clip = DATA / "ultrasound" / "vtus_0002"
    assert emasam("track", clip / "frames", "--box", "45:78,88,156,142", "--out", tmp_path).returncode == 0
    assert json.loads(emasam("compare", tmp_path, clip / "masks", "--json").stdout)["dice"] >= 0.88


def test_the_command_alone_lists_what_it_can_do_a_line_each():
    run = emasam()
    listed = run.stdout.partition("Commands:")[2].strip().splitlines()
    assert (run.returncode, len(listed)) == (0, len(app.registered_commands))
    assert not [line for line in listed if line.endswith("...")]
