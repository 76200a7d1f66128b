"""What a correction gains by also being tracked backward, on real clips.

python benchmarks/corrections.py DATA [--sets gland sweeps]

Each clip is tracked from its own prompt. A prompt of the same kind then corrects its worst frame that shows
the target.
Only the labelled frames between the two prompts count, since without reaching back those stay as they were.
"""

import argparse
from pathlib import Path

import numpy as np
from cases import PARTS, clips

from emasam import Editor, Mask, Prompt, Result, Settings, load_model, track
from emasam.core.masks import dice
from emasam.datasets.clips import LabelledClip
from emasam.model.network import Model
from emasam.tracking.tracker import Tracker

_NOTABLE = 0.02  # of Dice


def scores(result: Result, truths: dict[int, Mask]) -> dict[int, float]:
    outlines = {outline.frame: outline.mask for outline in result.outlines()}
    return {frame: dice(outlines[frame], truth) for frame, truth in truths.items()}


def before_and_after(clip: LabelledClip, prompt: Prompt, model: Model) -> tuple[float, float] | None:
    """None if no labelled frame lies between the prompt and the correction."""
    truths = {frame: clip.reference[frame] for frame in clip.reference if frame != prompt.frame}
    with track(clip.video, prompt, model=model) as result:
        before = scores(result, truths)
        worst = min((frame for frame, truth in truths.items() if truth), key=before.__getitem__)
        low, high = sorted((prompt.frame, worst))
        if not (between := [frame for frame in truths if low < frame < high]):
            return None
        editor = Editor(result)
        editor.set_prompt(
            1, Prompt(worst, mask=truths[worst]) if prompt.mask else Prompt(worst, truths[worst].box)
        )
        run = editor.start_run(model.engine, range(low, high + 1), joined=True)
        for answer in Tracker(model, run.job).run(run.visits, clip.video.read):
            run.add(answer)
        run.finish()
        after = scores(result, truths)
        editor.undo()
        if scores(result, truths) != before:
            raise SystemExit(f"Undo did not bring back the outlines of {clip.name}.")
    return float(np.mean([before[f] for f in between])), float(np.mean([after[f] for f in between]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=["nodule, box", "gland", "sweeps"])
    arguments, model = parser.parse_args(), load_model(Settings())
    for name in arguments.sets:
        found = (
            before_and_after(clip, prompts[0], model)
            for part in PARTS
            for clip, prompts in clips(arguments.data, name, part)
        )
        before, after = np.reshape([pair for pair in found if pair], (-1, 2)).T
        better, worse = (np.count_nonzero(sign * (after - before) > _NOTABLE) for sign in (1, -1))
        print(
            f"{name}: Dice {before.mean():.3f} without and {after.mean():.3f} with reaching back. "
            f"Of {len(before)} clips, {better} gain and {worse} lose more than {_NOTABLE}.",
            flush=True,
        )


if __name__ == "__main__":
    main()
