"""The model in a process of its own, answering the protocol on stdin and stdout. It opens no port."""

import gc
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import asdict
from functools import partial
from itertools import takewhile
from queue import SimpleQueue
from typing import TYPE_CHECKING

from emasam import __version__
from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Job, Visit
from emasam.core.listener import Listener
from emasam.core.settings import Settings
from emasam.core.video import ArrayVideo
from emasam.worker import protocol
from emasam.worker.protocol import Message, MessageReader

if TYPE_CHECKING:
    from emasam.model.network import Model
    from emasam.tracking.feature_cache import FeatureCache
    from emasam.tracking.tracker import Tracker

CACHE_BYTES = 1 << 30
_GRACE_SECONDS = 5.0
_PIPE_BYTES = 1 << 20


class _Silent(Listener):
    def notice(self, message: str) -> None:
        """A box that is half drawn deserves no remark."""


class Worker(Listener):
    """Keeps the model and recent frames' features from one job to the next."""

    def __init__(self, send: Callable[[Message], None]) -> None:
        self._send = send
        self._model: Model | None = None
        self._cache: FeatureCache | None = None
        self._tracker: Tracker | None = None
        self._expected = 0

    def notice(self, message: str) -> None:
        self._send(Message("notice", {"message": message}))

    def download(self, done: int, total: int) -> None:
        self._send(Message("download", {"done": done, "total": total}))

    def handle(self, request: Message, waiting: Sequence[Message] = ()) -> None:
        """Reply to `request`. Work starts on the visits that are `waiting` right behind a visit."""
        try:
            reply = self._reply(request, waiting)
        except EmasamError as error:
            reply = Message("error", {"message": str(error)})
        except Exception as error:  # one bad request must not cost the loaded model
            traceback.print_exc()
            reason = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
            reply = Message(
                "error", {"message": f"The worker failed on a {request.kind} request ({reason})."}
            )
        self._send(reply)

    def _reply(self, request: Message, waiting: Sequence[Message]) -> Message:
        fields = request.fields
        match request.kind:
            case "hello":
                protocol.check_hello(request)
                return Message("hello", protocol.hello().fields | {"version": __version__})
            case "load":
                return Message(
                    "loaded", {"engine": asdict(self._load(Settings.from_json(fields["settings"])).engine)}
                )
            case "start" if self._model:
                from emasam.tracking.tracker import Tracker

                # Visits already on their way must not reach the last job if this one fails.
                self._tracker, self._expected = None, 0
                job = Job.from_json(fields["job"])
                checkpoints, live = protocol.checkpoints_in(request), fields.get("live", False)
                self._tracker = Tracker(self._model, job, checkpoints, self._cache, live=live, listener=self)
                return Message("started")
            case "visit" if self._tracker:
                return protocol.answer(self._visit(self._tracker, request, waiting))
            case "end":
                self._tracker = None
                return Message("ended")
            case "preview" if self._model:
                return protocol.answer(self._preview(self._model, request))
            case "heat_map" if self._tracker:
                heat = self._tracker.heat_map(fields["frame"], fields["label"], protocol.image_in(request))
                return protocol.with_image("heat_map", {}, heat)
            case "find" if self._model:
                from emasam.tracking.finding import find

                clip, settings = (
                    ArrayVideo(protocol.images_in(request)),
                    Settings.from_json(fields["settings"]),
                )
                return protocol.found(find(clip, settings, model=self._model, listener=self))
        raise EmasamError(f"The worker did not expect a {request.kind} request.")

    def _visit(self, tracker: "Tracker", request: Message, waiting: Sequence[Message]) -> Answer:
        if any(later.kind == "end" for later in waiting):
            return Answer(())
        visits, fields = [request, *takewhile(lambda later: later.kind == "visit", waiting)], request.fields
        # Nothing may fail until the tracker has taken this frame, or it would be one behind.
        for each in visits[self._expected :]:
            tracker.expect(each.fields.get("frame", -1), partial(protocol.image_in, each))
        self._expected = len(visits) - 1
        visit = Visit(fields.get("frame", -1), fields.get("labels", ()))
        return tracker.visit(visit, may_wait=fields.get("may_wait", False))

    def _preview(self, model: "Model", request: Message) -> Answer:
        from emasam.tracking.tracker import Tracker

        job = Job.from_json(request.fields["job"])
        ((label, lesion),) = job.lesions.items()
        with closing(Tracker(model, job, cache=self._cache, listener=_Silent())) as tracker:
            return tracker.visit(Visit(lesion.prompts[0].frame, (label,)), protocol.image_in(request))

    def _load(self, settings: Settings) -> "Model":
        from emasam.model.loading import build, settle
        from emasam.tracking.feature_cache import FeatureCache

        previous, self._model, self._tracker = self._model, None, None
        weights, engine = settle(settings, self)
        if previous is None or previous.asked_for != engine:
            previous, self._cache = None, FeatureCache(CACHE_BYTES)
            gc.collect()  # a card may not have room for both
        self._model = previous or build(weights, engine, self)
        return self._model


def serve_standard_streams() -> None:
    # Replies get a private copy of stdout. Whatever a library prints then goes to stderr.
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)

    def send(message: Message) -> None:
        try:
            replies.write(message.to_bytes())
            replies.flush()
        except OSError:
            os._exit(0)  # the client is gone

    # On Windows, loading a library stalls while a thread waits on stdin, so that gets a private copy too.
    requests = os.dup(0)
    with open(os.devnull, "rb") as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    _widen(requests)
    inbox: SimpleQueue[Message | None] = SimpleQueue()
    threading.Thread(target=_receive, args=(requests, inbox), daemon=True).start()
    worker = Worker(send)
    waiting: deque[Message | None] = deque()
    while True:
        while not (waiting and inbox.empty()):
            waiting.append(inbox.get())
        if (request := waiting.popleft()) is None:
            return
        worker.handle(request, list(filter(None, waiting)))


def _widen(pipe: int) -> None:
    """Slicer fills the pipe once in each turn of its event loop, and may draw between two turns."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):  # it is no pipe, or the system allows less
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)


def _receive(descriptor: int, inbox: "SimpleQueue[Message | None]") -> None:
    reader = MessageReader()
    while data := os.read(descriptor, _PIPE_BYTES):
        for request in reader.feed(data):
            inbox.put(request)
    inbox.put(None)
    # Slicer can only kill its launcher, so a download or a slow frame must not keep us alive.
    threading.Event().wait(_GRACE_SECONDS)
    os._exit(0)
