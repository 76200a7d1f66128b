"""Milliseconds a frame, decoding included, beside SAM 2's own code in the same run. Exits with 1 on a miss.

    python benchmarks/speed.py [DATA] [--device cuda] [--precision P] [--brief]

With DATA, on its real sweeps, and on its thinned clips, where few frames can be passed over. Without, on the
simulated ablation at 786×531.
"""

import argparse
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import cases
import torch
from PIL import Image
from timing import FILLING, Stopwatch

from emasam import Prompt, Settings, load_model, track
from emasam.core.settings import Device, Method, Precision, Quality
from emasam.datasets.clips import open_clip
from emasam.model.loading import PRESETS
from emasam.simulation import SimulatedClip

sys.path.append(str(Path(__file__).parents[1] / "Testing"))
from support.package_predictor import add_prompt, build_predictor

CPU_TARGETS = {"fast": 250, "balanced": 120}  # times the package as shipped
WITHOUT_BFLOAT16 = {"balanced": 55}
GPU_TARGET, H100_TARGET = 2, 300  # times the compiled package, and frames a second
Clips = list[tuple[Path, Prompt]]


class Bench:
    def __init__(self, folder: Path, settings: Settings) -> None:
        self.folder, self.settings = folder, settings
        self.device = Device(load_model(settings).engine.device)
        self.on_gpu = self.device is not Device.CPU
        self.in_bfloat16 = load_model(replace(settings, quality=Quality.BEST)).engine.precision == "bfloat16"
        self.clip = SimulatedClip(frames=400 if self.on_gpu else 120)
        self.passes = 2 if self.on_gpu else 1  # a card's first pass records or compiles its graphs
        for frame in range(len(self.clip)):
            Image.fromarray(self.clip.read(frame)).save(folder / f"{frame:05}.jpg", quality=90)

    def ours(self, clips: Clips, **changes: object) -> tuple[float, float]:
        """Milliseconds a frame, from opening each clip on, and the share that the network saw."""
        settings = replace(self.settings, **changes)  # type: ignore[arg-type]
        model = load_model(settings)
        for _ in range(self.passes):
            start, examined = time.perf_counter(), []
            for path, prompt in clips:
                with track(path, prompt, settings, model=model) as result:
                    examined += [outline.examined for outline in result.outlines()]
        return 1000 * (time.perf_counter() - start) / len(examined), sum(examined) / len(examined)

    def package(self, size: int, name: str = "tiny", **options: bool) -> float:
        """With a full memory bank. Its decoding of every frame beforehand is left out, in its favour."""
        predictor, frames = (
            build_predictor(size, self.device, name, **options),
            100 if self.on_gpu else FILLING + 4,
        )
        with torch.autocast(self.device, torch.bfloat16, enabled=self.in_bfloat16):
            state = predictor.init_state(str(self.folder))
            for _ in range(self.passes):
                predictor.reset_state(state)
                add_prompt(predictor, state, self.clip.prompt, (self.clip.info.height, self.clip.info.width))
                watch = Stopwatch()
                for frame, _, logits in predictor.propagate_in_video(state, 0, frames - 1):
                    (logits > 0).cpu()
                    watch.progress(frame, frames)
        return watch.milliseconds()


def real_clips(folder: Path) -> Clips:
    """The confirming part, each from its first mask."""
    clips = []
    for path in sorted(folder.iterdir()):
        if cases.patient_of(path.name) in cases.SPLIT["clips"]["confirm"]:
            with open_clip(path) as clip:
                prompt = Prompt(clip.prompt.frame, mask=clip.reference[clip.prompt.frame])
            clips.append((next(path.glob("frames*")), prompt))
    return clips


def compare(bench: Bench, data: Path | None, brief: bool) -> list[str]:
    """Prints the figures, and gives the targets that they miss."""
    print(f"{bench.device}, bfloat16: {bench.in_bfloat16}, {torch.get_num_threads()} threads")
    peers = {"the package": bench.package(1024)} if not bench.on_gpu else {}
    if bench.device is Device.CUDA:
        size = PRESETS[Quality.BALANCED].size
        peers["the package at our size"] = bench.package(size, "small")
        peers["the compiled package"] = bench.package(size, "small", vos_optimized=True)
    print(*(f"{peer}: {theirs:.1f} ms" for peer, theirs in peers.items()), sep="\n", flush=True)
    video = real_clips(data / "sweeps") if data else [(bench.folder, bench.clip.prompt)]
    runs: dict[str, tuple[Clips, dict[str, object]]] = {
        str(quality): (video, {"quality": quality}) for quality in (Quality.FAST, Quality.BALANCED)
    }
    if data:
        runs["balanced, thinned clips"] = real_clips(data / "ultrasound"), {"quality": Quality.BALANCED}
    if not brief:
        runs["best"] = video[:1], {"quality": Quality.BEST}
        runs["sam2 at balanced"] = video[:1], {"quality": Quality.BALANCED, "method": Method.SAM2}
    times = {}
    for name, (clips, changes) in runs.items():
        times[name], examined = bench.ours(clips, **changes)
        ratios = "".join(f", {theirs / times[name]:.1f}× {peer}" for peer, theirs in peers.items())
        print(
            f"{name}: {times[name]:.1f} ms, the network on {examined:.0%} of the frames{ratios}", flush=True
        )
    if bench.device is Device.CUDA:
        limits = {f"{GPU_TARGET}× the compiled package": peers["the compiled package"] / GPU_TARGET}
        if "H100" in torch.cuda.get_device_name():
            limits[f"{H100_TARGET} frames a second"] = 1000 / H100_TARGET
        return [target for target, limit in limits.items() if times["balanced"] > limit]
    targets = {} if bench.on_gpu or not data else CPU_TARGETS if bench.in_bfloat16 else WITHOUT_BFLOAT16
    return [
        f"{name} at {ratio}×" for name, ratio in targets.items() if times[name] > peers["the package"] / ratio
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--device", type=Device, default=Device.CPU)
    parser.add_argument("--precision", type=Precision, default=Precision.AUTO)
    parser.add_argument("--brief", action="store_true", help="only fast and balanced")
    options = parser.parse_args()
    settings = Settings(quality=Quality.BALANCED, device=options.device, precision=options.precision)
    with tempfile.TemporaryDirectory() as scratch:
        missed = compare(Bench(Path(scratch), settings), options.data, options.brief)
    for target in missed:
        print(f"MISSED: {target}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
