"""Files that version 1.1.0 wrote, from the simulator. Every later version must read them so."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from emasam import Editor, Lesion, Prompt, Result, Settings, Worklist, batch, export_study, read_prompts
from emasam.core.calipers import Caliper, Diameter, MeasuringChoices
from emasam.core.geometry import Origin
from emasam.live.recording import recover
from emasam.model.loading import Weights
from support.clips import rectangle
from support.data import ROOT
from support.notices import Notices

FILES = ROOT / "Testing" / "fixtures" / "1.1.0"
TINY = "de431c4043854a71d8101e17995dfe596bf101a5"
SETTINGS = Settings(quality="fast", picture="ultrasound")
# State, author, examined, confidence, area, the sum of probabilities, the expected area and its margin.
NODULE = [
    ("visible", "marked", True, 1.0, 1057, 0, 0, 0.0),
    ("visible", "accepted", False, 1.0, 1029, 303339, 0, 0.0),
    ("visible", "accepted", True, 1.0, 986, 251971, 0, 0.0),
    ("visible", "model", False, 1.0, 983, 291824, 0, 0.0),
    ("visible", "marked", True, 1.0, 1009, 0, 0, 0.0),
    ("visible", "model", True, 1.0, 988, 252144, 0, 0.0),
    ("visible", "model", True, 1.0, 992, 253987, 0, 0.0),
    ("visible", "model", True, 0.97, 998, 254414, 0, 0.0),
    ("hidden", "model", True, 0.14, 0, 0, 0, 0.0),
    ("hidden", "model", True, 0.21, 0, 0, 1092, 4.0),
    ("hidden", "model", True, 0.0, 0, 0, 1094, 4.0),
    ("hidden", "model", True, 0.0, 0, 0, 1094, 3.8),
    ("hidden", "model", True, 0.0, 0, 0, 1094, 3.4),
    ("hidden", "model", True, 0.0, 0, 0, 1038, 3.0),
    ("hidden", "model", True, 0.01, 0, 0, 1023, 2.3),
    ("visible", "model", True, 0.91, 1023, 259511, 0, 0.0),
    ("visible", "model", True, 1.0, 1045, 266484, 0, 0.0),
    ("visible", "model", True, 1.0, 1029, 262457, 0, 0.0),
    ("visible", "model", True, 1.0, 1032, 263211, 0, 0.0),
    ("visible", "painted", False, 1.0, 1098, 0, 0, 0.0),
]
FOUND = [
    ("visible", "model", True, 0.89, 401, 102679, 0, 0.0),
    ("visible", "model", False, 1.0, 480, 0, 0, 0.0),
    ("visible", "model", True, 0.91, 396, 102863, 0, 0.0),
]


def check_lesions(lesions):
    assert list(lesions) == [1, 3]
    lasso, clicks, painted = lesions[1].prompts
    assert lasso == Prompt(0, lasso=[(105, 66), (146, 66), (148, 110), (104, 108)])
    assert clicks == Prompt(
        4, include=[(125, 88)], exclude=[(20, 100.5)], mask=clicks.mask, back_to=2, borrowed=True
    )
    assert (clicks.mask.area, painted.frame, painted.has_points, painted.mask.area) == (1009, 19, False, 1098)
    calipers = ((2, Diameter.ACROSS, Caliper((125, 72), (125.5, 102), by_user=True)),)
    measuring = MeasuringChoices(calipers, (2,), (range(8), range(15, 20)))
    assert replace(lesions[1], prompts=()) == Lesion([], "Knötchen", "#2ee66b", measuring)
    proposed = Prompt(1, mask=rectangle(170, 60, 194, 80), proposed=True)
    assert lesions[3] == Lesion([proposed, Prompt.not_visible(3, 20)], "Found", "#ff5ca8")


def described(result, label):
    return [
        (
            o.state,
            o.author,
            o.examined,
            round(o.confidence, 2),
            o.mask.area,
            o.soft.pixels.sum() if o.soft else 0,
            o.expected.area if o.expected else 0,
            round(o.expected_margin, 1),
        )
        for o in result.outlines(label)
    ]


@pytest.fixture
def result(tmp_path):
    with Result.open(shutil.copy(FILES / "result.emasam", tmp_path)) as opened:
        yield opened


def test_the_prompts_file():
    check_lesions(read_prompts(FILES / "prompts.json"))


def test_the_results_record(result):
    job, (run,) = result.job, result.runs()
    check_lesions(job.lesions)
    assert (job.settings, job.soft, job.found_picture) == (SETTINGS, True, "ultrasound")
    assert (job.scan_area, job.set_aside_area.box) == (None, (0, 0, 170, 180))
    assert (run.settings, run.quality, run.live) == (SETTINGS, "fast", False)
    assert list(vars(run.engine).values()) == [
        "ultrasound",
        "d9b4144952edb272a871ff2b8326e8c998cce308a46611e9c13adf183deb1546",
        288,
        "cpu",
        "int8",
        "1.1.0",
    ]
    assert list(result.frame_checksums()) == list(range(20))


def test_the_results_geometry(result):
    info = result.job.video
    assert (info.shape, info.origin) == ((20, 180, 240), Origin(range(0, 40, 2), 40, 0))
    assert (info.slice_spacing_mm, info.pixel_aspect, info.counters.values[[0, -1]].tolist()) == (
        1,
        0.8,
        [100, 139],
    )
    assert info.seconds(1) == pytest.approx(2 / 15 + 0.02)
    left, right = (10, 10, 20, 20), (210, 10, 220, 20)
    sizes = info.spacing(14), info.spacing(15, left), info.spacing(15, right), info.spacing(18)
    assert sizes == ((0.2, 0.25), (0.1, 0.125), (0.2, 0.25), None)
    assert info.pose(2) is None
    assert info.pose(3) @ (10, 20, 0, 1) == pytest.approx([3, 7, 3, 1])


def test_the_results_outlines_are_whole_and_up_to_date(result):
    assert described(result, 1) == NODULE
    assert described(result, 3) == FOUND + [("hidden", "painted", False, 0, 0, 0, 0, 0)] * 17
    assert (result.pending().visits, result.accepted_frames()) == ([], [1, 2])
    result.commit()
    assert result.path.read_bytes() == (FILES / "result.emasam").read_bytes()


def test_the_results_history_runs_both_ways(result):
    editor, steps = Editor(result), ["Track", "Click", "Paint", "Track", "Accept", "Measure"]
    assert (result.history.titles(), editor.redo_title) == (steps, "Remove lesion")
    while editor.undo():
        pass
    assert (len(result.job.lesions[1].prompts), described(result, 1)) == (1, [])
    while editor.redo():
        pass
    assert (list(result.job.lesions), described(result, 1)) == ([1], NODULE)


def test_the_study_is_finished_and_knows_its_clips_and_its_exports(tmp_path):
    study = shutil.copytree(FILES / "study", tmp_path / "study")
    results, notices = study / "results", Notices()
    summary = (results / "summary.csv").read_text()
    batch(study / "manifest.csv", SETTINGS, out=results, export=["png"], listener=notices)
    assert notices.heard == ["[1/2] cine: already finished", "[2/2] later: no prompts"]
    assert (results / "summary.csv").read_text() == summary
    # This replaces the masks only if it knows them for its own.
    export_study(results / "cine", results / "cine", "png,nrrd")
    assert len(list(results.glob("cine/masks/*.png"))) == 3

    (study / "manifest.csv").unlink()
    assert [
        (
            one.name,
            one.status,
            one.entry.patient,
            one.entry.nodule,
            one.entry.visit,
            one.entry.date,
            one.frames,
        )
        for one in Worklist.open(results).items
    ] == [
        ("cine", "tracked", "P01", "left", "baseline", "2025-03-01", 3),
        ("later", "to do", "P01", "left", "6 months", "2025-09-01", 0),
    ]


@pytest.mark.parametrize("crashed", [False, True])
def test_the_recording_and_its_log(tmp_path, crashed):
    folder = shutil.copytree(FILES / "recording", tmp_path / "recording")
    if crashed:
        (folder / "result.emasam").unlink()
        recover(folder)
    result = Result.load(folder)
    assert [outline.mask.area for outline in result.outlines()] == [340, 339, 338]
    assert ([run.live for run in result.runs()], result.pending().visits) == ([True], [])
    assert result.job.video.pose(2) == pytest.approx(
        np.diag([0.3, 0.3, 1, 1]) + 2 * np.eye(4, k=1) * [0, 0, 0, 1]
    )


def test_the_log_of_a_recording_whose_depth_changed(tmp_path):
    recover(folder := shutil.copytree(FILES / "recording-deeper", tmp_path / "recording"))
    info = Result.load(folder).job.video
    assert [info.spacing(frame) for frame in range(3)] == [(0.1, 0.1), (0.1, 0.1), None]


def test_the_tuned_weights():
    """Their values are chosen to be recognised, not trained."""
    weights = Weights.find(str(FILES / "tuned.safetensors"))
    header = {"base": "tiny", "base_weights": TINY, "size": None, "adapted_encoder": True, "version": "1.1.0"}
    assert header.items() <= vars(weights.header).items()
    (tuned, additions), (base, _) = weights.load(128), Weights.find("tiny").load(128)
    changes = {name: tuned.get_parameter(name) - tensor for name, tensor in base.named_parameters()}
    assert {name: change.mean().item() for name, change in changes.items() if change.any()} == pytest.approx(
        {
            "no_obj_ptr": 1 / 4,
            "sam_mask_decoder.mask_tokens.weight": 1 / 8,
            "image_encoder.trunk.blocks.0.attn.proj.weight": 1 / 64,
        },
        rel=1e-4,
    )
    assert additions.confidence_head(torch.ones(1024)).item() == pytest.approx((64 * (4 + 1 / 256) + 1) / 256)
    assert (additions.search_token.unique().tolist(), additions.knows_visibility) == ([0.5], True)
