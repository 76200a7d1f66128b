"""The part of a scanner's screen that exported pictures may show: never the text around or on the picture.

The tracker's scan area errs on the large side, so that no tissue is lost. This errs on the small side, and
takes nothing for granted about the screen's colours. Tissue is grainy all over, whereas a banner is even
between its letters, however it is shaded.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from emasam.core.job import Job
from emasam.core.masks import Mask
from emasam.core.pixels import to_rgb
from emasam.core.video import Frame, Video
from emasam.imaging.scan_area import Cells, opened, sample_frames
from emasam.imaging.watermark import shows_watermark, watermark
from emasam.store.result import Result

_PIXELS_ACROSS = 800  # larger screens are reduced, so that letters and grain have their usual size
_CELL = 3  # pixels
_CONTEXT = 16  # pixels
_GROUND_WINDOW = 15  # pixels; wider than a letter's strokes

# Grey levels.
_EVEN = 1
_RINGING = 7  # what compression leaves around letters
_MOVED, _STIRRED = 5, 1

# Faint, plain and bold letters: the step at a stroke's side, and the share of even ground around it.
_LETTERS = ((10, 0.5), (40, 0.5), (65, 0.33))

_MIN_STILL_THICKNESS = 0.2  # of the frame's shorter side; no banner is so thick
_MIN_PICTURE_AREA = 0.03
_SURROUNDINGS = 0.5  # of the lesion's extent, on each side


@dataclass(frozen=True)
class _Screen:
    """What the samples show in each cell."""

    grainy: Cells
    moving: Cells
    stirring: Cells
    """Changing by as little as faint echoes do."""
    lettered: Cells
    doubtful: Cells
    """Faint letters, or dark tissue that looks like them."""


def shown_area_of(result: Result, video: Video) -> Mask:
    """What pictures of `result`, drawn on `video`, may show."""
    masks = (outline.mask for label in result.job.lesions for outline in result.outlines(label))
    return shown_area(video, result.job, masks)


def shown_area(video: Video, job: Job | None = None, masks: Iterable[Mask] = ()) -> Mask:
    """The picture on `video`'s screen, within `job`'s scan area, less any text.

    Whatever `job`'s prompts mark is shown too, and so are the surroundings of `masks`, but for their text.
    """
    height, width = video.info.height, video.info.width
    scale = _scale(height, width)
    frames = sample_frames(video)
    screen = _look_at([frame for frame in frames if np.ptp(frame) > _RINGING] or frames, scale)
    tissue = _tissue(screen)

    def in_pixels(cells: Cells) -> Cells:
        return cells.repeat(scale * _CELL, axis=0).repeat(scale * _CELL, axis=1)[:height, :width]

    text = in_pixels(ndimage.maximum_filter(screen.lettered, 5) & ~ndimage.binary_fill_holes(tissue))
    blank = ~in_pixels(ndimage.maximum_filter(screen.doubtful, 5) & ~tissue)
    is_found = tissue.mean() >= _MIN_PICTURE_AREA
    shown = in_pixels(_hull(tissue)) if is_found else blank
    prompts = [prompt for lesion in job.lesions.values() for prompt in lesion.prompts] if job else []
    boxes = [prompt.bounds for prompt in prompts if prompt.bounds]
    drawn = [prompt.mask for prompt in prompts if prompt.mask]
    for box in boxes if is_found else ():
        text[_slices(box)] &= ~shown[_slices(box)]  # within the picture, what a prompt marks is tissue
    for box in {*boxes, *(mask.box for mask in chain(drawn, masks) if mask)}:
        if not shown[_slices(box)].all():
            shown[_slices(box, _SURROUNDINGS)] |= blank[_slices(box, _SURROUNDINGS)]
    for box in boxes:
        shown[_slices(box)] = True
    if job and job.scan_area:
        shown &= job.scan_area.to_array(height, width)
    shown &= ~text
    for mask in drawn:
        shown[_slices(mask.box)] |= mask.pixels
    # Where tissue moves, its darkest moment sets off even faint letters.
    darkest = np.minimum.reduce([to_rgb(frame) for frame in frames])
    if so_far := Mask.from_array(shown):
        for picture in (darkest, *frames):
            shown[_slices(so_far.box)] &= ~_writing(picture, so_far.box)
    # An empty mask would have no box to crop to.
    return Mask.from_array(shown) or Mask.from_array(np.ones((1, 1), bool))


def cut_out(frame: Frame, shown: Mask) -> Frame:
    """A copy of `frame`, cropped to `shown`. It is black outside that, and on any writing of its own."""
    kept = shown.pixels & ~_writing(frame, shown.box)
    return frame[_slices(shown.box)] * (kept if frame.ndim == 2 else kept[..., None])


def blacked_out(frame: Frame, shown: Mask) -> Frame:
    """Like `cut_out`, but of the size of `frame`."""
    whole = np.zeros_like(frame)
    whole[_slices(shown.box)] = cut_out(frame, shown)
    return whole


def _writing(frame: Frame, box: tuple[int, int, int, int]) -> Cells:
    """For each pixel in `box` of `frame`."""
    from emasam.imaging.writing import find_writing  # needs OpenCV, which a fresh Slicer lacks

    if shows_watermark(frame):
        rows, columns = watermark(len(frame)).shape
        frame = frame.copy()
        frame[-rows:, -columns:] = 0
    (x0, y0, x1, y1), scale = box, _scale(*frame.shape[:2])
    # A word is easier to tell if the box does not cut it.
    left, top = min(x0, _CONTEXT * scale), min(y0, _CONTEXT * scale)
    around = frame[y0 - top : y1 + _CONTEXT * scale, x0 - left : x1 + _CONTEXT * scale]
    return find_writing(around, scale)[top : top + y1 - y0, left : left + x1 - x0]


def _scale(height: int, width: int) -> int:
    return -(-max(height, width) // _PIXELS_ACROSS)


def _look_at(frames: list[Frame], scale: int) -> _Screen:
    import cv2

    def by_cell(pixels: NDArray[np.bool_], reach: int) -> NDArray[np.float32]:
        """The share of `pixels` in the square of `reach` cells around each cell."""
        shares = np.asarray(Image.fromarray(pixels.view(np.uint8) * np.uint8(255)).reduce(_CELL), np.float32)
        return ndimage.uniform_filter(shares / 255, reach)

    grainy, lettered, doubtful, means = [], [], [], []
    for frame in frames:
        image = Image.fromarray(frame).convert("L").reduce(scale)
        grey = np.asarray(image)
        # Half the size gives nearly the same median, several times faster.
        ground = cv2.medianBlur(np.asarray(image.reduce(2)), _GROUND_WINDOW // 2)
        ground = cv2.resize(ground, None, fx=2, fy=2)[: len(grey), : grey.shape[1]]
        off_ground = cv2.absdiff(grey, ground)
        even = by_cell(off_ground <= _RINGING, 7)
        # Ultrasound is blurred from side to side. A stroke has two sharp sides, and the picture's edge one.
        steps = grey.astype(np.int16) - np.roll(grey, 1, axis=1)
        steps *= cv2.dilate(off_ground, np.ones((1, 3), np.uint8)) > np.abs(steps) // 2
        faint, plain, bold = (
            (even > least_even) & (np.minimum(by_cell(steps > step, 5), by_cell(steps < -step, 5)) > 0.015)
            for step, least_even in _LETTERS
        )
        # The blur takes away a frame grabber's noise, which is finer than tissue's grain.
        grain = cv2.absdiff(cv2.blur(grey, (3, 3)), ground) > _EVEN
        grainy.append(by_cell(grain, 3) > 0.45)
        lettered.append(plain | bold)
        doubtful.append(faint | bold)
        means.append(np.asarray(image.reduce(_CELL)))
    # From each sample to the next, so that a change of layout is not taken for motion.
    differences = np.diff(np.array(means, np.float32), axis=0)
    pairs = max(1, len(differences))
    changes = (np.abs(differences) > _MOVED).sum(axis=0) / pairs
    # Faint echoes change in patches, whereas a frame grabber's noise evens out, or else is everywhere.
    stirred = np.abs(ndimage.uniform_filter(differences, (1, 3, 3))) > _STIRRED
    stirs = ndimage.uniform_filter(stirred.sum(axis=0) / pairs, 5)
    # Some scanners' weak echoes are as sharp as letters, but letters hold still.
    often = ndimage.uniform_filter(changes, 3) > 0.35
    restless = ndimage.binary_dilation(opened(often, 9), iterations=4, mask=often)
    lettered_mostly, doubtful_mostly = (np.mean(cells, axis=0) > 0.3 for cells in (lettered, doubtful))
    return _Screen(
        grainy=(np.array(grainy) & (restless | ~np.array(lettered))).any(axis=0),
        moving=changes > 0.2,
        stirring=stirs > 0.3 + 10 * np.percentile(stirs, 10),
        lettered=lettered_mostly & ~ndimage.maximum_filter(restless, 5),
        doubtful=doubtful_mostly & ~ndimage.maximum_filter(restless, 5),
    )


def _tissue(screen: _Screen) -> Cells:
    """Large grainy patches that move or are too thick to be a banner."""
    grainy = screen.grainy & ~ndimage.maximum_filter(screen.lettered, 3)
    solid = grainy | (ndimage.uniform_filter(grainy.astype(np.float32), 7) > 0.7)
    thickness = 2 * round(_MIN_STILL_THICKNESS * min(solid.shape) / 2) + 1
    certain = (ndimage.uniform_filter(solid.astype(np.float32), thickness, mode="constant") > 0.85) & solid
    certain = ndimage.maximum_filter(certain, thickness) | opened(solid & screen.moving, 7)
    parts, count = ndimage.label(opened(solid, 7))
    sizes = np.bincount(parts[certain], minlength=count + 1)
    sizes[0] = 0
    large = (sizes > 0.02 * sizes.max())[parts]
    # Opening blunts the corners, such as a sector's tip.
    tissue = ndimage.binary_dilation(large, iterations=6, mask=grainy)
    faint = opened(screen.stirring & ~ndimage.maximum_filter(screen.doubtful | screen.lettered, 9), 7)
    return ndimage.binary_propagation(tissue, mask=faint)


def _hull(cells: Cells) -> Cells:
    import cv2

    corners = cv2.convexHull(cv2.findNonZero(cells.view(np.uint8)))
    hull = cv2.fillConvexPoly(np.zeros(cells.shape, np.uint8), corners, 1).view(bool)
    return ndimage.maximum_filter(hull, 3)


def _slices(box: tuple[float, ...], margin: float = 0) -> tuple[slice, slice]:
    """The rows and columns of `box`, widened on each side by `margin` times its extent."""
    x0, y0, x1, y1 = box
    rows, columns = (
        slice(max(0, int(start - margin * (end - start))), int(np.ceil(end + margin * (end - start))))
        for start, end in ((y0, y1), (x0, x1))
    )
    return rows, columns
