"""Run tasks in this process, in one process for each GPU, or on a Dask cluster."""

import os
from collections.abc import Callable, Mapping
from concurrent.futures import Future, as_completed
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Protocol

from emasam.core.errors import EmasamError
from emasam.core.job import settled_quality
from emasam.core.listener import Listener
from emasam.core.settings import Device, Quality, Settings
from emasam.parallel.gpus import GpuPool, visible_gpus
from emasam.parallel.tasks import Outcome, Station, Task, attempt

if TYPE_CHECKING:
    from emasam.model.network import Model


class Workers(Protocol):
    """Other processes, which each call `attempt_in_worker`."""

    def submit(self, task: Task) -> Future: ...

    def outcome(self, future: Future) -> Outcome: ...

    def close(self) -> None: ...


def choose_workers(scheduler: str | None, device: Device, tasks: int, listener: Listener) -> Workers | None:
    """None where this process is all that is needed."""
    if scheduler is not None:
        try:
            from emasam.parallel.cluster import Cluster
        except ImportError as error:
            raise EmasamError("--scheduler needs Dask. Install it: pip install distributed") from error
        return Cluster(scheduler, listener)
    gpus = visible_gpus()[:tasks] if device in (Device.AUTO, Device.CUDA) else []
    return GpuPool(gpus) if len(gpus) > 1 else None


def quality_on(scheduler: str | None, settings: Settings, listener: Listener) -> Quality:
    """The quality for all clips. On a cluster, `auto` is what one worker makes of it: they may differ."""
    if scheduler is None or settings.quality is not Quality.AUTO:
        return settings.quality
    workers = choose_workers(scheduler, settings.device, 1, listener)
    (outcome,) = run_tasks({"": Task(partial(_quality_here, settings))}, workers, listener).values()
    if outcome.error is not None:
        raise EmasamError(outcome.error)
    return outcome.value


def _quality_here(settings: Settings, station: Station) -> Quality:
    from emasam.model.devices import choose_device

    return settled_quality(settings.quality, choose_device(settings.device, station.listener).type)


def run_tasks(
    tasks: Mapping[str, Task],
    workers: Workers | None,
    listener: Listener,
    model: "Model | None" = None,
    on_outcome: Callable[[str, Outcome], None] = lambda name, outcome: None,
) -> dict[str, Outcome]:
    """Each task's outcome, in the order of `tasks`. This closes `workers`."""
    tally, outcomes = _Tally(listener, sum(task.size for task in tasks.values())), {}

    def finish(name: str, outcome: Outcome) -> None:
        outcomes[name] = outcome
        for message in outcome.notices:
            tally.notice(message)
        tally.done += tasks[name].size
        tally.progress(0, 1)
        on_outcome(name, outcome)

    if workers is None:
        station = Station(tally, model)
        for name, task in tasks.items():
            tally.running = task.size
            finish(name, attempt(task, station))
    else:
        _run_on(workers, tasks, finish)
    return {name: outcomes[name] for name in tasks}


def _run_on(workers: Workers, tasks: Mapping[str, Task], finish: Callable[[str, Outcome], None]) -> None:
    with closing(workers):
        # A file that is missing here too is the clip's fault, and not the worker's.
        names = {
            workers.submit(replace(task, files=tuple(filter(os.path.exists, task.files)))): name
            for name, task in tasks.items()
        }
        for future in as_completed(names):
            finish(names.pop(future), workers.outcome(future))


@dataclass
class _Tally(Listener):
    """One bar for all the tasks, and each notice once."""

    listener: Listener
    total: int
    done: int = 0
    running: int = 0
    said: set[str] = field(default_factory=set)

    def notice(self, message: str) -> None:
        if message not in self.said:
            self.said.add(message)
            self.listener.notice(message)

    def download(self, done: int, total: int) -> None:
        self.listener.download(done, total)

    def progress(self, done: int, total: int) -> None:
        self.listener.progress(self.done + self.running * done // total, self.total)
