"""Which clip or stream is open, and going from one to another."""

from pathlib import Path
from typing import Any

from slicer.ScriptedLoadableModule import ScriptedLoadableModuleLogic

from emasam.core.errors import EmasamError
from emasam.core.settings import Settings
from emasam.live.session import MAX_AGE
from emasam.store.result import Result
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.scene.views import Shown
from EMASAMSegmentLib.session.lesion_list import LesionList
from EMASAMSegmentLib.session.live import LiveRun
from EMASAMSegmentLib.session.marks import Marks
from EMASAMSegmentLib.session.prompting import Prompting
from EMASAMSegmentLib.session.reporter import Reporter
from EMASAMSegmentLib.session.review import Review
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.session.workspace import Workspace
from EMASAMSegmentLib.setup import preferences
from EMASAMSegmentLib.worker_client.process import ChildProcess, Process

_CLIP = "Clip"


class OpenPicture(ScriptedLoadableModuleLogic):
    """One clip, one stream or neither. A method called `why…` says why something cannot be done now."""

    def __init__(self, process: Process | None = None) -> None:
        """`process` is where the model runs: by default, a child process as the user has set it up."""
        super().__init__()
        self.changed = Signal()
        self.switched = Signal()
        """Another clip is open, or a stream is followed, or neither."""
        self.reporter = Reporter()
        self.runner = Runner(self.reporter, process or ChildProcess())
        self.runner.changed.connect(self.changed.emit)
        self.workspace: Workspace | None = None
        self._review: Review | None = None
        self._settings = Settings(model=preferences.weightsFile())

    def open(self, source: Clip | Any) -> Clip:
        """Work on a sequence, or the one behind a proxy volume or browser. Earlier work comes back."""
        return self._switchTo(Workspace.of(source, self.settings, self.reporter))

    def reopen(self) -> None:
        """Go back to the clip that was open when the scene was saved."""
        if not (self.workspace or self.live) and (node := self.getParameterNode().GetNodeReference(_CLIP)):
            self._switchTo(Workspace.of(node, self.settings, self.reporter), keepsViews=True)

    def close(self) -> None:
        """The results stay in the scene."""
        if workspace := self.workspace:
            self.review.close()
            self.runner.release()
            self._settings, self.workspace, self._review = self.settings, None, None
            workspace.changed.disconnect(self.changed.emit)
            workspace.closed.disconnect(self._onClosed)
            self.switched.emit()

    @property
    def clip(self) -> Clip:
        return self._open.clip

    @property
    def tracking(self) -> Tracking:
        return self._open.tracking

    @property
    def marks(self) -> Marks:
        return self.tracking.marks

    @property
    def result(self) -> Result:
        """To read. Change it through `marks`."""
        return self.tracking.result

    @property
    def lesionList(self) -> LesionList | None:
        """The stream's or the clip's."""
        return self.live or (self.marks if self.workspace else None)

    @property
    def review(self) -> Review:
        if self._review is None:
            raise EmasamError(self.whyNoClip())
        return self._review

    @property
    def prompting(self) -> Prompting:
        """The stream's or the clip's."""
        return self.live or self.review.prompting

    @property
    def picture(self) -> Shown | None:
        """The stream or the clip."""
        return self.live.stream if self.live else self.clip if self.workspace else None

    @property
    def isUnmarked(self) -> bool:
        listed = self.lesionList
        return listed is not None and not any(lesion.prompts for lesion in listed.lesions.values())

    @property
    def settings(self) -> Settings:
        """The open clip's, or those that the next one starts with."""
        return self.tracking.job.settings if self.workspace else self._settings

    @property
    def live(self) -> LiveRun | None:
        return self.runner.live

    def startLive(self, volume: Any, record: Path | str | None = None, maxAge: float = MAX_AGE) -> LiveRun:
        """Follow a volume node that is being updated, in place of the clip. `record` is a folder."""
        if reason := self.whyLive():
            raise EmasamError(reason)
        live = self.runner.startLive(self.settings, volume, record, maxAge)
        if live.error:
            raise EmasamError(live.error)
        self.close()
        self.getParameterNode().SetNodeReferenceID(_CLIP, None)
        Workspace.hideAll()
        live.finished.connect(lambda ended: self.switched.emit())
        self.switched.emit()
        return live

    def stopLive(self) -> Path | None:
        """Returns the recording's folder, if there is one."""
        if (live := self.live) is None:
            return None
        self.runner.stop()
        if live.error:
            raise EmasamError(live.error)
        return live.session.recording.folder if live.session.recording else None

    def whyLive(self) -> str | None:
        """For what cannot be done while a stream is followed."""
        return _("Stop live tracking first.") if self.live else None

    def whyNoClip(self) -> str | None:
        return self.whyLive() or (None if self.workspace else _("Choose a clip first."))

    def whyNoFrames(self) -> str | None:
        return self.whyNoClip() or self.clip.whyUnreadable()

    def whyNoOutlines(self) -> str | None:
        if reason := self.whyNoClip():
            return reason
        return (
            _("Track {name} first.").format(name=self.marks.lesion.name)
            if self.review.timeline.isEmpty
            else None
        )

    @property
    def _open(self) -> Workspace:
        if self.workspace is None:
            raise EmasamError(self.whyNoClip())
        return self.workspace

    def _switchTo(self, workspace: Workspace, keepsViews: bool = False) -> Clip:
        if workspace is not self.workspace:
            self.stopLive()
            self.close()
            self.workspace, self._review = workspace, Review(workspace, self.runner)
            workspace.changed.connect(self.changed.emit)
            workspace.closed.connect(self._onClosed)
            if not keepsViews:
                workspace.show()
                self.review.playback.matchRate()
            self.getParameterNode().SetNodeReferenceID(_CLIP, workspace.clip.node.GetID())
            self.switched.emit()
        return workspace.clip

    def _onClosed(self, reason: str) -> None:
        wasTracking = self.runner.isTracking
        self.close()
        if wasTracking:
            self.reporter.notice(f"{reason} {_('Tracking stopped.')}")
