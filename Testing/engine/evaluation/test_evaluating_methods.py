"""`evaluate` and `demo`, with the real weights."""

import json
import re
import shutil
from dataclasses import replace
from functools import partial

import av
import numpy as np
import pytest

from emasam.cli.demonstration import demo
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.prompts import Prompt
from emasam.core.settings import Method, Settings
from emasam.core.video import ArrayVideo
from emasam.datasets.choices import Kind, Occlusion, PromptKind
from emasam.evaluation.comparison import compare
from emasam.evaluation.stored import compare_result
from emasam.evaluation.study import evaluate
from emasam.evaluation.trial import Trial
from emasam.imaging.shown_area import shown_area
from emasam.model.loading import load_model
from emasam.running.api import track
from emasam.simulation import SimulatedClip
from support.clips import save, simulated
from support.command import emasam

SETTINGS = Settings(size=256)
BASELINES = [Method.PAPER, Method.FIXED_MOMENTUM, Method.SAM2]


@pytest.fixture(scope="module")
def model():
    return load_model(SETTINGS)


def test_methods_in_lockstep_score_as_each_does_alone(model):
    clip = simulated(frames=6)
    clip = replace(clip, prompt=Prompt(2, box=clip.reference[2].box))
    (findings,) = evaluate(
        [clip], SETTINGS, methods=[Method.GUARDED, Method.SAM2], heat_frames=[0, 2, 4, 99], model=model
    ).clips
    for method, comparison in findings.comparisons.items():
        with track(
            clip.video, clip.prompt, replace(SETTINGS, method=method), soft=True, model=model
        ) as alone:
            assert comparison.rows == compare(alone.outlines(), clip.reference, clip.video.info).rows
        assert comparison.summary.dice > 0.85
    assert [(title, list(row)) for title, row in findings.heat_maps][-1] == ("Grad-CAM++", [0, 2, 4])


def test_methods_that_share_features_encode_each_frame_once(model, monkeypatch):
    model = load_model(Settings(size=256, method=Method.SAM2), loaded=model)  # the baselines' weights
    encode, calls = model.encode, []
    monkeypatch.setattr(model, "encode", lambda pixels: calls.append(1) or encode(pixels))
    evaluate([simulated(frames=4)], SETTINGS, methods=BASELINES, model=model)
    assert len(calls) == 4


def test_several_models_and_another_program_share_one_table_and_its_pictures(tmp_path):
    clip = simulated(frames=3)
    predictions = {"theirs": save(clip, tmp_path / clip.name).parent}
    evaluation = evaluate([clip], SETTINGS, models=["tiny", "small"], predictions=predictions, heat_frames=())
    rows = ["guarded, tiny", "guarded, small", "theirs"]
    assert (list(evaluation.summaries), list(evaluation.differences)) == (rows, rows[1:])
    assert [title for title, _ in evaluation.clips[0].outlines] == ["Reference", *rows]
    assert 0.8 < evaluation.summaries[rows[0]].dice != evaluation.summaries[rows[1]].dice
    assert re.match(r"tiny at 256 .*\(guarded, tiny\); small at 256", evaluation.setup["Model"])


def test_each_occlusion_is_a_run_of_its_own(model):
    occlusions = [Occlusion(Kind.LIFT), Occlusion(Kind.GAIN), Occlusion(Kind.GAIN, seed=1)]
    evaluation = evaluate(
        [simulated(frames=5)],
        SETTINGS,
        methods=[Method.SAM2],
        prompt=PromptKind.MASK,
        occlusions=occlusions,
        heat_frames=(),
        model=model,
    )
    absent = {clip.name: clip.summaries["sam2"].absent_frames for clip in evaluation.clips}
    assert absent == {"simulated_0+lift": 2, "simulated_0+gain": 0, "simulated_0+gain (2)": 0}
    assert "lift (sudden" in evaluation.setup["Simulated occlusions"]


