"""Induce an occlusion in a labelled clip. Frames and masks are made on demand."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.video import Frame, Video
from emasam.datasets.choices import Kind, Occlusion
from emasam.datasets.clips import LabelledClip
from emasam.simulation.labels import LazyReference
from emasam.simulation.occlusions import EFFECTS, Look, label

__all__ = ["Kind", "Occlusion", "induce"]


def induce(clip: LabelledClip, occlusion: Occlusion, scan_area: Mask | None = None) -> LabelledClip:
    """The clip with one occlusion. Hidden frames get an empty mask, and half-hidden ones lose theirs.

    Only the rectangle around `scan_area` changes, so that the scanner's text and borders stay as they are.
    """
    video = _OccludedVideo(clip, occlusion, scan_area)
    reference = LazyReference(clip.reference, video.label)
    name = f"{clip.name}+{occlusion.kind}" + (f"-ramp{occlusion.ramp}" if occlusion.ramp else "")
    return replace(clip, name=name, video=video, reference=reference)


def _strengths(clip: LabelledClip, occlusion: Occlusion) -> dict[int, float]:
    """The strength on each frame that is affected. The prompted frame never is."""
    count, prompted, ramp = len(clip.video), clip.prompt.frame, occlusion.ramp
    full = occlusion.frames
    if full is None:
        side = max(range(prompted + 1, count), range(prompted), key=len)
        clear = max(1, (len(side) - 2 * ramp) // 4)
        full = side[clear + ramp : max(0, len(side) - clear - ramp)]
    if not full or full[0] < 0 or full[-1] >= count:
        raise EmasamError(f"{clip.name} is too short for that occlusion, with its {count} frames.")
    reached = range(max(0, full[0] - ramp), min(count, full[-1] + ramp + 1))
    if prompted in reached:
        raise EmasamError(f"The occlusion in {clip.name} would reach its prompt, on frame {prompted}.")
    return {frame: 1 - max(full[0] - frame, frame - full[-1], 0) / (ramp + 1) for frame in reached}


class _OccludedVideo(Video):
    def __init__(self, clip: LabelledClip, occlusion: Occlusion, scan_area: Mask | None) -> None:
        self.info = clip.video.info
        self._clip, self._kind = clip, occlusion.kind
        self._strengths = _strengths(clip, occlusion)
        self._box = x0, y0, x1, y1 = scan_area.box if scan_area else (0, 0, self.info.width, self.info.height)
        self._picture = np.s_[y0:y1, x0:x1]
        self._showing = [frame for frame in sorted(clip.reference) if self._mask(frame)]
        if not self._showing:
            raise EmasamError(f"{clip.name} has no mask that shows the lesion, so there is nothing to hide.")
        start = self._nearest(min(self._strengths, key=lambda frame: abs(frame - clip.prompt.frame)))
        self._look = Look.draw(clip.video.read(start)[self._picture], self._mask(start), occlusion.seed)

    def read(self, index: int) -> Frame:
        image = self._clip.video.read(index)
        if index not in self._strengths:
            return image
        mask, image = self._mask(self._nearest(index)), image.copy()
        effect = EFFECTS[self._kind]
        image[self._picture] = effect(
            image[self._picture], mask, self._strengths[index], self._look.at(index)
        )
        return image

    def label(self, frame: int) -> Mask | None:
        if frame not in self._strengths:
            return self._clip.reference[frame]
        mask = label(self._kind, self._mask(frame), self._strengths[frame], self._look)
        return Mask(mask.x + self._box[0], mask.y + self._box[1], mask.pixels) if mask else mask

    def seconds(self, index: int) -> float | None:
        return self._clip.video.seconds(index)

    def close(self) -> None:
        self._clip.video.close()

    def _mask(self, frame: int) -> Mask:
        """In the picture's own coordinates."""
        return Mask.from_array(self._clip.reference[frame].within(self._box))

    def _nearest(self, frame: int) -> int:
        """The nearest frame whose mask says where the lesion is, since labels may be sparse."""
        after = bisect_left(self._showing, frame)
        return min(self._showing[max(0, after - 1) : after + 1], key=lambda other: abs(other - frame))
