"""Score a stored result against a reference on disk."""

from contextlib import ExitStack
from pathlib import Path

from emasam.core.lesion_choice import choose_lesion
from emasam.core.listener import LOG, Listener
from emasam.evaluation.comparison import Comparison, compare_lesion
from emasam.io.readers.opening import GivenVideo, as_video
from emasam.io.references.arrays import GivenMasks, reference_of
from emasam.io.references.opening import open_reference
from emasam.store.clip_identity import check_clip
from emasam.store.result import Result


def compare_result(
    result: Result | Path | str,
    reference: GivenMasks | Path | str,
    *,
    lesion: int | str | None = None,
    label: int | str | None = None,
    out: Path | str | None = None,
    video: GivenVideo | None = None,
    listener: Listener = LOG,
) -> Comparison:
    """Score one lesion of a result. Prompted, unlabelled and out-of-date frames are left out.

    Args:
        result: A result, or its folder.
        reference: Masks by frame, or a folder of masks, a label volume, a segmentation or another result.
        lesion: Its label or name in the result, if that has several.
        label: Its label or segment in the reference, if that has several.
        out: A folder for a report.
        video: The result's clip, for pictures in that report.
        listener: Hears of progress, and of frames that are left out.
    """
    with ExitStack() as stack:
        if not isinstance(result, Result):
            result = stack.enter_context(Result.open(result))
        chosen = choose_lesion(result.job.lesions, lesion)
        clip = None if video is None else stack.enter_context(as_video(video, listener))
        if clip is not None:
            check_clip(result, clip)
        if isinstance(reference, Path | str):
            numbers = None if clip is None else clip.frame_numbers
            masks = open_reference(reference, result.job.video, label, numbers)
        else:
            masks = reference_of(reference, result.job.video, label)
        comparison = compare_lesion(result, chosen, masks, listener)
        for sentence in comparison.left_out:
            listener.notice(sentence)
        if out is not None:
            from emasam.evaluation.report import write_comparison

            name = result.job.lesions[chosen].name
            write_comparison(out, {name: (result, comparison)}, chosen, masks, clip)
    return comparison
