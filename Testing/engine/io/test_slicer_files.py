"""Files exchanged with Slicer's own readers and writers."""

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.core.masks import Mask
from emasam.core.video import ArrayVideo
from emasam.exporting.exports import export
from emasam.io.readers.opening import open_video
from emasam.io.references.opening import open_reference
from support import slicer_app
from support.clip_files import HEIGHT, WIDTH, noise, read_all, result_of
from support.clips import rectangle

MASKS = {
    1: {0: rectangle(20, 12, 25, 16), 1: Mask(), 2: rectangle(63, 47, 64, 48)},
    7: {0: rectangle(10, 8, 40, 28), 1: Mask(), 2: Mask()},
}
NAMES = {1: "<b>Knötchen\\n", 7: "vein"}


@pytest.fixture
def slicer():
    slicer_app.start()
    import slicer

    yield slicer
    slicer.mrmlScene.Clear(0)


def volume_of(slicer, frames):
    """As Slicer loads an ultrasound cine."""
    return slicer.util.addVolumeFromArray(frames, np.diag([-0.2, -0.3, 1, 1]))


def save(slicer, node, storage_class, path):
    storage = slicer.mrmlScene.AddNewNodeByClass(storage_class)
    storage.SetFileName(str(path))
    assert storage.WriteData(node)
    return path


@pytest.mark.parametrize(("labels", "fps", "index"), [((1, 7), 20, [0, 0.05, 0.1]), ((1,), None, [0, 1, 2])])
def test_slicer_opens_the_segmentation_sequence_in_the_videos_geometry(slicer, tmp_path, labels, fps, index):
    video = ArrayVideo(noise(4), fps, (0.2, 0.3))
    paths = export(
        result_of(video, {label: MASKS[label] for label in labels}, NAMES), video, tmp_path, ["slicer"]
    )
    sequence = slicer.modules.sequences.logic().AddSequence(str(paths[1]))
    assert [
        float(sequence.GetNthIndexValue(item)) for item in range(sequence.GetNumberOfDataNodes())
    ] == index
    volume, shown = volume_of(slicer, noise(1)), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    for frame in range(3):
        shown.CopyContent(sequence.GetNthDataNode(frame))
        for label in labels:
            assert shown.GetSegmentation().GetSegment(f"Lesion_{label}").GetName() == NAMES[label]
            pixels = slicer.util.arrayFromSegmentBinaryLabelmap(shown, f"Lesion_{label}", volume)
            assert pixels.shape == (1, HEIGHT, WIDTH)
            assert Mask.from_array(pixels[0]) == MASKS[label][frame]


@pytest.mark.parametrize("channels", [(), (3,)])
def test_a_sequence_saved_by_slicer_is_read_and_gives_a_label_sequence(slicer, tmp_path, channels):
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode")
    kind = "vtkMRMLVectorVolumeNode" if channels else "vtkMRMLScalarVolumeNode"
    for index, frame in enumerate(noise(3, channels)):
        volume = slicer.util.addVolumeFromArray(frame[None], np.diag([-0.2, -0.3, 1, 1]), nodeClassName=kind)
        sequence.SetDataNodeAtValue(volume, str(index / 4))
    video = open_video(save(slicer, sequence, "vtkMRMLVolumeSequenceStorageNode", tmp_path / "a.seq.nrrd"))
    paths = export(result_of(video, {1: MASKS[1]}), video, tmp_path, ["nrrd"])
    assert (video.info.fps, video.info.spacing_mm) == (4, (0.2, 0.3))
    assert np.array_equal(read_all(video), noise(3, channels))

    labels = slicer.modules.sequences.logic().AddSequence(str(paths[1]))
    last = labels.GetDataNodeAtValue("0.5")
    assert last.GetSpacing() == pytest.approx(volume.GetSpacing())
    assert Mask.from_array(slicer.util.arrayFromVolume(last)[0]) == MASKS[1][2]


@pytest.mark.parametrize("cropped", [False, True])
def test_overlapping_segments_saved_by_slicer_are_references(slicer, tmp_path, cropped):
    volume, node = volume_of(slicer, noise(4)), slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationNode")
    node.SetReferenceImageGeometryParameterFromVolumeNode(volume)
    for label, name in NAMES.items():
        pixels = np.zeros((4, HEIGHT, WIDTH), np.uint8)
        pixels[2] = MASKS[label][0].to_array(HEIGHT, WIDTH)
        segment = node.GetSegmentation().AddEmptySegment("", name)
        slicer.util.updateSegmentBinaryLabelmapFromArray(pixels, node, segment, volume)
    storage = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSegmentationStorageNode")
    storage.SetCropToMinimumExtent(cropped)
    storage.SetFileName(str(path := tmp_path / "a.seg.nrrd"))
    assert storage.WriteData(node)

    info = ArrayVideo(noise(4)).info
    assert list(open_reference(path, info, "vein").values()) == [Mask(), Mask(), MASKS[7][0], Mask()]
    assert open_reference(path, info, NAMES[1])[2] == open_reference(path, info, 1)[2] == MASKS[1][0]
    with pytest.raises(EmasamError, match=r"choose one of its segments .* 2 \(vein\)"):
        open_reference(path, info)
