"""The client against workers that misbehave. Each is a few lines of Python that speak the real protocol."""

import sys
import time

import pytest

from emasam.core.errors import EmasamError
from EMASAMSegmentLib.worker_client import client as worker
from EMASAMSegmentLib.worker_client.process import splitCommand
from support.slicer_app.user import waitUntil

PRELUDE = """
import os, sys, time
sys.path.insert(0, "")
from emasam.worker import protocol
from emasam.worker.protocol import Message

def send(data):
    os.write(1, data if isinstance(data, bytes) else data.to_bytes())

engine = dict(model="tiny", weights="w", size=256, device="cpu", precision="float32", version="0")
loaded = Message("loaded", {"engine": engine})
os.read(0, 1)
"""


@pytest.fixture
def script(logic, tmp_path):
    def use(body):
        path = tmp_path / "a worker.py"
        path.write_text(f"{PRELUDE}\n{body}\nsys.stdin.buffer.read()")
        logic.setWorkerCommand(f'"{sys.executable}" "{path}"')

    yield use
    logic.setWorkerCommand("")


def load(logic, wait=True):
    return logic.runner.loadModel(logic.settings, wait)


def test_stray_output_and_a_reply_in_pieces_do_no_harm(user, script):
    script(
        "send(b'Last login: today\\n'); send(protocol.hello()); send(b'\\x00EMA warning\\n')\n"
        "send(Message('notice', {'message': 'Mind the gap.'}))\n"
        "for byte in loaded.to_bytes(): send(bytes([byte])); time.sleep(0.001)"
    )
    assert load(user.logic).engine.model == "tiny"
    assert user.read("Message") == "Mind the gap."


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "send(protocol.hello()); send(loaded.to_bytes()[:-9]); sys.exit('Out of memory')",
            "It said: Out of memory",
        ),
        ("send(protocol.hello()); send(loaded.to_bytes()[:-9]); send(loaded)", "cannot be read"),
        ("send(protocol.hello()); send(Message('loaded'))", "cannot be read"),
        ("send(protocol.hello()); send(Message('started'))", "cannot be read"),
        ("send(Message('hello', {'protocol': 0}))", "different versions"),
        ("send(Message('error', {'message': 'Too old.'}))", "Too old."),
    ],
    ids=["cut short", "cut short and continued", "fields missing", "wrong kind", "other version", "refusal"],
)
def test_a_bad_reply_gives_one_line_and_ends_the_worker(logic, script, body, message):
    script(body)
    with pytest.raises(EmasamError, match=message):
        load(logic)
    assert logic.runner.worker.processId == 0


def test_a_worker_that_went_silent_is_replaced_after_stop(logic, video, sequence, script, monkeypatch):
    monkeypatch.setattr(worker, "_STALL_SECONDS", 0)
    script("send(protocol.hello()); send(loaded)")
    logic.marks.setBox(0, video.prompt.box)
    run = logic.track(wait=False)
    waitUntil(lambda: run.total)
    silent = logic.runner.worker.processId
    logic.stop()
    time.sleep(0.02)
    assert load(logic).isComplete
    assert logic.runner.worker.processId != silent


def test_a_download_shows_its_progress_and_stop_ends_it(user, script):
    script("send(protocol.hello()); send(Message('download', {'done': 39_000_000, 'total': 156_000_000}))")
    user.expand("Set-up")
    user.press("Download")
    waitUntil(lambda: user.read("Track") == "Stop")
    assert user.read("Status") == "Downloading the model: 39 of 156 MB."
    user.press("Track")
    assert user.logic.runner.worker.processId == 0


@pytest.mark.parametrize(
    ("command", "message"), [("no-such-program x", "was not found"), ('"open', "not closed")]
)
def test_a_wrong_command_gives_a_message(user, command, message):
    user.expand("Set-up")
    user.type("Worker command", command)
    user.press("Test")
    assert message in user.read("Message")


def test_a_windows_command_keeps_its_backslashes():
    command = r'"C:\Program Files\env #2\python.exe" -m emasam worker'
    assert splitCommand(command) == [r"C:\Program Files\env #2\python.exe", "-m", "emasam", "worker"]
