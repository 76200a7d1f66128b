"""Find the picture on a scanner's screen, among its text, rulers and borders."""

from emasam.io.video import Video
from emasam.masks import Mask


def find_scan_area(video: Video) -> Mask | None:
    """None where the whole frame is picture, or where the picture's edge is not clear."""
    return None
