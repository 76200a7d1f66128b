"""A real Dask scheduler and workers on loopback, started and used with the manual's commands."""

import json
import os
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import dask
import psutil
import pytest
from distributed import Client

from emasam import EmasamError, Listener, Result, Settings, batch, evaluate
from emasam.cli import app
from support import manual
from support.clips import save, simulated
from support.probes import PATIENCE, wait_for

FRAMES = 9  # more than the network passes over at once

# The first worker to have stored a tracked frame stands still, so that the kill always lands mid-clip.
STALL = """
import os, threading
from emasam import Result
from emasam.running import api
from emasam.tracking import tracker

api._COMMIT_SECONDS = tracker.CHECKPOINT_SECONDS = 0
add = Result.add

def stalling(result, answer, run):
    if answer.outlines and result.outline(1):
        try:
            os.rename("unclaimed", f"stalled-{os.getpid()}")
            threading.Event().wait()
        except FileNotFoundError:
            pass
    return add(result, answer, run)

def dask_setup(worker):
    Result.add = stalling
"""


def commands(address):
    text = "".join(manual.examples("cluster.md", "sh"))
    return manual.commands(text.replace("tcp://127.0.0.1:8786", address).replace("--port 8786", "--port 0"))


def run(command):
    app(command[1:], standalone_mode=False)


def listening(process):
    return {link.laddr for link in psutil.Process(process).net_connections() if link.status == "LISTEN"}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number in (1, 2, 3):
        save(simulated(frames=FRAMES, seed=number), tmp_path / "study" / f"case-0{number}")
    return tmp_path / "study"


@pytest.fixture
def cluster(tmp_path):
    """Its processes have a working directory of their own, and its scheduler has no emasam."""
    home = tmp_path / "cluster"
    home.mkdir()
    with ExitStack() as stack:

        def start(role, address, *options, emasam=None):
            command = next(line for line in commands(address) if line[:2] == ["dask", role])
            environment = os.environ | {"OMP_NUM_THREADS": "1", "DASK_TEMPORARY_DIRECTORY": str(home)}
            if emasam:
                (home / role).mkdir(exist_ok=True)
                (home / role / "emasam.py").write_text(emasam)
                environment["PYTHONPATH"] = str(home / role)
            process = subprocess.Popen([sys.executable, "-m", *command, *options], cwd=home, env=environment)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        def announced():
            with suppress(OSError, ValueError):
                return json.loads((home / "address.json").read_text())["address"]

        scheduler = start("scheduler", "", "--scheduler-file", "address.json", emasam="raise ImportError")
        address = wait_for(announced)
        yield SimpleNamespace(
            home=home,
            address=address,
            scheduler=scheduler,
            add_worker=lambda *options, **more: start("worker", address, *options, **more),
        )


def outlines(folder):
    found = {}
    for file in sorted(folder.glob("*/result.emasam")):
        with Result.open(file) as result:
            found[file.parent.name] = list(result.outlines())
    return found


def test_a_cluster_that_loses_a_worker_gives_the_masks_of_a_local_run(
    study, cluster, tmp_path, capsys, model
):
    (cluster.home / "stall.py").write_text(STALL)
    (cluster.home / "unclaimed").touch()
    workers = {worker.pid: worker for worker in (cluster.add_worker("--preload", "stall.py") for _ in "ab")}
    *_, on_cluster, evaluating = commands(cluster.address)
    local = batch(study, Settings(quality="fast"), out="local")
    with Client(cluster.address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=PATIENCE)

    ports, thread = listening(os.getpid()), ThreadPoolExecutor(1)
    running = thread.submit(run, on_cluster)
    thread.shutdown(wait=False)
    (stalled,) = wait_for(
        lambda: list(cluster.home.glob("stalled-*")) or (running.done() and [running.result()])
    )
    assert listening(os.getpid()) <= ports  # those of earlier tests may close meanwhile
    with Client(cluster.address, set_as_default=False) as client:
        assert {worker["memory_limit"] or 0 for worker in client.scheduler_info()["workers"].values()} == {0}
    for process in (cluster.scheduler.pid, *workers):
        assert {address.ip for address in listening(process)} == {"127.0.0.1"}
    workers[int(stalled.name.removeprefix("stalled-"))].kill()
    running.result(timeout=PATIENCE)

    assert capsys.readouterr().err.count(": resumed") == 1
    expected = outlines(tmp_path / "local")
    assert [sum(bool(outline.mask) for outline in clip) for clip in expected.values()] == [FRAMES] * 3
    assert outlines(tmp_path / "cluster-results") == expected
    assert (tmp_path / "cluster-results" / "summary.csv").read_bytes() == local.table.read_bytes()

    run(evaluating)
    here = evaluate(study, Settings(quality="fast"), methods=["guarded"], heat_frames=(), model=model)
    assert (
        json.loads((tmp_path / "report" / "evaluation.json").read_text())["clips"] == here.to_json()["clips"]
    )


def test_the_manuals_local_examples_run(study, tmp_path, capsys):
    (study / "manifest.csv").write_text(*manual.examples("study-files.md", "csv"))
    from_manifest, from_folder = manual.commands(*manual.examples("cohorts.md", "sh"))
    run(from_manifest)
    exec(manual.examples("python.md", "python")[-1], {"__name__": "__main__"})
    failed, area = capsys.readouterr().out.splitlines()[-1].split()
    assert failed == "{}"
    assert float(area) > 0
    run(from_folder)
    assert len(list(tmp_path.glob("with-masks/*/masks/*.png"))) == 3 * FRAMES


def test_unfit_workers_and_a_lost_scheduler_stop_the_run_with_the_cause(study, cluster):
    def refused(cause, **options):
        with pytest.raises(EmasamError, match=cause):
            batch(study, out="out", scheduler=cluster.address, **options)

    outdated = cluster.add_worker(emasam="__version__ = '0.0.1'")
    refused(r"has emasam 0\.0\.1\. Install")
    outdated.kill()
    outdated.wait()

    # To this worker the output folder is there but empty, like another machine's /tmp.
    blind = "import pathlib; pathlib.Path.exists = lambda path: 'out' not in path.parts[:-1]"
    (cluster.home / "blind.py").write_text(blind)
    elsewhere = cluster.add_worker("--preload", "blind.py")
    refused("can't see .*out")
    elsewhere.kill()
    with Client(cluster.address, set_as_default=False) as client:
        wait_for(lambda: not client.nthreads())

    class Saboteur(Listener):
        def notice(self, message):
            assert "no workers yet" in message
            cluster.scheduler.kill()

    refused("was lost", listener=Saboteur())


def test_a_clip_that_kills_its_workers_fails(study, monkeypatch, request):
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES", "0")
    cluster = request.getfixturevalue("cluster")
    cluster.add_worker(emasam="import os; os._exit(1)")
    cohort = batch(study / "case-01", Settings(quality="fast"), out="out", scheduler=cluster.address)
    assert cohort.failed == {"case-01": "Each worker that had this clip died, perhaps for lack of memory."}


def test_a_scheduler_that_cannot_be_used_is_named(study, monkeypatch):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(EmasamError, match=f"No Dask scheduler can be reached at {address}"):
            batch(study, out="out", scheduler=address)
        with pytest.raises(EmasamError, match="needs an address"):
            batch(study, out="out", scheduler="")
        monkeypatch.delitem(sys.modules, "emasam.parallel.cluster")
        monkeypatch.setitem(sys.modules, "distributed", None)
        with pytest.raises(EmasamError, match="pip install distributed"):
            evaluate(study, scheduler=address)
