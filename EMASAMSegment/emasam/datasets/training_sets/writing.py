"""Write a training set from the results of any number of clips."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.names import name_key
from emasam.core.outlines import FrameStatus, State
from emasam.core.threads import Threads
from emasam.datasets.training_sets.choices import DEFAULT_FOLDS, FINETUNE, TRAINING_FORMATS, Include
from emasam.datasets.training_sets.examples import (
    category_of,
    examples,
    is_label,
    labelled_frames,
    spaced,
)
from emasam.datasets.training_sets.labelled_clip import write_labelled_clip
from emasam.datasets.training_sets.layouts import Coco, Layout, NnUNet, Yolo, part_of
from emasam.exporting.tracked_clip import TrackedClip
from emasam.io.tables import write_csv
from emasam.io.writers.export_folder import ExportFolder
from emasam.store.records import Record
from emasam.store.result import Result

_ANY_SET = "training set"
_PROGRESS_SECONDS = 0.05  # Slicer draws, and hears Stop, only when it is told of progress
_LAYOUTS: dict[str, type[Layout]] = {"nnunet": NnUNet, "coco": Coco, "yolo": Yolo}
_OUTLINE_COLUMNS = (
    *("example", "clip", "frame", "source_frame", "label", "category", "author", "confidence"),
    *("x0", "y0", "part", "fold"),
)
_KEY_COLUMNS = ("clip", "name", "patient")

Labels = Mapping[int, Mapping[int, FrameStatus]]
"""By frame, then by lesion."""


@dataclass(frozen=True)
class TrainingSet:
    """What was written."""

    frames: int
    clips: int
    patients: int
    authors: Mapping[str, int]
    """How many outlines are accepted, painted, marked and the model's."""

    def __str__(self) -> str:
        counts = ((self.frames, "frame"), (self.clips, "clip"), (self.patients, "patient"))
        frames, clips, patients = (f"{count} {noun}{'s' * (count != 1)}" for count, noun in counts)
        authors = ", ".join(f"{count} {author}" for author, count in self.authors.items())
        return f"{frames} from {clips} of {patients} (outlines: {authors})"


@dataclass(frozen=True)
class _Chosen:
    clip: TrackedClip
    code: str
    """Its name in the set. Its own may be a patient's."""
    labels: Labels
    categories: set[str]
    patient: str
    """Where none is named, it stands for the clip's pictures, which two results may share."""


def write_training_set(
    clips: Sequence[TrackedClip],
    folder: Path,
    kind: str,
    include: Include | str = Include.ACCEPTED,
    step: int = 1,
    folds: int = DEFAULT_FOLDS,
    listener: Listener = LOG,
) -> TrainingSet:
    """Write every `step`th frame of `clips` that `include` allows to `folder`, in the format `kind`.

    Patients are dealt into `folds` parts, of which the first is for validation. An earlier set is replaced.
    """
    if include not in tuple(Include) or kind not in TRAINING_FORMATS:
        raise EmasamError(
            f"A training set is one of {', '.join(TRAINING_FORMATS)}, of accepted or visible frames."
        )
    if step < 1 or folds < 2:
        raise EmasamError("The step must be 1 or more, and there must be 2 folds or more.")
    exports = ExportFolder(folder)
    is_empty = not folder.is_dir() or all(path.name.startswith(".") for path in folder.iterdir())
    if not (is_empty or exports.formats == {_ANY_SET}):
        raise EmasamError(f"{folder} is not empty. Give a training set a folder of its own.")
    chosen = _choose(clips, kind, Include(include), step, listener)
    fold_of = {} if kind == FINETUNE else _deal(chosen, folds, listener)
    with exports.staging() as staging:
        if kind == FINETUNE:
            rows = list(_write_clips(chosen, staging, listener))
        else:
            layout = _LAYOUTS[kind](staging, sorted(set().union(*(one.categories for one in chosen))))
            rows = list(_write_examples(chosen, layout, fold_of, listener))
            layout.finish()
        write_csv(staging / "outlines.csv", _OUTLINE_COLUMNS, rows)
        exports.publish({_ANY_SET: staging}, _ANY_SET)
    key = folder.resolve().parent / f"{folder.resolve().name}-key.csv"
    if len(clips) > 1 or key.exists():  # an earlier set's would name the wrong patient
        _write_key(chosen, key, listener)
    authors = Counter(str(row[_OUTLINE_COLUMNS.index("author")]) for row in rows)
    frames = len({(row[1], row[2]) for row in rows})
    return TrainingSet(frames, len(chosen), len({one.patient for one in chosen}), dict(authors.most_common()))


def choose_labels(result: Result, kind: str, include: Include, step: int = 1) -> Labels:
    """The outlines of `result` that a set in the format `kind` takes."""
    if kind != FINETUNE:
        frames = labelled_frames(result, include)
        return {frame: frames[frame] for frame in spaced(list(frames), step)}
    # Each lesion is a clip of its own there, in which an empty mask says that it cannot be seen.
    labels: dict[int, dict[int, FrameStatus]] = {}
    for label in result.job.lesions:
        statuses = {one.frame: one for one in result.statuses(label) if is_label(one, include)}
        taken = [statuses[frame] for frame in spaced(list(statuses), step)]
        for status in taken if any(one.state is not State.HIDDEN for one in taken) else ():
            labels.setdefault(status.frame, {})[label] = status
    return labels


