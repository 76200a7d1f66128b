"""All the work on one clip: its tracking, and the other runs that it can be compared with."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import slicer
from slicer.util import VTKObservationMixin

from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.settings import Settings
from emasam.core.video import VideoInfo
from emasam.store.result import Result
from emasam.tracking.api import make_job
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.importing import clipNodeBehind, openClip
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.store import Store
from EMASAMSegmentLib.scene.views import Overlays, keepInPlane, showClip
from EMASAMSegmentLib.session.marks import newLesion
from EMASAMSegmentLib.session.tracking import Tracking

_MAIN = "lesions"


class Workspace(VTKObservationMixin):
    """There is one for each clip, however many logics use it. It lasts until one of its nodes goes."""

    _open: ClassVar[dict[Any, "Workspace"]] = {}

    def __init__(self, clip: Clip, settings: Settings, listener: Listener) -> None:
        super().__init__()
        self.clip, self._listener = clip, listener
        self.changed = Signal()
        self.closed = Signal()
        """With the reason, as a sentence."""
        self.overlays = Overlays(clip)
        self.others: list[Tracking] = []
        self._reference: Mapping[int, Mask] | None = None
        self.tracking = self._reopen(listener) or self._add(
            _MAIN, Result.create(make_job(clip, {1: newLesion(1)}, settings))
        )
        self.followSpacing()
        clip.stepped.connect(self._onStepped)
        scene = slicer.mrmlScene
        self.addObserver(scene, scene.NodeRemovedEvent, self._onNodeRemoved)
        self.addObserver(scene, scene.StartCloseEvent, self._onSceneClosing)
        self.addObserver(clip.node, "ModifiedEvent", self._onClipModified)
        self._open[clip.node] = self

    @classmethod
    def of(cls, source: Clip | Any, settings: Settings, listener: Listener) -> "Workspace":
        """`source` is a new clip, or a node. `settings` apply if the clip has no result yet."""
        if not isinstance(source, Clip):
            node = clipNodeBehind(source)
            if node in cls._open:
                return cls._open[node]
            source = openClip(node)
        try:
            return cls(source, settings, listener)
        except EmasamError:
            source.close()
            raise

    def addRun(self, title: str, result: Result) -> Tracking:
        """Keep `result` for comparison, hidden from the views."""
        taken = {_MAIN} | {other.store.title for other in self.others}
        titles = (title, *(f"{title} {number}" for number in range(2, len(taken) + 2)))
        other = self._add(next(title for title in titles if title not in taken), result)
        other.mirror.node.SetDisplayVisibility(False)
        self.others.append(other)
        self.changed.emit()
        return other

    def run(self, title: str) -> Tracking | None:
        return next((other for other in self.others if other.store.title == title), None)

    def keepCopy(self, title: str = "copy") -> Tracking:
        self.tracking.adoptEdits()
        return self.addRun(title, Result.from_bytes(self.tracking.result.to_bytes()))

    def adoptResult(self, result: Result) -> None:
        """Go on from `result`. Work that was there is kept as another run."""
        if not fits(result.job.video, self.clip.info):
            raise EmasamError(
                f"That result is for {_size(result.job.video)}, but the clip has {_size(self.clip.info)}."
            )
        if any(lesion.prompts for lesion in self.tracking.job.lesions.values()):
            self.keepCopy("earlier")
        spacing = result.job.video.spacing_mm or self.tracking.job.video.spacing_mm
        result.job = replace(result.job, video=replace(result.job.video, spacing_mm=spacing))
        self.tracking.replaceResult(result)

    def followSpacing(self) -> None:
        """A change to the frames' spacing takes the place of the result's, even one from the ruler."""
        spacing = self.clip.presentSpacing()
        if self.tracking.store.noteSpacing(spacing):
            self.tracking.change(video=replace(self.tracking.job.video, spacing_mm=spacing))
            self._listener.notice(f"The spacing of {self.clip.name} has changed, and the sizes with it.")

    def show(self) -> None:
        self.hideAll()
        self.tracking.mirror.node.SetDisplayVisibility(True)
        showClip(self.clip)

    @classmethod
    def hideAll(cls) -> None:
        """Outlines are drawn in every view, and would lie over whatever is shown next."""
        for workspace in cls._open.values():
            workspace.tracking.mirror.node.SetDisplayVisibility(False)
            workspace.showReference(None)
            workspace.overlays.hideHeatMap()

    def showReference(self, reference: Mapping[int, Mask] | None) -> None:
        """Draw its outline beside the lesion's, on whichever frame is on show."""
        self._reference = reference
        if reference is None:
            self.overlays.hideOutline()
        else:
            self.overlays.showOutline(reference.get(self.clip.frame, Mask()))

    def close(self, reason: str) -> None:
        self.removeObservers()
        del self._open[self.clip.node]
        self.closed.emit(reason)
        for tracking in (self.tracking, *self.others):
            tracking.close()
        self.showReference(None)
        self.overlays.hideHeatMap()
        self.clip.close()

    def _reopen(self, listener: Listener) -> Tracking | None:
        main = None
        for store in Store.allFor(self.clip.node):
            try:
                result = store.read()
                if not fits(result.job.video, self.clip.info):
                    raise EmasamError(f"{self.clip.name} has changed since {store.node.GetName()} was made.")
            except EmasamError as error:
                listener.notice(f"{error} Its segments stay in the scene, and a new result starts.")
                store.detach()
                continue
            if store.title == _MAIN and main is None:
                main = self._watch(Tracking(self.clip, store, result))
            elif store.output:  # or else the user has deleted that run
                self.others.append(self._watch(Tracking(self.clip, store, result)))
        return main

    def _add(self, title: str, result: Result) -> Tracking:
        store = Store.create(self.clip.node, title)
        try:
            tracking = Tracking(self.clip, store, result)
        except EmasamError:
            removeNodes([store.node])
            raise
        tracking.save()
        return self._watch(tracking)

    def _watch(self, tracking: Tracking) -> Tracking:
        tracking.changed.connect(self.changed.emit)
        return tracking

    def _onStepped(self) -> None:
        self.followSpacing()
        self.overlays.hideHeatMap()
        self.showReference(self._reference)
        keepInPlane(self.clip)
        self.changed.emit()

    def _onNodeRemoved(self, *_: object) -> None:
        for other in [other for other in self.others if _firstMissing(other.nodes)]:
            self.others.remove(other)
            other.close()
        if gone := _firstMissing([*self.clip.nodes, *self.tracking.nodes]):
            self.close(f"{gone.GetName()} was deleted.")

    def _onSceneClosing(self, *_: object) -> None:
        self.close("The scene was closed.")

    def _onClipModified(self, *_: object) -> None:
        if reason := self.clip.whyChanged():
            self.close(reason)


def fits(made: VideoInfo, clip: VideoInfo) -> bool:
    return _size(made) == _size(clip)


def _size(info: VideoInfo) -> str:
    return f"{info.frames} frames of {info.width}×{info.height}"


def _firstMissing(nodes: list[Any]) -> Any:
    return next((node for node in nodes if not slicer.mrmlScene.IsNodePresent(node)), None)
