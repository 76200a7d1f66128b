import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from emasam.core.geometry import VideoInfo
from emasam.core.masks import Mask
from emasam.imaging.reconstruction import NoVolumeError, reconstruct
from emasam.simulation.sweep import SimulatedSweep
from support.clips import rectangle
from support.nodules import ellipse

BALL_ML = math.pi / 6 * 1.6**3
FRAME = VideoInfo(1, 400, 300, spacing_mm=(0.1, 0.1))


@cache
def swept(lobed=False, seed=0, frames=120):
    sweep = SimulatedSweep(frames, 220, 165, seed, lobed)
    return sweep, {frame: sweep.truth(frame) for frame in range(frames)}


def ball(places):
    """The sections of a ball of 16 mm at these distances from its centre, and their geometry."""
    widths = [2 * math.sqrt(max(64 - z * z, 0)) for z in places]
    poses = [[[0.1, 0, 0, 0], [0, 0.1, 0, 0], [0, 0, 1, z]] for z in places]
    masks = {frame: ellipse(width, width) if width else Mask() for frame, width in enumerate(widths)}
    return masks, replace(FRAME, frames=len(poses)).with_poses(poses)


def steps(start, stop, step=0.4):
    return np.arange(start, stop, math.copysign(step, stop - start)).tolist()


def test_the_simulated_probe_rocks_hesitates_and_doubles_back():
    sweep, masks = swept()
    poses = np.array([sweep.info.pose(frame) for frame in masks])
    moves = np.diff(poses[:, 2] @ (110, 85, 0, 1))
    assert moves[moves < 0].sum() < -7
    assert np.abs(moves).min() < 0.02 < 0.6 < moves.max()
    assert np.degrees(np.ptp(np.arcsin(poses[:, 2, 1] / 0.2))) > 12
    assert sweep.volume_ml == pytest.approx(math.pi / 6 * 1.7 * 1.2 * 2.2)


@pytest.mark.parametrize("lobed", [False, True])
@pytest.mark.parametrize(("seed", "frames"), [(0, 120), (1, 300), (2, 50)])
def test_exact_masks_give_the_volume_within_two_percent(lobed, seed, frames):
    sweep, masks = swept(lobed, seed, frames)
    built = reconstruct(masks, sweep.info)
    assert built.solid.volume_ml == pytest.approx(sweep.volume_ml, rel=0.02)
    assert built.warnings == ()


def test_an_ellipsoid_that_lies_askew_has_its_own_three_axes():
    sweep, masks = swept()
    assert reconstruct(masks, sweep.info).solid.axes_mm == pytest.approx((22, 17, 12), rel=0.02)


def test_three_passes_and_a_long_rest_give_what_one_pass_gives():
    once = reconstruct(*ball(steps(-10, 10)))
    thrice = reconstruct(*ball(steps(-10, 10) + steps(10, 0) + [0] * 60 + steps(0, -10) + steps(-9.9, 10)))
    assert (once.solid.volume_ml, thrice.solid.volume_ml) == pytest.approx((BALL_ML, BALL_ML), rel=0.01)
    assert once.warnings == thrice.warnings == ()


def test_a_probe_that_turns_about_the_lesion_gives_its_volume():
    turns = Rotation.from_euler("y", np.arange(0, 180, 4)[:, None], degrees=True).as_matrix()
    poses = [np.column_stack([turn / 10, turn @ (-19.95, 0, 0)]) for turn in turns]
    info = replace(FRAME, frames=len(poses)).with_poses(poses)
    built = reconstruct(dict.fromkeys(range(len(poses)), ellipse(16, 16)), info)
    assert (built.solid.volume_ml, built.warnings) == (pytest.approx(BALL_ML, rel=0.02), ())


def test_parallel_slices_give_the_volume_of_their_voxels():
    spacing = 0.08, 0.15
    widths = 2 * np.sqrt(np.maximum(64 - np.arange(-9.3, 10, 2) ** 2, 0))
    masks = {n: ellipse(width, 0.7 * width, spacing) if width else Mask() for n, width in enumerate(widths)}
    built = reconstruct(masks, VideoInfo(10, 400, 300, spacing_mm=spacing).with_slice_spacing(2))
    voxels_ml = sum(mask.area for mask in masks.values()) * 0.08 * 0.15 * 2 / 1000
    assert (built.solid.volume_ml, built.warnings) == (pytest.approx(voxels_ml, rel=0.02), ())


def test_the_solid_lies_where_the_poses_put_it():
    masks, info = ball(steps(-10, 10))
    move = np.eye(4)
    move[:3] = np.column_stack([Rotation.from_rotvec((0.5, -1, 2)).as_matrix(), (900, -40, 7)])
    solid = reconstruct(masks, info.with_poses(move @ info.pose(frame) for frame in masks)).solid
    centre = solid.ijk_to_space @ (*np.argwhere(solid.voxels).mean(axis=0)[::-1], 1)
    assert centre == pytest.approx(move @ (19.95, 14.95, 0, 1), abs=0.1)


