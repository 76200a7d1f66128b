"""However a clip lies in the scene, masks land on the lesion."""

import numpy as np
import pytest
import slicer
from PIL import Image

from emasam.core.errors import EmasamError
from emasam.core.masks import dice
from support.clip_files import numbered, save_movie
from support.clips import rectangle
from support.data import DATA, needs_data
from support.slicer_app import scenes

TRANSPOSED = np.array([[0, -0.2, 0, 0], [-0.2, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1]])
COPIES = {
    "RGB": lambda grey: np.stack([grey] * 3, axis=-1),
    "RGBA": lambda grey: np.stack([grey] * 3 + [np.full_like(grey, 255)], axis=-1),
    "16-bit": lambda grey: grey.astype(np.uint16) << 8,
    "swapped": np.transpose,
}


def trackTwoFrames(logic, video):
    logic.marks.setBox(0, video.prompt.box)
    logic.track(range(2))
    return scenes.shownMask(logic, 1).to_array(*slicer.util.arrayFromVolume(logic.clip.volume).shape[1:3])


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_in_another_pixel_format_gives_the_same_mask(logic, video, sequence, kind):
    expected = trackTwoFrames(logic, video)
    pictures = map(COPIES[kind], scenes.picturesOf(video))
    logic.open(scenes.addClip(pictures, kind, TRANSPOSED if kind == "swapped" else scenes.DICOM))
    assert expected.any()
    assert np.array_equal(trackTwoFrames(logic, video), expected.T if kind == "swapped" else expected)


def test_a_compressed_streaming_clip_is_read(logic, video):
    items = {}
    for frame in range(3):
        items[frame] = slicer.vtkMRMLStreamingVolumeNode()
        items[frame].SetAndObserveImageData(
            scenes.volumeOf(COPIES["RGB"](video.read(frame))[None]).GetImageData()
        )
    clip = logic.open(scenes.addSequence(items, "Stream")[0])
    assert np.array_equal(clip.read(2), video.read(2))


@pytest.mark.parametrize("way", ["parent", "each frame", "parent on each frame"])
def test_marks_and_masks_follow_a_pose(user, video, way):
    def pose(frame):
        return scenes.rigid(
            30 + 5 * frame * (way != "parent"), (40, 3 * frame * (way != "parent"), 9), (1, 0.3, 0.5)
        )

    pictures = scenes.picturesOf(video)[:4]
    clip = user.logic.open(
        scenes.addClip(
            pictures, ijkToRas=lambda f: pose(f) @ scenes.DICOM if way == "each frame" else scenes.DICOM
        )
    )
    if way == "parent":
        clip.volume.SetAndObserveTransformNodeID(scenes.addTransform(pose(0)).GetID())
    elif way == "parent on each frame":
        poses, browser = scenes.addSequence(
            {f: scenes.addTransform(pose(f)) for f in range(4)}, "Poses", clip.browser
        )
        clip.volume.SetAndObserveTransformNodeID(browser.GetProxyNode(poses).GetID())
    user.set("Frame", 1)
    user.press("Include")
    user.click(scenes.centre(video.truth(1)))
    user.press("Include")
    user.finish()
    assert np.allclose(user.logic.marks.lesion.origin.include, [scenes.centre(video.truth(1))], atol=1)

    user.logic.track()
    assert dice(scenes.shownMask(user.logic, 3), video.truth(3)) > 0.7
    red, green, _ = user.colorAt(scenes.centre(video.truth(3)))
    assert green > red + 15


def test_a_box_on_a_tilted_frame_is_read_in_its_pixels(user, video):
    user.logic.open(
        scenes.addClip(
            scenes.picturesOf(video), ijkToRas=scenes.rigid(25, (5, 6, 7), (1, 2, 3)) @ scenes.DICOM
        )
    )
    user.drawBox(video.prompt.box)
    assert np.allclose(user.logic.marks.lesion.origin.box, video.prompt.box, atol=1)


@pytest.mark.parametrize(("axis", "order"), [("k", (0, 1, 2)), ("j", (1, 0, 2)), ("i", (1, 2, 0))])
def test_a_3d_volume_becomes_a_clip_along_the_chosen_axis(user, video, axis, order):
    volume = scenes.volumeOf(np.transpose(scenes.picturesOf(video), order))
    volume.SetName("Stack")
    slicer.mrmlScene.AddNode(volume)
    user.choose("Clip", "Stack (3D volume)")
    user.choose("Time axis", axis)
    user.press("Use as a clip")
    assert np.array_equal(user.logic.clip.read(7), video.read(7))
    assert user.find("Clip").property("currentText") == "Stack frames"


