"""All the work on one clip: its tracking, and the other runs that it can be compared with."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import slicer
from slicer.util import VTKObservationMixin

from emasam.core.errors import EmasamError
from emasam.core.listener import Listener
from emasam.core.masks import Mask
from emasam.core.prompts import new_lesion
from emasam.core.settings import Settings
from emasam.core.video import VideoInfo
from emasam.running.api import make_job
from emasam.store.result import Result
from EMASAMSegmentLib.scene.clip_geometry import followed
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.importing import clipNodeBehind, clipNodes, openClip
from EMASAMSegmentLib.scene.result_node import ResultNode
from EMASAMSegmentLib.scene.sequences import removeNodes
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.scene.views import keepInPlane, showClip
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
        self.others: list[Tracking] = []
        self.reference: Mapping[int, Mask] | None = None
        """Drawn beside the lesion's outline."""
        self.tracking = self._reopen(listener) or self._add(
            _MAIN, Result.create(make_job(clip, {1: new_lesion(1)}, settings))
        )
        self._followClip()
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

    @classmethod
    def resultsInScene(cls) -> list[tuple[Any, Callable[[], Result]]]:
        """The node of each clip that has been worked on, and a way to read its result without opening it."""

        def reader(node: Any, store: ResultNode) -> Callable[[], Result]:
            return lambda: cls._open[node].tracking.result if node in cls._open else store.read()

        stores = ((node, store) for node in clipNodes() for store in ResultNode.allFor(node))
        return [(node, reader(node, store)) for node, store in stores if store.title == _MAIN]

    def addRun(self, title: str, result: Result) -> Tracking:
        """Keep `result` for comparison, hidden from the views."""
        taken = {_MAIN} | {other.store.title for other in self.others}
        titles = (title, *(f"{title} {number}" for number in range(2, len(taken) + 2)))
        other = self._add(next(title for title in titles if title not in taken), result)
        other.segments.node.SetDisplayVisibility(False)
        self.others.append(other)
        self.changed.emit()
        return other

    def run(self, title: str) -> Tracking | None:
        return next((other for other in self.others if other.store.title == title), None)

    def keepCopy(self, title: str = "copy") -> Tracking:
        return self.addRun(title, Result.from_bytes(self.tracking.edit().result.to_bytes()))

    def adoptResult(self, result: Result) -> None:
        """Go on from `result`. Work that was there is kept as another run."""
        if not fits(result.job.video, self.clip.info):
            sentence = _("That result is for {made}, but the clip has {own}.")
            raise EmasamError(sentence.format(made=_size(result.job.video), own=_size(self.clip.info)))
        if any(lesion.prompts for lesion in self.tracking.job.lesions.values()):
            self.keepCopy("earlier")
        video = followed(result.job.video, self.tracking.job.video, not result.job.video.is_calibrated)
        result.job = replace(result.job, video=video, lesions=result.job.lesions or {1: new_lesion(1)})
        self.tracking.replaceResult(result)

    def followSpacing(self) -> None:
        """A change to the frames' spacing takes the place of the result's, even one from the ruler."""
        if self.clip.updateInfo():
            self._followClip()

    def _followClip(self) -> None:
        own, hasNewSizes = self.tracking.job.video, self.tracking.store.noteSpacing(self.clip.info)
        if (video := followed(own, self.clip.info, hasNewSizes)) != own:
            self.tracking.change(video=video)
        if hasNewSizes:
            sentence = _("The spacing of {clip} has changed, and the sizes with it.")
            self._listener.notice(sentence.format(clip=self.clip.name))

    def show(self) -> None:
        self.hideAll()
        self.tracking.segments.node.SetDisplayVisibility(True)
        showClip(self.clip)

    @classmethod
    def hideAll(cls) -> None:
        """Outlines are drawn in every view, and would lie over whatever is shown next."""
        for workspace in cls._open.values():
            workspace.tracking.segments.node.SetDisplayVisibility(False)
            workspace.showReference(None)

    def showReference(self, reference: Mapping[int, Mask] | None) -> None:
        """Draw its outline beside the lesion's, on whichever frame is on show."""
        if reference is not self.reference:
            self.reference = reference
            self.changed.emit()

    def close(self, reason: str) -> None:
        self.removeObservers()
        del self._open[self.clip.node]
        self.closed.emit(reason)
        for tracking in (self.tracking, *self.others):
            tracking.close()
        self.clip.close()

    def _reopen(self, listener: Listener) -> Tracking | None:
        main = None
        for store in ResultNode.allFor(self.clip.node):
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
        store = ResultNode.create(self.clip.node, title)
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
        keepInPlane(self.clip)
        self.changed.emit()

    def _onNodeRemoved(self, *event: object) -> None:
        for other in [other for other in self.others if _firstMissing(other.nodes)]:
            self.others.remove(other)
            other.close()
        if gone := _firstMissing([*self.clip.nodes, *self.tracking.nodes]):
            self.close(_("{name} was deleted.").format(name=gone.GetName()))

    def _onSceneClosing(self, *event: object) -> None:
        self.close(_("The scene was closed."))

    def _onClipModified(self, *event: object) -> None:
        if reason := self.clip.whyChanged():
            self.close(reason)


def fits(made: VideoInfo, clip: VideoInfo) -> bool:
    return made.shape == clip.shape


def _size(info: VideoInfo) -> str:
    return f"{info.frames} frames of {info.width}×{info.height}"


def _firstMissing(nodes: list[Any]) -> Any:
    return next((node for node in nodes if not slicer.mrmlScene.IsNodePresent(node)), None)
