"""The paper's evaluation: every method on every labelled clip."""

import json
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emasam.core.errors import EmasamError
from emasam.core.files import replacing
from emasam.core.job import Engine, Job
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Method, Settings
from emasam.datasets.choices import Occlusion, PromptKind
from emasam.datasets.clips import Clip, find_clips, open_clip
from emasam.evaluation import report
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.occlusions import induce
from emasam.evaluation.trial import Contender, frames_needed, run_trial
from emasam.parallel.runner import choose_workers, run_tasks
from emasam.parallel.tasks import Station, Task, portable
from emasam.tracking.api import make_job

if TYPE_CHECKING:
    from emasam.model.network import Model

RECORD = "evaluation.json"
_DEFAULTS = Settings()

Opener = Callable[[Listener], AbstractContextManager[Clip]]


def evaluate(
    clips: Path | str | Iterable[Clip],
    settings: Settings = _DEFAULTS,
    *,
    methods: Sequence[Method | Contender] = tuple(Method),
    prompt: PromptKind = PromptKind.BOX,
    occlusions: Sequence[Occlusion] = (),
    heat_frames: Collection[int] | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    model: "Model | None" = None,
    scheduler: str | None = None,
    listener: Listener = LOG,
) -> Evaluation:
    """Track each clip with each of `methods`, which take the place of the settings' own, and score them.

    With `occlusions`, each clip is run once with each. A bad clip is left out and listed in `skipped`.
    With `out`, the report is written there. Another evaluation's report is an error, unless `overwrite`.
    `scheduler` is the address of a Dask cluster. A `model` or open clips keep the work in this process.
    """
    folder = Path(clips).absolute() if isinstance(clips, Path | str) else None
    stays_here = folder is None or model is not None
    if stays_here and scheduler is not None:
        raise EmasamError("A cluster needs a folder of clips, and loads its own model.")
    contenders = _contenders(methods)
    openers, kind = _openers(clips), PromptKind(prompt)
    request = {
        "clips": list(openers),
        "methods": [contender.name for contender in contenders],
        "settings": settings.to_json(),
        "prompt": kind,
        "occlusions": list(map(_in_words, occlusions)),
    }
    if out is not None:
        _prepare(Path(out), request, overwrite)
    cases, unusable = [], {}
    for name, opener in openers.items():
        try:
            with opener(listener) as clip:
                job = make_job(clip.video, clip.prompt_by(kind), portable(settings), soft=True)
                cases += _cases(clip, opener, job, occlusions)
        except EmasamError as error:
            unusable[name] = str(error)
    _take_stock(cases, unusable, listener)

    files = (folder,) if folder else ()
    tasks = {
        case.name: Task(partial(case.run, contenders, heat_frames), files, case.frames) for case in cases
    }
    workers = None if stays_here else choose_workers(scheduler, settings.device, len(tasks), listener)
    outcomes = run_tasks(tasks, workers, listener, model)
    failed = {name: outcome.error for name, outcome in outcomes.items() if outcome.error is not None}
    trials = [outcome.value for outcome in outcomes.values() if outcome.error is None]
    _take_stock(trials, failed, listener)
    findings, engines = zip(*trials, strict=True)
    evaluation = Evaluation(list(findings), _setup(settings, engines, kind, occlusions), unusable | failed)
    if out is not None:
        with replacing(Path(out) / RECORD) as file:
            file.write_text(json.dumps(evaluation.to_json() | {"request": request}, indent=2))
        report.write_report(evaluation, out)
    return evaluation


@dataclass(frozen=True)
class _Case:
    """A clip that passed its checks. It is opened again in its turn, so that few files are open at once."""

    name: str
    opener: Opener
    job: Job
    occlusion: Occlusion | None
    frames: int

    def run(
        self, contenders: Sequence[Contender], heat_frames: Collection[int] | None, station: Station
    ) -> tuple[ClipFindings, Engine]:
        model, listener = station.model(self.job.settings), station.listener
        with self.opener(listener) as clip:
            shown = induce(clip, self.occlusion, self.job.scan_area) if self.occlusion else clip
            named = replace(shown, name=self.name)
            return run_trial(
                named, clip.name, self.job, contenders, model, heat_frames, listener
            ), model.engine


