"""The paper's figures 2, 3 and 4. Every frame goes through `draw`, which keeps only the shown area."""

import io
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageColor

from emasam.core.masks import Mask
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame, Video
from emasam.evaluation.comparison import Comparison
from emasam.evaluation.findings import Strip
from emasam.exporting.drawing import draw

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_COLUMNS = 6
_THUMBNAIL = (280, 280)
_REFERENCE_COLOR, _OUTLINE_COLOR = "#ffb000", "#2ee66b"


def telling_frames(comparisons: Sequence[Comparison]) -> list[int]:
    """Each method's worst frame, and others from all over the clip."""
    scored = [row.frame for row in comparisons[0].rows]
    chosen = {scored[0], scored[-1]}
    for comparison in comparisons[: _COLUMNS - 2]:
        chosen.add(comparison.worst_frame)
    while len(chosen) < min(_COLUMNS, len(scored)):
        chosen.add(max(scored, key=lambda frame: min(abs(frame - other) for other in chosen)))
    return sorted(chosen)


def outline_strip(
    video: Video,
    shown: Mask,
    reference: Mapping[int, Mask],
    methods: Mapping[str, Mapping[int, Mask]],
) -> Strip:
    """Figure 2, on the frames of `reference`."""
    images = {frame: video.read(frame) for frame in reference}
    rows = [("Reference", reference, _REFERENCE_COLOR)]
    rows += [(method, masks, _OUTLINE_COLOR) for method, masks in methods.items()]
    return [
        (title, {frame: _outlined(image, masks[frame], color, shown) for frame, image in images.items()})
        for title, masks, color in rows
    ]


def heat_strip(video: Video, shown: Mask, method: str, maps: Mapping[int, tuple[Mask, Frame]]) -> Strip:
    """Figure 3, from each frame's outline and heat map."""
    from matplotlib import colormaps

    plain, outlined, heated = {}, {}, {}
    for frame, (mask, heat) in sorted(maps.items()):
        image = to_rgb(video.read(frame))
        colors = colormaps["turbo"](heat, bytes=True)[..., :3]
        plain[frame] = _jpeg(draw(image, [], shown))
        outlined[frame] = _outlined(image, mask, _OUTLINE_COLOR, shown)
        heated[frame] = _jpeg(draw((0.55 * image + 0.45 * colors).astype(np.uint8), [], shown))
    return [("Picture", plain), (method, outlined), ("Grad-CAM++", heated)] if maps else []


def iou_plot(comparisons: Mapping[str, Comparison]) -> bytes:
    """Figure 4 as a PNG, with a panel for each method."""
    from matplotlib.figure import Figure

    figure = Figure((10, 0.5 + 1.05 * len(comparisons)), dpi=120, layout="constrained")
    panels = figure.subplots(len(comparisons), sharex=True, squeeze=False)[:, 0]
    for panel, (method, comparison) in zip(panels, comparisons.items(), strict=True):
        iou = {row.frame: row.iou for row in comparison.rows}
        panel.plot(*comparison.iou_line(), ".-", color="#1f5fa8", lw=1.2, ms=4 if len(iou) < 200 else 1.5)
        deepest = [spike.deepest for spike in comparison.spikes]
        panel.plot(deepest, [iou[frame] for frame in deepest], "v", color="#d1362b")
        for visible, rows in groupby(comparison.rows, lambda row: row.visible):
            if not visible:
                frames = [row.frame for row in rows]
                panel.axvspan(frames[0] - 0.5, frames[-1] + 0.5, color="0.9", lw=0)
        panel.set(ylim=(-0.1, 1.08), yticks=(0, 0.5, 1), ylabel="IoU")
        panel.set_title(method, loc="left", fontsize=10, pad=2, parse_math=False)
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("Frame")
    panels[-1].locator_params("x", integer=True)
    return to_png(figure)


def to_png(figure: "Figure") -> bytes:
    png = io.BytesIO()
    figure.savefig(png, format="png", metadata={"Software": None})
    return png.getvalue()


def _outlined(image: Frame, mask: Mask, color: str, shown: Mask) -> bytes:
    # An edge alone would be too thin to see once the picture is shrunk.
    tinted, inside = to_rgb(image), mask.to_array(*image.shape[:2])
    tinted[inside] = 0.7 * tinted[inside] + 0.3 * np.array(ImageColor.getrgb(color))
    return _jpeg(draw(tinted, [(mask, color)], shown))


def _jpeg(picture: Frame) -> bytes:
    image, jpeg = Image.fromarray(picture), io.BytesIO()
    image.thumbnail(_THUMBNAIL)
    image.save(jpeg, "JPEG", quality=80)
    return jpeg.getvalue()
