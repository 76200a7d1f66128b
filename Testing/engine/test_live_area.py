"""The scan area of a stream whose scanner changes its layout."""

import numpy as np
import pytest

from emasam import Live, Result, Settings
from emasam.core.masks import Mask, dice
from emasam.core.video import ArrayVideo
from emasam.live.stream_area import StreamArea
from emasam.simulation import SimulatedClip

CLIP = SimulatedClip(frames=24, width=320, height=240, ablation=False)


def on_screen(frame, width, left=40):
    """The first `width` columns of the picture, with a black screen around them."""
    screen = np.zeros((300, 520), np.uint8)
    screen[30:270, left : left + width] = CLIP.read(frame)[:, :width]
    return screen


@pytest.mark.parametrize(
    "later",
    [
        on_screen(5, 200),
        on_screen(5, 100),
        np.zeros((300, 520), np.uint8),
        np.full((300, 520), 255, np.uint8),
    ],
    ids=["the same layout", "narrower", "black", "white"],
)
def test_the_area_stays_unless_the_picture_grows(later):
    area = StreamArea(ArrayVideo([on_screen(0, 200)]))
    before = area.mask
    assert before.box[2] < 260
    assert not area.grows_with(later)
    assert area.mask == before


def test_a_picture_that_fills_the_screen_makes_the_whole_frame_the_area():
    area = StreamArea(ArrayVideo([on_screen(0, 200)]))
    assert area.grows_with(SimulatedClip(frames=1, width=520, height=300, ablation=False).read(0))
    assert area.mask is None


def test_a_lesion_is_followed_into_a_part_of_the_screen_that_was_blank(tmp_path):
    def truth(frame, left):
        mask = CLIP.truth(frame)
        return Mask(mask.x + left, mask.y + 30, mask.pixels)

    narrow = CLIP.truth(0).box[2] + 30
    with Live(Settings(quality="fast"), record=tmp_path, max_age=np.inf) as live:
        live.push(on_screen(0, narrow))
        live.mark(box=truth(0, 40).box)
        for frame in range(1, 21):
            live.push(on_screen(frame, 320, left := 40 + 4 * frame))
            live.wait()
        assert truth(20, left).box[2] > 40 + narrow + 30
        assert dice(live.outlines()[1].mask, truth(20, left)) > 0.85
    with Result.load(tmp_path) as result:
        assert result.tracked_frames() == list(range(21))
        assert all(status.up_to_date for status in result.statuses(1))
