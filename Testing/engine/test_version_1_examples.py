"""Every program in the manual of version 1.0.0 still runs. Testing/module has those for Slicer's console."""

import os
import pkgutil
from unittest import mock

import numpy as np
import pytest
import typer
from distributed import LocalCluster
from PIL import Image

import emasam
from emasam.cli import app
from support import manual, openigtlink
from support.clips import save, simulated
from support.version_1 import examples


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def commands(block):
    return [words[1:] for words in manual.commands(block) if words[0] == "emasam"]


def run(block):
    for words in commands(block):
        assert not app(words, standalone_mode=False), words


def cases(folder, frames):
    for number in (1, 2):
        save(simulated(frames, seed=number), folder / f"case-0{number}")


def test_tracking_and_the_result_format(tmp_path, capsys):
    save(simulated(frames=8, width=320, height=240), tmp_path / "clip")
    run(*examples("tracking", "sh"))
    assert len(list(tmp_path.glob("result/masks/*.png"))) == 8
    for code in examples("tracking", "python") + examples("result-format", "python"):
        exec(code, {})
    *_, last_frame, decoded = capsys.readouterr().out.splitlines()
    assert last_frame == "7 hidden 0.0 0"
    area, x, y = (tmp_path / "result" / "frames.csv").read_text().splitlines()[1].split(",")[7:10]
    assert decoded.split() == [x, y, area]


def test_the_prompts_file(tmp_path):
    (tmp_path / "drawn").mkdir()
    mask = np.zeros((400, 500), np.uint8)
    mask[50:90, 60:100] = 255
    Image.fromarray(mask).save(tmp_path / "drawn" / "carotid.png")
    (tmp_path / "prompts.json").write_text(*examples("formats", "json"))
    video = emasam.ArrayVideo(np.zeros((41, 400, 500), np.uint8))
    nodule, carotid = emasam.read_prompts("prompts.json", video.info).values()
    assert (nodule.name, [prompt.frame for prompt in nodule.prompts]) == ("Nodule", [0, 40])
    assert (carotid.color, carotid.prompts[0].mask.area) == ("#ff5ca8", 1600)


def test_comparing_and_evaluating(tmp_path, capsys):
    clip = simulated(frames=24)  # room for the bubbles to build up
    save(clip, tmp_path / "clip")
    save(clip, tmp_path / "clips" / "case-01")
    with emasam.open_video("clip/frames") as video:
        emasam.track(
            video, emasam.Lesion([clip.prompt]), emasam.Settings(quality="fast"), out="result"
        ).close()
    comparing, evaluating, _ = examples("evaluation", "sh")
    run(comparing + evaluating)
    capsys.readouterr()
    exec(*examples("evaluation", "python"), {})
    assert float(capsys.readouterr().out.split()[0]) > 0.7
    for report in ("report", "report-bubbles", "report-fade"):
        assert (tmp_path / report / "report.html").is_file()


def test_the_demo(tmp_path):
    run(examples("evaluation", "sh")[-1])
    assert (tmp_path / "emasam-demo" / "overlay.mp4").stat().st_size


def test_fine_tuning(tmp_path):
    cases(tmp_path / "clips", frames=3)
    run(*examples("finetuning", "sh"))
    with emasam.Result.load("tuned-result") as result:
        assert len(list(result.outlines())) == 3


def test_cohorts_here_and_on_a_cluster(tmp_path, capsys):
    cases(tmp_path / "study", frames=3)
    (tmp_path / "study" / "manifest.csv").write_text(*examples("cohorts", "csv"))
    here, _, on_a_cluster = examples("cohorts", "sh")
    run(here)
    assert len(list(tmp_path.glob("with-masks/*/masks/*.png"))) == 6
    exec(*examples("cohorts", "python"), {"__name__": "__main__"})
    failed, area = capsys.readouterr().out.splitlines()[-1].split()
    assert (failed, float(area) > 0) == ("{}", True)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    # Dask leaves its workers' variables in this process, where later tests' commands would inherit them.
    with mock.patch.dict(os.environ), LocalCluster(n_workers=1, threads_per_worker=1, **addresses) as cluster:
        run(on_a_cluster.replace("tcp://127.0.0.1:8786", cluster.scheduler_address))
    assert len(list(tmp_path.glob("cluster-results/*/result.emasam"))) == 2
    assert (tmp_path / "report" / "report.html").is_file()


def test_following_a_stream(capsys, monkeypatch):
    openigtlink.run_example(*examples("live", "python"), monkeypatch)
    assert capsys.readouterr().out.splitlines()[-1] == "visible"


@pytest.mark.parametrize("page", ["accuracy", "finetuning"])
def test_the_commands_that_take_hours_on_real_data_are_still_understood(page, tmp_path):
    ((name, *arguments),) = commands("".join(examples(page, "")).replace("DATA/ultrasound", "."))
    for folder in ("vtus_0002", "tg3k_2196", "tg3k_2446", "tg3k_3031"):
        (tmp_path / folder).mkdir()
    assert typer.main.get_command(app).commands[name].make_context(name, arguments).params["out"]


@pytest.mark.parametrize(
    "name", ["cohort.study.list_clips", "evaluation.comparison.compare", "live.recording.recover"]
)
def test_the_functions_that_its_text_names_are_where_they_were(name):
    assert callable(pkgutil.resolve_name(f"emasam.{name}"))