def _cases(clip: Clip, opener: Opener, job: Job, occlusions: Sequence[Occlusion]) -> list[_Case]:
    if not clip.can_be_scored:
        raise EmasamError(f"{clip.name} has no labelled frame to score, apart from the prompted one.")
    if not occlusions:
        return [_Case(clip.name, opener, job, None, len(frames_needed(clip)))]
    cases, names = [], Counter[str]()
    for occlusion in occlusions:
        # Each clip gets a look of its own, whatever other clips are evaluated with it.
        own = replace(occlusion, seed=occlusion.seed + zlib.crc32(clip.name.encode(errors="replace")))
        shown = induce(clip, own, job.scan_area)
        names[shown.name] += 1
        name = shown.name + (f" ({names[shown.name]})" if names[shown.name] > 1 else "")
        cases.append(_Case(name, opener, job, own, len(frames_needed(shown))))
    return cases


def _take_stock(good: Sequence[object], bad: dict[str, str], listener: Listener) -> None:
    """Say which clips are left out, or fail if none is left."""
    if not good:
        raise EmasamError(f"No clip can be evaluated. {next(iter(bad.values()), '')}".strip())
    for name, cause in bad.items():
        listener.notice(f"{name} is left out. {cause}")


def _contenders(methods: Sequence[Method | Contender]) -> list[Contender]:
    if not methods:
        raise EmasamError("There is no method to evaluate.")
    return [
        entry if isinstance(entry, Contender) else Contender(str(entry), Settings(method=entry).method)
        for entry in dict.fromkeys(methods)
    ]


def _openers(clips: Path | str | Iterable[Clip]) -> dict[str, Opener]:
    if isinstance(clips, Path | str):
        paths = {path.relative_to(clips).as_posix(): path for path in find_clips(clips)}
        if "." in paths:
            paths = {paths["."].resolve().name: paths["."]}
        return {name: partial(open_clip, path.absolute(), name) for name, path in paths.items()}
    given = list(clips)
    if len({clip.name for clip in given}) < len(given):
        raise EmasamError("Each clip needs a name of its own.")
    return {clip.name: partial(_left_open, clip) for clip in given}


def _left_open(clip: Clip, _: Listener) -> AbstractContextManager[Clip]:
    """The caller's clips are the caller's to close."""
    return nullcontext(clip)


def _prepare(out: Path, request: dict[str, Any], overwrite: bool) -> None:
    """Find out now, and not after hours of tracking, whether the report can go there."""
    out.mkdir(parents=True, exist_ok=True)
    if overwrite or not any((out / name).exists() for name in (RECORD, *report.FILES)):
        return
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((out / RECORD).read_bytes())["request"] == request:
            return
    raise EmasamError(f"{out} holds another report. Choose another folder, or replace it with --overwrite.")


def _setup(
    settings: Settings, engines: Sequence[Engine], prompt: PromptKind, occlusions: Sequence[Occlusion]
) -> dict[str, str]:
    models = (f"{e.model} at {e.size} pixels, {e.precision} on {e.device}" for e in engines)
    setup = {
        "Model": "; ".join(dict.fromkeys(models)),  # a cluster's workers may differ
        "Settings": f"alpha0 {settings.alpha0:g}, gamma {settings.gamma:g}, threshold {settings.threshold:g}",
        "Prompt": f"one {prompt} for each clip",
    }
    if occlusions:
        setup["Simulated occlusions"] = "; ".join(map(_in_words, occlusions))
    return setup


def _in_words(occlusion: Occlusion) -> str:
    onset = f"over {occlusion.ramp} frames" if occlusion.ramp else "sudden"
    place = f", frames {occlusion.frames.start}:{occlusion.frames.stop}" if occlusion.frames else ""
    return f"{occlusion.kind} ({onset}{place}, seed {occlusion.seed})"
