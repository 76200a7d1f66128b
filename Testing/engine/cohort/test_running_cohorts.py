"""`batch` on this machine, with the real weights."""

import json
from dataclasses import replace
from functools import partial

import pytest
from filelock import FileLock

from emasam import EmasamError, Listener, Prompt, Result, Settings, batch, read_prompts, track
from emasam.cli import app
from emasam.cohort import clip as cohort_clip
from emasam.cohort.worklist import Worklist
from emasam.core.masks import Mask, dice
from emasam.editing.editor import Editor
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import read_mask
from emasam.model import loading
from emasam.store.lock import LOCK
from support.answers import MODEL, answer_all, boxed
from support.clips import save, simulated
from support.command import emasam
from support.data import DATA, needs_data
from support.tables import table

SETTINGS = Settings(quality="fast", device="cpu")
SMALL = Settings(model="tiny", size=256)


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
    rows = "gone;gone.mp4;a/prompt.json\ncut;b;b/prompt.json\nunmarked;a;nowhere.json\n"
    rows += "=1+1/../..;a;a/prompt.json"
    (study / "m.csv").write_text(f"Name;Video;Prompts\n{rows}")
    done = emasam("batch", study / "m.csv", "--out", tmp_path / "out", "--quality", "fast")
    assert done.returncode == 1
    *_, gone, cut, unmarked, last = done.stderr.splitlines()
    assert ["No such file" in gone, "00001.png" in cut, "nowhere.json" in unmarked] == [True] * 3
    assert last == "emasam: These clips failed: gone, cut, unmarked."
    summary = table(tmp_path / "out" / "summary.csv")
    assert [(row["clip"], row["status"], row["frames"]) for row in summary] == [
        *((name, "failed", "") for name in ("gone", "cut", "unmarked")),
        ("'=1+1/../..", "finished", "3"),
    ]
    assert [row["error"] for row in summary[:2]] == [
        "The video: No such file or directory.",
        "The cause names a file, so only the command's own message gives it.",
    ]
    assert list(tmp_path.rglob("frames.csv")) == [tmp_path / "out" / "=1+1_.._" / "frames.csv"]


def test_corrections_and_accepted_outlines_outlast_every_later_run(study, tmp_path):
    out, correction = tmp_path / "out", Prompt(2, box=(30, 30, 70, 70))
    batch(study, SMALL, out=out, export=["png"])
    with track(study / "a", correction, out=out / "a") as result:
        Editor(result).accept(1, 1)
        accepted, corrected = result.outline(1), result.outline(2).mask
    for overwrite in (False, True):
        assert not batch(study, SMALL, out=out, export=["png"], overwrite=overwrite).failed
        assert Result.load(out / "a").outline(2).mask == corrected
    assert read_mask(out / "a" / "masks" / "00002.png", None) == corrected

    (study / "a" / "prompt.json").write_text(json.dumps({"frame": 0, "box": [10, 10, 40, 40]}))
    cohort = batch(study, replace(SMALL, gamma=3), out=out, overwrite=True)
    result = Result.load(out / "a")
    assert [prompt.box for prompt in result.job.lesions[1].prompts] == [(10, 10, 40, 40), correction.box]
    assert (result.outline(1), cohort.clips["a"][0].accepted) == (accepted, 1)


def test_a_study_goes_from_a_worklist_through_batch_to_accepted(study, tmp_path, capsys):
    (study / "m.csv").write_text(
        "name,video,patient,visit,stop,spacing_mm\none,a,P1,baseline,2,0.1\ntwo,b,P1,6 months,,0.1\nlater,b"
    )
    out, worklist = tmp_path / "out", Worklist.start(study / "m.csv", tmp_path / "out")
    with pytest.raises(EmasamError, match="has prompts"):
        batch(study / "m.csv", SMALL, out=out)
    for item in worklist.items[:2]:
        with open_video(item.entry.video, item.entry.spacing_mm) as video:
            result = worklist.load(item.name, video)
            Editor(result).set_lesions(read_prompts(item.entry.video / "prompt.json"))
            assert worklist.save(item.name, result, video).status == "marked"

    cohort = batch(study / "m.csv", SMALL, out=out, export=["dicom-seg"])
    assert ([lesions[0].frames for lesions in cohort.clips.values()], cohort.failed) == ([2, 3], {})
    summary = table(cohort.table)
    assert [(row["status"], row["patient"], row["visit"]) for row in summary] == [
        ("finished", "P1", "baseline"),
        ("finished", "P1", "6 months"),
        ("no prompts", "", ""),
    ]
    assert "6 months" in (out / "follow_up.csv").read_text("utf-8")

    with pytest.raises(EmasamError, match="holds several results"):
        app(["undo", str(out)], standalone_mode=False)
    app(["accept", str(out / "one")], standalone_mode=False)
    study.rename(tmp_path / "moved")
    assert [(i.name, i.entry.patient, i.status) for i in Worklist.open(out).doubtful_first()] == [
        ("two", "P1", "tracked"),
        ("later", "", "to do"),
        ("one", "P1", "accepted"),
    ]
    capsys.readouterr()
    app(["status", str(out)], standalone_mode=False)
    assert capsys.readouterr().out.splitlines()[-1].split() == ["one", "P1", "accepted", "0", "2", "2"]


@needs_data
def test_a_clip_without_prompts_gets_the_lesion_that_is_found_and_is_unreviewed(tmp_path):
    clip = DATA / "ultrasound" / "vtus_0002"
    (tmp_path / "m.csv").write_text(f"video,start,stop\n{clip / 'frames'},42,48")
    (found,) = batch(tmp_path / "m.csv", out=tmp_path, find=True).clips["vtus_0002"]
    assert (found.frames, found.unreviewed, Worklist.open(tmp_path).items[0].unreviewed) == (6, True, True)
    ours, truth = (
        Result.load(tmp_path / "vtus_0002").masks()[45],
        read_mask(clip / "masks" / "00045.png", None),
    )
    assert dice(Mask.from_array(ours), truth) > 0.6
    app(["accept", str(tmp_path)], standalone_mode=False)
    assert not batch(tmp_path / "m.csv", out=tmp_path, find=True).clips["vtus_0002"][0].unreviewed


def test_a_worklist_never_saves_over_what_another_program_wrote_meanwhile(study, tmp_path):
    worklist = Worklist.start(study, tmp_path / "out")
    with open_video(study / "a") as video:
        result = worklist.load("a", video)
        batch(study, SMALL, out=tmp_path / "out")
        worklist.save("a", result, video)
    assert len(Result.load(tmp_path / "out" / "a" / "replaced-1.emasam").timeline()) == 3


def test_later_clips_get_the_model_of_the_cohorts_earlier_ones(study, tmp_path):
    editor = boxed()
    answer_all(editor, replace(MODEL, model="tiny", size=256))
    (tmp_path / "out" / "a").mkdir(parents=True)
    editor.result.save(tmp_path / "out" / "a")
    assert batch(study, out=tmp_path / "out").clips["b"][0].model == "tiny at 256"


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
