"""Accuracy of every method, and of two rivals, on the four sets. Exits with 1 if `guarded` misses a target.

python benchmarks/accuracy.py DATA --out DIR [--quality Q] [--precision P] [--guarded-only] [--sets SET ...]
"""

import argparse
import sys
from pathlib import Path

from rivals import RIVALS

from emasam import Settings, evaluate, load_model
from emasam.cli.console import ConsoleListener
from emasam.core.settings import Method, Precision, Quality
from emasam.datasets.choices import PromptKind
from emasam.evaluation.comparison import METRICS, Summary

PROMPTS = {
    "occluded": PromptKind.MASK,
    "gradual": PromptKind.MASK,
    "ultrasound": PromptKind.BOX,
    "polyps": PromptKind.BOX,
}
TARGETS = {
    "occluded": {"dice": 0.90, "false_masks": 0.05, "missed": 0.02},
    "gradual": {"dice": 0.89, "false_masks": 0.10, "missed": 0.02},
    "ultrasound": {"dice": 0.70, "missed": 0.03},
    "vtus_0002": {"dice": 0.89, "missed": 0.03},
    "polyps": {"dice": 0.89},
}
FAST_TARGETS = {  # Dice within 0.02 of SAM 2's (tiny, 512), and twice the false masks
    "occluded": {"dice": 0.882, "false_masks": 0.10},
    "gradual": {"dice": 0.87, "false_masks": 0.20},
    "ultrasound": {"dice": 0.635},
    "polyps": {"dice": 0.881},
}
COLUMNS = ("dice", "false_masks", "missed", "frames_to_recover", "max_dice")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--quality", type=Quality, default=Quality.BALANCED)
    parser.add_argument("--precision", type=Precision, default=Precision.AUTO)
    parser.add_argument("--sets", nargs="+", choices=PROMPTS, default=list(PROMPTS))
    parser.add_argument("--guarded-only", action="store_true")
    options = parser.parse_args()
    settings = Settings(quality=options.quality, precision=options.precision)
    model = load_model(settings)
    guarded: dict[str, Summary] = {}
    print(_row("Set", "Method", *(METRICS[name].label for name in COLUMNS), "Dice, 95% interval"))
    for name in options.sets:
        with ConsoleListener(name) as listener:
            evaluation = evaluate(
                options.data / name,
                settings,
                methods=[Method.GUARDED] if options.guarded_only else [*Method, *RIVALS],
                prompt=PROMPTS[name],
                heat_frames=(),
                out=options.out / name,
                overwrite=True,
                model=model,
                listener=listener,
            )
        for method, summary in evaluation.summaries.items():
            figures = (METRICS[column].text(getattr(summary, column)) for column in COLUMNS)
            print(
                _row(name, method, *figures, "{:.2f}–{:.2f}".format(*evaluation.intervals[method]["dice"])),
                flush=True,
            )
        guarded |= {name: evaluation.summaries[Method.GUARDED]}
        guarded |= {clip.name: clip.summaries[Method.GUARDED] for clip in evaluation.clips}
    misses, targets = 0, {Quality.FAST: FAST_TARGETS, Quality.BALANCED: TARGETS}.get(options.quality, {})
    for name in (name for name in targets if name in guarded):
        for figure, target in targets[name].items():
            value = getattr(guarded[name], figure)
            met = value >= target if METRICS[figure].higher_is_better else value <= target
            misses += not met
            print(f"{name} {figure}: {value:.4f} against {target}" + ("" if met else " MISSED"))
    return int(misses > 0)


def _row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


if __name__ == "__main__":
    sys.exit(main())
