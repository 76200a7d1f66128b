"""A real worker process, over its pipes."""

import subprocess
import sys
from collections import deque

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from emasam import Result, Settings, __version__, track
from emasam.core.job import ModelInfo, Visit
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.store.runs import TrackingRun
from emasam.worker import protocol
from emasam.worker.protocol import Message, MessageReader
from emasam.worker.server import Worker
from support.probes import PATIENCE

SETTINGS = Settings(model="tiny", size=256)
CLIP = SimulatedClip(frames=5, width=200, height=160, ablation=False)


class Client:
    def __init__(self):
        command = [sys.executable, "-m", "emasam", "worker"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._reader, self._replies = MessageReader(), deque()

    def ask(self, request):
        self.process.stdin.write(request if isinstance(request, bytes) else request.to_bytes())
        while not self._replies:
            data = self.process.stdout.read(1 << 16)
            assert data, "the worker has exited"
            self._replies.extend(m for m in self._reader.feed(data) if m.kind not in ("notice", "download"))
        return self._replies.popleft()


@pytest.fixture
def client():
    client = Client()
    with client.process:
        yield client


def test_the_worker_gives_the_same_outlines_as_the_api_even_after_bad_requests(client, model):
    assert client.ask(protocol.hello()).fields["version"] == __version__
    visit = protocol.visit(Visit(0, (1,)), CLIP.read(0))
    damaged = protocol.hello().to_bytes().replace(b"{", b"?")
    for bad in (visit, Message("dance"), Message("load"), b"stray text" + damaged):
        assert client.ask(bad).kind == "error"

    engine = ModelInfo(**client.ask(protocol.load(SETTINGS)).fields["engine"])
    with Result.create(make_job(CLIP, CLIP.prompt, SETTINGS)) as result:
        run = TrackingRun(result, engine)
        assert client.ask(protocol.start(run.job)).kind == "started"
        assert (
            "Frame 0 is 4×4"
            in client.ask(protocol.visit(run.visits[0], np.zeros((4, 4), np.uint8))).fields["message"]
        )
        for step in run.visits:
            run.add(protocol.answer_in(client.ask(protocol.visit(step, CLIP.read(step.frame)))))
        with track(CLIP, CLIP.prompt, SETTINGS, model=model) as direct:
            assert list(result.outlines()) == list(direct.outlines())
    assert protocol.image_in(client.ask(protocol.heat_map(2, 1, CLIP.read(2)))).shape == (160, 200)


def test_a_preview_leaves_the_job_alone_and_an_end_passes_over_waiting_visits():
    replies, job = [], make_job(CLIP, CLIP.prompt, SETTINGS)
    worker = Worker(replies.append)
    first, second = (protocol.visit(Visit(frame, (1,)), CLIP.read(frame)) for frame in (0, 1))
    preview = protocol.preview(job, CLIP.read(0))
    for request in (protocol.load(SETTINGS), protocol.start(job), first, preview, second):
        worker.handle(request)
    worker.handle(protocol.visit(Visit(2, (1,)), CLIP.read(2)), [protocol.end()])
    prompted, previewed, followed, passed = (protocol.answer_in(reply).outlines for reply in replies[-4:])
    assert previewed == prompted
    assert (followed[0].frame, bool(followed[0].mask), passed) == (1, True, ())


def test_another_protocol_version_is_refused(client):
    assert "different versions" in client.ask(Message("hello", {"protocol": 0})).fields["message"]


def test_the_worker_exits_when_stdin_closes(client):
    client.ask(protocol.hello())
    client.process.stdin.close()
    assert client.process.wait(timeout=PATIENCE) == 0


messages = st.builds(
    Message,
    st.text(),
    st.dictionaries(st.text(), st.none() | st.integers() | st.text() | st.lists(st.floats(allow_nan=False))),
    st.lists(st.binary()).map(tuple),
)


@given(st.lists(st.tuples(st.text(), messages), max_size=4), st.integers(1, 80))
def test_messages_survive_stray_output_and_any_splitting(sent, piece):
    stream = b"".join(noise.encode() + message.to_bytes() for noise, message in sent)
    reader = MessageReader()
    received = [
        message
        for start in range(0, len(stream), piece)
        for message in reader.feed(stream[start : start + piece])
    ]
    assert received == [message for _, message in sent]


@given(messages, st.data())
def test_a_message_cut_short_is_never_delivered(message, data):
    whole = message.to_bytes()
    assert list(MessageReader().feed(whole[: data.draw(st.integers(0, len(whole) - 1))])) == []
