"""Which frame to outline next, and which outlines are fresh enough to show. It needs no torch.

Frames are numbered as they arrive. The frame loop counts only its own steps, and so sees a clip with no gaps.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from numpy.typing import ArrayLike

from emasam.core.errors import EmasamError
from emasam.core.geometry import Spacing, VideoInfo
from emasam.core.job import Answer, Checkpoint, Job, ModelInfo, Visit
from emasam.core.outlines import Outline
from emasam.core.plan import LesionPlan
from emasam.core.prompts import Lesion, Lesions, Prompt, new_lesion
from emasam.core.settings import Picture, Settings
from emasam.editing.corrections import combined, with_starting_mask
from emasam.imaging.picture_kind import clip_kind
from emasam.live.arrivals import Arrival, Arrivals
from emasam.live.recording import Recording
from emasam.live.status import Pace, Status
from emasam.live.stream_area import StreamArea

if TYPE_CHECKING:
    from emasam.live.carrying import Carrier

MAX_AGE = 1.0
"""Seconds from a frame's arrival until its outline is too old to show."""

_ENDLESS = 2**31 - 1


class Request(NamedTuple):
    """One step of the frame loop. With a `job`, the loop first starts afresh on it, from `checkpoints`."""

    visit: Visit
    arrival: Arrival
    job: Job | None = None
    checkpoints: tuple[Checkpoint, ...] = ()


@dataclass
class _Followed:
    """A lesion since its last prompt."""

    step: int
    prompted: Arrival
    examined: Arrival | None = None
    """The last frame that the network outlined it on."""
    outline: Outline | None = None
    """On that frame."""
    shown: Outline | None = None
    """The same, carried to the newest frame."""


