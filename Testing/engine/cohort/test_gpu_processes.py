"""Real processes, for GPUs that need not exist."""

import os
from functools import partial

import pytest
import torch

from emasam.core.listener import LOG
from emasam.core.settings import Device
from emasam.parallel.gpus import GpuPool, visible_gpus
from emasam.parallel.runner import choose_workers, run_tasks
from emasam.parallel.tasks import Task
from support import probes


@pytest.mark.parametrize(
    ("allowed", "count", "gpus"),
    [(None, 2, ["0", "1"]), ("3, GPU-ab", 2, ["3", "GPU-ab"]), ("2,-1,0", 1, ["2"]), ("", 0, [])],
)
def test_only_the_allowed_gpus_are_used(monkeypatch, allowed, count, gpus):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: count)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    if allowed is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", allowed)
    assert visible_gpus() == gpus
    assert isinstance(choose_workers(None, Device.AUTO, 5, LOG), GpuPool) == (count > 1)
    assert choose_workers(None, Device.CPU, 5, LOG) is choose_workers(None, Device.CUDA, 1, LOG) is None


def test_each_gpu_keeps_one_process_and_they_work_at_once(tmp_path):
    tasks = {str(n): Task(partial(probes.meet_another_process, tmp_path)) for n in range(6)}
    places = {outcome.value for outcome in run_tasks(tasks, GpuPool(["3", "5"]), LOG).values()}
    assert sorted(gpu for gpu, _ in places) == ["3", "5"]
    assert len({process for _, process in places} - {os.getpid()}) == 2


def test_a_crash_costs_one_clip():
    tasks = {"crash": Task(probes.crash), "bug": Task(probes.divide_by_zero), "good": Task(probes.place)}
    crash, bug, good = run_tasks(tasks, GpuPool(["3"]), LOG).values()
    assert "GPU 3 died" in crash.error
    assert bug.error.startswith("ZeroDivisionError")
    assert good.value[0] == "3"
