"""Score a stored result against a reference on disk."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from emasam.core.lesion_choice import choose_lesion
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.video import Video
from emasam.evaluation.comparison import Comparison, compare_lesion
from emasam.io.references.opening import open_reference
from emasam.store.clip_identity import check_clip
from emasam.store.result import Result


def compare_result(
    result: Result | Path | str,
    reference: Mapping[int, Mask] | Path | str,
    *,
    lesion: int | str | None = None,
    label: int | str | None = None,
    out: Path | str | None = None,
    video: Video | None = None,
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
        if video is not None:
            check_clip(result, video)
        if isinstance(reference, Path | str):
            numbers = None if video is None else video.frame_numbers
            reference = open_reference(reference, result.job.video, label, numbers)
        comparison = compare_lesion(result, chosen, reference, listener)
        for sentence in comparison.left_out:
            listener.notice(sentence)
        if out is not None:
            from emasam.evaluation.report import write_comparison

            name = result.job.lesions[chosen].name
            write_comparison(out, {name: (result, comparison)}, chosen, reference, video)
    return comparison
