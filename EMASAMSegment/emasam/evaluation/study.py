"""The paper's evaluation: every method on every labelled clip."""

import json
import shutil
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from emasam.core.errors import EmasamError
from emasam.core.files import make_folder, replacing
from emasam.core.job import ModelInfo
from emasam.core.listener import LOG, Listener
from emasam.core.settings import Method, Settings
from emasam.datasets.choices import Occlusion, PromptKind
from emasam.datasets.clips import LabelledClip
from emasam.evaluation import report
from emasam.evaluation.cases import Case, cases_of, openers
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.resuming import UNFINISHED
from emasam.evaluation.trial import Trial
from emasam.model import catalog
from emasam.parallel.runner import choose_workers, quality_on, run_tasks
from emasam.parallel.tasks import Outcome, Task, portable
from emasam.running.api import make_job

if TYPE_CHECKING:
    from emasam.model.network import Model

RECORD = "evaluation.json"
_DEFAULTS = Settings()


def evaluate(
    clips: Path | str | Iterable[LabelledClip],
    settings: Settings = _DEFAULTS,
    *,
    methods: Sequence[Method | str] | None = None,
    models: Sequence[Path | str] = (),
    predictions: Mapping[str, Path | str] | None = None,
    label: int | str | None = None,
    prompt: PromptKind = PromptKind.BOX,
    occlusions: Sequence[Occlusion] = (),
    heat_frames: Collection[int] | None = None,
    out: Path | str | None = None,
    overwrite: bool = False,
    model: "Model | None" = None,
    scheduler: str | None = None,
    listener: Listener = LOG,
) -> Evaluation:
    """Track labelled clips, and score every method on the same frames. A bad clip is listed in `skipped`.

    Args:
        clips: A folder or manifest of labelled clips. Open clips keep the work in this process.
        settings: For tracking, apart from the method.
        methods: By default all four, or with several `models` only `guarded`. With none, nothing is tracked.
        models: Names or weights files, in place of the settings' own. Each method is run with each.
        predictions: Other methods by name, each with the folder of its masks.
        label: The lesion's, where masks have several.
        prompt: Whether to start from each clip's box, or from its mask on that frame.
        occlusions: Each clip is run once with each, in place of the plain clip.
        heat_frames: Those that get a heat map of the first method. By default, four in each clip.
        out: A folder for the report. After a stop, the same call goes on from the clips that were finished.
        overwrite: Replace another evaluation's report there.
        model: One that is loaded already, which keeps the work in this process.
        scheduler: The address of a Dask cluster.
        listener: Hears of progress, and of clips and frames that are left out.
    """
    stays_here = not isinstance(clips, Path | str) or model is not None
    if stays_here and scheduler is not None:
        raise EmasamError("A cluster needs a folder of clips, and loads its own model.")
    quality = quality_on(scheduler, settings, listener)
    rounds = _rounds(replace(settings, quality=quality), methods, models)
    ours = [name for one in rounds for name in one]
    folders = _prediction_folders(predictions or {}, ours, occlusions)
    listed, kind = openers(clips, label, listener), PromptKind(prompt)
    extras = {"models": list(map(str, models)), "label": label and str(label)}
    request = {
        "clips": list(listed),
        "methods": [*ours, *folders],
        "settings": settings.to_json(),
        "prompt": kind,
        "occlusions": list(map(_in_words, occlusions)),
    } | {name: value for name, value in extras.items() if value}
    unfinished = None
    if out is not None:
        _prepare(Path(out), request, overwrite)
        make_folder(unfinished := Path(out, UNFINISHED).absolute())

    cases: list[Case] = []
    skipped = {}
    for name, opener in listed.items():
        try:
            with opener.open(listener) as clip:
                job = make_job(clip.video, clip.prompt_by(kind), portable(settings), soft=True)
                cases += cases_of(clip, opener, job, occlusions, folders)
        except EmasamError as error:
            skipped[name] = str(error)
    _take_stock(cases, skipped, listener)

    def run(tasks: Mapping[str, Task]) -> dict[str, Outcome]:
        is_shared_out = bool(ours) and not stays_here
        workers = choose_workers(scheduler, settings.device, len(tasks), listener) if is_shared_out else None
        return run_tasks(tasks, workers, listener, model)

    findings, ran, failed = _run_rounds(cases, rounds, folders, heat_frames, unfinished, run)
    _take_stock(findings, failed, listener)
    evaluation = Evaluation(findings, _setup(settings, ran, folders, kind, occlusions), skipped | failed)
    if count := next(iter(evaluation.summaries.values())).untracked_frames:
        listener.notice(f"Labelled frames that lack a prediction are left out for every method: {count}.")
    if out is not None:
        with replacing(Path(out) / RECORD) as file:
            file.write_text(json.dumps(evaluation.to_json() | {"request": request}, indent=2))
        report.write_report(evaluation, out)
        shutil.rmtree(Path(out, UNFINISHED), ignore_errors=True)
    return evaluation


