import cv2
import numpy as np
import pytest

from emasam.core.masks import Mask
from emasam.imaging.motion import Motion, is_frozen, share_covered, thumbnail

AREA = (40, 20, 552, 340)
LESION = Mask.from_array(np.ones((60, 90)), 200, 120)


def tissue(seed=0):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=(360, 600)), (0, 0), 7)
    return np.clip(120 + 40 * noise / noise.std(), 0, 255).astype(np.uint8)


def seen(across=0, down=0):
    return thumbnail(np.roll(tissue(), (down, across), (0, 1)), AREA)


def test_a_mask_moves_with_the_tissue_in_the_videos_own_pixels():
    moved = Motion.between(seen(), seen(14, -6)).carry_mask(LESION, AREA)
    assert moved.box == pytest.approx((214, 114, 304, 174), abs=1)


@pytest.mark.parametrize("shape", [(96, 96), (40, 200)])
def test_a_map_of_any_size_moves_by_the_same_share(shape):
    columns = np.broadcast_to(np.linspace(0, 1, shape[1], endpoint=False), shape)
    moved = Motion.between(seen(), seen(16)).carry(columns)
    assert np.median(columns - moved) == pytest.approx(16 / 512, abs=0.002)


def test_motions_add_up_and_can_be_undone():
    whole = Motion.between(seen(), seen(8, -4)).then(Motion.between(seen(8, -4), seen(20, 2)))
    moved = whole.carry_mask(LESION, AREA)
    assert moved.box == pytest.approx((220, 122, 310, 182), abs=1)
    assert whole.reversed().carry_mask(moved, AREA).box == pytest.approx(LESION.box, abs=1)


def test_no_motion_changes_nothing():
    assert Motion.still().carry_mask(LESION, AREA) == LESION
    assert Motion.between(seen(), seen()).carry_mask(LESION, AREA) == LESION
    assert not Motion.still().carry_mask(Mask(), AREA)


def test_the_number_of_threads_does_not_change_the_motion():
    threads, found = cv2.getNumThreads(), []
    try:
        for count in (1, 3):
            cv2.setNumThreads(count)
            found.append(Motion.between(seen(), seen(9, 5)).offsets)
    finally:
        cv2.setNumThreads(threads)
    assert np.array_equal(*found)


def test_motion_explains_a_shift_but_not_a_cloud_or_other_tissue():
    def change(after, lesion):
        return Motion.between(seen(), after).unexplained(seen(), after, lesion)

    covered, lesion = tissue(), share_covered(LESION, AREA)
    covered[120:180, 200:290] = 240
    assert max(change(seen(8), lesion), change(seen(8), None)) < 0.15
    assert change(thumbnail(covered, AREA), lesion) > max(0.6, 2 * change(thumbnail(covered, AREA), None))
    assert change(thumbnail(tissue(1), AREA), None) > 0.5


def test_a_repeated_picture_is_frozen_and_one_moved_by_a_pixel_is_not():
    in_colour = np.dstack([tissue()] * 3)
    assert is_frozen(seen(), thumbnail(in_colour, AREA))
    assert not is_frozen(seen(), seen(1))
