"""One lesion's clip as `emasam finetune` and `emasam evaluate` read it."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from emasam.core.listener import Listener
from emasam.core.video import Video
from emasam.datasets.pictures import save_png
from emasam.imaging.shown_area import blacked_out, shown_area_of
from emasam.store.result import Result


def write_labelled_clip(
    result: Result, video: Video, label: int, frames: Sequence[int], folder: Path, listener: Listener
) -> None:
    """Every frame of `video`, black outside what may be shown, and the lesion `label`'s masks on `frames`.

    The pictures keep the clip's size, since tracking finds its own scan area.
    """
    size, shown = video.info.shape[1:], shown_area_of(result, video)
    (folder / "frames").mkdir(parents=True)
    for frame in range(len(video)):
        picture = blacked_out(video.read(frame), shown)
        Image.fromarray(picture).save(folder / "frames" / f"{frame:05d}.jpg", quality=95)
        listener.progress(frame + 1, len(video))
    prompt = None
    for outline in filter(None, (result.outline(frame, label) for frame in frames)):
        save_png(outline.mask.to_array(*size) * np.uint8(255), folder / "masks" / f"{outline.frame:05d}.png")
        if outline.mask and not prompt:
            prompt = {"frame": outline.frame, "box": outline.mask.box}
    (folder / "prompt.json").write_text(json.dumps(prompt), encoding="utf-8")
