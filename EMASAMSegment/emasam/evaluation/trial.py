"""Score several methods on one labelled clip. Ours track in lockstep, to share each frame's features."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path

from emasam.core.job import Job, ModelInfo
from emasam.core.masks import Mask
from emasam.core.pixels import middles
from emasam.core.settings import Settings
from emasam.datasets.clips import LabelledClip
from emasam.datasets.predictions import Predictions
from emasam.evaluation.comparison import compare, mask_of
from emasam.evaluation.figures import heat_strip, outline_strip, telling_frames
from emasam.evaluation.findings import ClipFindings
from emasam.evaluation.resuming import KeptTrial, TrackedMethods
from emasam.imaging.shown_area import shown_area
from emasam.io.references.reference import Reference
from emasam.parallel.tasks import Station
from emasam.store.clip_identity import frame_checksum
from emasam.store.result import Result
from emasam.store.runs import TrackingRun

_CACHE_BYTES = 256 << 20  # one frame's features for each method, at the largest size
_HEAT_MAPS = 4


@dataclass(frozen=True)
class Trial:
    """What to do with one clip."""

    job: Job
    methods: Mapping[str, Settings]
    """Ours, by their names in the tables."""
    scored: Collection[int]
    """The labelled frames that every method has an answer for."""
    heat_frames: Collection[int] | None
    """For the first method's heat maps. By default, a few from all over the clip."""
    pictured: Sequence[int] | None = None
    """The frames whose outlines are shown. By default, the telling ones."""
    unfinished: Path | None = None
    """A folder that keeps what is tracked, and gives it back after a stop."""

    def run(
        self, clip: LabelledClip, predictions: Mapping[str, Predictions], station: Station
    ) -> tuple[ClipFindings, dict[str, ModelInfo]]:
        """Track `clip` at `station`, and score that and others' `predictions`. Also gives what ran."""
        reference = Reference([n for n in clip.reference if n in self.scored], clip.reference.__getitem__)
        unscored = len(set(clip.reference) - set(reference) - {clip.prompt.frame})
        with ExitStack() as stack:
            results, heat_maps = self._tracked(clip, station) if self.methods else ({}, {})
            models = {name: stack.enter_context(result).runs()[-1].engine for name, result in results.items()}
            outlines = {name: result.outlines() for name, result in results.items()} | dict(predictions)
            comparisons = {
                name: replace(
                    compare(own, reference, self.job.video, [clip.prompt.frame]), untracked_frames=unscored
                )
                for name, own in outlines.items()
            }
            truths = {n: reference[n] for n in self.pictured or telling_frames(list(comparisons.values()))}
            masks = {name: {n: _mask_on(n, result) for n in truths} for name, result in results.items()}
            masks |= {name: {n: mask_of(own[n]) for n in truths} for name, own in predictions.items()}
            first = next(iter(outlines))
            heated = {frame: (_mask_on(frame, results[first]), heat) for frame, heat in heat_maps.items()}
        shown = shown_area(clip.video, self.job, truths.values())
        strips = outline_strip(clip.video, shown, truths, masks), heat_strip(clip.video, shown, first, heated)
        return ClipFindings(clip.name, clip.patient, comparisons, *strips), models

    def _tracked(self, clip: LabelledClip, station: Station) -> TrackedMethods:
        frames, heat_frames = frames_needed(clip), self.heat_frames
        if heat_frames is None:
            heat_frames = [frames[place] for place in middles(len(frames), _HEAT_MAPS)]
        if self.unfinished is None:
            return self._track(clip, frames, heat_frames, station)
        kept = KeptTrial.of(self.unfinished, clip.name, self.job, self.methods, frames, heat_frames)
        if (tracked := kept.load(clip.video)) is None:
            kept.save(tracked := self._track(clip, frames, heat_frames, station))
        return tracked

    def _track(
        self, clip: LabelledClip, frames: range, heat_frames: Collection[int], station: Station
    ) -> TrackedMethods:
        from emasam.tracking.feature_cache import FeatureCache
        from emasam.tracking.tracker import Tracker

        heat_maps = {}
        results = {name: Result.create(replace(self.job, settings=own)) for name, own in self.methods.items()}
        models = {
            name: station.model(replace(settings, picture=self.job.picture))
            for name, settings in self.methods.items()
        }
        caches = defaultdict[ModelInfo, FeatureCache](lambda: FeatureCache(_CACHE_BYTES))
        runs = [TrackingRun(results[name], model.engine, frames) for name, model in models.items()]
        with ExitStack() as stack:
            trackers = [
                stack.enter_context(closing(Tracker(model, run.job, cache=caches[model.engine])))
                for model, run in zip(models.values(), runs, strict=True)
            ]
            # With one prompt, every method visits the frames in the same order.
            for done, visit in enumerate(runs[0].visits, start=1):
                image, is_prompt = clip.video.read(visit.frame), visit.frame == clip.prompt.frame
                if visit.frame in heat_frames and not is_prompt:  # before the frame enters the memory
                    heat_maps[visit.frame] = trackers[0].heat_map(visit.frame, 1, image)
                for tracker, run in zip(trackers, runs, strict=True):
                    run.add(tracker.visit(visit, image))
                if visit.frame in heat_frames and is_prompt:
                    heat_maps[visit.frame] = trackers[0].heat_map(visit.frame, 1, image)
                next(iter(results.values())).add_frame_checksums([(visit.frame, frame_checksum(image))])
                station.listener.progress(done, len(runs[0].visits))
        return TrackedMethods(results, heat_maps)


def frames_needed(clip: LabelledClip) -> range:
    """Frames beyond the outermost labels change no score."""
    frames = [clip.prompt.frame, *clip.reference]
    return range(min(frames), max(frames) + 1)


def _mask_on(frame: int, result: Result) -> Mask:
    outline = result.outline(frame)
    return outline.mask if outline else Mask()
