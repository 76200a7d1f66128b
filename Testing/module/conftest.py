# ruff: noqa: E402 (nothing of Slicer's or the module's can be imported before `start`)
import sys
from contextlib import suppress

import pytest

from support import slicer_app

# The engine's tests share this process, and torch's Triton crashes if Mesa's LLVM was loaded before it.
with suppress(ImportError):
    import triton  # noqa: F401

slicer_app.start()

import qt
import slicer

from emasam.core.listener import LOG
from emasam.core.outlines import Outline, State
from emasam.model import catalog
from emasam.simulation import SimulatedClip
from EMASAMSegmentLib.worker_client.client import WorkerClient
from EMASAMSegmentLib.worker_client.process import ChildProcess
from support.slicer_app import scenes, stand_ins
from support.slicer_app.slice_view import SliceView
from support.slicer_app.user import User, closeModule, openModule, waitUntil


@pytest.fixture(autouse=True)
def _noSilentExceptions(monkeypatch):
    """Qt and VTK print what a slot or an observer raises, and go on."""
    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: raised.append(error))
    yield
    if raised:
        raise raised[0]


@pytest.fixture(scope="session")
def _view():
    return SliceView()


@pytest.fixture(scope="session")
def _worker():
    """One for all tests: starting it takes longer than most of them."""
    catalog.download(catalog.RELEASES["tiny"])
    worker = WorkerClient(LOG, ChildProcess())
    yield worker
    worker.close()


@pytest.fixture
def user(_view, _worker, _noSilentExceptions):
    """At a new panel, so that no test meets what another has chosen, or a reply that was meant for it."""
    user = User(openModule(), _view)
    runner = user.logic.runner
    unused, runner.worker, _worker._listener = runner.worker, _worker, user.logic.reporter
    user.logic.setSettings(model="tiny", size=256, device="cpu")
    user.expand("Review")
    yield user
    slicer.mrmlScene.Clear()
    user.logic.setWorkerCommand("")
    waitUntil(lambda: _worker.isIdle)
    runner.worker = unused
    closeModule(user.widget)
    stand_ins.dialogs.reset()
    qt.QSettings().clear()


@pytest.fixture
def logic(user):
    return user.logic


@pytest.fixture(scope="session")
def video():
    return SimulatedClip(frames=10, width=320, height=240, ablation=False)


@pytest.fixture
def sequence(logic, video):
    """The simulated clip as Slicer loads one, open in the module."""
    node = scenes.addClip(scenes.picturesOf(video))
    logic.open(node)
    return node


@pytest.fixture
def tracked(logic, video, sequence):
    logic.marks.setBox(0, video.prompt.box)
    logic.track()
    return logic


@pytest.fixture
def drawn(logic, video, sequence):
    """Outlined on every frame without the model, for tests of what follows tracking."""
    for frame in range(len(video)):
        logic.marks.setMask(frame, video.truth(frame))
    return logic


@pytest.fixture
def exact(logic, video, sequence):
    """As if tracking from a mark on frame 0 had been perfect."""
    logic.marks.setMask(0, video.truth(0))
    scenes.addOutlines(logic, *(Outline(1, f, video.truth(f), 1, State.VISIBLE) for f in range(1, 10)))
    return logic


@pytest.fixture
def answers(monkeypatch):
    """What the user picks in the next file or colour dialogs."""
    from EMASAMSegmentLib.panel import controls

    queue = []
    for name in ("askFile", "askNewFile", "askFolder", "askColor"):
        monkeypatch.setattr(controls, name, lambda *_: queue.pop(0))
    return queue
