"""What Slicer's sequences and their browsers make awkward."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import slicer

from emasam.core.errors import EmasamError
from EMASAMSegmentLib.scene.grid import Matrix

MAX_ITEMS = 1000
"""Slicer's time to save a sequence grows with the square of its length. Longer clips are served on demand."""


def nodesOfClass(className: str) -> list[Any]:
    return list(slicer.util.getNodesByClass(className))


def addNode(className: str, name: str) -> Any:
    return slicer.mrmlScene.AddNewNodeByClass(className, slicer.mrmlScene.GenerateUniqueName(name))


def removeNodes(nodes: Iterable[Any]) -> None:
    """With their display and storage nodes, which would otherwise stay behind."""
    for node in nodes:
        if node is not None and slicer.mrmlScene.IsNodePresent(node):
            helpers = [node.GetNodeReference(role) for role in ("display", "storage")]
            # In this order: the application still points to a display node until its node has gone.
            slicer.mrmlScene.RemoveNode(node)
            removeNodes(helpers)


def indexValues(sequence: Any) -> list[str]:
    return [sequence.GetNthIndexValue(item) for item in range(sequence.GetNumberOfDataNodes())]


def newSequenceLike(model: Any, name: str) -> Any:
    # Slicer saves it in a folder of this name, which it then reads as a pattern: with these it saves nothing.
    sequence = addNode("vtkMRMLSequenceNode", name.translate(str.maketrans("[]*?", "()__")))
    sequence.SetIndexName(model.GetIndexName())
    sequence.SetIndexUnit(model.GetIndexUnit())
    sequence.SetIndexType(model.GetIndexType())
    sequence.SetNumericIndexValueTolerance(model.GetNumericIndexValueTolerance())
    return sequence


def browsersOf(sequence: Any) -> list[Any]:
    browsers = nodesOfClass("vtkMRMLSequenceBrowserNode")
    return [browser for browser in browsers if browser.IsSynchronizedSequenceNode(sequence, True)]


def proxyOf(sequence: Any) -> Any:
    """The node that shows `sequence` in the scene, or None."""
    return next(filter(None, (browser.GetProxyNode(sequence) for browser in browsersOf(sequence))), None)


def sequenceBehind(proxy: Any) -> Any:
    """The sequence that `proxy` shows, or None if it is an ordinary node."""
    browser = slicer.modules.sequences.logic().GetFirstBrowserNodeForProxyNode(proxy)
    return browser.GetSequenceNode(proxy) if browser else None


def showInBrowser(sequence: Any, browser: Any) -> Any:
    """Let `browser` step through `sequence`, and return the proxy node."""
    if not browser.IsSynchronizedSequenceNode(sequence, True):
        browser.AddSynchronizedSequenceNodeID(sequence.GetID())
    browser.SetPlayback(sequence, True)
    slicer.modules.sequences.logic().UpdateProxyNodesFromSequences(browser)
    return browser.GetProxyNode(sequence)


def toWorld(node: Any, indexValue: str | None) -> Matrix:
    """The transforms above `node` as they are at `indexValue`, without stepping a browser there."""
    matrix = np.eye(4)
    while node is not None and (node := node.GetParentTransformNode()) is not None:
        poses = sequenceBehind(node) if indexValue is not None else None
        pose = (poses.GetDataNodeAtValue(indexValue, False) if poses else None) or node
        if not pose.IsLinear():
            raise EmasamError(f"{node.GetName()} is not a linear transform. Harden it first.")
        matrix = slicer.util.arrayFromTransformMatrix(pose) @ matrix
    return matrix