class Session:
    """Give it frames and prompts. Pass each `next_request` to a `Tracker`, and its answer to `answered`."""

    def __init__(
        self,
        settings: Settings,
        record: Path | str | None = None,
        spacing_mm: Spacing | None = None,
        max_age: float = MAX_AGE,
        whole_screen: bool = False,
        clock: Callable[[], float] = time.perf_counter,  # on Windows, `monotonic` has steps of 16 ms
    ) -> None:
        if not max_age > 0:
            raise EmasamError(f"max_age must be above 0 seconds, not {max_age}.")
        self.max_age = max_age
        if spacing_mm is not None:
            spacing_mm = VideoInfo(1, 1, 1).calibrated(spacing_mm).spacing_mm
        self.recording = None if record is None else Recording(Path(record), whole_screen, bool(spacing_mm))
        self._settings, self._spacing, self._clock = settings, spacing_mm, clock
        self._arrivals = Arrivals()
        self._lesions: dict[int, Lesion] = {}
        self._area: StreamArea | None = None
        self._picture: Picture | None = None
        self._carrier: Carrier | None = None
        self._followed: dict[int, _Followed] = {}
        self._step = 0
        self._needs_restart = False
        self._prompts_to_visit: list[int] = []
        self._checkpoints: dict[str, Checkpoint] = {}
        self._asked: Request | None = None
        self._arriving, self._outlining = Pace(), Pace()
        self._delay: float | None = None

    @property
    def newest(self) -> Arrival:
        return self._arrivals.newest

    def push(self, pixels: ArrayLike, pose: ArrayLike | None = None) -> int:
        """Take a copy of the `pixels` of a frame that has just arrived, and return its number.

        A recording keeps `pose`, the 4×4 matrix from its column, row, 0, 1 to millimetres in space.
        """
        arrival = self._arrivals.prepare(pixels, pose, self._clock())
        if self.recording:
            self.recording.add_frame(arrival.image, arrival.time, arrival.pose)
        self._arrivals.add(arrival)
        self._arriving.note(arrival.time)
        has_grown = bool(self._followed and self._area and self._area.grows_with(arrival.image))
        self._needs_restart |= has_grown
        if has_grown or not arrival.number:
            self._record_job()
        for followed in self._followed.values():
            self._carry(followed)
        return arrival.number

    @property
    def lesions(self) -> Lesions:
        return self._lesions

    @lesions.setter
    def lesions(self, lesions: Lesions) -> None:
        """To add, restyle or remove them. In the recording's result, a removal can be undone."""
        self._job(lesions)
        self._lesions = dict(lesions)
        for label in list(self._followed):
            if label not in lesions or not lesions[label].prompts:
                del self._followed[label]
                if self.recording:
                    self.recording.forget(label)
        self._record_job()

    def set_prompt(self, label: int, prompt: Prompt) -> None:
        """Follow the lesion `label` from `prompt`, which is taken to be on the newest frame.

        Clicks near the outline on show refine it.
        """
        arrival, shown = self.newest, self.outlines().get(label)
        prompt = replace(prompt, frame=arrival.number)
        prompt.check_inside(_ENDLESS, *arrival.image.shape[1::-1])
        prompt.check_in_pixels(*arrival.image.shape[1::-1])
        prompt = with_starting_mask(prompt, self.open_prompt(label), shown.mask if shown else None)
        if not prompt.shows_lesion:
            raise EmasamError("Mark where the lesion is first: a box, or a click on it.")
        lesion = self._lesions.get(label) or new_lesion(label)
        self.lesions = {**self._lesions, label: lesion.with_prompt(prompt)}
        if not self._followed:
            recent = self._arrivals.as_video()
            self._area, self._picture = StreamArea(recent), clip_kind(recent)
        self._step += 1
        self._followed[label] = _Followed(self._step, arrival)
        self._needs_restart = True
        self._record_job()  # the scan area may have changed

    def add_to_prompt(self, label: int, prompt: Prompt) -> None:
        """Add the clicks of `prompt` to the lesion's `open_prompt`. A box or lasso replaces the last."""
        self.set_prompt(label, combined(self.open_prompt(label), prompt))

    def open_prompt(self, label: int) -> Prompt | None:
        """The last prompt of the lesion `label`, until the network has followed it beyond that frame."""
        followed = self._followed.get(label)
        if followed is None or (followed.examined and followed.examined.number > followed.prompted.number):
            return None
        return self._lesions[label].prompts[-1]

    @property
    def is_up_to_date(self) -> bool:
        return not self._behind()

    def next_request(self) -> Request | None:
        """None until the last one is answered, and while there is nothing new. So nothing ever queues."""
        if self._asked or not self._followed:
            return None
        job = self._restart() if self._needs_restart else None
        self._prompts_to_visit = [label for label in self._prompts_to_visit if label in self._followed]
        if self._prompts_to_visit:
            label = self._prompts_to_visit.pop()
            followed, checkpoints = self._followed[label], tuple(self._checkpoints.values()) if job else ()
            self._asked = Request(Visit(followed.step, (label,)), followed.prompted, job, checkpoints)
        elif labels := self._behind():
            self._step += 1
            self._asked = Request(Visit(self._step, labels), self.newest)
        return self._asked

    def answered(self, answer: Answer) -> None:
        """Take the `answer` to the last request. What it revises of earlier frames comes too late to show."""
        assert self._asked is not None
        (visit, arrival, *_), self._asked = self._asked, None
        self._checkpoints |= {checkpoint.digest: checkpoint for checkpoint in answer.checkpoints}
        outlines = [outline for outline in answer.outlines if outline.frame == visit.frame]
        for outline in outlines:
            followed = self._followed.get(outline.label)
            if followed is None or outline.frame < followed.step:  # removed or prompted again meanwhile
                continue
            if followed.outline is None or not outline.prompted:  # or else a restart has repeated its prompt
                followed.examined, followed.outline = arrival, replace(outline, frame=arrival.number)
                self._show(followed, followed.outline)
                self._carry(followed)
        if not any(outline.prompted for outline in outlines):
            self._outlining.note(now := self._clock())
            self._delay = now - arrival.time

    def outlines(self) -> dict[int, Outline]:
        """By label, each lesion's outline on the newest frame, unless the network saw it too long ago."""
        return {label: f.shown for label, f in self._followed.items() if f.shown and self._is_fresh(f)}

    def status(self) -> Status:
        now, why_hidden = self._clock(), None
        if not self._arrivals.count or now - self.newest.time > self.max_age:
            why_hidden = "No frames are arriving, so no outline is shown."
        elif not self._followed:
            why_hidden = "Mark the lesion."
        elif not self.outlines():
            why_hidden = f"There is no outline of the last {self.max_age:g} s to show."
        delay, paces = self._delay if self._followed else None, (self._arriving, self._outlining)
        arriving, outlined = (pace.per_second(now) for pace in paces)
        return Status(self._arrivals.count, arriving, outlined, delay, why_hidden)

    def credit(self, model: ModelInfo) -> None:
        """Tell the recording which `model` makes its outlines."""
        if self.recording:
            self.recording.set_model(model)

    def close(self) -> None:
        """Finish the recording."""
        self._followed, self._checkpoints, self._arrivals = {}, {}, Arrivals()
        if self.recording:
            self.recording.close()

    def _is_fresh(self, followed: _Followed) -> bool:
        return followed.examined is not None and self._clock() - followed.examined.time <= self.max_age

    def _carry(self, followed: _Followed) -> None:
        outline, examined, newest = followed.outline, followed.examined, self.newest
        if self._carrier and outline and examined and examined is not newest and self._is_fresh(followed):
            self._show(followed, self._carrier.carry(outline, examined.image, newest.number, newest.image))

    def _show(self, followed: _Followed, outline: Outline) -> None:
        followed.shown = outline
        if self.recording:
            self.recording.add_outline(outline)

    def _record_job(self) -> None:
        if self.recording:
            self.recording.set_job(self._job(self._lesions))

    def _job(self, lesions: Lesions) -> Job:
        """Refuses prompts outside the frame."""
        height, width = self.newest.image.shape[:2]
        video = VideoInfo(_ENDLESS, width, height, None, self._spacing)
        scan_area = self._area.mask if self._area else None
        return Job(video, lesions, self._settings, scan_area, found_picture=self._picture)

    def _behind(self) -> tuple[int, ...]:
        return tuple(
            label
            for label, followed in self._followed.items()
            if followed.outline is None or followed.outline.frame < self.newest.number
        )

    def _restart(self) -> Job:
        """A job of each lesion's last prompt. Those not prompted again resume from their checkpoints."""
        from emasam.live.carrying import Carrier  # needs OpenCV, which a fresh Slicer lacks

        job = self._job(
            {
                label: Lesion((replace(self._lesions[label].prompts[-1], frame=followed.step),))
                for label, followed in self._followed.items()
            }
        )
        digests = {LesionPlan(job, label).digest(self._step + 1) for label in job.lesions}
        self._checkpoints = {digest: kept for digest, kept in self._checkpoints.items() if digest in digests}
        self._carrier = Carrier(
            job.scan_area.box if job.scan_area else (0, 0, job.video.width, job.video.height)
        )
        self._prompts_to_visit = sorted(self._followed, key=lambda label: self._followed[label].step)
        self._needs_restart = False
        return job
