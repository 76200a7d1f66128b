"""Moving the network's last outline to a frame that it has not seen."""

from dataclasses import replace

from emasam.core.outlines import Author, Outline
from emasam.core.video import Frame
from emasam.imaging import motion


class Carrier:
    """Carries outlines along with the tissue in `area`. Lesions seen on one frame share the work."""

    def __init__(self, area: motion.Area) -> None:
        self._area = area
        self._thumbnails: dict[int, motion.Thumbnail] = {}
        self._motions: dict[int, motion.Motion] = {}
        self._target = -1

    def carry(self, outline: Outline, seen_in: Frame, frame: int, image: Frame) -> Outline:
        """`outline`, made on the picture `seen_in`, as it lies on `image`, which is number `frame`."""
        if frame != self._target:
            self._thumbnails = {n: kept for n, kept in self._thumbnails.items() if n in self._motions}
            self._motions, self._target = {}, frame
        if outline.frame not in self._motions:
            before, after = self._thumbnail(outline.frame, seen_in), self._thumbnail(frame, image)
            is_frozen = motion.is_frozen(before, after)
            self._motions[outline.frame] = (
                motion.Motion.still() if is_frozen else motion.Motion.between(before, after)
            )
        moved = self._motions[outline.frame]
        return replace(
            outline,
            frame=frame,
            mask=moved.carry_mask(outline.mask, self._area) or outline.mask,
            expected=outline.expected and (moved.carry_mask(outline.expected, self._area) or None),
            prompted=False,
            author=Author.MODEL,
            soft=None,
            examined=False,
        )

    def _thumbnail(self, number: int, image: Frame) -> motion.Thumbnail:
        if number not in self._thumbnails:
            self._thumbnails[number] = motion.thumbnail(image, self._area)
        return self._thumbnails[number]
