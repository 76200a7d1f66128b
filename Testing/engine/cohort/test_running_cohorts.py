"""`batch` on this machine, with the real weights."""

import csv
import json
from dataclasses import replace
from functools import partial

import pytest
from filelock import FileLock

from emasam import EmasamError, Listener, Result, Settings, batch, read_prompts, track
from emasam.cohort import clip as cohort_clip
from emasam.model import loading
from emasam.store.lock import LOCK
from support.clips import save, simulated
from support.command import emasam

SETTINGS = Settings(quality="fast", device="cpu")


class Heard(Listener):
    def __init__(self):
        self.notices = []

    def notice(self, message):
        if message.startswith("["):
            self.notices.append(message.partition("] ")[2])


@pytest.fixture
def study(tmp_path):
    for seed, name in enumerate("ab"):
        save(simulated(frames=3, seed=seed), tmp_path / "study" / name)
    return tmp_path / "study"


def test_each_run_does_only_what_is_left(study, tmp_path, monkeypatch, model):
    out, loads, load_network = tmp_path / "out", [], loading.load_network
    monkeypatch.setattr(loading, "load_network", lambda *what: loads.append(1) or load_network(*what))

    def run(**options):
        loads.clear()
        cohort = batch(study, SETTINGS, out=out, listener=(heard := Heard()), **options)
        return cohort, heard.notices, len(loads)

    prompts = read_prompts(study / "a" / "prompt.json")
    track(study / "a", prompts, SETTINGS, out=out / "a", frames=range(2), model=model).close()
    first, *done = run()
    assert done == [["a: resumed", "b: tracked"], 1]
    with track(study / "a", prompts, SETTINGS, model=model) as alone, Result.open(out / "a") as result:
        assert list(result.outlines()) == list(alone.outlines())
        assert first.clips["a"][0].area_px == max(outline.mask.area for outline in alone.outlines()) > 0

    skipped = (first, ["a: already finished", "b: already finished"], 0)
    assert run(export=["png"]) == skipped
    written = (out / "b" / "masks" / "00002.png").stat().st_ino
    assert run(export=["png"]) == skipped
    assert (out / "b" / "masks" / "00002.png").stat().st_ino == written

    (study / "b" / "prompt.json").write_text(json.dumps({"frame": 0, "box": [10, 10, 40, 40]}))
    assert "--overwrite" in run()[0].failed["b"]
    assert run(overwrite=True)[1] == ["a: already finished", "b: tracked"]
    assert not (out / "b" / "masks").exists()


def test_the_command_carries_on_past_bad_clips_and_lists_them(study, tmp_path):
    frame = study / "b" / "frames" / "00001.png"
    frame.write_bytes(frame.read_bytes()[:200])
    rows = "gone;gone.mp4;a/prompt.json\ncut;b;b/prompt.json\nunmarked;a\n=1+1/../..;a;a/prompt.json"
    (study / "m.csv").write_text(f"Name;Video;Prompts\n{rows}")
    done = emasam("batch", study / "m.csv", "--out", tmp_path / "out", "--quality", "fast")
    assert done.returncode == 1
    *_, gone, cut, unmarked, last = done.stderr.splitlines()
    assert ["No such file" in gone, "00001.png" in cut, "line 4" in unmarked] == [True] * 3
    assert last == "emasam: These clips failed: gone, cut, unmarked."
    table = list(csv.DictReader((tmp_path / "out" / "summary.csv").read_text("utf-8").splitlines()))
    assert [(row["clip"], row["status"], row["frames"]) for row in table] == [
        *((name, "failed", "") for name in ("gone", "cut", "unmarked")),
        ("'=1+1/../..", "finished", "3"),
    ]
    assert list(tmp_path.rglob("frames.csv")) == [tmp_path / "out" / "=1+1_.._" / "frames.csv"]


def test_a_folder_that_another_run_has_locked_is_left_alone(study, tmp_path, monkeypatch):
    monkeypatch.setattr(cohort_clip, "_WAIT_SECONDS", 0.1)
    with FileLock(tmp_path / "out" / "a" / LOCK):
        cohort = batch(study / "a", SETTINGS, out=tmp_path / "out")
    assert "Another process is writing" in cohort.failed["a"]
    assert not (tmp_path / "out" / "a" / "result.emasam").exists()


def test_what_would_fail_every_clip_stops_the_run(study, tmp_path):
    run = partial(batch, study, out=tmp_path)
    with pytest.raises(EmasamError, match=r"missing\.pt is neither a file"):
        run(replace(SETTINGS, model="missing.pt"))
    with pytest.raises(EmasamError, match="no export format 'jpeg'"):
        run(export=["jpeg"])
    (tmp_path / "summary.csv").write_text("mine")
    with pytest.raises(EmasamError, match="not a cohort's summary"):
        run(overwrite=True)