def test_a_sequence_without_a_browser_gets_one(logic, video):
    sequence = scenes.addClip(scenes.picturesOf(video))
    slicer.mrmlScene.RemoveNode(slicer.util.getNode("Clip browser"))
    logic.open(sequence).seek(3)
    assert np.array_equal(slicer.util.arrayFromVolume(logic.clip.volume)[0], video.read(3))


def test_what_is_no_clip_is_not_offered_and_is_refused(user):
    stacks, _ = scenes.addSequence({0: scenes.volumeOf(np.zeros((4, 16, 16), np.uint8))}, "Stacks")
    assert "Stacks" not in user.choices("Clip")
    with pytest.raises(EmasamError, match="Stacks is not a sequence of 2D images"):
        user.logic.open(stacks)


def test_frames_of_mixed_sizes_are_refused(logic, video):
    with pytest.raises(EmasamError, match="mixed sizes"):
        logic.open(scenes.addClip([video.read(0), video.read(1)[:100]]))


def test_a_clip_that_loses_a_frame_keeps_its_old_segments_and_starts_afresh(user, drawn, sequence):
    old = drawn.tracking.segments.output
    sequence.RemoveDataNodeAtValue(scenes.seconds(2))
    assert drawn.workspace is None
    user.choose("Clip", "Clip")
    assert "has changed" in user.read("Message")
    assert (len(drawn.clip), drawn.marks.lesion.prompts, old.GetNumberOfDataNodes()) == (9, (), 10)


def test_import_takes_a_range_and_a_step_and_mixed_grey_and_colour(user, video, tmp_path):
    for frame, picture in enumerate(scenes.picturesOf(video)):
        tinted = COPIES["RGB"](picture) // np.uint8([1, 2, 2])
        Image.fromarray(tinted if frame == 5 else picture).save(tmp_path / f"frame_{frame}.png")
    user.press("Import video")
    user.find("Import path").setText(f'"{tmp_path}"')
    for name, value in (("first", 1), ("last", 7), ("step", 2)):
        user.set(f"Import {name}", value)
    user.press("Import go")
    clip = user.logic.clip
    assert clip.indexValues == ["1", "3", "5", "7"]
    assert np.array_equal(clip.read(3), video.read(7))
    assert clip.read(2).ndim == 3
    assert "not calibrated" in user.read("Clip facts")


def test_an_imported_clip_that_starts_black_is_shown_in_its_own_greys(user, tmp_path):
    for frame, level in enumerate((0, 100)):
        Image.new("L", (64, 48), level).save(tmp_path / f"{frame}.png")
    user.logic.importVideo(tmp_path).seek(1)
    assert user.colorAt((30, 20)) == pytest.approx([100] * 3, abs=2)


def test_an_imported_clip_is_named_after_its_whole_file_name(logic, tmp_path):
    movie = save_movie(tmp_path / "2026.01.15 left.mp4", numbered(3))
    assert logic.importVideo(movie).name == "2026.01.15 left"


def test_a_bad_file_gives_a_message_and_leaves_no_node(user, tmp_path):
    (tmp_path / "empty.mp4").touch()
    nodes = slicer.mrmlScene.GetNumberOfNodes()
    user.press("Import video")
    user.find("Import path").setText(str(tmp_path / "empty.mp4"))
    user.press("Import go")
    assert user.read("Message").endswith("empty.mp4: the file is empty.")
    assert slicer.mrmlScene.GetNumberOfNodes() == nodes


@needs_data
def test_an_imported_dicom_keeps_its_calibration_and_timing_and_exports_a_dicom_seg(logic, tmp_path):
    import pydicom

    source = DATA / "formats" / "color3d_jpeg_baseline.dcm"
    info = logic.importVideo(source).info
    assert info.spacing_mm == pytest.approx((0.5105, 0.5105), abs=1e-4)
    assert info.fps == pytest.approx(30, abs=0.1)
    logic.marks.setMask(5, rectangle(300, 200, 340, 230))
    logic.export(tmp_path, ["dicom-seg"])
    written, original = pydicom.dcmread(tmp_path / "segmentation.dcm"), pydicom.dcmread(source)
    assert written.StudyInstanceUID == original.StudyInstanceUID
    assert np.count_nonzero(written.pixel_array) == 40 * 30
