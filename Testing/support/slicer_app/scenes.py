"""Clips and segments made and read with Slicer's own calls, independently of the module's."""

import numpy as np
import slicer
import vtk

from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.editing.editor import ResultChange

DICOM = np.diag([-0.2, -0.2, 1.0, 1.0])


def volumeOf(array, ijkToRas=DICOM, className=None):
    """`array` is indexed by k, j, i and perhaps the channel."""
    default = "vtkMRMLVectorVolumeNode" if array.ndim == 4 else "vtkMRMLScalarVolumeNode"
    volume = getattr(slicer, className or default)()
    volume.SetIJKToRASMatrix(slicer.util.vtkMatrixFromArray(np.asarray(ijkToRas, float)))
    slicer.util.updateVolumeFromArray(volume, np.ascontiguousarray(array))
    return volume


def seconds(frame):
    """With a gap, and more digits than a float would print."""
    return f"{7 + frame * 0.1 + (frame > 3):.5f}"


def addSequence(items, name, browser=None):
    """`items` are nodes by frame. Returns the sequence and its browser."""
    sequence = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceNode", name)
    for frame, node in items.items():
        sequence.SetDataNodeAtValue(node, seconds(frame))
    browser = browser or slicer.mrmlScene.AddNewNodeByClass("vtkMRMLSequenceBrowserNode", f"{name} browser")
    browser.AddSynchronizedSequenceNode(sequence)
    browser.SetSelectedItemNumber(0)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return sequence, browser


def addClip(pictures, name="Clip", ijkToRas=DICOM):
    poses = ijkToRas if callable(ijkToRas) else lambda _: ijkToRas
    return addSequence({f: volumeOf(picture[None], poses(f)) for f, picture in enumerate(pictures)}, name)[0]


def picturesOf(video):
    return [video.read(frame) for frame in range(len(video))]


def labelmapOf(array, ijkToRas=DICOM):
    image = slicer.vtkOrientedImageData()
    image.ShallowCopy(volumeOf(array[None].astype(np.uint8)).GetImageData())
    image.SetImageToWorldMatrix(slicer.util.vtkMatrixFromArray(np.asarray(ijkToRas, float)))
    return image


def segmentationOf(arrays, ijkToRas=DICOM):
    """`arrays` are by segment name."""
    node = slicer.vtkMRMLSegmentationNode()
    for name, array in arrays.items():
        segment = slicer.vtkSegment()
        segment.SetName(name)
        segment.AddRepresentation("Binary labelmap", labelmapOf(array, ijkToRas))
        node.GetSegmentation().AddSegment(segment)
    return node


def addTransform(matrix):
    node = slicer.mrmlScene.AddNewNodeByClass("vtkMRMLLinearTransformNode")
    node.SetMatrixTransformToParent(slicer.util.vtkMatrixFromArray(matrix))
    return node


def rigid(degrees, shift, axis=(0, 0, 1)):
    transform = vtk.vtkTransform()
    transform.Translate(*shift)
    transform.RotateWXYZ(degrees, *axis)
    return slicer.util.arrayFromVTKMatrix(transform.GetMatrix())


def shownMask(logic, frame, label=1):
    """Step to `frame`, and read the segment on show in the geometry of the volume on show."""
    logic.clip.seek(frame)
    node, volume = logic.tracking.segments.node, logic.clip.volume
    found = slicer.util.arrayFromSegmentBinaryLabelmap(node, f"EMASAMSegment_{label}", volume)
    return Mask.from_array(found[0])


def paintSegment(node, mask, ijkToRas=DICOM, label=1, replace=True):
    """By the call that Segment Editor's effects make."""
    segmentations = slicer.vtkSlicerSegmentationsModuleLogic
    stroke = labelmapOf(mask.to_array(mask.box[3] + 1, mask.box[2] + 1), ijkToRas)
    mode = segmentations.MODE_REPLACE if replace else segmentations.MODE_MERGE_MAX
    assert segmentations.SetBinaryLabelmapToSegment(stroke, node, f"EMASAMSegment_{label}", mode)


def paint(logic, mask, **options):
    """On the frame on show."""
    ijkToRas = vtk.vtkMatrix4x4()
    logic.clip.volume.GetIJKToRASMatrix(ijkToRas)
    paintSegment(logic.tracking.segments.node, mask, slicer.util.arrayFromVTKMatrix(ijkToRas), **options)


def addOutlines(logic, *outlines):
    """As if the model had made them."""
    logic.tracking._onChange(ResultChange(frozenset(logic.result.add(Answer(outlines)))))


def centre(mask):
    x0, y0, x1, y1 = mask.box
    return (x0 + x1) // 2, (y0 + y1) // 2


def column(table, title):
    return slicer.util.arrayFromTableColumn(table, title).tolist()


def saveAndClear(path):
    assert slicer.mrmlScene.WriteToMRB(str(path))
    slicer.mrmlScene.Clear()
    return path


def load(path):
    assert slicer.mrmlScene.ReadFromMRB(str(path))
