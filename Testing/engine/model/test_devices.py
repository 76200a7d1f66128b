import subprocess
import sys

import pytest
import torch

from emasam import Settings, load_model
from emasam.core.settings import Precision
from emasam.model import catalog, cpu_runtime
from emasam.model.devices import choose_precision
from support.notices import Notices


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA's first operation fails")
def test_a_reported_gpu_that_fails_gives_a_message_and_the_cpu(model, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    loaded = load_model(Settings(model="tiny", size=256), notices := Notices(), model)
    assert loaded.engine.device == "cpu"
    assert notices.heard[0].startswith("The cuda device failed")


@pytest.mark.parametrize(
    ("capability", "expected"), [((9, 0), "bfloat16"), ((7, 5), "float16"), ((6, 1), "float32")]
)
def test_each_generation_of_card_gets_its_fastest_precision(monkeypatch, capability, expected):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda _: capability)
    assert choose_precision(Precision.AUTO, torch.device("cuda"), Notices()) == expected


def test_a_processor_without_bfloat16_says_so_and_uses_float32(monkeypatch):
    monkeypatch.setattr(cpu_runtime, "has_bfloat16", lambda: False)
    assert choose_precision(Precision.BFLOAT16, torch.device("cpu"), notices := Notices()) == "float32"
    assert notices.heard == ["This cpu has no fast bfloat16, so float32 is used."]


def test_a_graph_that_disagrees_with_torch_is_neither_used_nor_kept(monkeypatch, tmp_path):
    monkeypatch.setattr(cpu_runtime, "_TOLERANCE", 0)
    monkeypatch.setattr(catalog, "graph_folder", lambda _: tmp_path)
    model = load_model(Settings(model="tiny", size=128, device="cpu"), notices := Notices())
    assert "disagrees with torch" in notices.heard[0]
    assert model.encode([torch.zeros(128, 128, 3, dtype=torch.uint8)])[0].coarse.shape == (1, 8, 8, 256)
    assert not list(tmp_path.iterdir())


def test_openvinos_usage_reports_are_never_loaded():
    script = (
        "import sys, emasam.model.cpu_runtime, openvino.tools.ovc.telemetry_utils as reports;"
        "print(reports.tm.__name__, [name for name in sys.modules if name.startswith('openvino_telemetry.')])"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split()[-2:] == [
        "openvino.tools.ovc.telemetry_stub",
        "[]",
    ]
