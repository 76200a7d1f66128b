"""Track one labelled clip with several methods in lockstep, so that they share each frame's features."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from emasam.core.job import Job
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.settings import Method
from emasam.core.video import Frame
from emasam.datasets.clips import Clip
from emasam.evaluation.comparison import compare
from emasam.evaluation.figures import heat_strip, outline_strip, telling_frames
from emasam.evaluation.findings import ClipFindings
from emasam.imaging.scan_area import find_shown_area
from emasam.store.result import Result

if TYPE_CHECKING:
    from emasam.model.network import Model
    from emasam.tracking.follower import Follower

_CACHE_BYTES = 256 << 20  # one frame's features for each method, at the largest size
_HEAT_MAPS = 4


@dataclass(frozen=True)
class Contender:
    """A row of the tables: one of our methods, or with a `follower`, another rule for the memory."""

    name: str
    method: Method
    follower: "type[Follower] | None" = None


def run_trial(
    clip: Clip,
    source: str,
    job: Job,
    contenders: Sequence[Contender],
    model: "Model",
    heat_frames: Collection[int] | None,
    listener: Listener,
) -> ClipFindings:
    """Heat maps are the first contender's, on `heat_frames` or else on a few from all over the clip."""
    with ExitStack() as stack:
        results = {
            contender: stack.enter_context(
                Result.create(replace(job, settings=replace(job.settings, method=contender.method)))
            )
            for contender in contenders
        }
        heat_maps = _track(clip, results, model, heat_frames, listener)
        comparisons = {
            contender.name: compare(result.outlines(), clip.reference, job.video)
            for contender, result in results.items()
        }
        shown = telling_frames(list(comparisons.values()))
        masks = {
            contender.name: {frame: outline.mask for frame in shown if (outline := result.outline(frame))}
            for contender, result in results.items()
        }
    area = job.scan_area or find_shown_area(clip.video)
    return ClipFindings(
        clip.name,
        source,
        comparisons,
        outline_strip(clip.video, area, {frame: clip.reference[frame] for frame in shown}, masks),
        heat_strip(clip.video, area, contenders[0].name, heat_maps),
    )


def frames_needed(clip: Clip) -> range:
    """Frames beyond the outermost labels change no score."""
    frames = [clip.prompt.frame, *clip.reference]
    return range(min(frames), max(frames) + 1)


def _track(
    clip: Clip,
    results: dict[Contender, Result],
    model: "Model",
    heat_frames: Collection[int] | None,
    listener: Listener,
) -> dict[int, tuple[Mask, Frame]]:
    from emasam.tracking.feature_cache import FeatureCache
    from emasam.tracking.tracker import Tracker

    frames, cache = frames_needed(clip), FeatureCache(_CACHE_BYTES)
    if heat_frames is None:
        heat_frames = {frames[len(frames) * (2 * n + 1) // (2 * _HEAT_MAPS)] for n in range(_HEAT_MAPS)}
    trackers = [Tracker(model, result.job, cache=cache, follower=c.follower) for c, result in results.items()]
    # With one prompt, every method visits the frames in the same order.
    plans = [result.begin(model.engine, frames).visits for result in results.values()]
    heat_maps = {}
    for done, visit in enumerate(plans[0], start=1):
        image, heat = clip.video.read(visit.frame), None
        is_prompt = visit.frame == clip.prompt.frame
        if visit.frame in heat_frames and not is_prompt:  # before the frame enters the memory
            heat = trackers[0].heat_map(visit.frame, 1, image)
        answers = [tracker.visit(visit, image) for tracker in trackers]
        if visit.frame in heat_frames and is_prompt:
            heat = trackers[0].heat_map(visit.frame, 1, image)
        if heat is not None:
            heat_maps[visit.frame] = answers[0].outlines[0].mask, heat
        for result, answer in zip(results.values(), answers, strict=True):
            result.add(answer)
        listener.progress(done, len(plans[0]))
    return heat_maps
