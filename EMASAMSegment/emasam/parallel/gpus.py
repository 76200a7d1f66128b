"""One process for each of this machine's GPUs."""

import multiprocessing
import os
import threading
from collections.abc import Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from queue import SimpleQueue

from emasam.core.cores import SHARE_VARIABLE, usable_cores
from emasam.parallel.tasks import Outcome, Task, attempt_in_worker

_VISIBLE = "CUDA_VISIBLE_DEVICES"


def visible_gpus() -> list[str]:
    """As CUDA_VISIBLE_DEVICES names them, so that a job keeps to the cards that it was given."""
    import torch

    count = torch.cuda.device_count()
    names = os.environ[_VISIBLE].split(",") if _VISIBLE in os.environ else range(count)
    return [str(name).strip() for name in names[:count]]


class GpuPool:
    """Each process is a pool of its own, so that a crash costs one clip and not all that are waiting."""

    def __init__(self, gpus: Sequence[str]) -> None:
        self._threads = ThreadPoolExecutor(len(gpus))
        self._cores = max(1, usable_cores() // len(gpus))
        self._processes = {gpu: _process(gpu, self._cores) for gpu in gpus}
        self._idle = SimpleQueue[str]()
        for gpu in gpus:
            self._idle.put(gpu)

    def submit(self, task: Task) -> Future:
        return self._threads.submit(self._run, task)

    def outcome(self, future: Future) -> Outcome:
        return future.result()

    def close(self) -> None:
        self._threads.shutdown(cancel_futures=True)
        for process in self._processes.values():
            process.shutdown()

    def _run(self, task: Task) -> Outcome:
        gpu = self._idle.get()
        try:
            return self._processes[gpu].submit(attempt_in_worker, task).result()
        except BrokenProcessPool:
            self._processes[gpu] = _process(gpu, self._cores)
            return Outcome(error=f"The process on GPU {gpu} died, perhaps for lack of memory.")
        finally:
            self._idle.put(gpu)


def _process(gpu: str, cores: int) -> ProcessPoolExecutor:
    # CUDA does not survive a fork.
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _settle_on, (gpu, cores))


def _settle_on(gpu: str, cores: int) -> None:
    os.environ.update({_VISIBLE: gpu, SHARE_VARIABLE: str(cores)})
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    """A killed command must not leave its GPUs occupied."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
