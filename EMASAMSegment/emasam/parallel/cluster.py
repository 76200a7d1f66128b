"""Workers on a Dask cluster that the user has started. This side only connects: it listens on no port."""

from collections.abc import Callable
from concurrent.futures import CancelledError, Future

import cloudpickle
from distributed import Client, KilledWorker

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.parallel.tasks import Outcome, Task


class Cluster:
    def __init__(self, address: str, listener: Listener) -> None:
        if not address.strip():  # as from a shell variable that was never set
            raise EmasamError("--scheduler needs an address, such as tcp://127.0.0.1:8786.")
        self._address = address
        try:
            self._client = Client(address, set_as_default=False)
        except Exception as error:  # a bad address, a time-out and a TLS fault each have their own kind
            cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
            raise EmasamError(f"No Dask scheduler can be reached at {address} ({cause}).") from error
        self._executor = self._client.get_executor(pure=False)
        if not self._client.nthreads():
            listener.notice(f"The scheduler at {address} has no workers yet. Waiting for them.")

    def submit(self, task: Task) -> Future:
        return self._executor.submit(_sealed(task))

    def outcome(self, future: Future) -> Outcome:
        try:
            answer = future.result()
        except KilledWorker:
            return Outcome(error="Each worker that had this clip died, perhaps for lack of memory.")
        except CancelledError:
            raise EmasamError(f"The scheduler at {self._address} was lost, or cancelled the work.") from None
        if isinstance(answer, str):
            raise EmasamError(answer)
        return answer

    def close(self) -> None:
        """The scheduler drops the tasks that have not begun. The cluster stays up."""
        self._client.close()


def _sealed(task: Task) -> Callable[[], Outcome | str]:
    """A call that gives the outcome, or why its worker is unfit.

    An inner function travels as code, so it can ask for emasam's version before anything of emasam's is
    unpickled. It asks with each task because workers come and go.
    """
    expected, payload = __version__, cloudpickle.dumps(task)

    def emasam_clip() -> "Outcome | str":
        import pickle
        import socket

        try:
            from emasam import __version__ as version
        except ImportError:
            version = ""
        if version != expected:
            found = f"emasam {version}" if version else "no emasam"
            return f"The worker on {socket.gethostname()} has {found}. Install emasam {expected} there."

        from emasam.parallel.tasks import UnfitProcessError, attempt_in_worker

        try:
            return attempt_in_worker(pickle.loads(payload))
        except UnfitProcessError as error:
            return str(error)

    return emasam_clip
