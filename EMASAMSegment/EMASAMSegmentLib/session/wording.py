"""The state of the work, in the sentences that the panel shows."""

from emasam.core.outlines import Author, State
from emasam.core.prompts import Prompt
from emasam.core.settings import Picture
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session.live import LiveRun
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic
from EMASAMSegmentLib.session.review import Review
from EMASAMSegmentLib.session.tasks import TrackTask
from EMASAMSegmentLib.session.time_axis import timeText
from EMASAMSegmentLib.session.timeline import TimelineState
from EMASAMSegmentLib.session.tracking import Tracking

_STATUSES = {
    TimelineState.ACCEPTED: _("accepted"),
    TimelineState.VISIBLE: _("visible"),
    TimelineState.UNCERTAIN: _("uncertain"),
    TimelineState.HIDDEN: _("hidden"),
    TimelineState.OUTDATED: _("out of date"),
    TimelineState.UNTRACKED: _("not tracked"),
}


def status(logic: EMASAMSegmentLogic, hint: str) -> str:
    """What is going on, or else what to do next. `hint` is that of the tool in hand."""
    runner = logic.runner
    if runner.download:
        done, total = (count // 10**6 for count in runner.download)
        return _("Downloading the model: {done} of {total} MB.").format(done=done, total=total)
    if runner.isLoading:
        return f"{hint} {_('Loading the model…')}".strip()
    if logic.live:
        return str(logic.live.session.status())
    if runner.isTracking and runner.run:
        return _progress(runner.run)
    if logic.workspace is None:
        return _("Drop a video on Slicer, choose a clip, or try the sample.")
    return _clipStatus(logic, hint)


def _clipStatus(logic: EMASAMSegmentLogic, hint: str) -> str:
    if logic.runner.isFinding:
        return _("Looking for lesions…")
    if (proposals := logic.review.proposals).current:
        sentence = _("Proposal {number} of {total}. Y takes it, and Shift+Y dismisses it.")
        return sentence.format(number=proposals.number, total=proposals.total)
    if reason := logic.whyNoFrames() or logic.whyNotTrackUnasked():
        return hint or reason
    if frames := logic.review.selection:
        sentence = _("Frames {frames} are selected, to track, mark, accept or export. Esc drops the range.")
        return sentence.format(frames=_framesText(frames))
    lesion, timeline = logic.marks.lesion, logic.review.timeline
    if lesion.origin and not timeline.wasTracked and not timeline.isComplete:
        if timeline.status[lesion.origin.frame] == TimelineState.UNCERTAIN:
            return _("This mark could mean more than one thing. Check the outline, and add a click or a box.")
        otherwise = _("If not: {hint}").format(hint=hint) if hint else ""
        return f"{_('If the outline is right, press Track.')} {otherwise}".strip()
    if hint and timeline.wasTracked:
        hint = _("To correct: {hint}").format(hint=hint)
    return f"{summary(logic.tracking)} {hint}".strip()


def summary(tracking: Tracking) -> str:
    """Of the selected lesion."""
    timeline = tracking.timeline(tracking.marks.label)
    counts = (f"{count:,} {text}" for status, text in _STATUSES.items() if (count := timeline.count(status)))
    return f"{tracking.marks.lesion.name}: {', '.join(counts)}."


def clipFacts(tracking: Tracking) -> str:
    job, info = tracking.job, tracking.job.video
    sides = " × ".join(dict.fromkeys(f"{side:.3g}" for side in info.spacing_mm or ()))
    facts = [
        _("Camera") if job.picture is Picture.CAMERA else _("Ultrasound"),
        _("{count} frames").format(count=f"{info.frames:,}"),
        _("{size} mm a pixel").format(size=sides)
        if sides
        else _("calibrated in parts")
        if info.is_calibrated
        else _("not calibrated"),
        f"{info.width}×{info.height}",
        _("{rate} fps").format(rate=f"{info.fps:.3g}") if info.fps else "",
    ]
    return ", ".join(filter(None, facts))


def frameState(review: Review) -> str:
    frame, clock = review.clip.frame, review.clock
    status, outline = (
        TimelineState(review.timeline.status[frame]),
        review.tracking.result.outline(frame, review.marks.label),
    )
    state = _STATUSES[status].capitalize()
    if outline and outline.author in (Author.MODEL, Author.MARKED) and status is not TimelineState.OUTDATED:
        state += f" ({outline.confidence:.2f})"
    elif outline and status is TimelineState.ACCEPTED and outline.state is State.HIDDEN:
        state = _("Accepted as hidden")
    time, number = timeText(clock.seconds[frame], 2) if clock.seconds else "", clock.numbers[frame]
    place = _("file's frame {number}").format(number=number) if number != frame else ""
    return f"{state}\n{', '.join(filter(None, (time, place)))}".strip()


def promptLines(review: Review) -> list[tuple[range, str]]:
    prompts = sorted(review.marks.lesion.prompts, key=lambda prompt: prompt.frame)
    return [(prompt.frames, f"{_framesText(prompt.frames)}: {_promptText(prompt)}") for prompt in prompts]


def hiddenLines(review: Review) -> list[tuple[range, str]]:
    def line(frames: range) -> str:
        if (seconds := review.clock.seconds) is None:
            return _framesText(frames)
        start, fps = seconds[frames.start], review.tracking.job.video.fps
        end = seconds[frames.stop] if frames.stop < len(seconds) else seconds[-1] + (1 / fps if fps else 0)
        words = {"start": timeText(start, 1), "length": timeText(end - start, 1)}
        return f"{_framesText(frames)}: " + _("from {start}, for {length}").format(**words)

    return [(frames, line(frames)) for frames in review.timeline.hiddenStretches()]


def provenance(tracking: Tracking) -> str:
    if (model := tracking.modelInfo) is None:
        return _("Nothing has been tracked with these settings.")
    sentence = _("Tracked by emasam {version} with {model} at {size} pixels, on {device} in {precision}.")
    return sentence.format(**vars(model))


def liveState(live: LiveRun) -> str:
    session = live.session
    lines = [f"{live.lesions[label].name}: {outline.state}." for label, outline in session.outlines().items()]
    if session.recording:
        lines.append(_("Recording: {count} frames.").format(count=f"{session.recording.frames:,}"))
    return " ".join(lines)


def _progress(run: TrackTask) -> str:
    text = _("Tracking: {done} of {total} frames.").format(done=f"{run.done:,}", total=f"{run.total:,}")
    if run.framesPerSecond is None or run.secondsLeft is None:
        return text
    pace = {"rate": f"{run.framesPerSecond:.1f}", "time": timeText(run.secondsLeft, 0)}
    return f"{text} " + _("{rate} a second, {time} left.").format(**pace)


def _framesText(frames: range) -> str:
    return str(frames.start) if len(frames) == 1 else f"{frames.start}–{frames[-1]}"


def _promptText(prompt: Prompt) -> str:
    if not prompt.has_points:
        return _("painted outline") if prompt.mask else _("not visible")
    parts = (
        _("box") if prompt.box else _("lasso") if prompt.lasso else "",
        _("{count} include").format(count=len(prompt.include)) if prompt.include else "",
        _("{count} exclude").format(count=len(prompt.exclude)) if prompt.exclude else "",
    )
    return ", ".join(filter(None, parts))
