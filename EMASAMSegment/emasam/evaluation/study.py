"""The paper's evaluation: every method on every labelled clip."""

import json
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emasam.api import make_job
from emasam.errors import EmasamError
from emasam.evaluation import report
from emasam.evaluation.choices import Occlusion, PromptKind
from emasam.evaluation.clips import Clip, find_clips, open_clip
from emasam.evaluation.findings import Evaluation
from emasam.evaluation.occlusions import induce
from emasam.evaluation.trial import Contender, frames_needed, run_trial
from emasam.io.files import replacing
from emasam.job import Engine, Job
from emasam.listener import LOG, Listener
from emasam.settings import Method, Settings

if TYPE_CHECKING:
    from emasam.model.network import Model

RECORD = "evaluation.json"
_DEFAULTS = Settings()

Opener = Callable[[], AbstractContextManager[Clip]]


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
    listener: Listener = LOG,
) -> Evaluation:
    """Track each clip with each of `methods`, which take the place of the settings' own, and score them.

    With `occlusions`, each clip is run once with each. A bad clip is left out and listed in `skipped`.
    With `out`, the report is written there. Another evaluation's report is an error, unless `overwrite`.
    """
    contenders = _contenders(methods)
    openers, kind = _openers(clips, listener), PromptKind(prompt)
    request = {
        "clips": list(openers),
        "methods": [contender.name for contender in contenders],
        "settings": settings.to_json(),
        "prompt": kind,
        "occlusions": list(map(_in_words, occlusions)),
    }
    if out is not None:
        _prepare(Path(out), request, overwrite)
    study = _Study(listener)
    for name, opener in openers.items():
        with study.skipping(name), opener() as clip:
            study.plan(
                clip, opener, make_job(clip.video, clip.prompt_by(kind), settings, soft=True), occlusions
            )
    study.take_stock(study.cases)

    from emasam.model.loading import load_model

    model, findings = load_model(settings, listener, model), []
    for case in study.cases:
        with study.skipping(case.name), case.opener() as clip:
            shown = induce(clip, case.occlusion, case.job.scan_area) if case.occlusion else clip
            findings.append(
                run_trial(
                    replace(shown, name=case.name), clip.name, case.job, contenders, model, heat_frames, study
                )
            )
        study.frames_done += case.frames
    study.take_stock(findings)
    evaluation = Evaluation(findings, _setup(settings, model.engine, kind, occlusions), study.skipped)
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


@dataclass
class _Study(Listener):
    """The cases to run, those left out, and one count of frames across them all."""

    listener: Listener
    cases: list[_Case] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    announced: int = 0
    frames_done: int = 0

    def plan(self, clip: Clip, opener: Opener, job: Job, occlusions: Sequence[Occlusion]) -> None:
        if not set(clip.reference) - {clip.prompt.frame}:
            raise EmasamError(f"{clip.name} has no labelled frame to score, apart from the prompted one.")
        if not occlusions:
            self.cases.append(_Case(clip.name, opener, job, None, len(frames_needed(clip))))
        cases, names = [], Counter[str]()
        for occlusion in occlusions:
            # Each clip gets a look of its own, whatever other clips are evaluated with it.
            own = replace(occlusion, seed=occlusion.seed + zlib.crc32(clip.name.encode(errors="replace")))
            shown = induce(clip, own, job.scan_area)
            names[shown.name] += 1
            name = shown.name + (f" ({names[shown.name]})" if names[shown.name] > 1 else "")
            cases.append(_Case(name, opener, job, own, len(frames_needed(shown))))
        self.cases += cases  # all of a clip's occlusions, or none

    def progress(self, done: int, total: int) -> None:
        self.listener.progress(self.frames_done + done, sum(case.frames for case in self.cases))

    @contextmanager
    def skipping(self, name: str) -> Iterator[None]:
        try:
            yield
        except EmasamError as error:
            self.skipped[name] = str(error)

    def take_stock(self, good: Sequence[object]) -> None:
        """Say which clips were left out since the last time, or fail if none is left."""
        if not good:
            raise EmasamError(f"No clip can be evaluated. {next(iter(self.skipped.values()), '')}".strip())
        for name in list(self.skipped)[self.announced :]:
            self.listener.notice(f"{name} is left out. {self.skipped[name]}")
        self.announced = len(self.skipped)


def _contenders(methods: Sequence[Method | Contender]) -> list[Contender]:
    if not methods:
        raise EmasamError("There is no method to evaluate.")
    return [
        entry if isinstance(entry, Contender) else Contender(str(entry), Settings(method=entry).method)
        for entry in dict.fromkeys(methods)
    ]


def _openers(clips: Path | str | Iterable[Clip], listener: Listener) -> dict[str, Opener]:
    if isinstance(clips, Path | str):
        paths = {path.relative_to(clips).as_posix(): path for path in find_clips(clips)}
        if "." in paths:
            paths = {paths["."].resolve().name: paths["."]}
        return {name: partial(open_clip, path, name, listener) for name, path in paths.items()}
    given = list(clips)
    if len({clip.name for clip in given}) < len(given):
        raise EmasamError("Each clip needs a name of its own.")
    return {clip.name: partial(_left_open, clip) for clip in given}


def _left_open(clip: Clip) -> AbstractContextManager[Clip]:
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
    settings: Settings, engine: Engine, prompt: PromptKind, occlusions: Sequence[Occlusion]
) -> dict[str, str]:
    setup = {
        "Model": f"{engine.model} at {engine.size} pixels, {engine.precision} on {engine.device}",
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
