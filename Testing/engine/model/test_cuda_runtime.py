"""The GPU's fast path: on a card where there is one, and else acted out on the CPU."""

import weakref
from dataclasses import replace

import pytest
import torch

from emasam import EmasamError, Lesion, Prompt, Settings, load_model
from emasam.core.job import ModelInfo, Visit
from emasam.model import loading
from emasam.model.cuda_runtime import CudaRuntime
from emasam.model.network import Model
from emasam.running.api import make_job
from emasam.simulation import SimulatedClip
from emasam.tracking.tracker import Tracker
from support import fake_cuda
from support.notices import Notices

HAS_CARD = torch.cuda.is_available()
SETTINGS = Settings(model="tiny", size=128, quality="best")
CLIP = SimulatedClip(frames=8, width=200, height=160, ablation=False)
LESIONS = [Lesion([CLIP.prompt]), Lesion([Prompt(0, box=(20, 90, 70, 130))])]


def plain_model(device="cuda" if HAS_CARD else "cpu"):
    engine = ModelInfo("tiny", "", 128, device, "float32", "")
    return Model(loading.Weights.find("tiny").load(128)[0], engine)


@pytest.fixture(scope="module")
def plain():
    return plain_model()


@pytest.fixture
def fast(plain, monkeypatch):
    """Switches `plain` to the fast path, and gives what it has to say."""
    if not HAS_CARD:
        fake_cuda.install(monkeypatch)

    def switch():
        runtime = CudaRuntime(plain.runtime.steps, plain.device, plain.side**2, notices := Notices())
        monkeypatch.setattr(plain, "runtime", runtime)
        return notices.heard

    return switch


def outlines(model, method="guarded", frames=None):
    """Straight from the frame loop, because `track` would choose a model of its own."""
    tracker = Tracker(model, make_job(CLIP, LESIONS, replace(SETTINGS, method=method)))
    visits = [Visit(frame, (1, 2)) for frame in range(frames or len(CLIP))]
    return [outline for answer in tracker.run(visits, CLIP.read) for outline in answer.outlines]


def assert_alike(ours, theirs):
    assert [o.confidence for o in ours] == pytest.approx([o.confidence for o in theirs], abs=0.01)
    assert [o.mask.area for o in ours] == pytest.approx([o.mask.area for o in theirs], rel=0.02)
    assert all(outline.mask for outline in ours[::2])


@pytest.mark.parametrize("method", ["guarded", "paper"])
def test_graphs_batches_padding_and_lanes_give_the_plain_paths_outlines(plain, fast, method):
    expected = outlines(plain, method)
    heard = fast()
    assert_alike(outlines(plain, method), expected)
    assert heard == []
    assert plain.runtime.batch == 8
    assert HAS_CARD or fake_cuda.Graph.replays > 2 * len(expected)


@pytest.mark.parametrize("fault", ["disagrees", "out of memory"])
def test_a_failing_graph_gives_a_message_and_the_plain_path(plain, fast, monkeypatch, fault):
    def replay(_):
        if fault == "out of memory":
            raise torch.OutOfMemoryError("CUDA out of memory.\nAdvice follows.")

    expected = outlines(plain, frames=3)
    heard = fast()
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", replay)
    assert_alike(outlines(plain, frames=3), expected)
    assert len(heard) == 1
    assert fault in heard[0]
    assert plain.runtime.batch == 1


def test_a_dropped_runtime_frees_its_graphs_at_once(plain, fast):
    fast()
    runtime = weakref.ref(CudaRuntime(plain.runtime.steps, plain.device, plain.side**2, Notices()))
    assert runtime() is None


@pytest.mark.skipif(HAS_CARD, reason="the next test asks the card itself")
def test_lanes_are_told_to_wait_and_are_waited_for(plain, fast):
    def task():
        lane = torch.cuda.current_stream()
        lane.queued += 1
        return lane, lane.is_behind(main)

    fast()
    main = torch.cuda.current_stream()
    main.queued += 1
    lanes = dict(plain.runtime.side_by_side([task] * 2))
    assert [(waited, main.is_behind(lane)) for lane, waited in lanes.items()] == [(True, True)] * 2


@pytest.mark.skipif(not HAS_CARD, reason="only a card has streams")
def test_lanes_wait_for_what_was_queued_before_them_and_are_waited_for(plain, fast):
    fast()
    value, slow = torch.zeros(1, device="cuda"), torch.ones(8192, 8192, device="cuda")
    for _ in range(2):  # the first pass loads the kernels, which waits for the card
        value.zero_().add_((slow @ slow)[0, 0])
        tasks = [lambda: value + (slow @ slow)[0, 0]] * 2
        assert torch.cat(plain.runtime.side_by_side(tasks)).tolist() == [2 * 8192] * 2
        value.fill_(-1)


def test_a_card_too_small_for_the_model_gives_a_message_and_the_cpu(monkeypatch):
    def on_device(weights, engine, listener):
        if engine.device == "cuda":
            raise torch.OutOfMemoryError
        return plain_model("cpu")

    monkeypatch.setattr(loading, "choose_device", lambda *_: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: (8, 0))
    monkeypatch.setattr(loading, "_on_device", on_device)
    loaded = load_model(settings := replace(SETTINGS, device="cuda"), notices := Notices())
    assert loaded.engine.device == "cpu"
    assert load_model(settings, notices, loaded) is loaded
    assert notices.heard == ["The cuda device has too little free memory, so the CPU is used."]


def test_running_out_of_memory_in_mid_run_says_what_to_do(plain, monkeypatch):
    def propagate(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(plain, "propagate", propagate)
    with pytest.raises(EmasamError, match="Finished frames are kept"):
        outlines(plain, frames=2)
