"""Several clips at once in this process, for work that needs no model. Decoders release the GIL."""

import os
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from threading import current_thread
from typing import TypeVar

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

    def notice(self, message: str) -> None:
        if current_thread() is self._home:
            self._listener.notice(message)
        else:
            self._waiting.append(message)

    def each(
        self, work: Callable[[Item], Value], items: Sequence[Item], name: Callable[[Item], str]
    ) -> list[tuple[Item, Value]]:
        """Each of `items` with what `work` gives for it, in order. A bad one is left out, by its `name`."""
        finished = []
        # Readers silence warnings that may quote a patient, but threads would undo that for each other.
        with warnings.catch_warnings(action="ignore", category=UserWarning), ExitStack() as stack:
            pool = ThreadPoolExecutor(min(_MOST_THREADS, os.cpu_count() or 1))
            stack.callback(pool.shutdown, cancel_futures=True)
            futures = [pool.submit(work, item) for item in items]
            for done, (item, future) in enumerate(zip(items, futures, strict=True), start=1):
                try:
                    finished.append((item, future.result()))
                except EmasamError as error:
                    self._waiting.append(f"{name(item)} is left out. {error}")
                while self._waiting:
                    self._listener.notice(self._waiting.popleft())
                self._listener.progress(done, len(items))
        return finished
