"""What a lesion can be compared with."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError, SeveralLabelsError
from emasam.core.files import IMAGE_SUFFIXES, has_suffix
from emasam.core.masks import Mask
from emasam.core.settings import Method
from emasam.io.references.opening import open_reference
from emasam.io.references.reference import Reference
from emasam.store.result import Result
from EMASAMSegmentLib.scene.importing import clipNodes
from EMASAMSegmentLib.scene.references import partsOf, referenceSequences, sequenceReference
from EMASAMSegmentLib.scene.result_node import ResultNode
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace

BASELINE = "plain SAM 2"

Source = Tracking | Path | Any
"""Another run on the clip, a file or folder of masks, or a segmentation or labelmap sequence."""


def sources(workspace: Workspace) -> dict[str, Source]:
    """What the scene offers as a reference, by name."""
    own = [node for run in (workspace.tracking, *workspace.others) for node in run.nodes]
    foreign = {node.GetName(): node for node in referenceSequences() if node not in own}
    return {run.store.title: run for run in workspace.others} | foreign


def likelySource(offered: Mapping[str, Source]) -> str | None:
    """The first that is not what was tracked on another clip, which may well be another patient's."""
    tracked = [store.output for node in clipNodes() for store in ResultNode.allFor(node)]
    return next((name for name, source in offered.items() if source not in tracked), None)


def parts(source: Source, tracking: Tracking) -> list[str]:
    """The lesions, segments or labels that `source` holds. A file that needs no choice lists none."""
    if isinstance(source, Tracking):
        return [lesion.name for lesion in source.job.lesions.values()]
    if not isinstance(source, Path):
        return partsOf(source)
    try:
        referenceOf(source, None, tracking)
    except SeveralLabelsError as error:
        return list(error.choices)
    return []


def likelyPart(names: list[str], tracking: Tracking) -> str | None:
    """The only one, or the one with the selected lesion's name. Any other would be a guess."""
    lesion = tracking.marks.lesion.name
    return names[0] if len(names) == 1 else lesion if lesion in names else None


def maskSource(path: Path) -> Path:
    """One image of a folder of masks stands for the folder."""
    return (
        path.parent if has_suffix(path, IMAGE_SUFFIXES) and not has_suffix(path, (".tif", ".tiff")) else path
    )


def referenceOf(source: Source, part: str | None, tracking: Tracking) -> Mapping[int, Mask]:
    """The masks of that `part` of `source`, by frame of the clip of `tracking`."""
    if isinstance(source, Path | str):
        return open_reference(source, tracking.clip.info, part, tracking.clip.frame_numbers)
    names = parts(source, tracking)
    if (part := part or likelyPart(names, tracking)) not in names:
        sentence = _("Choose what to compare with. The reference holds: {parts}.")
        raise EmasamError(sentence.format(parts=", ".join(names) or _("nothing")))
    if not isinstance(source, Tracking):
        return sequenceReference(source, part, tracking.clip)
    label = list(source.job.lesions)[names.index(part)]
    current = source.result.up_to_date(label)
    return Reference(current, lambda frame: source.mask(frame, label))


def revisionOf(source: Source) -> int:
    """It changes with a source in the scene."""
    if isinstance(source, Path | str):
        return 0
    return source.revision if isinstance(source, Tracking) else source.GetMTime()


def baselineFor(workspace: Workspace) -> Tracking:
    """A run with the same prompts and size, and no EMA pointer. It has yet to be tracked."""
    job = workspace.tracking.job
    job = replace(job, settings=replace(job.settings, method=Method.SAM2))
    if baseline := workspace.run(BASELINE):
        baseline.edit().set_job(job, "Replace prompts")
        return baseline
    return workspace.addRun(BASELINE, Result.create(job))


def finishedBaseline(workspace: Workspace, label: int) -> Tracking | None:
    """Plain SAM 2's run, if it has tracked the lesion `label` from the prompts that it has now."""
    baseline = workspace.run(BASELINE)
    lesion = baseline.job.lesions.get(label) if baseline else None
    if not (baseline and lesion and lesion.prompts == workspace.tracking.job.lesions[label].prompts):
        return None
    return baseline if baseline.timeline(label).isComplete else None
