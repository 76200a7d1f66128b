"""The whole product on a simulated ablation, for those who have no clip at hand."""

from pathlib import Path

from emasam.core.listener import LOG, Listener
from emasam.core.prompts import Lesion
from emasam.core.settings import Settings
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
    """Track and score the clip. The result, the overlay video and a report go to `out`."""
    clip = clip or SimulatedClip(_FRAMES)
    formats = check_export(clip, out, ["mp4"])
    nodule = Lesion((clip.prompt,), "Simulated nodule")
    with track(clip, nodule, settings, out=out, overwrite=overwrite, listener=listener) as result:
        export(result, clip, out, formats)
        return compare_result(result, clip.reference, out=out, video=clip)
