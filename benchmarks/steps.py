"""The CPU time of each of the network's steps on one thread, in each precision.

python benchmarks/steps.py [--size N] [--precisions P ...]
"""

import argparse
import time
import timeit

import numpy as np
import torch

from emasam import Settings, load_model
from emasam.core.settings import Device, Precision
from emasam.model.attention import Recall
from emasam.simulation import SimulatedClip

TOKENS = 1350  # a full memory bank of a middling lesion, at 384 pixels


def report(precision: Precision, size: int) -> None:
    model = load_model(Settings(model="small", size=size, device=Device.CPU, precision=precision))
    pixels = torch.from_numpy(np.dstack([SimulatedClip(width=size, height=size).read(0)] * 3))
    values, codes = torch.randn(2, TOKENS, 64)
    bank = Recall(values, codes, torch.arange(TOKENS) % model.side**2, torch.zeros(TOKENS))
    with model.running():
        (features,), exact = model.encode([pixels]), model.encoder(pixels[None]).coarse
        steps = {
            "encode": lambda: model.encode([pixels]),
            "attend and decode": lambda: model.propagate(features, bank),
            "remember": lambda: model.remember(features, torch.zeros(size, size)),
        }
        times = {
            name: min(timeit.repeat(step, timer=time.process_time, number=1)) for name, step in steps.items()
        }
    error = (features.coarse - exact).norm() / exact.norm()
    listed = ", ".join(f"{name} {1000 * seconds:.0f} ms" for name, seconds in times.items())
    print(f"{precision}: {listed}. The features differ from torch's by {error:.0%}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=384)
    parser.add_argument(
        "--precisions", nargs="+", type=Precision, default=[Precision.FLOAT32, Precision.INT8]
    )
    options = parser.parse_args()
    torch.set_num_threads(1)
    for precision in options.precisions:
        report(precision, options.size)


if __name__ == "__main__":
    main()
