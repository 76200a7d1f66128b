"""How long a sweep takes to build in 3D, and how near its volume comes. Exits with 1 on a miss."""

import argparse
import sys
import time

import emasam
from emasam.imaging.reconstruction import reconstruct
from emasam.simulation.sweep import SimulatedSweep

SECONDS_FOR_300_FRAMES = 3


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--track", type=int, default=0, metavar="N", help="also track N sweeps of each shape")
    options, misses = parser.parse_args(), 0
    for frames in (30, 300, 3000):
        sweep = SimulatedSweep(frames, 786, 531, lobed=True)
        masks = {frame: sweep.truth(frame) for frame in range(frames)}
        start = time.process_time()
        solid = reconstruct(masks, sweep.info).solid
        _ = solid.axes_mm, solid.mesh()
        seconds, error = time.process_time() - start, solid.volume_ml / sweep.volume_ml - 1
        print(f"{frames} exact masks: {seconds:.2f} s of CPU, volume {error:+.1%}")
        misses += abs(error) > 0.02 or (frames <= 300 and seconds > SECONDS_FOR_300_FRAMES)
    model = emasam.load_model(emasam.Settings()) if options.track else None
    for seed in range(options.track):
        for shape in ("ellipsoid", "lobed"):
            sweep = SimulatedSweep(60, seed=seed, lobed=shape == "lobed")
            size = emasam.measure(emasam.track(sweep, sweep.prompt, model=model))
            error = (size.volume_ml or 0) / sweep.volume_ml - 1
            print(f"{shape} {seed}, from one box: volume {error:+.1%}", *size.notes)
            misses += abs(error) > 0.05
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
