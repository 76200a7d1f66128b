"""Every change that a person makes to a result, and its undoing."""

from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count

from emasam.core.calipers import MeasuringChoices
from emasam.core.errors import EmasamError
from emasam.core.job import Job, ModelInfo
from emasam.core.masks import Mask
from emasam.core.outlines import Author
from emasam.core.prompts import Lesion, Lesions, Prompt, new_lesion
from emasam.core.settings import Settings
from emasam.core.video import VideoInfo
from emasam.editing.corrections import agrees, combined, reaching_back, way_back, with_starting_mask
from emasam.store.history import Place
from emasam.store.result import Result
from emasam.store.runs import TrackingRun

Frames = int | range | None
"""One frame, a range, or with None the whole clip."""


@dataclass(frozen=True)
class ResultChange:
    places: frozenset[Place]
    """Each label and frame whose outline has changed, come or gone."""
    stops_run: bool = False
    """A run that is under way no longer holds, and its further answers must be dropped."""
    job_changed: bool = False
    """Outlines elsewhere may have gone out of date, or come up to date."""


class Editor:
    """Changes a result as the panel does. Each call can be undone.

    `label` is a lesion's number. `frames` is one frame, a range, or None for the whole clip.
    After a change to the prompts, `emasam.track(video, out=folder)` brings the outlines up to date.

    Example:
        with Result.open("result") as result:
            editor = Editor(result)
            editor.set_prompt(1, Prompt(40, box=(78, 88, 156, 142)))
            editor.accept(1, range(0, 30))
            editor.undo()
    """

    def __init__(
        self, result: Result, on_change: Callable[[ResultChange], None] = lambda change: None
    ) -> None:
        """`on_change` is called whenever `result` has changed."""
        self.result, self._on_change = result, on_change
        self._places: set[Place] | None = None

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """Make all changes inside one step, called `title`, of which `on_change` hears once."""
        if self._places is not None:
            yield
            return
        before, self._places = self.result.job, set()
        try:
            with self.result.history.step(title):
                yield
        finally:
            places, self._places = self._places, None
            self._announce(before, places)

    def set_prompt(self, label: int, prompt: Prompt, reach_back: bool = True) -> None:
        """Put `prompt` in place of what was said about its frames.

        Clicks near the outline on that frame refine it. With `reach_back`, a correction also holds back
        toward the lesion's first prompt, as far as it is likely to improve the outlines there.
        """
        lesion, video = self._lesion(label), self.result.job.video
        prompt.check_inside(video.frames, video.width, video.height)
        prompt.check_in_pixels(video.width, video.height)
        old, outline = lesion.prompt_on(prompt.frame), self.result.outline(prompt.frame, label)
        mask = outline.mask if outline else Mask()
        prompt = with_starting_mask(prompt, old, mask)
        if prompt.shows_lesion and self.result.is_unreviewed(label) and mask and not agrees(prompt, mask):
            lesion, old = replace(lesion, prompts=()), None  # the model had found the wrong thing
        if reach_back and (old is None or old.is_absence):
            prompt = reaching_back(
                prompt, lesion, self.result.status_table(label, way_back(prompt, lesion)), mask
            )
        elif old and not (prompt.both_ways or prompt.is_absence):
            prompt = replace(prompt, both_ways=old.both_ways, back_to=old.back_to)
        self._put(_title(prompt), label, lesion.with_prompt(prompt))

    def add_to_prompt(self, label: int, prompt: Prompt) -> None:
        """Add the clicks of `prompt` to those on its frame. Its box or lasso replaces an earlier one."""
        self.set_prompt(label, combined(self._lesion(label).prompt_on(prompt.frame), prompt))

    def remove_prompts(self, label: int, frames: Frames = None) -> None:
        """Remove the prompts on `frames`, and the outlines that they gave there."""
        lesion, frames = self._lesion(label), self._range(frames)
        with self.step("Remove prompts"):
            self._unaccept(label, (f for prompt in lesion.prompts for f in prompt.frames if f in frames))
            self._put("", label, lesion.without(frames))

    def remove_points(self, label: int, frame: int) -> None:
        """Remove the box, lasso and clicks on `frame`. A painted mask that they refined stays."""
        prompt = self._lesion(label).prompt_on(frame)
        if prompt and prompt.has_points:
            if prompt.mask and not prompt.borrowed:
                self.set_prompt(label, Prompt(frame, mask=prompt.mask))
            else:
                self.remove_prompts(label, frame)

    def accept(self, label: int, frames: Frames = None, only_up_to_date: bool = False) -> int:
        """Record that a person has checked the outlines on `frames`. Returns how many were not yet accepted.

        A hidden outline is accepted as "the lesion is not visible". Untracked frames stay untracked.
        With `only_up_to_date`, outlines that tracking would replace are passed over.
        """
        self._lesion(label)
        passed_over = self.result.out_of_date(label) if only_up_to_date else ()
        wanted = (frame for frame in self._range(frames) if frame not in passed_over)
        with self.step("Accept"):
            return self._note(self.result.set_accepted(label, wanted, True))

    def unaccept(self, label: int, frames: Frames = None) -> int:
        """Take back the acceptance of the outlines on `frames`. Returns how many were accepted."""
        self._lesion(label)
        return self._unaccept(label, self._range(frames))

    def _unaccept(self, label: int, frames: Iterable[int]) -> int:
        with self.step("Un-accept"):
            return self._note(self.result.set_accepted(label, frames, False))

    def discard_outlines(self, places: Container[Place] | None = None) -> None:
        """Drop the model's outlines at `places`, or all, to track anew. Painted and accepted ones stay."""
        with self.step("Track anew"):
            for label in self.result.job.lesions:
                frames = [
                    status.frame
                    for status in self.result.statuses(label)
                    if status.author in (Author.MODEL, Author.MARKED)
                    and (places is None or (label, status.frame) in places)
                ]
                self._note(self.result.remove(label, frames))
            self.result.run_table.keep_checkpoints(set())

    def add_lesion(self, name: str | None = None) -> int:
        """Add a lesion without prompts, called `name` or after its label, and return that label."""
        label = next(label for label in count(1) if label not in self.result.job.lesions)
        self._put("Add lesion", label, new_lesion(label, name))
        return label

    def remove_lesion(self, label: int) -> None:
        """Remove the lesion, with its prompts and outlines."""
        self._lesion(label)
        others = {other: lesion for other, lesion in self.result.job.lesions.items() if other != label}
        self.set_job(replace(self.result.job, lesions=others), "Remove lesion")

    def restyle(self, label: int, name: str | None = None, color: str | None = None) -> None:
        """Change the lesion's `name`, unless that is blank, or its `color`, which is written like #2ee66b."""
        lesion = self._lesion(label)
        styled = replace(lesion, name=(name or "").strip() or lesion.name, color=color or lesion.color)
        self._put("Rename lesion" if styled.name != lesion.name else "Change colour", label, styled)

    def set_measuring(self, label: int, choices: MeasuringChoices) -> None:
        """Keep the user's `choices` of calipers and frames."""
        self._put("Measure", label, replace(self._lesion(label), measuring=choices))

    def set_lesion(self, label: int, lesion: Lesion) -> None:
        """Take `lesion` just as it is."""
        self._put("Replace prompts", label, lesion)

    def set_lesions(self, lesions: Lesions) -> None:
        """Take `lesions`, just as they are, in place of all present ones."""
        self.set_job(replace(self.result.job, lesions=dict(lesions)), "Replace prompts")

    def set_settings(self, settings: Settings) -> None:
        """Track with `settings` from now on. Outlines that they would change go out of date."""
        self.set_job(replace(self.result.job, settings=settings), "Change settings")

    def set_video(self, video: VideoInfo) -> None:
        """Change what is known of the `video`, such as its pixel size."""
        self.set_job(replace(self.result.job, video=video), "Calibrate")

    def set_job(self, job: Job, title: str) -> None:
        """Change to `job`, in a step called `title`."""
        if job != self.result.job:
            with self.step(title):
                self._note(self.result.set_job(job))

    def start_run(self, model: ModelInfo, frames: range | None = None, joined: bool = False) -> TrackingRun:
        """Begin to track `frames`, or all, with `model`. A `joined` run is undone with the last step."""
        return TrackingRun(
            self.result,
            model,
            frames,
            joined=joined,
            on_change=lambda places: self._on_change(ResultChange(frozenset(places))),
        )

    @property
    def undo_title(self) -> str | None:
        """What `undo` would take back, or None."""
        return self.result.history.undo_title

    @property
    def redo_title(self) -> str | None:
        return self.result.history.redo_title

    def undo(self) -> bool:
        """Take back the last step. False if there is none."""
        return self._step_through_history(undo=True)

    def redo(self) -> bool:
        """Make the last undone step again. False if there is none."""
        return self._step_through_history(undo=False)

    def _step_through_history(self, undo: bool) -> bool:
        before = self.result.job
        if (places := self.result.step_through_history(undo)) is None:
            return False
        self._on_change(ResultChange(frozenset(places), True, self.result.job != before))
        return True

    def _put(self, title: str, label: int, lesion: Lesion) -> None:
        self.set_job(replace(self.result.job, lesions={**self.result.job.lesions, label: lesion}), title)

    def _note(self, places: set[Place]) -> int:
        assert self._places is not None
        self._places |= places
        return len(places)

    def _announce(self, before: Job, places: set[Place]) -> None:
        job = self.result.job
        if places or job != before:
            self._on_change(ResultChange(frozenset(places), _tracked(job) != _tracked(before), job != before))

    def _lesion(self, label: int) -> Lesion:
        if label not in (lesions := self.result.job.lesions):
            known = f" The labels are {', '.join(map(str, lesions))}." if lesions else ""
            raise EmasamError(f"There is no lesion with the label {label}.{known}")
        return lesions[label]

    def _range(self, frames: Frames) -> range:
        total = self.result.job.video.frames
        if frames is None:
            return range(total)
        wanted = frames if isinstance(frames, range) else range(frames, frames + 1)
        if not (wanted.step == 1 and 0 <= wanted.start < wanted.stop <= total):
            raise EmasamError(f"Frames {wanted.start}:{wanted.stop} are not a part of the clip's 0:{total}.")
        return wanted


def _tracked(job: Job) -> object:
    """All of `job` that a run depends on."""
    prompts = {label: lesion.prompts for label, lesion in job.lesions.items() if lesion.prompts}
    return job.settings, job.scan_area, job.soft, prompts


def _title(prompt: Prompt) -> str:
    if not prompt.has_points:
        return "Paint" if prompt.mask else "Not visible"
    return "Click" if prompt.include or prompt.exclude else "Lasso" if prompt.lasso else "Box"
