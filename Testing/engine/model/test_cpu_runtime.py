"""OpenVINO's graphs: their cache, their 8-bit form, and the number of shapes that they see."""

import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from torch import nn

from emasam import Settings, load_model
from emasam.model.attention import Recall
from emasam.model.cpu_runtime import CpuRuntime, Graph, has_fast_int8
from emasam.model.graph_cache import CachedGraph
from emasam.simulation import SimulatedClip

ROWS = torch.randn(1, 64, 256, generator=torch.Generator().manual_seed(0))


@pytest.fixture(scope="module")
def layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(256, 512), nn.GELU(), nn.Linear(512, 256)).requires_grad_(False)


def graph(layers, folder, exports, eight_bits=False):
    def examples():
        exports.append(1)
        return [(ROWS,)]

    return Graph(layers, examples, (), "f32", eight_bits, CachedGraph(folder, "layers", "1"))


def change_four_bytes(file):
    content = bytearray(file.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4] = b"\x7f\x7f\x7f\x7f"
    file.write_bytes(content)


@pytest.mark.parametrize("name", ["graph.bin", "graph.xml", "checksum"])
@pytest.mark.parametrize("damage", [change_four_bytes, os.remove, lambda file: file.write_bytes(b"")])
def test_a_damaged_graph_is_made_again_once(layers, tmp_path, name, damage):
    expected = graph(layers, tmp_path, exports := [])(ROWS)
    damage(next(tmp_path.glob(f"*/{name}")))
    for _ in range(2):
        assert torch.equal(graph(layers, tmp_path, exports)(ROWS), expected)
    assert len(exports) == 2


def test_a_graph_runs_where_it_cannot_be_kept(layers, tmp_path):
    shutil.rmtree(tmp_path)
    assert torch.allclose(graph(layers, tmp_path, [])(ROWS), layers(ROWS), atol=1e-4)


def test_eight_bits_stay_close_and_are_the_same_from_the_cache(layers, tmp_path):
    fresh, kept = (graph(layers, tmp_path, [], eight_bits=True)(ROWS) for _ in range(2))
    assert 1e-3 < (fresh - layers(ROWS)).norm() / layers(ROWS).norm() < 0.03
    assert torch.equal(fresh, kept)


@pytest.mark.skipif(not has_fast_int8(), reason="needs an x86 processor")
def test_avx2_alone_gives_no_bfloat16_and_no_overflow_in_eight_bits(tmp_path):
    script = """
import sys, pathlib, torch
from emasam.model.cpu_runtime import Graph, has_bfloat16
from emasam.model.graph_cache import CachedGraph
layer = torch.nn.Linear(256, 256).requires_grad_(False)
layer.weight.fill_(1)
rows = torch.linspace(0, 1, 64)[None, :, None].repeat(1, 1, 256)
graph = Graph(layer, lambda: [(rows,)], (), "f32", True, CachedGraph(pathlib.Path(sys.argv[1]), "layer", ""))
print(has_bfloat16(), float((graph(rows) - layer(rows)).abs().max()) < 2)
"""
    environment = {**os.environ, "ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], env=environment, text=True)
    assert printed.split()[-2:] == ["False", "True"]


def test_the_eight_bit_encoder_is_close_on_a_picture_that_it_was_not_scaled_for():
    pixels = torch.from_numpy(np.dstack([SimulatedClip(width=256, height=256).read(60)] * 3))
    model = load_model(Settings(model="tiny", size=256, device="cpu", precision="int8"))
    assert isinstance(model.runtime, CpuRuntime)
    with model.running():
        ours, exact = model.encode([pixels])[0].coarse, model.encoder(pixels[None]).coarse
    assert (ours - exact).norm() / exact.norm() < 0.1


def test_banks_of_any_length_have_few_shapes_and_the_same_answer():
    model = load_model(Settings(model="tiny", size=256, device="cpu", precision="float32"))

    def bank(tokens):
        values = torch.randn(tokens, 64, generator=torch.Generator().manual_seed(0))
        return Recall(values, values / 2, torch.arange(tokens) % 256, torch.zeros(tokens))

    assert len({len(model.runtime.padded(bank(tokens)).values) for tokens in range(1, 7 * 256 + 64)}) < 120
    with model.running():
        features = model.encode([torch.from_numpy(np.dstack([SimulatedClip(1, 256, 256).read(0)] * 3))])[0]
        ours, exact = model.propagate(features, bank(101)), model.propagator(*features, *bank(101))
    assert torch.allclose(ours.logits, exact.logits, atol=0.01)
