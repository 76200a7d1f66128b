"""A plug-in for the Data module: a clip's context menu opens it here."""

from typing import Any

import qt
import slicer

from EMASAMSegmentLib.panel.opening import moduleWidget
from EMASAMSegmentLib.scene import importing
from EMASAMSegmentLib.scene.translation import _


class DataMenu:
    def __init__(self, scriptedPlugin: Any) -> None:
        scriptedPlugin.name = "EMASAMSegment"
        slicer.qSlicerSubjectHierarchyPluginHandler.instance().registerPlugin(scriptedPlugin)
        self._plugin = scriptedPlugin
        self._nodeId: str | None = None
        self._action = qt.QAction(_("Track lesions in EMASAMSegment"), scriptedPlugin)
        self._action.triggered.connect(lambda *values: self._open())

    def itemContextMenuActions(self) -> list[Any]:
        return [self._action]

    def showContextMenuActionsForItem(self, itemID: int) -> None:
        node = slicer.mrmlScene.GetSubjectHierarchyNode().GetItemDataNode(itemID) if itemID else None
        clip = importing.clipNodeBehind(node) if node else None
        self._nodeId = clip.GetID() if clip and clip in importing.clipNodes() else None
        self._action.setVisible(self._nodeId is not None)

    def _open(self) -> None:
        widget, node = moduleWidget(), slicer.mrmlScene.GetNodeByID(self._nodeId)
        widget.panel.feedback.attempt(lambda: widget.logic.open(node))