def _choose(
    clips: Sequence[TrackedClip], kind: str, include: Include, step: int, listener: Listener
) -> list[_Chosen]:
    chosen, unused = [], []
    for number, clip in enumerate(clips, start=1):
        with clip.open_result() as result:
            labels = choose_labels(result, kind, include, step)
            names = {category_of(result.job.lesions[label].name) for one in labels.values() for label in one}
            patient = name_key(clip.patient) or result.records[Record.FINGERPRINT] or f"/{clip.name}"
        if labels:
            chosen.append(_Chosen(clip, f"clip{number:03d}", labels, names, patient))
        else:
            unused.append(clip.title)
    which = "accepted" if include is Include.ACCEPTED else "accepted or visible"
    if not chosen:
        advice = " Accept the frames that you have checked, or take the model's own with --include visible."
        raise EmasamError(f"No frame has all its lesions {which}.{advice * (include is Include.ACCEPTED)}")
    if unused:
        listener.notice(f"Left out, because no frame has all its lesions {which}: {', '.join(unused)}.")
    return chosen


def _deal(chosen: Sequence[_Chosen], folds: int, listener: Listener) -> dict[str, int]:
    """Each patient's fold. The order of the clips does not matter."""
    patients = sorted(
        {one.patient for one in chosen}, key=lambda name: hashlib.sha256(name.encode()).digest()
    )
    if len(patients) == 1:
        listener.notice(
            "With one patient nothing is set aside, so a trainer's validation scores will flatter."
        )
        return {}
    if unknown := sum(not one.clip.patient for one in chosen):
        listener.notice(f"{unknown} clips name no patient, and each counts as a patient of its own.")
    return {patient: place % folds for place, patient in enumerate(patients)}


def _write_key(chosen: Sequence[_Chosen], file: Path, listener: Listener) -> None:
    """Beside the set and not in it, because sets are shared and the names may be patients'."""
    try:
        if file.exists() and ",".join(_KEY_COLUMNS).encode() not in file.read_bytes()[:30]:
            raise EmasamError(f"{file} is there already, and is not ours.")
        write_csv(file, _KEY_COLUMNS, ((one.code, one.clip.title, one.clip.patient) for one in chosen))
    except EmasamError as error:
        listener.notice(f"The set is whole, but the list of its clips' names was not written. {error}")
    else:
        listener.notice(f"The set names no clip or patient. {file} says which is which.")


def _write_examples(
    chosen: Sequence[_Chosen], layout: Layout, fold_of: Mapping[str, int], listener: Listener
) -> Iterator[tuple[object, ...]]:
    total, written = sum(len(one.labels) for one in chosen), list[str]()

    def write(one: _Chosen, told: Listener) -> list[tuple[object, ...]]:
        rows, fold = [], fold_of.get(one.patient)
        with one.clip.open_result() as result, one.clip.open_video(result) as video:
            for example in examples(one.code, result, video, one.labels):
                layout.add(example, fold)
                for instance in example.instances:
                    row = _row(example.name, one.code, result, instance.label, instance.status)
                    rows.append((*row, *example.corner, part_of(fold), fold))
                written.append(example.name)
                told.progress(len(written), total)
        return rows

    if len(chosen) == 1 or any(one.clip.is_open for one in chosen):
        for one in chosen:
            yield from write(one, listener)
        return
    threads = Threads(listener)
    with threads.started(partial(write, told=threads), chosen) as futures:
        for future in futures:
            while wait([future], _PROGRESS_SECONDS).not_done:
                threads.progress(len(written), total)
            yield from future.result()
        threads.progress(len(written), total)


def _write_clips(chosen: Sequence[_Chosen], folder: Path, listener: Listener) -> Iterator[tuple[object, ...]]:
    """A single lesion's clip is `folder` itself. Several are in a folder for each patient."""
    lesions = [sorted({label for statuses in one.labels.values() for label in statuses}) for one in chosen]
    patients = {name: number for number, name in enumerate(dict.fromkeys(one.patient for one in chosen), 1)}
    for one, labels in zip(chosen, lesions, strict=True):
        with one.clip.open_result() as result, one.clip.open_video(result) as video:
            for label in labels:
                name = f"patient{patients[one.patient]:03d}/{one.code}_{label}" * (sum(map(len, lesions)) > 1)
                statuses = [
                    statuses[label] for _, statuses in sorted(one.labels.items()) if label in statuses
                ]
                write_labelled_clip(
                    result, video, label, [s.frame for s in statuses], folder / name, listener
                )
                yield from ((*_row(name, one.code, result, label, s), 0, 0, None, None) for s in statuses)


def _row(name: str, clip: str, result: Result, label: int, status: FrameStatus) -> tuple[object, ...]:
    source, category = (
        result.job.video.source_frame(status.frame),
        category_of(result.job.lesions[label].name),
    )
    return name, clip, status.frame, source, label, category, str(status.author), status.confidence
