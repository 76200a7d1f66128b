"""Using the `sam2` package leaves the rest of the process as it was."""

import subprocess
import sys

import torch

from emasam.model.sam2_package import build_network

TRACK = """
import emasam, emasam.simulation
clip = emasam.simulation.SimulatedClip(frames=2, width=128, height=128)
emasam.track(clip, clip.prompt, emasam.Settings(model="tiny", size=128, device="cpu")).close()
"""


def run(script):
    return subprocess.check_output([sys.executable, "-c", script], text=True).split()[-1]


def test_an_application_can_start_hydra_after_tracking(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_ASSETS_CACHE", str(tmp_path))  # so that the graphs are exported too
    start = (
        "import hydra\nwith hydra.initialize(version_base=None): print(hydra.compose(overrides=['+a=3']).a)"
    )
    assert run(TRACK + start) == "3"


def test_an_application_can_still_use_the_packages_own_builder():
    script = """
from emasam.model.sam2_package import SAM2Base, build_network
build_network("sam2.1_hiera_t.yaml", 128)
from sam2.build_sam import build_sam2
print(isinstance(build_sam2("configs/sam2.1/sam2.1_hiera_t.yaml", device="cpu"), SAM2Base))
"""
    assert run(script) == "True"


def test_building_a_network_puts_nothing_on_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    network = build_network("sam2.1_hiera_t.yaml", 128)
    assert network.memory_attention.layers[0].self_attn.freqs_cis.device.type == "cpu"
    assert not network.image_encoder.neck.position_encoding.cache