def _run_rounds(
    cases: Sequence[Case],
    rounds: Sequence[Mapping[str, Settings]],
    folders: Mapping[str, Path],
    heat_frames: Collection[int] | None,
    unfinished: Path | None,
    run: Callable[[Mapping[str, Task]], Mapping[str, Outcome]],
) -> tuple[list[ClipFindings], Mapping[ModelInfo, Iterable[str]], dict[str, str]]:
    """One model at a time, so that each is loaded once. Gives findings, who ran what, and failures."""
    findings: dict[str, ClipFindings] = {}
    ran, failed = defaultdict[ModelInfo, dict[str, None]](dict), dict[str, str]()
    for methods in rounds:
        others, tasks = folders if methods is rounds[-1] else {}, {}
        for case in (case for case in cases if case.name not in failed):
            trial = Trial(case.job, methods, case.scored, heat_frames, unfinished=unfinished)
            if earlier := findings.get(case.name):
                trial = replace(trial, heat_frames=(), pictured=list(earlier.outlines[0][1]))
            files = *case.opener.files, *others.values()
            tasks[case.name] = Task(partial(case.run, trial, others), files, case.frames)
        for name, outcome in run(tasks).items() if tasks else ():
            if outcome.error is not None:
                failed[name] = outcome.error
                continue
            found, infos = outcome.value
            findings[name] = findings[name].joined(found) if name in findings else found
            for method, info in infos.items():
                ran[info][method] = None
    return [found for name, found in findings.items() if name not in failed], ran, failed


def _rounds(
    settings: Settings, methods: Sequence[Method | str] | None, models: Sequence[Path | str]
) -> list[dict[str, Settings]]:
    """For each model, the settings of its rows by their names."""
    given = list(dict.fromkeys(map(str, models)))
    if methods is None:
        methods = [Method.GUARDED] if len(given) > 1 else list(Method)
    rows = {str(method): replace(settings, method=method) for method in methods}  # type: ignore[arg-type]
    if len(given) < 2 or not rows:
        return [
            {name: portable(replace(own, model=next(iter(given), own.model))) for name, own in rows.items()}
        ]
    for model in given:
        catalog.identity(model)  # a misspelt one fails now, and not after the others have run
    stems = [Path(model).stem for model in given]
    return [
        {f"{name}, {short}": portable(replace(own, model=model)) for name, own in rows.items()}
        for model, short in zip(given, stems if len(set(stems)) == len(given) else given, strict=True)
    ]


def _prediction_folders(
    predictions: Mapping[str, Path | str], ours: Sequence[str], occlusions: Sequence[Occlusion]
) -> dict[str, Path]:
    if not (ours or predictions):
        raise EmasamError("There is no method to evaluate.")
    if predictions and occlusions:
        raise EmasamError("Predictions were made without the occlusions, so give only one of the two.")
    for name, folder in predictions.items():
        if name in ours or not name.strip():
            raise EmasamError(f"The predictions in {folder} need a name of their own, and not {name!r}.")
        if not Path(folder).is_dir():
            raise EmasamError(f"{folder}: there is no such folder.")
    return {name: Path(folder).absolute() for name, folder in predictions.items()}


def _take_stock(good: Collection[object], bad: dict[str, str], listener: Listener) -> None:
    """Say which clips are left out, or fail if none is left."""
    if not good:
        raise EmasamError(f"No clip can be evaluated. {next(iter(bad.values()), '')}".strip())
    for name, cause in bad.items():
        listener.notice(f"{name} is left out. {cause}")


def _prepare(out: Path, request: dict[str, Any], overwrite: bool) -> None:
    """Find out now, and not after hours of tracking, whether the report can go there."""
    make_folder(out)
    if overwrite or not any((out / name).exists() for name in (RECORD, *report.FILES)):
        return
    with suppress(OSError, ValueError, LookupError, TypeError):
        if json.loads((out / RECORD).read_bytes())["request"] == request:
            return
    raise EmasamError(f"{out} holds another report. Choose another folder, or replace it with --overwrite.")


def _setup(
    settings: Settings,
    ran: Mapping[ModelInfo, Iterable[str]],
    predicted: Collection[str],
    prompt: PromptKind,
    occlusions: Sequence[Occlusion],
) -> dict[str, str]:
    models = (
        f"{info.model} at {info.size} pixels, {info.precision} on {info.device}"
        + f" ({' / '.join(methods)})" * (len(ran) > 1)
        for info, methods in ran.items()
    )
    tracking = f"alpha0 {settings.alpha0:g}, gamma {settings.gamma:g}, threshold {settings.threshold:g}"
    setup = {
        "Model": "; ".join(models),
        "Settings": tracking * bool(ran),
        "Prompt": f"one {prompt} for each clip" * bool(ran),
        "Read from files": "; ".join(predicted),
        "Simulated occlusions": "; ".join(map(_in_words, occlusions)),
    }
    return {term: text for term, text in setup.items() if text}


def _in_words(occlusion: Occlusion) -> str:
    onset = f"over {occlusion.ramp} frames" if occlusion.ramp else "sudden"
    place = f", frames {occlusion.frames.start}:{occlusion.frames.stop}" if occlusion.frames else ""
    return f"{occlusion.kind} ({onset}{place}, seed {occlusion.seed})"
