"""A pixel size that was measured by hand ends where the depth or zoom changes."""

import numpy as np
import pytest
from scipy.ndimage import affine_transform, gaussian_filter

from emasam.core.video import ArrayVideo
from emasam.imaging.zoom import steady_frames
from emasam.io.readers.opening import open_video
from support.data import DATA, needs_data


def screen(scale=(1, 1), shift=0, seed=0, tick_step=None):
    """Tissue that is `scale` times as high and wide as usual, with fresh speckle."""
    tissue = gaussian_filter(np.random.default_rng(seed).normal(size=(600, 900)), 3)
    steps = 1 / np.array(scale, float)
    shown = affine_transform(tissue, steps, (20, 450 + shift - 120 * steps[1]), (200, 240), order=1)
    picture = np.zeros((240, 320))
    picture[20:220, 30:270] = 110 + 400 * shown + np.random.default_rng(shift).normal(0, 12, shown.shape)
    for y in range(20, 220, tick_step) if tick_step else ():
        picture[y : y + 2, 295:301] = 255
    return picture.clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("scale", [(0.9, 0.9), (0.5, 0.5), (1.5, 1.5), (0.8, 1)])
@pytest.mark.parametrize("blank", [0, 2])
def test_a_change_of_scale_ends_the_steady_frames(scale, blank):
    frames = [screen(shift=n) for n in range(4)] + [screen() * 0] * blank
    video = ArrayVideo(frames + [screen(scale, shift=n) for n in range(4, 8)])
    assert steady_frames(video, 2) == range(4 + blank)
    assert steady_frames(video, len(video) - 1) == range(4 + blank, len(video))


@pytest.mark.parametrize(("tick_step", "steady"), [(40, range(8)), (31, range(4))])
def test_where_the_tissue_is_another_only_the_depth_scale_tells(tick_step, steady):
    frames = [screen(shift=n, seed=n // 4, tick_step=40 if n < 4 else tick_step) for n in range(8)]
    assert steady_frames(ArrayVideo(frames), 0) == steady


def test_a_quick_slide_of_the_probe_is_no_change():
    assert steady_frames(ArrayVideo([screen(shift=n) for n in (0, 1, 2, 38, 76, 77)]), 0) == range(6)


@needs_data
@pytest.mark.parametrize(("event", "steady"), [("deeper", range(6, 20)), ("doppler", range(25))])
def test_real_tissue_with_a_simulated_event(event, steady):
    with open_video(DATA / "changes" / f"vtus_0002_{event}") as video:
        assert steady_frames(video, 10) == steady
