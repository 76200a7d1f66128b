"""Ultrasound in any colours is told from endoscopy, with room to spare on both sides."""

import io

import av
import matplotlib
import numpy as np
import pytest
from PIL import Image

from emasam.core.settings import Picture
from emasam.core.video import ArrayVideo
from emasam.imaging.picture_kind import CAMERA_SCATTER, clip_kind, colour_scatter, picture_kind
from emasam.io.readers.opening import open_video
from emasam.simulation import SimulatedClip
from support.data import DATA, needs_data

GREY = SimulatedClip().read(0)[:480, :640]
MAPS = (
    "gray bone copper pink hot afmhot gist_heat autumn inferno magma plasma viridis cividis cubehelix "
    "jet turbo rainbow gist_rainbow hsv nipy_spectral gnuplot CMRmap Spectral coolwarm twilight"
)


def painted(name):
    return matplotlib.colormaps[name](GREY, bytes=True)[..., :3].copy()


def after_jpeg(frame):
    Image.fromarray(frame).save(saved := io.BytesIO(), "jpeg", quality=60)
    return np.array(Image.open(saved))


def after_h264(frame):
    height, width = frame.shape[:2]
    with av.open(saved := io.BytesIO(), "w", "mp4") as movie:
        stream = movie.add_stream("libx264", 10, {"crf": "28"}, width=width, height=height)
        movie.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")) + stream.encode())
    with av.open(io.BytesIO(saved.getvalue())) as movie:
        return next(movie.decode(video=0)).to_ndarray(format="rgb24")


@pytest.mark.parametrize("name", MAPS.split())
def test_every_colour_map_is_ultrasound_even_after_compression(name):
    frame = painted(name)
    for seen in frame, after_jpeg(frame), after_h264(frame):
        assert colour_scatter(seen) < CAMERA_SCATTER / 1.4


@pytest.mark.parametrize("name", ["gray", "copper"])
def test_a_power_doppler_box_leaves_it_ultrasound(name):
    frame = painted(name)
    frame[150:300, 200:400] = painted("autumn")[150:300, 200:400]
    assert picture_kind([after_jpeg(frame)]) is Picture.ULTRASOUND


def test_grey_black_and_tiny_frames_are_ultrasound():
    for frame in GREY, np.zeros((64, 64, 3), np.uint8), painted("hot")[100:103, 300:302]:
        assert clip_kind(ArrayVideo([frame])) is Picture.ULTRASOUND


@needs_data
def test_endoscopy_is_a_cameras_picture():
    clips = sorted(DATA.glob("polyps/*/frames"))
    assert clips
    for clip in clips:
        with open_video(clip) as video:
            assert clip_kind(video) is Picture.CAMERA
            assert (
                np.median([colour_scatter(video.read(i)) for i in range(len(video))]) > 1.5 * CAMERA_SCATTER
            )


@needs_data
@pytest.mark.parametrize("pattern", ["traps/*flame*/*.mp4", "changes/*doppler/*.mp4", "formats/*J2KR.dcm"])
def test_real_false_colour_and_doppler_are_ultrasound(pattern):
    clips = sorted(DATA.glob(pattern))
    assert clips
    for clip in clips:
        with open_video(clip) as video:
            assert clip_kind(video) is Picture.ULTRASOUND
