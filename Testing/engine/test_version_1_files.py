"""Files that version 1.0.0 wrote. Every later version must read them so."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
import torch

from emasam import Lesion, Prompt, Result, read_prompts
from emasam.core.job import ModelInfo
from emasam.core.video import VideoInfo
from emasam.editing.editor import Editor
from emasam.model.loading import Weights
from emasam.tracking.cues import Cues, Head
from support.data import ROOT

FILES = ROOT / "Testing" / "fixtures" / "1.0.0"
TINY = "de431c4043854a71d8101e17995dfe596bf101a5"


def check_lesions(lesions):
    clicks = Prompt(3, include=[(85, 63)], exclude=[(20, 100.5)], both_ways=True)
    assert list(lesions) == [1, 3]
    assert lesions[1] == Lesion(
        [Prompt(1, box=(65, 49, 104, 80)), clicks, Prompt.not_visible(5)], "Knötchen", "#2ee66b"
    )
    (drawn,) = lesions[3].prompts
    assert replace(lesions[3], prompts=()) == Lesion([], "Drawn", "#ff5ca8")
    assert (drawn.frame, drawn.has_points, drawn.mask.box, drawn.mask.area) == (
        0,
        False,
        (64, 50, 104, 80),
        947,
    )


@pytest.fixture
def result(tmp_path):
    with Result.open(shutil.copy(FILES / "result.emasam", tmp_path)) as opened:
        yield opened


def test_the_prompts_file():
    check_lesions(read_prompts(FILES / "prompts.json"))


def test_the_results_record(result):
    job, (run,) = result.job, result.runs()
    check_lesions(job.lesions)
    video = VideoInfo(6, 160, 128, None, (0.1, 0.125)).with_counters(range(6))
    assert (job.video, job.scan_area, job.soft) == (video, None, True)
    settings = {"method": "guarded", "alpha0": 0.9, "gamma": 3, "threshold": 0.5, "quality": "auto"}
    settings |= {"model": "tiny", "size": 256, "device": "auto", "precision": "auto"}
    assert settings.items() <= job.settings.to_json().items()
    assert (run.settings, run.engine) == (
        job.settings,
        ModelInfo("tiny", TINY, 256, "cpu", "bfloat16", "1.0.0"),
    )
    assert result.records["fingerprint"] == "daf1c74c548583dfc7a5785dc2e33d608c76ff8c0a2db8f05a47775966167f33"


def test_the_results_outlines_are_whole_and_up_to_date(result):
    assert [
        (o.state, round(o.confidence, 3), o.prompted, o.mask.box, o.mask.area, o.soft and o.soft.pixels.sum())
        for label in (1, 3)
        for o in result.outlines(label)
    ] == [
        ("visible", 0.999, False, (65, 50, 104, 80), 915, 233624),
        ("visible", 1.0, True, (65, 49, 104, 79), 916, None),
        ("visible", 0.999, False, (66, 49, 105, 79), 916, 233642),
        ("visible", 1.0, True, (66, 49, 105, 78), 891, 228129),
        ("visible", 0.997, False, (67, 48, 106, 78), 905, 230778),
        ("hidden", 0.0, True, (0, 0, 0, 0), 0, None),
        ("visible", 1.0, True, (64, 50, 104, 80), 947, None),
        ("visible", 0.998, False, (65, 50, 104, 80), 925, 235489),
        ("visible", 0.999, False, (65, 49, 104, 79), 909, 232643),
        ("visible", 0.999, False, (66, 49, 105, 79), 910, 231766),
        ("visible", 0.998, False, (67, 49, 106, 78), 897, 230344),
        ("visible", 0.999, False, (67, 48, 106, 78), 891, 226722),
    ]
    assert result.pending().visits == []


def test_reading_leaves_the_file_as_it_is_and_the_first_change_migrates_it(result):
    outlines, original = list(result.outlines(3)), (FILES / "result.emasam").read_bytes()
    result.statuses(), result.pending(), result.to_bytes(), result.commit()
    assert result.path.read_bytes() == original
    for name in ("Cyst", "Second cyst"):
        Editor(result).restyle(3, name)
        result.commit()
        migrated = Result.load(result.path)
        assert (migrated.job, list(migrated.outlines(3))) == (result.job, outlines)
    assert (migrated.pending().visits, migrated.runs()) == ([], result.runs())
    with closing(sqlite3.connect(result.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)


def test_an_outline_that_was_out_of_date_stays_so(tmp_path):
    file = shutil.copy(FILES / "result.emasam", tmp_path)
    with closing(sqlite3.connect(file)) as database, database:
        database.execute("UPDATE outlines SET source = 'earlier' WHERE label = 1 AND frame = 2")
    assert Result.load(file).out_of_date(1) == {2}


def test_the_tuned_weights():
    """Their values are chosen to be recognised, not trained."""
    weights = Weights.find(str(FILES / "tuned.safetensors"))
    header = {"base": "tiny", "base_weights": TINY, "size": 256, "adapted_encoder": True, "version": "1.0.0"}
    assert header.items() <= vars(weights.header).items()
    (tuned, additions), (base, _) = weights.load(128), Weights.find("tiny").load(128)
    changes = {name: tuned.get_parameter(name) - tensor for name, tensor in base.named_parameters()}
    assert {name: change.mean().item() for name, change in changes.items() if change.any()} == pytest.approx(
        {"no_obj_ptr": 1 / 4, "image_encoder.trunk.blocks.0.attn.proj.weight": 1 / 64}, rel=1e-4
    )
    assert additions.confidence_head(torch.ones(1024)).item() == pytest.approx(0.015755, abs=1e-6)
    guard = Head.of(additions.guard)
    assert guard.biases.tolist() == pytest.approx([-4.35, 0.49], abs=0.01)
    assert {
        cue: [round(w, 1) for w in row] for cue, row in zip(Cues._fields, guard.weights.tolist(), strict=True)
    } == {
        "presence": [0.2, 0],
        "sharpness": [0.4, 0],
        "presence_kept": [0.5, 0],
        "sharpness_kept": [1.9, 0],
        "constancy": [0, 4.7],
        "return_constancy": [0, 8.1],
        "return_identity": [0, 3.7],
        "scene_change": [8.8, 0],
        "likeness": [6.6, 0],
        "recent_likeness": [2.3, 0],
        "echo_kept": [0, 2.1],
        "last_echo_kept": [0, 0.5],
        "last_contrast_kept": [0, 3.0],
        "shadow": [6.1, 0],
    }
