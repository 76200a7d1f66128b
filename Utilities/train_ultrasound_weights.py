"""Train the weights that come with the package. It takes a GPU; after a stop, the same command resumes.

    python Utilities/train_ultrasound_weights.py DATA --out EMASAMSegment/emasam/model/ultrasound.safetensors

DATA holds stills/ and breast/. Only the patients that benchmarks/split.json sets aside for training are read.
"""

import argparse
import json
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from emasam import Recipe, Settings
from emasam.cli.console import ConsoleListener
from emasam.core.listener import LOG
from emasam.core.settings import Device
from emasam.datasets.stills import Still, read_stills
from emasam.model.catalog import ULTRASOUND_BASE
from emasam.model.devices import choose_device
from emasam.model.loading import Weights
from emasam.simulation import SimulatedClip
from emasam.training.episodes import Batches
from emasam.training.fitting import fit
from emasam.training.learner import Learner
from emasam.training.sources import Scan, StillSource

SPLIT = Path(__file__).parents[1] / "benchmarks" / "split.json"
RECIPE = Recipe(steps=3750, learning_rate=2e-4, adapter_rank=16, episodes=10)
SIZES = [384, 288, 384, 512]
SIMULATED_NECKS = 16


def training_stills(data: Path) -> list[Still]:
    split, stills = json.loads(SPLIT.read_bytes()), list[Still]()
    for name in ("stills", "breast"):
        kept_out = {patient for patients in split[name].values() for patient in patients}
        stills += [still for still in read_stills(data / name) if still.name.split("_")[0] not in kept_out]
    necks = (SimulatedClip(1, seed=1000 + neck, ablation=False) for neck in range(SIMULATED_NECKS))
    return stills + [Still("simulated", neck.read(0), neck.truth(0)) for neck in necks]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as threads:
        scans = list(threads.map(Scan.of, training_stills(options.data)))
    device = choose_device(Device.AUTO, LOG)
    learner = Learner(Weights.find(ULTRASOUND_BASE), sorted(set(SIZES)), RECIPE, device)
    checkpoint = options.out.with_suffix(".checkpoint")
    with ConsoleListener("Training", "steps") as listener:
        fit(
            learner,
            Batches([StillSource(scans)], [1], SIZES, RECIPE.episodes, RECIPE.seed),
            RECIPE,
            Settings(),
            checkpoint=checkpoint,
            request=json.dumps([asdict(RECIPE), len(scans)]),
            listener=listener,
            workers=(os.cpu_count() or 1) - 1,
        )
    learner.write(options.out, size=None)
    checkpoint.unlink()


if __name__ == "__main__":
    main()