def test_the_command_carries_on_past_bad_clips_and_lists_them(tmp_path):
    for seed, name in enumerate(("a", "b", "cut", "unlabelled")):
        save(simulated(frames=4, seed=seed), tmp_path / "clips" / name)
    frame = tmp_path / "clips" / "cut" / "frames" / "00002.png"
    frame.write_bytes(frame.read_bytes()[:200])
    shutil.rmtree(tmp_path / "clips" / "unlabelled" / "masks")
    options = ["--out", tmp_path / "report", "--size", "256", "--method", "guarded", "--method", "sam2"]
    done = emasam("evaluate", tmp_path / "clips", *options)
    record = json.loads((tmp_path / "report" / "evaluation.json").read_text())
    assert (done.returncode, list(record["clips"]), sorted(record["skipped"])) == (
        1,
        ["a", "b"],
        ["cut", "unlabelled"],
    )
    assert "has no masks/ folder" in done.stderr
    assert done.stdout.splitlines()[2].split()[:2] == ["sam2", f"{record['summary']['sam2']['dice']:.3f}"]
    assert "Clips left out" in (tmp_path / "report" / "report.html").read_text("utf-8")


def test_without_a_usable_clip_the_model_is_never_loaded():
    clip = simulated()
    with pytest.raises(EmasamError, match=r"No clip can be evaluated.*no labelled frame"):
        evaluate([replace(clip, reference={0: clip.reference[0]})], Settings(model="missing.pt"))


def test_only_the_same_evaluation_replaces_a_report_unasked(tmp_path, model):
    run = partial(evaluate, [simulated(frames=2)], SETTINGS, heat_frames=(), out=tmp_path, model=model)
    assert run(methods=[Method.SAM2]).summaries == run(methods=[Method.SAM2]).summaries
    with pytest.raises(EmasamError, match="holds another report"):
        run(methods=[Method.PAPER])
    run(methods=[Method.PAPER], overwrite=True)
    assert "paper" in (tmp_path / "summary.csv").read_text()


def test_a_stopped_evaluation_tracks_only_the_clips_that_were_unfinished_or_have_changed(
    tmp_path, model, monkeypatch
):
    class Stopper(Listener):
        def progress(self, done, total):
            if done > 6:
                raise KeyboardInterrupt

    clips = [simulated(frames=3, seed=seed) for seed in range(3)]
    run = partial(evaluate, settings=SETTINGS, methods=[Method.SAM2], heat_frames=[1], model=model)
    with pytest.raises(KeyboardInterrupt):
        run(clips, out=tmp_path, listener=Stopper())
    frames = [clips[1].video.read(frame) ^ np.uint8(frame == 2) for frame in range(3)]
    clips[1] = replace(
        clips[1], video=ArrayVideo(frames, clips[1].video.info.fps, clips[1].video.info.spacing_mm)
    )
    unbroken, track_anew, tracked = run(clips), Trial._track, []
    monkeypatch.setattr(
        Trial, "_track", lambda self, clip, *rest: tracked.append(clip.name) or track_anew(self, clip, *rest)
    )
    resumed = run(clips, out=tmp_path)
    assert (tracked, resumed.to_json()) == (["simulated_1", "simulated_2"], unbroken.to_json())
    assert [list(row) for _, row in resumed.clips[0].heat_maps][-1] == [1]
    assert not list(tmp_path.glob(".*"))


def test_the_demo_tracks_scores_and_writes_a_video(tmp_path):
    comparison = demo(tmp_path, SETTINGS, clip=SimulatedClip(12, 160, 128))
    assert comparison.rows[0].dice > 0.85
    assert (comparison.summary.visible_frames, comparison.summary.absent_frames) == (5, 2)
    with av.open(tmp_path / "overlay.mp4") as container:
        assert sum(1 for _ in container.decode(video=0)) == 12
    again = compare_result(
        tmp_path, tmp_path / "clip/masks", video=tmp_path / "clip/frames", out=tmp_path / "again"
    )
    assert again.summary.dice == comparison.summary.dice


def test_the_demos_pictures_keep_the_word_simulated():
    assert shown_area(SimulatedClip()).within((660, 490, 775, 520)).all()
