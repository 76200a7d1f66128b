"""Keeps the tables and surfaces in the scene from showing sizes that no longer hold."""

from typing import Any

from emasam.core.listener import Listener
from EMASAMSegmentLib.scene import charts, layouts
from EMASAMSegmentLib.scene.sequences import MAX_ITEMS
from EMASAMSegmentLib.session import follow_up, measuring, volumes
from EMASAMSegmentLib.session.tracking import Tracking


class MeasuredNodes:
    """Tables are renewed where that is quick or the scale has changed. All else is marked by its name."""

    def __init__(self, tracking: Tracking, followUpOwner: Any, listener: Listener) -> None:
        self._tracking, self._owner, self._listener = tracking, followUpOwner, listener
        self._revision, self._info, self._visit = tracking.revision, tracking.job.video, self._presentVisit()

    @property
    def areBehind(self) -> bool:
        isChanged = (self._revision, self._visit) != (self._tracking.revision, self._presentVisit())
        return isChanged and not self._tracking.isRunning

    def catchUp(self) -> None:
        tracking, isRescaled = self._tracking, self._info != self._tracking.job.video
        self._revision, self._info, self._visit = tracking.revision, tracking.job.video, self._presentVisit()
        volumes.markSurfaces(tracking)
        # Marked first, in case renewing is cancelled or fails.
        charts.markOutOfDate(measuring.tables(tracking) + follow_up.tables(self._owner))
        isShort = len(tracking.clip) <= MAX_ITEMS
        if isRescaled or isShort:
            measuring.renewTables(tracking, self._listener)
        if isRescaled or (isShort and layouts.isOwn()):  # it measures every clip in the scene
            follow_up.renewTables(self._owner)

    def _presentVisit(self) -> object:
        node = self._tracking.clip.node
        return follow_up.visitOf(node), volumes.otherPlane(node)
