"""Looking through a clip: the frame on show, the selected range, and what can be said of them."""

from functools import cached_property

from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.heat_map import HeatMap
from EMASAMSegmentLib.session.playback import Playback
from EMASAMSegmentLib.session.preview import Preview
from EMASAMSegmentLib.session.prompting import ClipPrompting
from EMASAMSegmentLib.session.proposals import Proposals
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.time_axis import Clock
from EMASAMSegmentLib.session.timeline import Timeline, TimelineState
from EMASAMSegmentLib.session.workspace import Workspace


class Review:
    def __init__(self, workspace: Workspace, runner: Runner) -> None:
        self._changed = workspace.changed
        self.clip, self.tracking, self.marks = workspace.clip, workspace.tracking, workspace.tracking.marks
        self.prompting = ClipPrompting(self.tracking, runner)
        self.preview = Preview(self.tracking, runner)
        self.playback = Playback(self.clip, workspace.changed)
        self.heat = HeatMap(workspace, runner)
        self.proposals = Proposals(self.tracking)
        self.selection: range | None = None

    @cached_property
    def clock(self) -> Clock:
        return Clock.of(self.tracking.job.video)

    @property
    def timeline(self) -> Timeline:
        """The selected lesion's."""
        return self.tracking.timeline(self.marks.label)

    @property
    def frames(self) -> range:
        """The selected range, or else the frame on show."""
        return self.selection or range(self.clip.frame, self.clip.frame + 1)

    def goTo(self, frame: int, label: int | None = None) -> None:
        self.playback.pause()
        if label not in (None, self.marks.label):
            self.marks.select(label)
        self.clip.seek(frame)

    def nextDoubt(self, step: int) -> int | None:
        return self.timeline.nextDoubt(self.clip.frame, step)

    def select(self, frames: range | None) -> None:
        self.selection = frames
        self._changed.emit()

    def markRange(self) -> None:
        """Start a range at the frame on show, or end there the one that was started, or drop a whole one."""
        started, frame = self.selection, self.clip.frame
        if started is None:
            self.select(range(frame, frame + 1))
        elif len(started) == 1 and frame not in started:
            self.select(range(min(frame, started.start), max(frame + 1, started.stop)))
        else:
            self.select(None)

    def markNotVisible(self) -> None:
        self.prompting.markNotVisible(self.frames)
        self.select(None)

    def whyNotClear(self) -> str | None:
        wanted = self.frames
        if any(
            frames.start < wanted.stop and wanted.start < frames.stop for frames in self.timeline.prompted
        ):
            return None
        return _("The range has no marks.") if self.selection else _("This frame has no marks.")

    def clearPrompts(self) -> None:
        self.prompting.clear(self.frames)
        self.select(None)

    @property
    def isAccepted(self) -> bool:
        return self._statuses() - {TimelineState.UNTRACKED} == {TimelineState.ACCEPTED}

    def whyNotAccept(self) -> str | None:
        return (
            _("There is no outline to accept here.")
            if self._statuses() == {TimelineState.UNTRACKED}
            else None
        )

    def toggleAccepted(self) -> None:
        (self.marks.unaccept if self.isAccepted else self.marks.accept)(self.frames)
        self.select(None)

    def close(self) -> None:
        self.preview.close()
        self.playback.close()
        self.heat.close()

    def _statuses(self) -> set[int]:
        return set(self.timeline.status[self.frames.start : self.frames.stop].tolist())
