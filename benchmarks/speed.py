"""Milliseconds a frame on 786×531 frames, decoding included, beside SAM 2's own code. Exits with 1 on a miss.

    python benchmarks/speed.py [--device cuda] [--precision P] [--brief]

Each is timed once its memory bank is full, on the same simulated clip in a folder of JPEG files.
"""

import argparse
import sys
import tempfile
import timeit
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import torch
from flops import frame_flops
from PIL import Image
from timing import FILLING, Stopwatch

from emasam import Lesion, Prompt, Settings, load_model, track
from emasam.core.settings import Device, Method, Precision, Quality
from emasam.model.loading import PRESETS
from emasam.simulation import SimulatedClip

sys.path.append(str(Path(__file__).parents[1] / "Testing"))
from support import transformers_model
from support.package_predictor import add_prompt, build_predictor

PAPER = Settings(Method.PAPER, model="tiny", size=1024)
CPU_TARGETS = {"fast": 100, "balanced": 35, "paper, tiny, 1024": 2}  # times the package at 1024
GPU_TARGET, H100_TARGET = 2, 300  # times the compiled package, and frames a second


class Bench:
    def __init__(self, folder: Path, device: Device, precision: Precision) -> None:
        engine = load_model(Settings(quality=Quality.BALANCED, device=device, precision=precision)).engine
        self.folder, self.device, self.precision = folder, Device(engine.device), Precision(engine.precision)
        self.asked_precision = precision
        self.dtype = getattr(torch, self.precision)
        self.on_gpu = self.device is not Device.CPU
        self.clip = SimulatedClip(frames=400 if self.on_gpu else 64, ablation=False)
        self.slow_frames = 100 if self.on_gpu else FILLING + 4
        self.passes = 2 if self.on_gpu else 1  # a card's first pass records or compiles its graphs
        for frame in range(len(self.clip)):
            Image.fromarray(self.clip.read(frame)).save(folder / f"{frame:05}.jpg", quality=90)

    def ours(self, settings: Settings, prompts: Sequence[Prompt] = ()) -> tuple[float, float]:
        """Milliseconds and floating-point operations a frame."""
        settings = replace(settings, device=self.device, precision=self.asked_precision)
        model, lesions = load_model(settings), [Lesion((prompt,)) for prompt in prompts or [self.clip.prompt]]
        ahead = 2 * model.runtime.batch
        frames = range(self.slow_frames + ahead) if model.size == 1024 else None
        for _ in range(self.passes):
            with patch.object(model.runtime, "padded", wraps=model.runtime.padded) as recalls:
                track(
                    self.folder,
                    lesions,
                    settings,
                    frames=frames,
                    model=model,
                    listener=(watch := Stopwatch()),
                )
        tokens = len(recalls.call_args.args[0].values)
        return watch.milliseconds(ahead), frame_flops(model.engine.model, model.size, tokens)

    def package(self, size: int, name: str = "tiny", **options: bool) -> float:
        """It decodes every frame before it starts, which is left out here, in its favour."""
        predictor = build_predictor(size, self.device, name, **options)
        with torch.autocast(self.device, self.dtype, enabled=self.dtype != torch.float32):
            state = predictor.init_state(str(self.folder))
            for _ in range(self.passes):
                predictor.reset_state(state)
                add_prompt(predictor, state, self.clip.prompt, (self.clip.info.height, self.clip.info.width))
                watch = Stopwatch()
                for frame, _, logits in predictor.propagate_in_video(state, 0, self.slow_frames - 1):
                    (logits > 0).cpu()
                    watch.progress(frame, self.slow_frames)
        return watch.milliseconds()

    def transformers(self) -> float:
        watch, box = Stopwatch(), self.clip.truth(0).box
        for _ in transformers_model.follow(self.clip, box, 1024, self.slow_frames, self.device, self.dtype):
            watch.progress(0, 0)
        return watch.milliseconds()

    def peak_flops(self) -> float:
        side = 8192 if self.on_gpu else 2048
        matrix = torch.randn(side, side, device=self.device).to(self.dtype)
        return 2 * side**3 / min(timeit.repeat(lambda: float((matrix @ matrix)[0, 0]), number=1, repeat=10))


def compare(bench: Bench, brief: bool) -> list[str]:
    """Prints the figures, and gives the targets that they miss."""
    peak = bench.peak_flops()
    print(f"{bench.device}, {bench.precision}, {torch.get_num_threads()} threads, {peak / 1e9:.0f} GFLOP/s")
    peers = {"package at 1024": bench.package(1024), "package at 512": bench.package(512)}
    cases = {str(quality): Settings(quality=quality) for quality in (Quality.FAST, Quality.BALANCED)}
    if not brief:
        peers["transformers at 1024"] = bench.transformers()
        cases |= {"best": Settings(quality=Quality.BEST), "paper, tiny, 1024": PAPER}
    if bench.device is Device.CUDA:
        name, size = PRESETS[Quality.BALANCED]
        peers["compiled package"] = bench.package(size, name, vos_optimized=True)
    print(*(f"{peer}: {theirs:.1f} ms" for peer, theirs in peers.items()), sep="\n", flush=True)
    times = {}
    for name, settings in cases.items():
        times[name], flops = bench.ours(settings)
        ratios = ", ".join(f"{theirs / times[name]:.1f}× {peer}" for peer, theirs in peers.items())
        print(
            f"{name}: {times[name]:.1f} ms, {ratios}, {1000 * flops / times[name] / peak:.0%} of peak",
            flush=True,
        )
    last = len(bench.clip) - 1
    others = {
        "backward": [Prompt(last, box=bench.clip.truth(last).box)],
        "two lesions": [bench.clip.prompt] * 2,
    }
    for name, prompts in {} if brief else others.items():
        print(f"balanced, {name}: {bench.ours(cases['balanced'], prompts)[0]:.1f} ms")
    if bench.device is Device.CUDA:
        limits = {f"{GPU_TARGET}× the compiled package": peers["compiled package"] / GPU_TARGET}
        if "H100" in torch.cuda.get_device_name():
            limits[f"{H100_TARGET} frames a second"] = 1000 / H100_TARGET
        return [target for target, limit in limits.items() if times["balanced"] > limit]
    targets = CPU_TARGETS.items() if bench.device is Device.CPU else ()
    return [
        f"{name} at {ratio}×"
        for name, ratio in targets
        if times.get(name, 0) > peers["package at 1024"] / ratio
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=Device, default=Device.CPU)
    parser.add_argument("--precision", type=Precision, default=Precision.AUTO)
    parser.add_argument("--brief", action="store_true", help="only fast and balanced, against the package")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        missed = compare(Bench(Path(scratch), options.device, options.precision), options.brief)
    for target in missed:
        print(f"MISSED: {target}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
