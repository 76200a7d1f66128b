"""The client of `emasam worker`: a child process that keeps torch, and its crashes, out of Slicer."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.job import ModelInfo
from emasam.core.listener import Listener
from emasam.core.settings import Settings
from emasam.worker import protocol
from emasam.worker.protocol import Message, MessageReader
from EMASAMSegmentLib.worker_client.process import Process

STOPPED = "The worker stopped unexpectedly."

_STALL_SECONDS = 3
_REPLIES: dict[str, tuple[str, Callable[[Message], Any]]] = {
    "hello": ("hello", protocol.check_hello),
    "load": ("loaded", lambda reply: ModelInfo(**reply.fields["engine"])),
    "start": ("started", lambda reply: None),
    "visit": ("answer", protocol.answer_in),
    "end": ("ended", lambda reply: None),
    "preview": ("answer", protocol.answer_in),
    "find": ("found", protocol.lesions_in),
    "heat_map": ("heat_map", protocol.image_in),
}


@dataclass
class _Request:
    kind: str
    onReply: Callable[[Any], None]
    onError: Callable[[str], None]


class WorkerClient:
    """Starts the process when it is first asked, and again after it has died. Replies come in order.

    worker = WorkerClient(listener, ChildProcess())
    worker.load(settings, onReply=print, onError=print)
    """

    def __init__(self, listener: Listener, process: Process) -> None:
        self._listener, self._process = listener, process
        self._requests: deque[_Request] = deque()
        self._reader = MessageReader()
        self._abandonedAt: float | None = None
        self._settings: Settings | None = None
        self._engine: ModelInfo | None = None

    @property
    def processId(self) -> int:
        """0 while there is no process."""
        return self._process.processId

    @property
    def isIdle(self) -> bool:
        return not self._requests

    def hasLoaded(self, settings: Settings) -> bool:
        return self._settings == settings and self._engine is not None

    def load(
        self, settings: Settings, onReply: Callable[[ModelInfo], None], onError: Callable[[str], None]
    ) -> None:
        """Every task begins here. If the model is loaded already, the reply comes at once."""
        if self._abandonedAt is not None and time.monotonic() - self._abandonedAt > _STALL_SECONDS:
            self.close()
        self._abandonedAt = None
        if self._settings == settings and self._engine:
            onReply(self._engine)
            return

        def remember(engine: ModelInfo) -> None:
            if self._settings == settings:  # or else a later task has asked for another model
                self._engine = engine
            onReply(engine)

        self._settings, self._engine = settings, None
        self.ask(protocol.load(settings), remember, onError)

    def ask(self, message: Message, onReply: Callable[[Any], None], onError: Callable[[str], None]) -> None:
        """Call `onReply` with the decoded reply, or else `onError` with one line for the user."""
        if not self.processId:
            self._process.start(self._readReplies, self._onExit)
            self._send(protocol.hello(), lambda _: None, self._fail)
        self._send(message, onReply, onError)

    def skipVisits(self) -> None:
        """Nobody wants the answers to those that have been sent."""
        if any(request.kind == "visit" for request in self._requests):
            self._send(protocol.end(), lambda _: None, lambda _: None)

    def abandon(self) -> None:
        """The user gave up. A download ends now, and the next task replaces a worker that stays silent."""
        if any(request.kind in ("hello", "load") for request in self._requests):
            self.close()
        elif self._requests:
            self._abandonedAt = time.monotonic()

    def waitForOutput(self, milliseconds: int) -> None:
        self._process.waitForOutput(milliseconds)

    def close(self) -> None:
        """End the process. Whoever still waits for a reply is not called."""
        self._requests.clear()
        self._reader = MessageReader()
        self._abandonedAt = self._engine = None
        self._process.kill()

    def _send(self, message: Message, onReply: Callable[[Any], None], onError: Callable[[str], None]) -> None:
        self._requests.append(_Request(message.kind, onReply, onError))
        self._process.write(message.to_bytes())

    def _readReplies(self, data: bytes) -> None:
        reader = self._reader
        for message in reader.feed(data):
            self._take(message)
            if reader is not self._reader:  # closed meanwhile
                return

    def _take(self, message: Message) -> None:
        try:
            deliver = self._decode(message)
        except EmasamError as error:
            self._fail(str(error))
        except (LookupError, TypeError, ValueError):
            self._fail("The worker sent a reply that cannot be read, and was stopped.")
        else:
            deliver()

    def _decode(self, message: Message) -> Callable[[], None]:
        fields = message.fields
        if message.kind == "notice":
            text = str(fields["message"])
            return lambda: self._listener.notice(text)
        if message.kind == "download":
            done, total = int(fields["done"]), int(fields["total"])
            return lambda: self._listener.download(done, total)
        request = self._requests[0]
        kind, decode = _REPLIES[request.kind]
        if message.kind not in (kind, "error"):
            raise ValueError(message.kind)
        value = decode(message) if message.kind == kind else str(fields["message"])
        self._requests.popleft()
        if not self._requests:
            self._abandonedAt = None
        return lambda: (request.onReply if message.kind == kind else request.onError)(value)

    def _onExit(self, lastWords: str) -> None:
        self._fail(f"{STOPPED} It said: {lastWords}" if lastWords else STOPPED)

    def _fail(self, reason: str) -> None:
        waiting = [request for request in self._requests if request.kind != "hello"]
        self.close()
        for request in waiting:
            request.onError(reason)
