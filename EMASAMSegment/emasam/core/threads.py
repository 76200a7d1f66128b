"""Several clips at once in this process, for work that needs no model. Decoders release the GIL."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import current_thread
from typing import TypeVar

from emasam.core.cores import sharing_threads, usable_cores
from emasam.core.errors import EmasamError
from emasam.core.listener import Listener

Item = TypeVar("Item")
Value = TypeVar("Value")

_MOST_THREADS = 4  # each may hold 160 MB of decoded frames


class Threads(Listener):
    """Also the listener for the work, since Slicer's may only be called from the thread that made it."""

    def __init__(self, listener: Listener) -> None:
        self._listener, self._home = listener, current_thread()
        self._waiting: deque[str] = deque()
        self._has_stopped = False

    def notice(self, message: str) -> None:
        if current_thread() is self._home:
            self._listener.notice(message)
        else:
            self._waiting.append(message)

    def progress(self, done: int, total: int) -> None:
        """Long work calls this as it goes. On another thread, it ends here once nobody waits for it."""
        if current_thread() is self._home:
            while self._waiting:
                self._listener.notice(self._waiting.popleft())
            self._listener.progress(done, total)
        elif self._has_stopped:
            raise CancelledError

    def each(
        self, work: Callable[[Item], Value], items: Sequence[Item], name: Callable[[Item], str]
    ) -> list[tuple[Item, Value]]:
        """Each of `items` with what `work` gives for it, in order. A bad one is left out, by its `name`."""
        finished = []
        with self.started(work, items) as futures:
            for done, (item, future) in enumerate(zip(items, futures, strict=True), start=1):
                try:
                    finished.append((item, future.result()))
                except EmasamError as error:
                    self._waiting.append(f"{name(item)} is left out. {error}")
                self.progress(done, len(items))
        return finished

    @contextmanager
    def started(self, work: Callable[[Item], Value], items: Sequence[Item]) -> Iterator[list[Future[Value]]]:
        """The outcome of `work` for each of `items`. Leaving stops the work that has not finished."""
        count, self._has_stopped = max(1, min(_MOST_THREADS, usable_cores(), len(items))), False
        # Readers silence warnings that may quote a patient, but threads would undo that for each other.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            pool = ThreadPoolExecutor(count, initializer=sharing_threads.set, initargs=(count,))
            try:
                yield [pool.submit(work, item) for item in items]
            finally:
                self._has_stopped = True
                pool.shutdown(cancel_futures=True)
