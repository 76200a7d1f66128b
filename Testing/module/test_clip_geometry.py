"""A clip in the scene has each frame's pixel size, time, number and pose, and a saved scene keeps them."""

import json

import numpy as np
import pytest
import slicer

from emasam.core.geometry import RAS_TO_LPS, VideoInfo
from emasam.io.readers.opening import open_video
from EMASAMSegmentLib.scene import sequences
from support.clip_files import cine, noise, numbered, region, save_dicom, save_movie
from support.plus_files import save_configuration, save_recording, tracked
from support.slicer_app import scenes

PICTURES = list(noise(6))
PANES = [region(0.01, RegionLocationMaxX1=31), region(0.005, RegionLocationMinX0=32)]


def reopened(user, tmp_path):
    """The result's geometry, once the scene has been saved and opened again."""
    scenes.load(scenes.saveAndClear(tmp_path / "scene.mrb"))
    user.settle()
    assert "has changed" not in user.read("Message")
    return user.logic.result.job.video


def pose(frame):
    return scenes.rigid(3 * frame, (1, 2, 0.5 * frame), (1, 0.2, 0))


@pytest.fixture(params=["sequence", "linked"])
def eitherKind(request, monkeypatch):
    if request.param == "linked":
        monkeypatch.setattr(sequences, "MAX_ITEMS", 2)


def test_each_item_has_its_own_pixel_size(user, tmp_path):
    user.logic.open(
        scenes.addClip(PICTURES, ijkToRas=lambda f: np.diag([*[-0.1 if f < 3 else -0.15] * 2, 1, 1]))
    )
    info = reopened(user, tmp_path)
    assert (*info.spacing(2), *info.spacing(3)) == pytest.approx((0.1, 0.1, 0.15, 0.15))
    assert not info.is_sweep


def test_a_frame_that_only_shifts_within_its_plane_is_no_sweep(logic):
    clip = logic.open(scenes.addClip(PICTURES, ijkToRas=lambda f: scenes.rigid(f, (f, 0, 0)) @ scenes.DICOM))
    assert not clip.info.is_sweep


def test_frames_that_move_by_themselves_have_poses(user, tmp_path):
    user.logic.open(scenes.addClip(PICTURES, ijkToRas=lambda frame: pose(frame) @ scenes.DICOM))
    assert reopened(user, tmp_path).pose(4) == pytest.approx(RAS_TO_LPS @ pose(4) @ scenes.DICOM, abs=1e-4)


def test_a_chain_of_transforms_put_above_an_open_clip_gives_sizes_and_poses(user, tmp_path):
    clip = user.logic.open(scenes.addClip(PICTURES, ijkToRas=np.eye(4)))
    readings = {frame: scenes.addTransform(pose(frame)) for frame in (0, 1, 3, 4, 5)}
    readings[4].SetAttribute("OpenIGTLink.TransformStatus", "MISSING")
    probe, browser = scenes.addSequence(readings, "ProbeToReference", clip.browser)
    calibration = scenes.addTransform(scenes.DICOM)
    calibration.SetAndObserveTransformNodeID(browser.GetProxyNode(probe).GetID())
    clip.volume.SetAndObserveTransformNodeID(calibration.GetID())
    clip.seek(1)
    info = user.logic.result.job.video
    assert info.spacing_mm == pytest.approx((0.2, 0.2))
    assert [frame for frame in range(6) if info.pose(frame) is None] == [2, 4]
    assert info.pose(5) == pytest.approx(RAS_TO_LPS @ pose(5) @ scenes.DICOM, abs=1e-5)


@pytest.mark.parametrize(("name", "isSweep"), [("ImageToReference", True), ("StylusToReference", False)])
def test_a_transform_that_is_not_above_the_clip_counts_only_if_it_is_the_images(logic, name, isSweep):
    sequence = scenes.addClip(PICTURES, ijkToRas=np.eye(4))
    readings = {frame: scenes.addTransform(pose(frame) @ scenes.DICOM) for frame in range(6)}
    scenes.addSequence(readings, name, slicer.util.getNode("Clip browser"))
    assert logic.open(sequence).info.is_sweep == isSweep


