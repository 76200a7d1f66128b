"""PLUS recordings: their orientation, and where their frames lie."""

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.io.readers.opening import open_video
from support.clip_files import noise, read_all, save_images
from support.data import DATA, needs_data
from support.plus_files import IMAGE_TO_PROBE, rigid, save_configuration, save_recording, tracked


@pytest.fixture(params=["a.igs.mha", "a.igs.nrrd"])
def path(request, tmp_path):
    return tmp_path / request.param


@pytest.mark.parametrize(("orientation", "axes"), [("MFA", ()), ("UF", (2,)), ("MN", (1,)), ("UNA", (1, 2))])
def test_pictures_are_turned_to_mf_and_poses_are_of_the_turned_picture(path, orientation, axes):
    pose = rigid(1) @ IMAGE_TO_PROBE
    save_recording(path, np.flip(noise(), axes), lambda _: {"ImageToReferenceTransform": pose}, orientation)
    video = open_video(path)
    assert video.info.pose(2) == pytest.approx(pose, abs=1e-4)
    assert video.info.spacing_mm == pytest.approx((0.09, 0.08))
    assert np.array_equal(read_all(video), noise())


@pytest.mark.parametrize(
    ("fields", "cause"), [({"orientation": "FM"}, "orientation FM"), ({"kind": "RF_IQ_LINE"}, "type is RF")]
)
def test_what_is_no_picture_is_refused_by_its_field(path, fields, cause):
    with pytest.raises(EmasamError, match=f"(?i){cause}"):
        open_video(save_recording(path, noise(), tracked, **fields))


def test_the_configuration_beside_a_recording_calibrates_it(path):
    save_configuration(path.with_name("a_config.xml"))
    info = open_video(save_recording(path, noise(), tracked)).info
    assert info.pose(3) == pytest.approx(np.linalg.inv(rigid(12)) @ rigid(3) @ IMAGE_TO_PROBE, abs=1e-4)


def test_the_configuration_may_lead_through_other_frames_and_name_the_reference(path):
    transforms = [
        ("Image", "Transducer", rigid(5) @ IMAGE_TO_PROBE),
        ("Probe", "Transducer", rigid(5)),
        ("Phantom", "Reference", rigid(6)),
    ]
    more = '<Device><VolumeReconstruction ReferenceCoordinateFrame="Phantom"/></Device>'
    configuration = save_configuration(path.with_name("setup.xml"), transforms, more)
    info = open_video(save_recording(path, noise(), tracked), plus_config=configuration).info
    expected = np.linalg.inv(rigid(9) @ rigid(6)) @ rigid(0) @ IMAGE_TO_PROBE
    assert info.pose(0) == pytest.approx(expected, abs=1e-4)


def test_with_no_reference_the_tracker_is_one(path):
    save_configuration(path.with_name("a_config.xml"))
    info = open_video(save_recording(path, noise(), lambda n: {"ProbeToTrackerTransform": rigid(n)})).info
    assert info.pose(1) == pytest.approx(rigid(1) @ IMAGE_TO_PROBE, abs=1e-4)


def test_a_frame_has_no_pose_if_its_image_or_a_transform_on_the_way_is_invalid(path):
    faults = [
        {"ProbeToTrackerTransformStatus": "MISSING"},
        {"ReferenceToTrackerTransformStatus": "INVALID"},
        {"ImageStatus" if path.suffix == ".mha" else "Status": "INVALID"},
        {"ReferenceToTrackerTransform": np.zeros(16)},
        {"StylusToTrackerTransform": rigid(0), "StylusToTrackerTransformStatus": "INVALID"},
    ]
    save_configuration(path.with_name("a_config.xml"))
    info = open_video(save_recording(path, noise(), lambda n: tracked(n) | faults[n])).info
    assert [info.pose(frame) is None for frame in range(5)] == [True] * 4 + [False]


def test_poses_that_lack_a_calibration_are_not_dropped_without_a_word(path, caplog):
    assert not open_video(save_recording(path, noise(), tracked)).info.is_sweep
    assert "PLUS configuration" in caplog.text


def test_a_configuration_that_cannot_serve_is_refused(path, tmp_path):
    save_recording(path, noise(), tracked)
    stylus = save_configuration(tmp_path / "stylus.xml", [("StylusTip", "Stylus", rigid(0))])
    (tmp_path / "cut.xml").write_text(stylus.read_text()[:60])
    for clip, name, cause in [
        (path, "stylus.xml", "needs the probe's calibration"),
        (path, "cut.xml", r"cut\.xml: it is damaged"),
        (path, "gone.xml", r"gone\.xml: No such file"),
        (save_images(tmp_path / "frames", noise()), "stylus.xml", "does not apply"),
    ]:
        with pytest.raises(EmasamError, match=cause):
            open_video(clip, plus_config=tmp_path / name)


@needs_data
@pytest.mark.parametrize("name", ["BoneUltrasound_L14.igs.mha", "NwirePhantomFreehand.igs.nrrd"])
def test_a_real_recordings_corners_lie_where_plus_puts_them(tmp_path, name):
    """PLUS takes the corner pixels through Image to Probe, Probe to Tracker, Tracker to Reference."""
    path = DATA / "formats" / name
    lines = path.read_bytes()[:200_000].replace(b":=", b" = ").decode("latin-1").splitlines()
    stated = dict(line.split(" = ") for line in lines if line.startswith("Seq_Frame0017"))
    probe, reference = (
        np.array(stated[f"Seq_Frame0017_{tool}ToTrackerTransform"].split(), float).reshape(4, 4)
        for tool in ("Probe", "Reference")
    )
    with open_video(path, plus_config=save_configuration(tmp_path / "setup.xml")) as video:
        pose = video.info.pose(17)
    for corner in [(0, 0, 0, 1), (819, 0, 0, 1), (0, 615, 0, 1), (819, 615, 0, 1)]:
        assert reference @ pose @ corner == pytest.approx(probe @ IMAGE_TO_PROBE @ corner, abs=0.001)
