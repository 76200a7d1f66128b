"""Live tracking from Python."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Self

from numpy.typing import ArrayLike

from emasam.core.errors import EmasamError
from emasam.core.geometry import Spacing
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.outlines import Outline
from emasam.core.prompts import Box, Point, Prompt
from emasam.core.settings import Settings
from emasam.live.session import MAX_AGE, Request, Session
from emasam.live.status import Status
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
        whole_screen: bool = False,
        model: Model | None = None,
        listener: Listener = LOG,
    ) -> None:
        """Load the model, and start the thread.

        Args:
            settings: How to track. They cannot change while live.
            record: A folder for the recording, which must not hold one yet.
            spacing_mm: A pixel's width and height, for the recording. It holds until the depth changes.
            max_age: The seconds for which an outline is shown after the network's last frame arrived.
            whole_screen: Whether the recording also keeps the text on the screen, with any name.
            model: A loaded model to use, if it is the one for `settings`.
            listener: Hears notices.
        """
        self._listener = listener
        self._model = load_model(settings, listener, model)
        self._session = Session(settings, record, spacing_mm, max_age, whole_screen)
        self._session.credit(self._model.engine)
        self._changed = threading.Condition()
        self._failure: Exception | None = None
        self._is_closed = False
        self._thread = threading.Thread(target=self._follow, name="emasam live", daemon=True)
        self._thread.start()

    def push(self, image: ArrayLike, pose: ArrayLike | None = None) -> int:
        """Hand over the frame `image` without waiting for the model, and return its number.

        A recording keeps `pose`, the 4×4 matrix from its column, row, 0, 1 to millimetres in space.
        """
        with self._using() as session:
            return session.push(image, pose)

    def mark(
        self,
        label: int = 1,
        *,
        box: Box | None = None,
        include: Sequence[Point] = (),
        exclude: Sequence[Point] = (),
        mask: Mask | None = None,
        lasso: Sequence[Point] = (),
    ) -> None:
        """Follow the lesion `label` from the newest frame, or correct it there.

        `box`, `include`, `exclude`, `mask` and `lasso` are those of a `Prompt`. Clicks near the outline
        refine it.
        """
        prompt = Prompt(0, box, tuple(include), tuple(exclude), mask, lasso=tuple(lasso))
        with self._using() as session:
            session.set_prompt(label, prompt)

    def remove(self, label: int) -> None:
        """Stop following the lesion `label`. In the recording's result, this is a step to undo."""
        with self._using() as session:
            if label not in session.lesions:
                raise EmasamError(f"There is no lesion with the label {label}.")
            session.lesions = {other: lesion for other, lesion in session.lesions.items() if other != label}

    def outlines(self) -> dict[int, Outline]:
        """By label, on the newest frame. A lesion is left out once the network last saw it `max_age` ago."""
        with self._using() as session:
            return session.outlines()

    def status(self) -> Status:
        with self._using() as session:
            return session.status()

    def wait(self, seconds: float | None = None) -> bool:
        """Until the network has outlined the newest frame. False if `seconds` ran out first."""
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
                    # The default weights depend on the kind of picture, which is only known by now.
                    settings = replace(request.job.settings, picture=request.job.picture)
                    self._model = load_model(settings, self._listener, self._model)
                    tracker = Tracker(
                        self._model, request.job, request.checkpoints, live=True, listener=self._listener
                    )
                    with self._changed:
                        self._session.credit(self._model.engine)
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