def test_an_imported_range_keeps_its_numbers_and_times(user, tmp_path, eitherKind):
    path = save_movie(tmp_path / "clip.mp4", numbered(30), milliseconds=[40 * n + n * n for n in range(30)])
    user.logic.importVideo(path, slice(20, 30, 2))
    info = reopened(user, tmp_path)
    assert (info.source_frame(1), info.source_seconds(1)) == (22, pytest.approx(1.364))
    copy = user.logic.toSequences(range(1, 3))
    assert (copy.info.source_frame(1), copy.indexValues) == (24, ["1.3640", "1.5360"])


def test_an_imported_split_screen_keeps_each_panes_size(user, tmp_path, eitherKind):
    user.logic.importVideo(save_dicom(tmp_path / "a.dcm", cine(noise(), SequenceOfUltrasoundRegions=PANES)))
    info = reopened(user, tmp_path)
    assert [info.spacing(0, (x, 8, x + 9, 20)) for x in (8, 40)] == [(0.1, 0.1), (0.05, 0.05)]


def test_an_imported_plus_recording_keeps_its_poses(user, tmp_path, eitherKind):
    path = save_recording(tmp_path / "a.igs.mha", noise(), tracked)
    configuration = save_configuration(tmp_path / "setup.xml")
    user.press("Import video")
    user.find("Import path").setText(str(path))
    user.find("Import PLUS configuration").setText(str(configuration))
    user.press("Import go")
    with open_video(path, plus_config=configuration) as video:
        assert reopened(user, tmp_path).pose(3) == pytest.approx(video.info.pose(3))


@pytest.mark.parametrize(("step", "isSweep"), [(0.5, True), (1, False), (33.3, False)])
def test_a_3d_volume_is_a_sweep_unless_its_third_axis_looks_like_time(user, tmp_path, step, isSweep):
    ijkToRas = pose(2) @ np.diag([0.2, 0.3, step, 1])
    volume = slicer.mrmlScene.AddNode(scenes.volumeOf(noise(6), ijkToRas))
    volume.SetName("Stack")
    user.choose("Clip", "Stack (3D volume)")
    user.press("Use as a clip")
    info = reopened(user, tmp_path)
    assert info.is_sweep == isSweep
    if isSweep:
        assert user.logic.clip.stack == (slicer.util.getNode("Stack"), (0, 1, 2))
        assert info.pose(4) @ (7, 8, 0, 1) == pytest.approx(RAS_TO_LPS @ ijkToRas @ (7, 8, 4, 1), abs=1e-5)


def test_slices_of_1_mm_are_millimetres_once_the_user_says_so(logic):
    volume = slicer.mrmlScene.AddNode(scenes.volumeOf(noise(6), np.eye(4)))
    info = logic.importVolume(volume, 2, isSweep=True).info
    assert (info.spacing_mm, info.slice_spacing_mm) == ((1, 1), 1)


def test_a_range_that_version_1_imported_knows_its_numbers_and_times(user, tmp_path, eitherKind):
    node = user.logic.importVideo(save_movie(tmp_path / "clip.mp4", numbered(30)), slice(20, 30)).node
    node.RemoveAttribute("EMASAMSegment.Source")
    node.SetAttribute("EMASAMSegment.Numbering", "[20, 30, 1, 30, null]")
    if link := node.GetAttribute("EMASAMSegment.Link"):
        old = json.loads(link) | {"info": VideoInfo(10, 64, 48, 25).to_json()}
        node.SetAttribute("EMASAMSegment.Link", json.dumps(old))
    reopened(user, tmp_path)
    info = user.logic.clip.info
    assert (info.source_frame(5), info.source_seconds(5), info.is_calibrated) == (25, pytest.approx(1), False)
