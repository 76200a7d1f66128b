"""One writer at a time for a result's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.files import make_folder

LOCK = ".lock"


@contextmanager
def alone_in(folder: Path, wait_seconds: float = 0) -> Iterator[None]:
    """A thread may enter again while it is inside. The system frees the lock of a process that dies."""
    from filelock import FileLock, Timeout

    make_folder(folder)
    try:
        held = FileLock(folder.resolve() / LOCK, is_singleton=True).acquire(wait_seconds)
    except Timeout:
        raise EmasamError(f"Another process is writing to {folder}. Try again when it has ended.") from None
    with held:
        yield
