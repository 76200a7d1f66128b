"""Weights load whole, from either layout, or are refused by name."""

import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file

from emasam import EmasamError, Settings, load_model, track
from emasam.model import catalog
from emasam.model.weights import load_network, read_tensors
from emasam.simulation import SimulatedClip
from emasam.tracking.view import View

TINY = catalog.RELEASES["tiny"]


@pytest.fixture(scope="module")
def tensors():
    return read_tensors(catalog.download(TINY))


def test_masks_agree_with_transformers_model():
    from support.transformers_model import follow

    clip = SimulatedClip(frames=5, width=256, height=256, ablation=False)
    settings = Settings(method="sam2", model="tiny", size=256, device="cpu", precision="float32")
    with track(clip, clip.prompt, settings) as result:
        for outline, logits in zip(result.outlines(), follow(clip, clip.prompt.box, 256, 5), strict=True):
            ours, theirs = (
                m.to_array(256, 256) for m in (outline.mask, View.of(clip.info, 256).mask(logits))
            )
            assert (ours & theirs).sum() / (ours | theirs).sum() >= 0.99


def test_metas_checkpoint_layout_gives_the_same_network(tensors, tmp_path):
    torch.save({"model": tensors}, tmp_path / "MedSAM2.pt")
    loaded = load_network(tmp_path / "MedSAM2.pt", 128).state_dict()
    assert loaded.keys() == tensors.keys()
    assert all(torch.equal(loaded[name], tensor) for name, tensor in tensors.items())


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda t: t.pop("no_obj_ptr"), "missing, such as no_obj_ptr"),
        (lambda t: t.update(extra=torch.zeros(1)), "unknown, such as extra"),
        (lambda t: t.update(no_obj_ptr=torch.zeros(3)), "of another shape, such as no_obj_ptr"),
        (lambda t: t.clear(), "no Hiera image encoder"),
    ],
)
def test_every_tensor_is_accounted_for(tensors, tmp_path, change, fault):
    changed = {name: tensor.clone() for name, tensor in tensors.items()}
    change(changed)
    save_file(changed, tmp_path / "other.safetensors")
    with pytest.raises(EmasamError, match=fault):
        load_network(tmp_path / "other.safetensors", 128)


class _RunsCode:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return self.path.touch, ()


def test_a_checkpoint_cannot_run_code(tmp_path):
    torch.save({"model": _RunsCode(tmp_path / "ran")}, tmp_path / "bad.pt")
    with pytest.raises(EmasamError, match=r"bad\.pt"):
        read_tensors(tmp_path / "bad.pt")
    assert not (tmp_path / "ran").exists()


def test_a_file_cut_short_says_so(tmp_path):
    with catalog.download(TINY).open("rb") as whole:
        (tmp_path / "cut.safetensors").write_bytes(whole.read(1_000_000))
    with pytest.raises(EmasamError, match=r"cut short.*Get it again"):
        load_model(Settings(model=str(tmp_path / "cut.safetensors")))


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on a process's memory")
@pytest.mark.parametrize("megabytes", [50, 250])
def test_running_out_of_memory_is_not_blamed_on_the_file(megabytes, monkeypatch):
    script = f"""
import os, pathlib, resource, sys
from emasam.model.weights import load_network
used = int(pathlib.Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
resource.setrlimit(resource.RLIMIT_AS, (used + {megabytes} * 10**6,) * 2)
load_network(pathlib.Path(sys.argv[1]), 128)
"""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # each core's thread would take a stack out of the limit
    done = subprocess.run(
        [sys.executable, "-c", script, catalog.download(TINY)], check=False, capture_output=True, text=True
    )
    assert "EmasamError: There is too little free memory" in done.stderr.splitlines()[-1]


def test_an_unknown_model_lists_the_known_ones():
    with pytest.raises(
        EmasamError, match="neither a file nor one of ultrasound, tiny, small, base-plus, large"
    ):
        load_model(Settings(model="huge"))
