"""Lending a lesion to Slicer's Segment Editor, and putting its settings back afterwards."""

from typing import Any

import slicer

from EMASAMSegmentLib.scene import views
from EMASAMSegmentLib.scene.clips import Clip

_borrowed: list[tuple[Any, int, int]] = []
"""The editor's node, its own overwrite mode, and our observer's tag."""


def prepare(segmentation: Any, segmentId: str, clip: Clip) -> None:
    """Set Segment Editor up for one segment, until it turns to another segmentation, or `restore`."""
    restore()
    views.bringIntoView(clip)
    scene = slicer.mrmlScene
    if (editor := scene.GetSingletonNode("SegmentEditor", "vtkMRMLSegmentEditorNode")) is None:
        editor = slicer.vtkMRMLSegmentEditorNode()
        editor.SetSingletonTag("SegmentEditor")
        editor = scene.AddNode(editor)
    editor.SetAndObserveSegmentationNode(segmentation)
    editor.SetAndObserveSourceVolumeNode(clip.volume)
    editor.SetSelectedSegmentID(segmentId)
    mode, lentId = editor.GetOverwriteMode(), segmentation.GetID()
    editor.SetOverwriteMode(editor.OverwriteNone)  # lesions may overlap

    def onModified(*event: object) -> None:
        if (node := editor.GetSegmentationNode()) is None or node.GetID() != lentId:
            restore()

    _borrowed.append((editor, mode, editor.AddObserver("ModifiedEvent", onModified)))


def restore() -> None:
    if _borrowed:
        editor, mode, tag = _borrowed.pop()
        editor.RemoveObserver(tag)
        if editor.GetOverwriteMode() == editor.OverwriteNone:  # or else the user has chosen since
            editor.SetOverwriteMode(mode)
