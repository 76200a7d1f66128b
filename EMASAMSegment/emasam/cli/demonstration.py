"""The whole product on a simulated ablation, for those who have no clip at hand."""

from pathlib import Path
from tempfile import TemporaryDirectory

from emasam.core.listener import LOG, Listener
from emasam.core.prompts import Lesion
from emasam.core.settings import Settings
from emasam.core.video import ArrayVideo
from emasam.datasets.clips import LabelledClip, save_clip
from emasam.evaluation.comparison import Comparison
from emasam.evaluation.stored import compare_result
from emasam.exporting.exports import check_export, export
from emasam.running.api import track
from emasam.simulation import SimulatedClip

_DEFAULTS = Settings()
_FRAMES = 90  # well under a minute on a laptop's processor


def demo(
    out: Path | str,
    settings: Settings = _DEFAULTS,
    *,
    clip: SimulatedClip | None = None,
    overwrite: bool = False,
    listener: Listener = LOG,
) -> Comparison:
    """Track a nodule through a simulated ablation, and return its scores.

    Args:
        out: The folder for the result, a video, a report, and the clip itself with its true masks.
        settings: How to track.
        clip: Another simulated clip than the usual one.
        overwrite: Replace a different result in `out`.
        listener: Hears of downloads and progress.
    """
    clip = clip or SimulatedClip(_FRAMES)
    # Simulating a frame takes longer than keeping it, and each is read three times.
    video = ArrayVideo([clip.read(frame) for frame in range(len(clip))], clip.info.fps, clip.info.spacing_mm)
    formats = check_export(video, out, ["mp4"])
    nodule = Lesion((clip.prompt,), "Simulated nodule")
    with track(video, nodule, settings, out=out, overwrite=overwrite, listener=listener) as result:
        export(result, video, out, formats)
        if not (folder := Path(out) / "clip").exists():
            labelled = LabelledClip(folder.name, video, clip.reference, clip.prompt)
            with TemporaryDirectory(prefix=".partial-", dir=out) as partial:
                save_clip(labelled, Path(partial, folder.name)).rename(folder)
        return compare_result(result, clip.reference, out=out, video=video)
