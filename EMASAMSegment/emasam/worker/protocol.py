"""The messages between a client and `emasam worker`: JSON and raw bytes, framed for a pipe.

Every request gets exactly one reply, in order, or an `error` with a `message` in its place. `notice`
(`message`) and `download` (`done`, `total`) may come before a reply.

    hello     protocol                        ->  hello     protocol, version
    load      settings                        ->  loaded    engine
    start     job, checkpoints, live          ->  started
    visit     frame, labels, may_wait, image  ->  answer    outlines, checkpoints
    end                                       ->  ended     visits still waiting before it get empty answers
    preview   job with one prompt, image      ->  answer    the job that was started is left alone
    heat_map  frame, label, image             ->  heat_map  image
    find      settings, images                ->  found     lesions, whose frames count the images
"""

import json
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Checkpoint, Job, Visit
from emasam.core.outlines import Outline
from emasam.core.prompts import Lesion, lesions_from_json, lesions_to_json
from emasam.core.settings import Settings
from emasam.core.video import Frame

PROTOCOL_VERSION = 2
_MAGIC = b"\x00EMASAM\xff"  # in no text, so that a login banner or a stray print can be skipped
_LENGTHS = struct.Struct("<II")  # of the JSON, and of the bytes after it
_MAX_MESSAGE_BYTES = 1 << 30


@dataclass(frozen=True)
class Message:
    kind: str
    fields: dict[str, Any] = field(default_factory=dict)
    blobs: tuple[bytes, ...] = field(default=(), repr=False)

    def to_bytes(self) -> bytes:
        sizes = [len(blob) for blob in self.blobs]
        header = json.dumps({"kind": self.kind, "fields": self.fields, "blobs": sizes}).encode()
        return b"".join((_MAGIC, _LENGTHS.pack(len(header), sum(sizes)), header, *self.blobs))


class MessageReader:
    """Finds messages in a stream that arrives in pieces of any size."""

    def __init__(self) -> None:
        self._buffer = bytearray()

    def feed(self, data: bytes) -> Iterator[Message]:
        """The messages that `data` completes. One that can't be read comes as kind `malformed`."""
        self._buffer += data
        return iter(self._take, None)

    def _take(self) -> Message | None:
        start = self._buffer.find(_MAGIC)
        del self._buffer[: start if start >= 0 else -len(_MAGIC)]
        body = len(_MAGIC) + _LENGTHS.size
        if start < 0 or len(self._buffer) < body:
            return None
        header_size, blobs_size = _LENGTHS.unpack_from(self._buffer, len(_MAGIC))
        if header_size + blobs_size > _MAX_MESSAGE_BYTES:
            del self._buffer[: len(_MAGIC)]
            return Message("malformed")
        end = body + header_size + blobs_size
        if len(self._buffer) < end:
            return None
        content = bytes(self._buffer[body:end])
        del self._buffer[:end]
        try:
            header = json.loads(content[:header_size])
            blobs, offset = [], header_size
            for size in header["blobs"]:
                blobs.append(content[offset : offset + size])
                offset += size
            return Message(str(header["kind"]), dict(header["fields"]), tuple(blobs))
        except (ValueError, KeyError, TypeError):
            return Message("malformed")


def hello() -> Message:
    return Message("hello", {"protocol": PROTOCOL_VERSION})


def check_hello(message: Message) -> None:
    if message.fields.get("protocol") != PROTOCOL_VERSION:
        raise EmasamError(
            "The worker and its client are different versions of emasam. Install the same one for both."
        )


def load(settings: Settings) -> Message:
    return Message("load", {"settings": settings.to_json()})


def start(job: Job, checkpoints: Iterable[Checkpoint] = (), live: bool = False) -> Message:
    return _with_checkpoints("start", {"job": job.to_json(), "live": live}, checkpoints)


def visit(request: Visit, image: Frame, may_wait: bool = False) -> Message:
    fields = {"frame": request.frame, "labels": request.labels, "may_wait": may_wait}
    return with_image("visit", fields, image)


def end() -> Message:
    return Message("end")


def preview(job: Job, image: Frame) -> Message:
    return with_image("preview", {"job": job.to_json()}, image)


def heat_map(frame: int, label: int, image: Frame) -> Message:
    return with_image("heat_map", {"frame": frame, "label": label}, image)


def find(settings: Settings, images: Sequence[Frame]) -> Message:
    fields = {"settings": settings.to_json(), "shapes": [image.shape for image in images]}
    return Message("find", fields, tuple(image.tobytes() for image in images))


def images_in(message: Message) -> list[Frame]:
    pairs = zip(message.blobs, message.fields["shapes"], strict=True)
    return [np.frombuffer(blob, np.uint8).reshape(shape) for blob, shape in pairs]


def found(lesions: Sequence[Lesion]) -> Message:
    return Message("found", {"lesions": lesions_to_json(dict(enumerate(lesions, start=1)))})


def lesions_in(message: Message) -> dict[int, Lesion]:
    return lesions_from_json(message.fields["lesions"])


def answer(reply: Answer) -> Message:
    return _with_checkpoints("answer", {"outlines": [o.to_json() for o in reply.outlines]}, reply.checkpoints)


def answer_in(message: Message) -> Answer:
    return Answer(tuple(map(Outline.from_json, message.fields["outlines"])), checkpoints_in(message))


def with_image(kind: str, fields: dict[str, Any], image: Frame) -> Message:
    return Message(kind, fields | {"shape": image.shape}, (image.tobytes(),))


def image_in(message: Message) -> Frame:
    return np.frombuffer(message.blobs[0], np.uint8).reshape(message.fields["shape"])


def checkpoints_in(message: Message) -> tuple[Checkpoint, ...]:
    places = message.fields["checkpoints"]
    return tuple(
        Checkpoint(digest, frame, blob) for (digest, frame), blob in zip(places, message.blobs, strict=True)
    )


def _with_checkpoints(kind: str, fields: dict[str, Any], checkpoints: Iterable[Checkpoint]) -> Message:
    saved = tuple(checkpoints)
    places = [(checkpoint.digest, checkpoint.frame) for checkpoint in saved]
    return Message(kind, fields | {"checkpoints": places}, tuple(checkpoint.memory for checkpoint in saved))
