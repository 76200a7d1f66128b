"""Find the picture on a scanner's screen, among its text, rulers and borders.

Fluid and shadow are as black as the screen around them, so darkness alone never ends the picture. It ends at
a sharp edge of its tissue, or else where text begins.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from emasam.core.masks import Mask
from emasam.core.pixels import brightest_channel
from emasam.core.video import Frame, Video

_SAMPLES = 12
_CELLS_ACROSS = 256
_DIRECTIONS = 72

# Grey levels, counted from the nearest colour of the screen's own panels.
_NOISE = 2
_CLEAR = 10
_BRIGHT = 40
_INK = 60

# Shares of the frame's area, or of its shorter side.
_MIN_PANEL_AREA = 0.01
_MIN_PICTURE_AREA = 0.05
_MAX_PICTURE_AREA = 0.98
_MIN_THICKNESS = 0.06
_MIN_EDGE_LENGTH = 0.12

# Cells.
_EDGE_DEPTH = 2.5
_HALO = 4  # how far compression smears a sharp edge

Cells = NDArray[np.bool_]


@dataclass(frozen=True)
class _Evidence:
    """What the samples show in each cell, a square of a few pixels."""

    filled: Cells
    """Covered by something other than the screen's colours, in some sample."""
    level: NDArray[np.intp]
    """How bright it is at most, where it is filled."""
    moving: Cells
    inked: NDArray[np.float64]
    """The share of samples in which some pixel is as bright as text."""


def sample_frames(video: Video) -> list[Frame]:
    """A few frames from the start of `video` to its end."""
    return [video.read(index) for index in video.samples(_SAMPLES)]


def find_scan_area(video: Video) -> Mask | None:
    """None where the whole frame is picture, or where no picture stands out."""
    height, width = video.info.height, video.info.width
    frames = [brightest_channel(frame) for frame in sample_frames(video)]
    frames = [frame for frame in frames if np.ptp(frame) > _CLEAR]
    panels = _panel_levels(frames)
    if not panels.size:
        return None
    cell = max(2, round(max(height, width) / _CELLS_ACROSS))
    evidence = _gather(frames, panels, cell)
    tissue = _tissue(evidence)
    if tissue.mean() < _MIN_PICTURE_AREA:
        return None
    area = _enclose(tissue, evidence)
    if area.mean() > _MAX_PICTURE_AREA:
        return None
    return Mask.from_array(area.repeat(cell, axis=0).repeat(cell, axis=1)[:height, :width])


def _panel_levels(frames: list[Frame]) -> NDArray[np.intp]:
    """The grey levels of the background and of banners: those that lie flat over large parts of the frame."""
    shares = np.zeros(256)
    for frame in (frame for frame in frames if min(frame.shape) > 7):
        corners = [frame[y : y - 7 or None : 4, x : x - 7 or None : 4] for y in (0, 3, 6) for x in (0, 3, 6)]
        flat = np.logical_and.reduce([corner == corners[0] for corner in corners[1:]])
        shares += np.bincount(corners[0][flat], minlength=256) / (flat.size * len(frames))
    return np.flatnonzero(shares >= _MIN_PANEL_AREA)


def _gather(frames: list[Frame], panels: NDArray[np.intp], cell: int) -> _Evidence:
    contrast = np.abs(np.arange(256)[:, None] - panels).min(axis=1)

    def share(is_counted: NDArray[np.bool_]) -> NDArray[np.float32]:
        """For each sample and cell, the share of its pixels whose grey level counts."""
        table = (255 * is_counted).tolist()
        return np.array([image.point(table).reduce(cell) for image in images]) / np.float32(255)

    images = [Image.fromarray(frame) for frame in frames]
    covered, inked = share(contrast > _NOISE), share(contrast > _INK)
    # Letters put full ink beside bare screen. Tissue is never that sharp.
    lettering = (inked > 0) & (share(contrast <= _NOISE * 2) > 0)
    filled = (covered > 0.6) & ~lettering
    means = np.array([image.reduce(cell) for image in images])
    return _Evidence(
        filled=np.logical_or.reduce(filled),
        level=(filled * contrast[means]).max(axis=0),
        moving=np.ptp(means, axis=0) > _CLEAR,
        inked=(inked > 0).mean(axis=0),
    )


def _tissue(evidence: _Evidence) -> Cells:
    """Large patches that move or are too thick to be text or a grey bar, with all that hangs on to them."""
    thickness = 2 * round(_MIN_THICKNESS * min(evidence.filled.shape) / 2) + 1
    solid = evidence.filled | (ndimage.uniform_filter(evidence.filled.astype(np.float32), 5) > 0.7)
    certain = opened(solid, thickness) | opened(solid & evidence.moving, 5)
    parts, count = ndimage.label(opened(solid, 5))
    sizes = np.bincount(parts[certain], minlength=count + 1)
    # Opening blunts the corners, such as a sector's tip.
    large = (sizes > 0.04 * sizes.max())[parts]
    return ndimage.binary_dilation(large, iterations=8, mask=evidence.level >= _BRIGHT)


def opened(cells: Cells, side: int) -> Cells:
    """The parts of `cells` that a square of `side` cells fits in."""
    return ndimage.maximum_filter(ndimage.minimum_filter(cells, side, mode="constant"), side)


def _enclose(tissue: Cells, evidence: _Evidence) -> Cells:
    """The hull of the tissue, and the blank screen beyond any side of it that is not sharp."""
    rows, columns = np.mgrid[: tissue.shape[0], : tissue.shape[1]].astype(np.float32)
    rim = tissue & ~ndimage.minimum_filter(tissue, 2 * _HALO + 7, mode="constant")
    rim_rows, rim_columns, rim_levels = rows[rim], columns[rim], evidence.level[rim]
    hull, area = np.ones_like(tissue), np.ones_like(tissue)
    for angle in np.linspace(0, 2 * np.pi, _DIRECTIONS, endpoint=False, dtype=np.float32):
        down, right = np.sin(angle), np.cos(angle)
        reach = rim_rows * down + rim_columns * right
        # A cell further, for those that the picture covers only in part.
        inside = rows * down + columns * right < reach.max() + 1.5
        hull &= inside
        if _edge_length(reach.max() - reach, rim_levels) >= _MIN_EDGE_LENGTH * min(tissue.shape):
            area &= inside
    text = ndimage.maximum_filter((evidence.inked > 0.75) & ~ndimage.maximum_filter(hull, 3), 5) & ~hull
    # Nothing lies above the probe's face but the header, with the patient's name.
    area[: max(0, hull.any(axis=1).argmax() - 2)] = False
    for turns in range(4):
        _stop_at_text(*(np.rot90(cells, turns) for cells in (area, hull, text)))
    return area & ~text


def _edge_length(depths: NDArray[np.float32], levels: NDArray[np.intp]) -> float:
    """Over how many cells tissue meets a line sharply: clearly on it, or brightly behind its own halo."""
    bright = depths[levels >= _BRIGHT]
    behind_halo = np.count_nonzero(bright < bright.min(initial=_HALO) + _EDGE_DEPTH)
    return max(np.count_nonzero(depths[levels >= _CLEAR] < _EDGE_DEPTH), behind_halo) / _EDGE_DEPTH


def _stop_at_text(area: Cells, hull: Cells, text: Cells) -> None:
    """Clear `area` from the first row with text under the hull."""
    end = np.flatnonzero(hull.any(axis=1))[-1] + 1
    rows_with_text = np.flatnonzero((text & area)[end:, hull.any(axis=0)].any(axis=1))
    if rows_with_text.size:
        area[end + rows_with_text[0] :] = False
