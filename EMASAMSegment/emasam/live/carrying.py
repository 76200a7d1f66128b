"""Moving the network's last outline to a frame that it has not seen."""

from dataclasses import replace

from emasam.core.masks import Mask
from emasam.core.outlines import Author, Outline
from emasam.core.video import Frame
from emasam.imaging import motion
from emasam.imaging.surroundings import cell_size, cover_over, on_grid, shifted_within, step_between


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
            expected=outline.expected and self._carry_expected(outline.expected, outline.frame, frame),
            prompted=False,
            author=Author.MODEL,
            soft=None,
            examined=False,
        )

    def _carry_expected(self, expected: Mask, seen: int, frame: int) -> Mask | None:
        """As a whole, since a seething cloud would tear it apart."""
        lesion = on_grid(motion.share_covered(expected, self._area))
        before, after = (on_grid(self._thumbnails[number]) for number in (seen, frame))
        shift = step_between(before, after, cover_over(lesion), lesion).shift
        return shifted_within(expected, shift * cell_size(self._area), self._area) or None

    def _thumbnail(self, number: int, image: Frame) -> motion.Thumbnail:
        if number not in self._thumbnails:
            self._thumbnails[number] = motion.thumbnail(image, self._area)
        return self._thumbnails[number]
