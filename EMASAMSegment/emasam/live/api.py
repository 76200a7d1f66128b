"""Live tracking from Python."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.prompts import Box, Point
from emasam.core.settings import Settings
from emasam.io.readers.file_video import Spacing
from emasam.live.session import MAX_AGE, Request, Session, Status
from emasam.model.loading import load_model
from emasam.model.network import Model
from emasam.tracking.tracker import Tracker

_DEFAULTS = Settings()


class Live:
    """Outlines the newest of the frames that are pushed, on a thread of its own. Any thread may call it.

    With `record`, that folder gets every frame and the outlines. Use `with`, or `close` it.
    """

    def __init__(
        self,
        settings: Settings = _DEFAULTS,
        *,
        record: Path | str | None = None,
        spacing_mm: Spacing | None = None,
        max_age: float = MAX_AGE,
        model: Model | None = None,
        listener: Listener = LOG,
    ) -> None:
        self._model = load_model(settings, listener, model)
        self._session = Session(settings, record, spacing_mm, max_age)
        self._session.credit(self._model.engine)
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._follow, name="emasam live", daemon=True)
        self._thread.start()

    def push(self, image: ArrayLike) -> int:
        """Hand over a frame without waiting for the model, and return its number."""
        with self._using() as session:
            return session.push(image)

    def mark(
        self,
        label: int = 1,
        *,
        box: Box | None = None,
        include: Sequence[Point] = (),
        exclude: Sequence[Point] = (),
        mask: Mask | None = None,
    ) -> None:
        """Follow a lesion from the newest frame, or correct it there. The marks are those of a `Prompt`."""
        with self._using() as session:
            session.mark(label, box, include, exclude, mask)

    def remove(self, label: int) -> None:
        """Stop following a lesion. Its outlines leave the recording too."""
        with self._using() as session:
            if label not in session.lesions:
                raise EmasamError(f"There is no lesion with the label {label}.")
            session.lesions = {other: lesion for other, lesion in session.lesions.items() if other != label}

    def outlines(self) -> dict[int, Outline]:
        """By label. A lesion is left out once the frame of its last outline is older than `max_age`."""
        with self._using() as session:
            return session.outlines()

    def status(self) -> Status:
        with self._using() as session:
            return session.status()

    def wait(self, seconds: float | None = None) -> bool:
        """Until the newest frame is outlined. False if `seconds` ran out first."""
        with self._using() as session:
            is_done = self._changed.wait_for(
                lambda: session.is_up_to_date or self._is_closed or bool(self._failure), seconds
            )
            self._check()
            return is_done

    def close(self) -> None:
        """Stop, and finish the recording."""
        with self._changed:
            was_closed, self._is_closed = self._is_closed, True
            self._changed.notify_all()
        if not was_closed:
            self._thread.join()
            self._session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _using(self) -> Iterator[Session]:
        with self._changed:
            self._check()
            yield self._session
            self._changed.notify_all()

    def _check(self) -> None:
        if self._failure:
            raise self._failure
        if self._is_closed:
            raise EmasamError("Live tracking has ended.")

    def _follow(self) -> None:
        try:
            for request in iter(self._next_request, None):
                if request.job:
                    tracker = Tracker(self._model, request.job, request.checkpoints)
                answer = tracker.visit(request.visit, request.arrival.image)
                with self._changed:
                    self._session.answered(answer)
                    self._changed.notify_all()
        except Exception as error:  # raised by the caller's next call
            with self._changed:
                self._failure = error
                self._changed.notify_all()

    def _next_request(self) -> Request | None:
        with self._changed:
            while not self._is_closed:
                if request := self._session.next_request():
                    return request
                self._changed.wait()
        return None
