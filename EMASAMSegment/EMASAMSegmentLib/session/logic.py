"""The module without its panel."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from emasam.core.errors import EmasamError
from emasam.core.settings import Settings
from emasam.imaging.follow_up import FollowUpRow
from emasam.imaging.sizes import LesionSize
from emasam.io.prompts_file import read_prompts
from emasam.live.recording import VIDEO_NAME, recover
from emasam.model.catalog import NAMES
from emasam.store.clip_identity import is_same_clip
from emasam.store.result import Result
from emasam.store.runs import settings_to_load
from EMASAMSegmentLib.scene import importing, segment_editor
from EMASAMSegmentLib.scene.clips import Clip
from EMASAMSegmentLib.scene.references import sectionOnShow
from EMASAMSegmentLib.scene.segment_display import segmentId
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import exchange, follow_up, measuring, sample, score_sources, volumes
from EMASAMSegmentLib.session.comparing import Comparing
from EMASAMSegmentLib.session.open_picture import OpenPicture
from EMASAMSegmentLib.session.proposals import FindTask
from EMASAMSegmentLib.session.runner import whyNoModel
from EMASAMSegmentLib.session.scoreboard import Scoreboard
from EMASAMSegmentLib.session.study import Study
from EMASAMSegmentLib.session.tasks import TrackTask
from EMASAMSegmentLib.session.timeline import TimelineState
from EMASAMSegmentLib.session.tracking import Tracking
from EMASAMSegmentLib.setup import installer, preferences
from EMASAMSegmentLib.worker_client.process import Process


class EMASAMSegmentLogic(OpenPicture):
    """What a user can do with the open clip or stream. Bad input raises EmasamError.

    logic.importVideo("ablation.mp4")
    logic.marks.setBox(0, (360, 230, 465, 310))
    logic.track()
    logic.export("results", ["png", "csv"])
    """

    def __init__(self, process: Process | None = None) -> None:
        super().__init__(process)
        self.study: Study | None = None
        self.comparing = Comparing(self)

    # The clip

    def importVideo(
        self,
        path: Path | str,
        frames: slice = slice(None),
        plusConfig: Path | str | None = None,
        sliceSpacing: float | None = None,
    ) -> Clip:
        """Anything that `emasam track` reads.

        `frames` are those of `path` to take. `plusConfig` is the configuration file that calibrates a PLUS
        recording. `sliceSpacing` says that the frames are parallel slices, this many millimetres apart.
        """
        self.runner.interrupt()
        configuration = Path(plusConfig) if plusConfig else None
        return self.open(
            importing.importFile(Path(path), frames, self.reporter, None, configuration, sliceSpacing)
        )

    def importVolume(self, volume: Any, timeAxis: int = 2, isSweep: bool | None = None) -> Clip:
        """A 3D `volume`, with frames along `timeAxis`: i, j or k (0, 1 or 2).

        `isSweep` says whether they are slices in space, and not moments. By default its spacing decides.
        """
        return self.open(importing.stackToSequence(volume, timeAxis, isSweep))

    def openStudy(self, clips: Path | str, out: Path | str | None = None) -> Study:
        """Work through `clips`: a folder, a manifest, or a study's results. New results go in `out`."""
        study = Study(self, Path(clips), Path(out) if out else None)
        self.closeStudy()
        self.study = study
        study.begin()
        return study

    def closeStudy(self) -> None:
        if self.study:
            self.study.close()
            self.study = None

    def loadSample(self, **size: int) -> Clip:
        self.runner.interrupt()
        return self._switchTo(sample.load(self.settings, self.reporter, **size))

    def locateVideo(self, path: Path | str) -> None:
        """Point a clip to its file, or to its folder of images."""
        self.clip.locate(Path(path))
        self.changed.emit()

    def toSequences(self, frames: range) -> Clip:
        """Copy `frames` and their outlines to ordinary sequences, and open those."""
        copy, result = exchange.copyOfRange(self._settled(), frames, self.reporter)
        clip = self.open(copy)
        self._open.adoptResult(result)
        return clip

    def holdStill(self) -> None:
        """The user is drawing, so neither playing nor a run may move the clip."""
        if self._review:
            self._review.playback.pause()
            self.runner.stopFollowing()

    def whyNotPrompt(self) -> str | None:
        return None if self.live else self.whyNoFrames() or self.whyNoModel()

    def openRecording(self, folder: Path | str) -> Clip:
        self.stopLive()
        recover(folder)
        result = Result.load(folder)
        video, spacing = Path(folder, VIDEO_NAME), result.job.video.spacing_mm
        self.runner.interrupt()
        clip = self.open(importing.importFile(video, slice(None), self.reporter, spacing))
        self._open.adoptResult(result)
        return clip

    # Tracking

    def setSettings(self, **changes: Any) -> None:
        if reason := self.whyLive():
            raise EmasamError(reason)
        self._settings = replace(self.settings, **changes)
        if self.workspace:
            self.tracking.change(settings=self._settings)
        self.changed.emit()

    def chooseSetting(self, name: str, choice: str) -> None:
        """A result from the command line may name a model or a size, which would overrule a quality."""
        byHand = {"model": self.weightsFile, "size": None} if name == "quality" else {}
        self.setSettings(**{name: choice}, **byHand)

    @property
    def defaultSettings(self) -> Settings:
        return Settings(model=self.weightsFile)

    def resetSettings(self) -> None:
        self.setSettings(**vars(self.defaultSettings))

    @property
    def weightsFile(self) -> str | None:
        """None for a released model."""
        return None if self.settings.model in NAMES else self.settings.model

    def useWeights(self, path: Path | None) -> None:
        """For this clip and, on this computer, for new ones. None goes back to the released model."""
        self.setSettings(model=str(path.absolute()) if path else None)
        preferences.setWeightsFile(self.settings.model)

    def setWorkerCommand(self, command: str) -> None:
        """Empty for Slicer's own Python."""
        if command.strip() != preferences.workerCommand():
            self.runner.shutDown()
            preferences.setWorkerCommand(command)

    def whyNoModel(self) -> str | None:
        return whyNoModel(self.settings)

    def whyNotTrack(self) -> str | None:
        if reason := self.whyNoClip():
            return reason
        if not any(lesion.origin for lesion in self.marks.lesions.values()):
            return _("Mark the lesion first: a box, a click on it, or a painted outline.")
        return self.clip.whyUnreadable() or installer.whyNoWorker()

    def whyNotTrackUnasked(self) -> str | None:
        """Also if weights would have to be downloaded, which only the console does without asking."""
        return self.whyNoClip() or self.whyNoModel() or self.whyNotTrack()

    def track(self, frames: range | None = None, wait: bool = True) -> TrackTask:
        """Bring `frames`, or all, up to date. Only what new prompts or settings affect is tracked again."""
        self._checkTrackable()
        if frames is not None and not (frames and 0 <= frames[0] <= frames[-1] < len(self.clip)):
            sentence = _("The frames must lie from 0 to {last}, with the first before the last.")
            raise EmasamError(sentence.format(last=len(self.clip) - 1))
        return self.runner.track(self.tracking, frames, wait)

    def whyNotFind(self) -> str | None:
        isBusy = self.runner.isTracking or self.runner.isFinding
        return self.whyNoFrames() or self.whyNoModel() or (_("The model is busy.") if isBusy else None)

    def find(self, wait: bool = True) -> FindTask:
        """Look for lesions in the selected range, or in all of the clip. `review.proposals` offers them."""
        review = self.review
        task = self.runner.find(self.tracking, review.selection or range(len(self.clip)), wait)

        def offer(ended: object) -> None:
            if task.isComplete:
                review.proposals.offer(task.found)
                if not task.found:
                    self.reporter.notice(_("Find has no proposal. That does not rule out a lesion."))

        task.then(offer)
        return task

    def warmUp(self) -> None:
        """Load the model while the user aims."""
        if not self.runner.isBusy:
            self.runner.loadModel(settings_to_load(self.result), wait=False)

    def prepareSegmentEditor(self) -> None:
        """Point Segment Editor at the selected lesion. What is painted there becomes a prompt."""
        segment_editor.prepare(self._settled().segments.node, segmentId(self.marks.label), self.clip)

    def useSegment(self, segmentation: Any, identifier: str) -> None:
        """Take a segment of any segmentation node as the lesion's outline on the frame on show."""
        if not (mask := sectionOnShow(segmentation, identifier, self.clip)):
            raise EmasamError(_("That segment has nothing on frame {frame}.").format(frame=self.clip.frame))
        self.marks.setMask(self.clip.frame, mask)

    def runBaseline(self, wait: bool = True) -> TrackTask:
        """Track the same prompts with plain SAM 2, as a second run."""
        self._checkTrackable()
        return self.runner.track(score_sources.baselineFor(self._open), None, wait)

    def stop(self) -> None:
        self.runner.stop()

    # Results

    def measure(self, plotted: str = "area") -> Any:
        return measuring.tabulate(self._checkedForUse(), plotted, self.reporter)

    def measureVolume(self) -> LesionSize:
        """The selected lesion's three diameters and volume, from its sweep or from two planes."""
        return volumes.measure(self._settled())

    def pairWith(self, second: Any | tuple[range, range] | None) -> None:
        """`second` is the node of the other plane's clip, or two ranges of this clip's frames, or None."""
        volumes.pair(self.tracking, second)

    def showSurface(self) -> Any:
        """Make a segmentation of the swept lesion, and return its node."""
        return volumes.showSurface(self._checkedForUse())

    def setVisit(self, patient: str, visit: str) -> None:
        follow_up.setVisit(self.clip.node, patient, visit)
        self.changed.emit()

    def followUp(self, plotted: str = "volume_ml") -> list[FollowUpRow]:
        """Show every nodule of the scene at each visit, with a plot of volume_ml or reduction_percent."""
        return follow_up.tabulate(self.getParameterNode(), plotted)

    def compare(self, reference: score_sources.Source, part: str | None = None) -> Scoreboard:
        """`part` is the reference's segment name or label value, where it has several."""
        self._settled()
        return self.comparing.compare(reference, part)

    def export(
        self,
        folder: Path | str,
        formats: Iterable[str] = (),
        overwrite: bool = False,
        frames: range | None = None,
    ) -> None:
        """Write `formats` of `frames`, or of all, and the result with its prompts."""
        exchange.export(self._settled(), Path(folder), formats, overwrite, frames, self.reporter)
        if count := exchange.unfinishedFrames(self.tracking, frames):
            sentence = _("{count} frames of the export are not tracked, or out of date, and have no mask.")
            self.reporter.notice(sentence.format(count=count))

    def exportForTraining(
        self, folder: Path | str, kind: str = "finetune", include: str = "accepted", step: int = 1
    ) -> int:
        """Write the clip to `folder` as a training set, and give the number of labelled frames.

        `kind`, `include` and `step` are as `--format`, `--include` and `--step` of `emasam export`.
        """
        return exchange.exportForTraining(
            self._settled(), Path(folder), kind, include, step, self.reporter
        ).frames

    def saveContactSheet(self, path: Path | str, frames: range | None = None) -> None:
        """Save at `path` a picture of up to twelve of `frames`, or of all, with their outlines."""
        exchange.saveContactSheet(self._settled(), Path(path), frames)

    def openResult(self, path: Path | str) -> None:
        """Go on from what `emasam track` or `export` wrote for this clip."""
        result = Result.load(path)
        isOwn = is_same_clip(result, self.clip)
        self._open.adoptResult(result)
        if not isOwn:
            self.reporter.notice(
                _("That result was made from other pixels. Check that it belongs to this clip.")
            )

    def saveMarks(self, path: Path | str) -> None:
        exchange.saveMarks(self._settled().result, Path(path))

    def loadMarks(self, path: Path | str) -> None:
        self.marks.replaceAll(read_prompts(path, self.clip.info))

    def _settled(self) -> Tracking:
        """The tracking, once nothing is changing it."""
        self.runner.interrupt()
        self.tracking.edit()
        self._open.followSpacing()
        return self.tracking

    def _checkedForUse(self) -> Tracking:
        tracking = self._settled()
        if count := tracking.timeline(self.marks.label).count(TimelineState.OUTDATED):
            sentence = _("{count} of these outlines are out of date. Track again to renew them.")
            self.reporter.notice(sentence.format(count=count))
        return tracking

    def _checkTrackable(self) -> None:
        self.tracking.edit()
        if reason := self.whyNotTrack():
            raise EmasamError(reason)
