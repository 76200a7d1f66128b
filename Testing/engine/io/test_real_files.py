"""Files as scanners and other programs wrote them."""

import json
import subprocess
import sys

import numpy as np
import pytest
import SimpleITK

from emasam.core.errors import EmasamError
from emasam.core.video import VideoInfo
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from support.clip_files import read_all
from support.data import DATA, needs_data

pytestmark = needs_data
FORMATS = DATA / "formats"
CAMUS = "patient0001_2CH_half_sequence"

ANSWERS = {
    "color3d_jpeg_baseline.dcm": (120, 640, 480, 0.5105),
    "examples_ybr_color.dcm": (30, 320, 240, None),
    "OBXXXX1A_rle_2frame.dcm": (2, 800, 600, 0.2623),
    "OBXXXX1A_expb_2frame.dcm": (2, 800, 600, 0.2623),
    "gdcm-US-ALOKA-16.dcm": (1, 640, 480, 0.3827),
    "US1_J2KR.dcm": (1, 640, 480, None),
    "clarius-ocular-short.mp4": (50, 1280, 960, None),
    "sonosite-anon-eye1-video.mp4": (100, 960, 720, None),
    "sonocrop_lung.mov": (120, 640, 480, None),
    "sonocrop_ruq-simple.mp4": (201, 800, 450, None),
    "sonocrop_simple-soft-tissue.mp4": (218, 800, 600, None),
    "sonocrop_test.avi": (273, 800, 600, None),
    "BoneUltrasound_L14.igs.mha": (21, 820, 616, None),
    "NwirePhantomFreehand.igs.nrrd": (97, 820, 616, None),
    f"{CAMUS}.nii.gz": (18, 549, 389, 0.308),
}


@pytest.mark.parametrize("name", ANSWERS)
def test_a_real_file_gives_its_frames_size_and_spacing(name):
    frames, width, height, spacing = ANSWERS[name]
    with open_video(FORMATS / name) as video:
        assert (video.info.frames, video.info.width, video.info.height) == (frames, width, height)
        assert video.info.spacing_mm == (spacing and pytest.approx((spacing, spacing), abs=1e-4))
        assert video.read(frames - 1).shape[:2] == (height, width)


@pytest.mark.parametrize("name", ["Prostate10_tracker.igs.mha", "Sequence_1.seq.mha"])
def test_a_file_without_images_is_refused(name):
    with pytest.raises(EmasamError, match=f"{name}: there are no images"):
        open_video(FORMATS / name)


def test_a_segmentation_of_another_image_is_refused_as_a_reference():
    with pytest.raises(EmasamError, match="128×128, but the clip is 549×389"):
        open_reference(FORMATS / "SegmentationOverlapping.seg.nrrd", VideoInfo(18, 549, 389))


def test_big_endian_and_rle_copies_give_the_same_frames():
    rle, big = (read_all(open_video(FORMATS / f"OBXXXX1A_{kind}_2frame.dcm")) for kind in ("rle", "expb"))
    assert np.array_equal(rle, big)


@pytest.mark.parametrize("name", ["BoneUltrasound_L14.igs.mha", f"{CAMUS}.nii.gz", "US1_J2KR.dcm"])
def test_pixels_equal_those_that_itk_reads(name):
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(FORMATS / name))
    assert np.array_equal(read_all(open_video(FORMATS / name)), expected)


def test_plus_timestamps_become_the_frames_times():
    with open_video(FORMATS / "NwirePhantomFreehand.igs.nrrd") as video:
        assert video.seconds(1) == pytest.approx(345.706100 - 345.627957)


def test_each_of_three_labels_can_be_the_reference():
    path = FORMATS / f"{CAMUS}_gt.nii.gz"
    labels = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(path))
    for label in (1, 2, 3):
        mask = open_reference(path, VideoInfo(18, 549, 389), label)[7]
        assert np.array_equal(mask.to_array(389, 549), labels[7] == label)


ODD = DATA / "odd"


@pytest.mark.parametrize(
    ("name", "frames", "fps"),
    [
        ("jpeg-lossless-colour.dcm", 4, 20),
        ("two-panes.dcm", 4, 20),
        ("depth-changes", 4, 20),
        ("whole-seconds", 30, 20),
        ("intra-refresh.mp4", 50, 25),
        ("joined.ts", 50, 25),
        ("byte-skip.nrrd", 4, None),
    ],
)
def test_an_odd_file_gives_each_frame_in_any_order(name, frames, fps):
    with open_video(ODD / name) as video:
        assert (len(video), video.info.fps) == (frames, fps)
        for frame in np.random.default_rng(0).permutation(frames):
            assert np.abs(video.read(frame)[10:22, 10:22].mean() - (40 + 4 * frame)) < 2, frame


def test_odd_files_have_a_pixel_size_for_each_frame_and_place():
    panes, depths = (open_video(ODD / name).info for name in ("two-panes.dcm", "depth-changes"))
    assert [panes.spacing(0, (x, 8, x + 16, 24)) for x in (8, 200)] == [(0.1, 0.1), (0.05, 0.05)]
    assert [depths.spacing(frame) for frame in range(4)] == [(0.1, 0.1)] * 2 + [(0.2, 0.2)] * 2


def test_a_clip_with_time_along_its_third_axis_is_no_sweep():
    with open_video(FORMATS / f"{CAMUS}.nii.gz") as video:
        assert not video.info.is_sweep


def test_info_prints_json_and_says_why_a_clip_is_uncalibrated():
    command = [sys.executable, "-m", "emasam", "info", FORMATS / "examples_ybr_color.dcm", "--json"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    expected = {
        "frames": 30,
        "width": 320,
        "height": 240,
        "fps": pytest.approx(30, abs=0.01),
        "spacing_mm": None,
    }
    assert json.loads(done.stdout) == expected
    assert "uncalibrated" in done.stderr
