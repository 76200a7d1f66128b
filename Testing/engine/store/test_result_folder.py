"""What `track` does with a folder that is in use."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from emasam import ArrayVideo, EmasamError, Lesion, Listener, Prompt, Result, Settings, export, track
from emasam.editing.editor import Editor
from emasam.io.references.opening import open_reference
from emasam.simulation import SimulatedClip
from emasam.store.lock import LOCK
from support.clips import rectangle, save, simulated

SETTINGS = Settings(model="tiny", size=256)
CLIP = SimulatedClip(frames=6, width=160, height=128, ablation=False)
CORRECTED = [CLIP.prompt, Prompt(4, box=CLIP.truth(4).box)]


class Counter(Listener):
    total = 0

    def progress(self, done, total):
        self.total = total


@pytest.fixture
def folder(model, tmp_path):
    track(CLIP, CLIP.prompt, SETTINGS, out=tmp_path, model=model).close()
    return tmp_path


def test_a_correction_redoes_only_what_it_affects_and_gives_what_a_new_run_gives(model, folder):
    counter = Counter()
    with track(
        CLIP, CORRECTED, SETTINGS, out=folder, overwrite=True, model=model, listener=counter
    ) as result:
        assert counter.total == 2
        assert list(result.outlines()) == list(track(CLIP, CORRECTED, SETTINGS, model=model).outlines())
        assert [run.engine for run in result.runs()] == [model.engine]
    track(CLIP, CORRECTED, SETTINGS, out=folder, overwrite=True, model=model, listener=counter).close()
    assert counter.total == 6


def test_a_refusal_says_what_differs(folder):
    for arguments, difference in (
        ((SimulatedClip(6, 160, 128, seed=1), CLIP.prompt, SETTINGS), "another clip"),
        ((CLIP, CLIP.prompt, replace(SETTINGS, gamma=3)), "other settings"),
        ((CLIP, Prompt(0, box=(5, 5, 50, 50)), SETTINGS), "other prompts"),
    ):
        with pytest.raises(EmasamError, match=f"holds a result for {difference}\\."):
            track(*arguments, out=folder)


def prompted_frames(result):
    return [prompt.frame for prompt in result.job.lesions[1].prompts]


@pytest.mark.parametrize("overwrite", [False, True])
def test_a_lone_correction_is_added_with_the_results_settings_and_can_be_undone(model, folder, overwrite):
    before, counter = list(Result.load(folder).outlines()), Counter()
    for _ in range(2):
        with track(
            CLIP, CORRECTED[1], out=folder, overwrite=overwrite, model=model, listener=counter
        ) as result:
            assert (prompted_frames(result), result.job.settings, counter.total) == ([0, 4], SETTINGS, 2)
    with track(CLIP, CLIP.prompt, SETTINGS, out=folder) as result:
        assert prompted_frames(result) == [0, 4]
        Editor(result).undo()
        assert (prompted_frames(result), list(result.outlines())) == ([0], before)


def test_an_interrupted_correction_resumes_when_it_is_repeated(model, folder):
    class Stopper(Counter):
        def progress(self, done, total):
            raise KeyboardInterrupt

    counter = Counter()
    with pytest.raises(KeyboardInterrupt):
        track(CLIP, CORRECTED, SETTINGS, out=folder, overwrite=True, model=model, listener=Stopper())
    track(CLIP, CORRECTED, SETTINGS, out=folder, overwrite=True, model=model, listener=counter).close()
    assert counter.total == 2


def test_a_clip_is_known_by_every_frame_and_the_result_that_it_displaces_is_kept(model, folder):
    frames = [CLIP.read(index).copy() for index in range(6)]
    frames[2][60, 80] ^= 1
    with pytest.raises(EmasamError, match="another clip"):
        track(ArrayVideo(frames), CLIP.prompt, SETTINGS, out=folder)
    stored = (folder / "result.emasam").read_bytes()
    track(frames, CLIP.prompt, SETTINGS, out=folder, frames=(0, 2), overwrite=True, model=model).close()
    assert (folder / "replaced-1.emasam").read_bytes() == stored


def test_a_model_that_cannot_be_loaded_costs_no_outline(folder, tmp_path):
    stored = (folder / "result.emasam").read_bytes()
    with pytest.raises(EmasamError, match="nowhere"):
        track(CLIP, CLIP.prompt, Settings(model="nowhere"), out=folder, overwrite=True)
    assert (folder / "result.emasam").read_bytes() == stored


def test_a_folder_that_another_run_is_writing_to_is_left_alone(model, folder):
    stored = (folder / "result.emasam").read_bytes()
    with FileLock(folder / LOCK), pytest.raises(EmasamError, match="Another process is writing"):
        track(CLIP, CORRECTED, SETTINGS, out=folder, overwrite=True, model=model)
    assert (folder / "result.emasam").read_bytes() == stored


@pytest.mark.parametrize("name", ["masks", "labels.nrrd"])
def test_an_export_of_several_lesions_is_not_taken_for_one(model, tmp_path, name):
    lesions = [Lesion([Prompt(0, mask=rectangle(x, 10, x + 9, 19))]) for x in (10, 50)]
    export(track(CLIP, lesions, SETTINGS, frames=range(1), model=model), CLIP, tmp_path, ["png", "nrrd"])
    with pytest.raises(EmasamError, match="choose one of its lesions by label: 1, 2"):
        open_reference(tmp_path / name, CLIP.info)
    assert open_reference(tmp_path / name, CLIP.info, 2)[0] == rectangle(50, 10, 59, 19)


def test_a_file_that_windows_holds_open_gets_advice_and_nothing_is_left_behind(folder, monkeypatch):
    def deny(*_):
        raise PermissionError(13, "Access is denied")

    result, files = Result.load(folder), sorted(folder.iterdir())
    monkeypatch.setattr(Path, "replace", deny)
    for write in (lambda: export(result, CLIP, folder), lambda: result.save(folder / "result.emasam")):
        with pytest.raises(EmasamError, match=r"Access is denied\. If a program has the file open"):
            write()
    assert sorted(folder.iterdir()) == files


def test_a_name_that_the_consoles_code_page_lacks_does_not_fail_the_command(model, tmp_path):
    clip = simulated(frames=2)
    frames, out = save(clip, tmp_path / "clip") / "frames", tmp_path / "结节"
    track(frames, Lesion([clip.prompt], "Lesion 1"), SETTINGS, out=out, model=model).close()
    options = ("--prompts", frames.parent / "prompt.json", "--model", "tiny", "--size", "256", "--out", out)
    printed = subprocess.check_output(
        [sys.executable, "-m", "emasam", "track", frames, *options],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert printed.rstrip().endswith(rb"\u7ed3\u8282.")
