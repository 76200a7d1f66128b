"""How well the expected outline finds a hidden lesion. Exits with 1 if it misses a target.

    python benchmarks/hidden.py DATA [--quality Q] [--live | --true-masks]

Under bubbles it is scored against `beneath/`, and a frame without one scores 0. Where the plane is lost there
should be none. With --live the clips are followed as streams, which have no hindsight. With --true-masks the
reference stands in for the network, which tests the estimate alone.
"""

import argparse
import math
import sys
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from statistics import mean

from emasam import Live, Mask, Settings, load_model, track
from emasam.core.masks import dice
from emasam.core.settings import Quality
from emasam.datasets.choices import PromptKind
from emasam.datasets.clips import LabelledClip, open_clip
from emasam.imaging.expected_outline import ExpectedOutline
from emasam.imaging.motion import Thumbnail, thumbnail
from emasam.imaging.scan_area import find_scan_area
from emasam.io.references.opening import open_reference
from emasam.model.cover import find_cover

LEAST_DICE, MOST_SHOWN = 0.62, 0.05
PLANE_LOST = {
    "swaps": "occluded/*swap",
    "slides": "occluded/*slide",
    "other necks": "traps/*other-neck",
    "fades": "*/*fade*",
    "real exits": "sweeps/*",
}

Estimator = Callable[[LabelledClip], Mapping[int, Mask]]
"""Gives the expected outline of each frame that has one."""


def by_tracker(settings: Settings) -> Estimator:
    model = load_model(settings)

    def estimate(clip: LabelledClip) -> dict[int, Mask]:
        with track(clip.video, clip.prompt_by(PromptKind.MASK), settings, model=model) as result:
            return {outline.frame: outline.expected for outline in result.outlines() if outline.expected}

    return estimate


def as_stream(settings: Settings) -> Estimator:
    model = load_model(settings)

    def estimate(clip: LabelledClip) -> dict[int, Mask]:
        found = {}
        for frames in both_ways(clip):
            with Live(settings, max_age=math.inf, model=model) as live:
                for frame in frames:
                    if live.push(clip.video.read(frame)) == 0:
                        live.mark(mask=clip.reference[frame])
                    live.wait()
                    if expected := live.outlines()[1].expected:
                        found[frame] = expected
        return found

    return estimate


def both_ways(clip: LabelledClip) -> tuple[range, range]:
    return range(clip.prompt.frame, len(clip.video)), range(clip.prompt.frame, -1, -1)


def by_true_masks(clip: LabelledClip, both_ends: bool) -> dict[int, Mask]:
    scan_area = find_scan_area(clip.video)
    area = scan_area.box if scan_area else (0, 0, clip.video.info.width, clip.video.info.height)
    found: dict[int, Mask] = {}

    def picture(frame: int) -> Thumbnail:
        return thumbnail(clip.video.read(frame), area)

    for frames in both_ways(clip):
        seen = [index for index, frame in enumerate(frames) if clip.reference.get(frame)]
        for start, end in zip(seen, [*seen[1:], len(frames)], strict=True):
            if gap := frames[start + 1 : end]:
                first = frames[start]
                outline = ExpectedOutline(picture(first), clip.reference[first], area, find_cover)
                answers = [outline.advance(picture(frame)) for frame in gap]
                if both_ends and end < len(frames):
                    answers = list(outline.bridge(picture(frames[end]), clip.reference[frames[end]]))
                found |= {frame: answer.mask for frame, answer in zip(gap, answers, strict=True) if answer}
    return found


def meets_targets(data: Path, estimate: Estimator) -> bool:
    scores = []
    for folder in sorted((data / "hidden").iterdir()):
        with open_clip(folder) as clip:
            found, beneath = estimate(clip), open_reference(folder / "beneath", clip.video.info)
            scores.append(
                mean(dice(found.get(frame, Mask()), true) for frame, true in beneath.items() if true)
            )
            print(f"  {clip.name}: Dice {scores[-1]:.3f}, with an outline on {len(found)} frames")
    print(f"  Under bubbles: Dice {mean(scores):.3f} (at least {LEAST_DICE})")
    met = mean(scores) >= LEAST_DICE
    for event, pattern in PLANE_LOST.items():
        shown = []
        for folder in sorted(data.glob(pattern)):
            with open_clip(folder) as clip:
                if absent := [frame for frame, mask in clip.reference.items() if not mask]:
                    found = estimate(clip)
                    shown += [frame in found for frame in absent]
        print(
            f"  {event.capitalize()}: on {mean(shown):.1%} of {len(shown)} frames (at most {MOST_SHOWN:.0%})"
        )
        met &= mean(shown) <= MOST_SHOWN
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--quality", type=Quality, default=Quality.BALANCED)
    parser.add_argument("--live", action="store_true")
    parser.add_argument("--true-masks", action="store_true")
    options = parser.parse_args()
    if not options.true_masks:
        estimator = as_stream if options.live else by_tracker
        return int(not meets_targets(options.data, estimator(Settings(quality=options.quality))))
    print("From the start of each gap alone:")
    meets_targets(options.data, partial(by_true_masks, both_ends=False))
    print("From both ends:")
    return int(not meets_targets(options.data, partial(by_true_masks, both_ends=True)))


if __name__ == "__main__":
    sys.exit(main())
