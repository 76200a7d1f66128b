"""A pixel size that was measured by hand ends where the depth or zoom changes."""

import numpy as np
import pytest

from emasam.core.video import ArrayVideo
from emasam.imaging.zoom import steady_frames
from emasam.io.readers.opening import open_video
from support.data import DATA, needs_data
from support.screens import zoomed_screen


@pytest.mark.parametrize("scale", [(0.9, 0.9), (0.5, 0.5), (1.5, 1.5), (0.8, 1)])
@pytest.mark.parametrize("blank", [0, 2])
def test_a_change_of_scale_ends_the_steady_frames(scale, blank):
    frames = [zoomed_screen(shift=n) for n in range(4)] + [zoomed_screen() * 0] * blank
    video = ArrayVideo(frames + [zoomed_screen(scale, shift=n) for n in range(4, 8)])
    assert steady_frames(video, 2) == range(4 + blank)
    assert steady_frames(video, len(video) - 1) == range(4 + blank, len(video))


@pytest.mark.parametrize(("tick_step", "steady"), [(40, range(8)), (31, range(4))])
def test_where_the_tissue_is_another_only_the_depth_scale_tells(tick_step, steady):
    frames = [zoomed_screen(shift=n, seed=n // 4, tick_step=40 if n < 4 else tick_step) for n in range(8)]
    assert steady_frames(ArrayVideo(frames), 0) == steady


def test_a_quick_slide_of_the_probe_is_no_change():
    assert steady_frames(ArrayVideo([zoomed_screen(shift=n) for n in (0, 1, 2, 38, 76, 77)]), 0) == range(6)


@pytest.mark.parametrize("noise", [0, 15])
def test_a_lesion_that_grows_on_plain_ground_is_no_change(noise):
    y, x = np.mgrid[-100:100, -120:120]
    random = np.random.default_rng(0)
    frames = [np.where(x**2 + 2 * y**2 < 60**2 - z**2, 60, 160) for z in range(-66, 67, 11)]
    video = ArrayVideo([np.uint8(random.normal(frame, noise).clip(0, 255)) for frame in frames])
    assert steady_frames(video, 6) == range(13)


@needs_data
@pytest.mark.parametrize(("event", "steady"), [("deeper", range(6, 20)), ("doppler", range(25))])
def test_real_tissue_with_a_simulated_event(event, steady):
    with open_video(DATA / "changes" / f"vtus_0002_{event}") as video:
        assert steady_frames(video, 10) == steady