def test_frames_with_an_invalid_pose_are_left_out():
    sweep, masks = swept()
    lost = tuple(range(3, 120, 7))
    info = sweep.info.with_poses(None if frame in lost else sweep.info.pose(frame) for frame in masks)
    built = reconstruct(masks | dict.fromkeys(lost, rectangle(5, 5, 200, 160)), info)
    assert built.solid.volume_ml == pytest.approx(sweep.volume_ml, rel=0.02)
    assert (built.invalid_poses, built.warnings) == (lost, ())


def test_a_long_loss_of_poses_is_reported():
    masks, info = ball(steps(-10, 10))
    built = reconstruct(masks, info.with_poses(None if 20 < n < 30 else info.pose(n) for n in masks))
    assert "skips 4.0 mm" in built.warnings[0]


@pytest.mark.parametrize("is_tracked", [True, False])
def test_a_sweep_that_stops_inside_the_lesion_says_so(is_tracked):
    masks, info = ball(steps(-10, 0.1 if is_tracked else 10))
    built = reconstruct({frame: masks[frame] for frame in range(26)}, info)
    (warning,) = built.warnings
    assert warning.startswith("The sweep stops inside the lesion at frame 25.")
    assert built.solid.volume_ml == pytest.approx(BALL_ML / 2, rel=0.03)


def test_a_rocking_sweep_that_stops_inside_says_so():
    sweep, masks = swept(lobed=True)
    (warning,) = reconstruct({frame: masks[frame] for frame in range(48)}, sweep.info).warnings
    assert "stops inside" in warning


def test_a_lesion_that_is_lost_half_way_says_so():
    masks, info = ball(steps(-10, 10))
    (warning,) = reconstruct(masks | dict.fromkeys(range(30, 50), Mask()), info).warnings
    assert "ends abruptly at frame 29" in warning


def test_a_hidden_stretch_is_filled_in_and_reported():
    masks, info = ball(steps(-10, 10))
    built = reconstruct(masks | dict.fromkeys(range(20, 25), Mask()), info)
    assert "hidden on frames 20 to 24" in built.warnings[0]
    assert built.solid.volume_ml == pytest.approx(BALL_ML, rel=0.02)


def test_a_hidden_stretch_that_another_pass_shows_costs_nothing():
    masks, info = ball(steps(-10, 10) + steps(10.1, -10))
    built = reconstruct(masks | dict.fromkeys(range(15, 35), Mask()), info)
    assert (built.solid.volume_ml, built.warnings) == (pytest.approx(BALL_ML, rel=0.01), ())


def test_a_lesion_that_runs_off_the_picture_says_so():
    masks, info = ball(steps(-10, 10))
    cut = {frame: Mask.from_array(mask.to_array(300, 240)) for frame, mask in masks.items()}
    assert "runs off the picture" in reconstruct(cut, replace(info, width=240)).warnings[0]


def test_an_outline_that_leaks_for_a_frame_is_left_out_unless_it_is_a_persons():
    masks, info = ball(steps(-10, 10))
    masks[20] = ellipse(30, 20)
    built = reconstruct(masks, info)
    assert built.solid.axes_mm == pytest.approx((16, 16, 16), rel=0.02)
    assert built.warnings == ("The outline on frame 20 is far larger than its neighbours, and is left out.",)
    assert reconstruct(masks, info, trusted=[20]).solid.axes_mm[0] > 25


def test_something_else_that_is_outlined_after_the_lesion_is_not_joined_to_it():
    masks, info = ball(steps(-10, 16))
    built = reconstruct(masks | dict.fromkeys(range(55, 65), ellipse(8, 8, centre=(60, 100))), info)
    assert built.solid.volume_ml == pytest.approx(BALL_ML, rel=0.01)
    assert built.warnings == ("The outline on frames 55 to 64 lies apart from the lesion, and is left out.",)


def test_a_stray_pixel_changes_nothing():
    masks, info = ball(steps(-10, 10))
    image = masks[25].to_array(300, 400)
    image[3, 395] = True
    stray = reconstruct(masks | {25: Mask.from_array(image)}, info).solid
    assert stray.axes_mm == pytest.approx(reconstruct(masks, info).solid.axes_mm)


@pytest.mark.parametrize("tremor", [0, 0.2])
def test_a_tracked_probe_at_rest_gives_no_volume(tremor):
    with pytest.raises(NoVolumeError, match="hardly moves"):
        reconstruct(*ball(np.random.default_rng(0).normal(0, tremor, 40).tolist()))


@pytest.mark.parametrize(
    ("info", "missing"),
    [
        (FRAME, "neither poses nor a slice spacing"),
        (FRAME.with_poses([None]), "a valid pose"),
        (VideoInfo(1, 400, 300).with_slice_spacing(1), "a pixel size"),
    ],
)
def test_a_clip_without_a_place_in_space_says_what_is_missing(info, missing):
    with pytest.raises(NoVolumeError, match=missing):
        reconstruct({0: ellipse(10, 10)}, info)
