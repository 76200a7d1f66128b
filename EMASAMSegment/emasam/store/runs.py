"""One run of the model over a result: what it must visit, and where its answers go."""

from collections.abc import Callable
from dataclasses import replace
from itertools import chain

from emasam.core.job import Answer, ModelInfo, Run
from emasam.core.outlines import Author
from emasam.core.settings import Settings
from emasam.store.history import Place
from emasam.store.result import Result


def settings_to_load(result: Result) -> Settings:
    """The job's settings, with each open choice of model made as it was for the outlines in `result`.

    So a result goes on with its own weights and size, on another device or after the defaults have changed.
    """
    settings = replace(result.job.settings, picture=result.job.picture)
    runs = result.serving_runs(unaccepted=True)
    return runs[-1].pin(settings) if runs else settings


class TrackingRun:
    """Brings a result up to date. Every front end drives the frame loop through one of these.

    run = TrackingRun(result, model.engine)
    for answer in Tracker(model, run.job, run.checkpoints).run(run.visits, video.read):
        run.add(answer)
    run.finish()
    """

    def __init__(
        self,
        result: Result,
        model: ModelInfo,
        frames: range | None = None,
        *,
        loaded_with: Settings | None = None,
        joined: bool = False,
        on_change: Callable[[set[Place]], None] = lambda places: None,
    ) -> None:
        """Plan `frames` of `result`, or all, with `model`, `loaded_with` `settings_to_load` by default.

        A `joined` run is undone together with the last change. `on_change` is told where outlines changed.
        """
        self._result, self._on_change = result, on_change
        asked = result.job.settings
        self._run = replace(Run.of(loaded_with or settings_to_load(result), model), settings=asked)
        self._step = result.history.newest if joined else None
        result.run_table.note(self._run)
        self._outdate_other_models()
        self.job = replace(result.job, settings=replace(asked, quality=self._run.quality))
        """For the tracker."""
        plan = result.pending(frames, self._run)
        self.visits, self.checkpoints = plan.visits, plan.checkpoints
        self._kept = self._outlines_to_keep()

    def add(self, answer: Answer) -> set[Place]:
        """Store the `answer` to a visit, and return where outlines changed."""
        outlines = tuple(o for o in answer.outlines if (o.label, o.frame) not in self._kept)
        return self._as_step(lambda: self._result.add(replace(answer, outlines=outlines), self._run))

    def finish(self) -> None:
        """Call this whether or not every visit was answered. Only checkpoints that can be resumed stay."""
        result, unfinished = self._result, set()
        for label in result.job.lesions if result.run_table.has_checkpoints else ():
            done = set(result.up_to_date(label))
            stretches = result.lesion_plan(label).stretches
            unfinished |= {stretch.digest for stretch in stretches if not done.issuperset(stretch.frames)}
        result.run_table.keep_checkpoints(unfinished)
        result.commit()

    def _outdate_other_models(self) -> None:
        """As when a weights file has been written anew. One result never mixes weights or sizes."""
        result = self._result
        places = [
            place
            for run in result.serving_runs()
            if not run.is_same_model(self._run, any_precision=True)
            for place in result.places_of(run)
        ]
        if places:
            self._as_step(lambda: set().union(*(result.outdate(label, [frame]) for label, frame in places)))

    def _outlines_to_keep(self) -> set[Place]:
        """The run may pass over these on its way, but they stand, since it would not make them the same.

        They are the prompted ones, and those made live or by another version.
        """
        result = self._result
        others = (run for run in result.runs() if run.live or run.engine.version != self._run.engine.version)
        foreign = {place for run in others for place in result.places_of(run)}
        kept = set()
        for label, lesion in result.job.lesions.items():
            prompted = [prompt.frames for prompt in lesion.prompts if prompt.has_points]
            for status in chain.from_iterable(
                result.statuses(label, part) for part in ([None] if foreign else prompted)
            ):
                if status.up_to_date and (status.author is Author.MARKED or (label, status.frame) in foreign):
                    kept.add((label, status.frame))
        return kept

    def _as_step(self, change: Callable[[], set[Place]]) -> set[Place]:
        history = self._result.history
        with history.step("Track", self._step):
            places = change()
        if places:
            self._step = history.newest
            self._on_change(places)
        return places
