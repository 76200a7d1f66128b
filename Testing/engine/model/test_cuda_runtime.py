"""The GPU's fast path: on a card where there is one, and else acted out on the CPU."""

from dataclasses import replace

import pytest
import torch

from emasam import EmasamError, Lesion, Prompt, Settings, load_model
from emasam.core.job import Engine, Visit
from emasam.core.plan import Route
from emasam.model import loading
from emasam.model.cuda_runtime import CudaRuntime
from emasam.model.network import Model
from emasam.simulation import SimulatedClip
from emasam.tracking.api import make_job
from emasam.tracking.guarded import GuardedFollower
from emasam.tracking.tracker import Tracker
from emasam.tracking.view import Sight, View
from support import fake_cuda
from support.notices import Notices

HAS_CARD = torch.cuda.is_available()
SETTINGS = Settings(model="tiny", size=128)
CLIP = SimulatedClip(frames=8, width=200, height=160, ablation=False)
LESIONS = [Lesion([CLIP.prompt]), Lesion([Prompt(0, box=(20, 90, 70, 130))])]


def plain_model(device="cuda" if HAS_CARD else "cpu"):
    engine = Engine("tiny", "", 128, device, "float32", "")
    return Model(loading.Weights.find("tiny").network(128), engine)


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


def test_nothing_waits_for_the_device_until_a_frames_evidence_is_complete(plain):
    """Tensors on the meta device have no values, so any wait for one raises."""
    job, view = make_job(CLIP, CLIP.prompt, SETTINGS), View.of(CLIP.info, 128)
    pixels = view.pixels(CLIP.read(0))
    sight = Sight(0, CLIP.read(0), pixels, plain.encode([pixels])[0])
    marked = GuardedFollower.mark(plain, view, sight, CLIP.prompt, None)
    blind = plain_model("meta")
    parts = {name: getattr(marked, name) for name in ("memory", "pointer", "appearance")}
    marked = replace(marked, **torch.utils._pytree.tree_map(lambda tensor: tensor.to("meta"), parts))
    follower = GuardedFollower(blind, job, Route(job, 1).stretches[0], {0: marked})
    evidence = follower.examine(Sight(1, CLIP.read(0), pixels, blind.encode([pixels])[0]))
    assert evidence.cues.is_meta
    assert evidence.logits.shape == (32, 32)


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
