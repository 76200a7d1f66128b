"""A run that is killed, or runs out of disk, loses nothing that it had committed."""

import subprocess
import sys

import pytest

from emasam import EmasamError, Result
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.store.records import Record
from support.probes import PATIENCE

# Each run is a fork of one process that has torch loaded, so that twenty of them take seconds. The
# moments are counted in calls from the code that writes, so they fall alike on a fast and a slow machine.
SCRIPT = """
import os, random, signal, sys
from pathlib import Path
import torch
torch.set_num_threads(1)
from emasam import Prompt, Result, Settings, export, load_model, track
from emasam.running import api
from emasam.simulation import SimulatedClip
from emasam.tracking import tracker

api._COMMIT_SECONDS = tracker.CHECKPOINT_SECONDS = 0
WRITING = "emasam/store/", "emasam/io/writers/", "emasam/core/files.py"
folder, settings = Path(sys.argv[1]), Settings(model="tiny", size=128, device="cpu")
clip = SimulatedClip(frames=16, width=160, height=128)
model = load_model(settings)

def run(out):
    with track(clip, Prompt(2, box=clip.truth(2).box), settings, out=out, model=model) as result:
        export(result, clip, out, ["png"])
        return list(result.outlines())

def counting(last=0, seconds=0):
    def count(frame, event, _):
        global calls
        if event == "c_call" and any(part in frame.f_code.co_filename for part in WRITING):
            if (calls := calls + 1) == last:
                signal.setitimer(signal.ITIMER_REAL, seconds)  # kills, perhaps in the middle of a write
    return count

run(folder / "warm")
calls = 0
sys.setprofile(counting())
expected = run(folder / "whole")
sys.setprofile(None)
total, calls = calls, 0
random.seed(0)
for attempt in range(20):
    out, moment = folder / str(attempt), (random.randint(1, total), random.uniform(1e-6, 1e-3))
    if not (child := os.fork()):
        sys.setprofile(counting(*moment))
        run(out)
        os._exit(0)
    os.waitpid(child, 0)
    kept = len(Result.load(out).timeline()) if (out / "result.emasam").exists() else 0
    print(kept, run(out) == expected and len(list((out / "masks").iterdir())) == len(clip))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has torch loaded")
def test_a_run_killed_at_twenty_random_moments_resumes_to_the_same_result(tmp_path):
    lines = subprocess.check_output(
        [sys.executable, "-c", SCRIPT, tmp_path], text=True, timeout=PATIENCE
    ).splitlines()
    kept, same = zip(*map(str.split, lines), strict=True)
    assert same == ("True",) * 20
    assert sum(0 < int(count) < 16 for count in kept) >= 5


def test_a_full_disk_names_the_file_and_leaves_the_last_commit(tmp_path):
    clip = SimulatedClip(frames=8, width=160, height=128)
    with Result.create(make_job(clip, clip.prompt)) as result:
        result.records[Record.EXPORTED] = "kept"
        result.save(tmp_path / "result.emasam")
    with Result.open(tmp_path) as result:
        result._database.rows("PRAGMA max_page_count = 1")
        with pytest.raises(EmasamError, match=r"result\.emasam: database or disk is full"):
            result.records[Record.EXPORTED] = "lost" * 10_000
    with Result.open(tmp_path) as result:
        assert result.records[Record.EXPORTED] == "kept"


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to have a header"])
def test_another_kind_of_file_is_refused_by_name(tmp_path, content):
    (tmp_path / "result.emasam").write_bytes(content)
    with pytest.raises(EmasamError, match=r"result\.emasam"):
        Result.open(tmp_path)
