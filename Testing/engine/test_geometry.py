import json

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.core.geometry import Region, VideoInfo
from emasam.core.masks import Mask
from emasam.core.video import ArrayVideo
from support.clip_files import noise

CLIP = VideoInfo(6, 64, 48, 20)
PANES = [Region((0.1, 0.1), (0, 0, 32, 48)), Region((0.05, 0.05), (32, 0, 64, 48))]


def pose(z, size=0.2):
    return np.array([[0, size, 0, 5], [size, 0, 0, 6], [0, 0, -1, z], [0, 0, 0, 1]])


def through_json(info):
    return VideoInfo.from_json(json.loads(json.dumps(info.to_json(), allow_nan=False)))


def test_a_pixels_size_belongs_to_a_frame_and_a_place():
    info = CLIP.with_regions([PANES, PANES, [], [Region((0.2, 0.3))], PANES[:1], PANES])
    assert [info.spacing(0, box) for box in [(1, 1, 32, 9), (32, 1, 40, 9), (30, 1, 40, 9), None]] == [
        (0.1, 0.1),
        (0.05, 0.05),
        None,
        None,
    ]
    assert [info.spacing(frame) for frame in (2, 3, 4)] == [None, (0.2, 0.3), (0.1, 0.1)]
    assert (info.spacing_mm, info.is_calibrated) == (None, True)
    assert info.excerpt(range(3, 4)).spacing_mm == (0.2, 0.3)
    assert through_json(info) == info


def test_a_size_set_by_hand_keeps_the_pixels_shape_and_to_its_frames():
    info = VideoInfo(6, 64, 48, pixel_aspect=2).calibrated(0.2, range(2, 4))
    assert [info.spacing(frame) for frame in (1, 2, 3, 4)] == [None, (0.2, 0.1), (0.2, 0.1), None]
    assert info.calibrated(0.2, range(2)).calibrated(0.2, range(4, 6)).spacing_mm == (0.2, 0.1)


def test_an_excerpt_of_an_excerpt_knows_its_numbers_times_and_poses():
    whole = VideoInfo(40, 64, 48).with_times(np.arange(40) ** 2 / 100 + 7).with_poses(map(pose, range(40)))
    part = through_json(whole.excerpt(range(20, 40)).excerpt(range(2, 9, 3)))
    assert [part.source_frame(frame) for frame in range(3)] == [22, 25, 28]
    assert (part.seconds(1), part.source_seconds(1)) == pytest.approx((6.25 - 4.84, 6.25))
    assert part.pose(1) == pytest.approx(pose(25))


def test_an_invalid_pose_is_none_and_its_frame_keeps_its_size():
    info = through_json(CLIP.with_poses([None, *map(pose, range(5))]))
    assert (info.pose(0), info.spacing(0)) == (None, (0.2, 0.2))
    assert info.calibrated(0.4).pose(3) == pytest.approx(pose(2, 0.4))


def test_slices_have_poses_only_with_a_pixel_size():
    slices = CLIP.with_slice_spacing(0.5)
    assert slices.pose(4) is None
    assert slices.calibrated((0.1, 0.2)).pose(4) @ (10, 10, 0, 1) == pytest.approx((1, 2, 2, 1))
    assert CLIP.calibrated(0.1).pose(4) is None


@pytest.mark.parametrize("first", [20240131, 240131, 10124, 1706700000])
def test_numbers_that_could_be_dates_are_not_kept(first):
    assert CLIP.with_counters(range(first, first + 6)) == CLIP
    assert through_json(CLIP.with_counters(range(101, 107))).counters.values.tolist() == [*range(101, 107)]


def test_ten_minutes_of_poses_and_times_stay_near_a_megabyte():
    rng = np.random.default_rng(0)
    info = VideoInfo(18_000, 64, 48, spacing_mm=(0.1, 0.1)).with_times(rng.random(18_000).cumsum())
    assert len(json.dumps(info.with_poses(rng.random((18_000, 4, 4))).to_json())) < 1_300_000


@pytest.mark.parametrize(
    "convert",
    [
        lambda frames: frames / 255,
        lambda frames: frames.astype(np.float32),
        lambda frames: frames.astype(np.uint16) * 257,
        lambda frames: frames[..., None],
        lambda frames: np.stack([frames] * 3 + [np.full_like(frames, 255)], axis=-1),
        lambda frames: frames.tolist(),
    ],
)
def test_arrays_of_any_type_are_frames(convert):
    assert np.array_equal(ArrayVideo(convert(noise())).read(3), noise()[3])


@pytest.mark.parametrize("frames", [[], noise()[0], np.zeros((5, 3, 48, 64)), ["a.png"]])
def test_what_is_no_clip_is_refused_in_a_line(frames):
    with pytest.raises(EmasamError, match="frame"):
        ArrayVideo(frames)


def test_an_array_is_a_mask_unless_it_has_several_labels():
    inside = noise()[0] > 200
    assert Mask.of(inside * 255) == Mask.of(inside * 0.8 + 0.1) == Mask.from_array(inside)
    with pytest.raises(EmasamError, match="2 labels"):
        Mask.of(noise()[0] // 100)
