"""Work that the worker does while the user is still aiming or dragging."""

from dataclasses import replace

from emasam.core.job import Answer
from emasam.core.masks import Mask
from emasam.core.prompts import Prompt
from emasam.editing.corrections import combined
from emasam.store.runs import settings_to_load
from emasam.worker import protocol
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.session.runner import Runner
from EMASAMSegmentLib.session.tracking import Tracking


class Preview:
    """It changes no result. The worker keeps what it encodes, so the real prompt is outlined sooner."""

    def __init__(self, tracking: Tracking, runner: Runner) -> None:
        self.changed = Signal()
        self.mask = Mask()
        """What the prompt that is being drawn would give."""
        self._tracking, self._runner = tracking, runner
        self._wanted: Prompt | None = None
        self._preparedFrame: int | None = None
        runner.changed.connect(self._forgetIfDone)

    def prepare(self) -> None:
        """Have the frame on show encoded."""
        frame = self._tracking.clip.frame
        if frame != self._preparedFrame and self._isPossible():
            self._ask(Prompt.not_visible(frame))  # nothing to decode

    def show(self, prompt: Prompt) -> None:
        """Find `mask` for the box or lasso of `prompt`, if the worker has nothing else to do."""
        self._wanted = combined(self._tracking.marks.lesion.prompt_on(prompt.frame), prompt)
        if self._isPossible():
            self._ask(self._wanted)

    def letGo(self) -> None:
        self._wanted = None

    @property
    def standIn(self) -> Mask:
        """`mask` after the mouse has let go, for as long as the real outline is on its way."""
        tracking, frame = self._tracking, self._tracking.clip.frame
        isAwaited = self.mask and not self._wanted and frame == self._preparedFrame and self._runner.isBusy
        isDue = isAwaited and tracking.timeline(tracking.marks.label).isDue(range(frame, frame + 1))
        return self.mask if isDue else Mask()

    def clear(self) -> None:
        self._wanted, self.mask = None, Mask()

    def close(self) -> None:
        self.clear()
        self._runner.changed.disconnect(self._forgetIfDone)

    def _forgetIfDone(self) -> None:
        if not (self._wanted or self._runner.isBusy):
            self.clear()

    def _isPossible(self) -> bool:
        worker = self._runner.worker
        return (
            not self._runner.isBusy
            and worker.isIdle
            and worker.hasLoaded(settings_to_load(self._tracking.result))
            and not self._tracking.clip.whyUnreadable()
        )

    def _ask(self, prompt: Prompt) -> None:
        tracking, self._preparedFrame = self._tracking, prompt.frame
        lesion = replace(tracking.marks.lesion, prompts=(prompt,))
        job = replace(tracking.job, lesions={tracking.marks.label: lesion})
        request = protocol.preview(job, tracking.clip.read(prompt.frame))
        # The real prompt will meet the same error, and report it.
        self._runner.worker.ask(request, lambda answer: self._onAnswer(prompt, answer), lambda error: None)

    def _onAnswer(self, prompt: Prompt, answer: Answer) -> None:
        if prompt is self._wanted:
            self.mask = answer.outlines[0].mask
            self.changed.emit()
        elif self._wanted and self._isPossible():
            self._ask(self._wanted)
