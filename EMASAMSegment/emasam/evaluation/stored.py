"""Score a stored result against a reference on disk."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from emasam.core.errors import EmasamError
from emasam.core.listener import LOG, Listener
from emasam.core.masks import Mask
from emasam.core.video import Video
from emasam.evaluation.comparison import Comparison, compare
from emasam.io.references.opening import open_reference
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
    """`lesion` chooses in the result and `label` in the reference, by number or name.

    With `out`, a report is written there, which has pictures if `video` is given.
    """
    with ExitStack() as stack:
        if not isinstance(result, Result):
            result = stack.enter_context(Result.open(result))
        job, chosen = result.job, _choose_lesion(result, lesion)
        if video is not None and (len(video), video.info.width, video.info.height) != (
            job.video.frames,
            job.video.width,
            job.video.height,
        ):
            raise EmasamError("The video is not the one that was tracked: its size or its length differs.")
        if isinstance(reference, Path | str):
            reference = open_reference(reference, job.video, label, result.recorded("frame_numbers"))
        comparison = compare(result.outlines(chosen), reference, job.video, listener=listener)
        if comparison.untracked_frames:
            listener.notice(
                f"Labelled frames that were not tracked are left out: {comparison.untracked_frames}."
            )
        if out is not None:
            from emasam.evaluation.report import write_comparison

            masks = {outline.frame: outline.mask for outline in result.outlines(chosen)}
            write_comparison(
                out, comparison, masks, reference, video, job.lesions[chosen].name, job.scan_area
            )
    return comparison


def _choose_lesion(result: Result, wanted: int | str | None) -> int:
    lesions = result.job.lesions
    chosen = [label for label, lesion in lesions.items() if wanted in (None, label, str(label), lesion.name)]
    if len(chosen) != 1:
        listed = ", ".join(f"{label} ({lesion.name})" for label, lesion in lesions.items())
        raise EmasamError(f"Choose one of the result's lesions with --lesion: {listed}.")
    return chosen[0]
