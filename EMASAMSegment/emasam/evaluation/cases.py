"""The clips of an evaluation, checked before any of them is tracked."""

import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.job import Job, ModelInfo
from emasam.core.listener import Listener
from emasam.datasets.choices import Occlusion
from emasam.datasets.clips import LabelledClip
from emasam.datasets.listing import list_labelled_clips
from emasam.datasets.predictions import Predictions, open_predictions
from emasam.evaluation.findings import ClipFindings
from emasam.evaluation.occlusions import induce
from emasam.evaluation.trial import Trial, frames_needed
from emasam.parallel.tasks import Station


@dataclass(frozen=True)
class ClipOpener:
    """A clip is opened in its turn, so that few files are open at once."""

    open: Callable[[Listener], AbstractContextManager[LabelledClip]]
    label: int | str | None
    files: tuple[Path, ...] = ()

    def predictions(self, clip: LabelledClip, folders: Mapping[str, Path]) -> dict[str, Predictions]:
        return {name: open_predictions(at, clip.name, clip.video, self.label) for name, at in folders.items()}


@dataclass(frozen=True)
class Case:
    """A clip that passed its checks, plain or with one occlusion."""

    name: str
    opener: ClipOpener
    job: Job
    occlusion: Occlusion | None
    scored: Collection[int]
    frames: int
    """How many are tracked."""

    def run(
        self, trial: Trial, folders: Mapping[str, Path], station: Station
    ) -> tuple[ClipFindings, dict[str, ModelInfo]]:
        """`folders` hold other methods' predictions."""
        with self.opener.open(station.listener) as clip:
            shown = induce(clip, self.occlusion, self.job.scan_area) if self.occlusion else clip
            return trial.run(replace(shown, name=self.name), self.opener.predictions(clip, folders), station)


def openers(
    clips: Path | str | Iterable[LabelledClip], label: int | str | None, listener: Listener
) -> dict[str, ClipOpener]:
    """By the clips' names."""
    if isinstance(clips, Path | str):
        listed = list_labelled_clips(clips, label, listener)
        return {clip.name: ClipOpener(clip.open, clip.label, (clip.folder,)) for clip in listed}
    given = list(clips)
    if len({clip.name for clip in given}) < len(given):
        raise EmasamError("Each clip needs a name of its own.")
    return {clip.name: ClipOpener(partial(_left_open, clip), label) for clip in given}


def cases_of(
    clip: LabelledClip,
    opener: ClipOpener,
    job: Job,
    occlusions: Sequence[Occlusion],
    folders: Mapping[str, Path],
) -> list[Case]:
    """One for each of `occlusions`, or with none, `clip` on the frames that all of `folders` predict."""
    if not clip.can_be_scored:
        raise EmasamError(f"{clip.name} has no labelled frame to score, apart from the prompted one.")
    scored = set(clip.reference) - {clip.prompt.frame}
    for name, predictions in opener.predictions(clip, folders).items():
        if not (scored := scored & set(predictions)):
            raise EmasamError(f"{name} has no prediction for any frame of {clip.name} that can be scored.")
    if not occlusions:
        return [Case(clip.name, opener, job, None, scored, len(frames_needed(clip)))]
    cases, names = [], Counter[str]()
    for occlusion in occlusions:
        # Each clip gets a look of its own, whatever other clips are evaluated with it.
        own = replace(occlusion, seed=occlusion.seed + zlib.crc32(clip.name.encode(errors="replace")))
        shown = induce(clip, own, job.scan_area)
        names[shown.name] += 1
        name = shown.name + (f" ({names[shown.name]})" if names[shown.name] > 1 else "")
        cases.append(Case(name, opener, job, own, scored, len(frames_needed(shown))))
    return cases


def _left_open(clip: LabelledClip, _: Listener) -> AbstractContextManager[LabelledClip]:
    """The caller's clips are the caller's to close."""
    return nullcontext(clip)
