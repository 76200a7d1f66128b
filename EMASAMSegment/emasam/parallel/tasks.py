"""One clip's work, and how any process carries it out."""

import logging
import socket
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Settings
from emasam.model.catalog import NAMES

if TYPE_CHECKING:
    from emasam.model.network import Model


class UnfitProcessError(EmasamError):
    """No fault of the clip's: every other clip would fail in the same way."""


@dataclass
class Station:
    """What a task finds in the process that runs it. The model stays for the next task."""

    listener: Listener = LOG
    loaded: "Model | None" = None

    def model(self, settings: Settings) -> "Model":
        from emasam.model.loading import load_model

        try:
            self.loaded = load_model(settings, self.listener, self.loaded)
        except EmasamError as error:
            raise UnfitProcessError(str(error)) from error
        return self.loaded


@dataclass(frozen=True)
class Task:
    work: Callable[[Station], Any]
    """A cluster runs it again if it loses the worker, so it must be safe to repeat."""
    files: tuple[Path, ...] = ()
    """What it reads, by absolute path."""
    size: int = 1
    """Its share of the progress bar."""


@dataclass(frozen=True)
class Outcome:
    value: Any = None
    error: str | None = None
    notices: tuple[str, ...] = ()


def portable(settings: Settings) -> Settings:
    """Workers have working directories of their own."""
    if settings.model is None or settings.model in NAMES:
        return settings
    return replace(settings, model=str(Path(settings.model).expanduser().absolute()))


def attempt(task: Task, station: Station) -> Outcome:
    try:
        return Outcome(task.work(station))
    except UnfitProcessError:
        raise
    except (EmasamError, OSError) as error:
        return Outcome(error=str(error))
    except Exception as error:  # such as a GPU that is too small for this clip
        logging.getLogger("emasam").debug("A clip failed.", exc_info=True)
        return Outcome(error=" ".join(f"{type(error).__name__}: {error}".split()))


@dataclass
class _Notices(Listener):
    messages: list[str] = field(default_factory=list)

    def notice(self, message: str) -> None:
        self.messages.append(message)


_STATION = Station()
_ONE_AT_A_TIME = threading.Lock()  # a Dask worker may have several threads, but it has one model


def attempt_in_worker(task: Task) -> Outcome:
    for file in task.files:
        if not file.exists():
            raise UnfitProcessError(
                f"The worker on {socket.gethostname()} can't see {file}. "
                "Workers need the clips and the output folder at the same paths as this machine."
            )
    with _ONE_AT_A_TIME:
        _STATION.listener = notices = _Notices()
        outcome = attempt(task, _STATION)
    return replace(outcome, notices=tuple(notices.messages))
