"""Following a volume node: the engine's live session, between the scene and the worker."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

import qt

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, ModelInfo
from emasam.core.prompts import Box, Lesions, Point, Prompt, new_lesion
from emasam.core.settings import Settings
from emasam.live.session import Session
from emasam.worker import protocol
from EMASAMSegmentLib.scene import views
from EMASAMSegmentLib.scene.signals import Signal
from EMASAMSegmentLib.scene.streams import VolumeStream
from EMASAMSegmentLib.scene.translation import _
from EMASAMSegmentLib.session import strokes
from EMASAMSegmentLib.session.lesion_list import LesionList
from EMASAMSegmentLib.session.strokes import Handle
from EMASAMSegmentLib.session.tasks import WorkerTask
from EMASAMSegmentLib.worker_client.client import STOPPED, WorkerClient

_TICK_MILLISECONDS = 100  # outlines must also go when nothing happens


class LiveRun(WorkerTask, LesionList):
    """Goes on until it is cancelled or fails. Marks apply to the selected lesion, on the newest frame."""

    def __init__(
        self, worker: WorkerClient, settings: Settings, volume: Any, record: Path | str | None, maxAge: float
    ) -> None:
        WorkerTask.__init__(self, worker, settings)
        LesionList.__init__(self, Signal())
        self.stream = VolumeStream(volume)
        self.session = Session(settings, record, self.stream.spacing, maxAge)
        self._processId = 0
        self._undrawn = ExitStack()
        self._reader, self._ticker = qt.QTimer(), qt.QTimer()
        self._reader.setSingleShot(True)
        self._reader.timeout.connect(self._readAndDraw)
        self._ticker.timeout.connect(lambda: self._step(self._advance))

    def start(self) -> None:
        self._step(self._watch)
        super().start()

    @property
    def lesions(self) -> Lesions:
        return self.session.lesions

    @property
    def onShow(self) -> Prompt | None:
        """The prompt that is still on show, and so can be moved or added to."""
        return self.session.open_prompt(self.label)

    def mark(
        self, box: Box | None = None, include: Sequence[Point] = (), exclude: Sequence[Point] = ()
    ) -> None:
        """Clicks near the outline on show refine it. A box, or a click elsewhere, replaces it."""
        self.replace(Prompt(self.stream.frame, box, tuple(include), tuple(exclude)))

    def add(self, prompt: Prompt) -> None:
        self.session.add_to_prompt(self.label, prompt)
        self._step(self._advance)

    def replace(self, prompt: Prompt) -> None:
        self.session.set_prompt(self.label, replace(prompt, mask=None, borrowed=False))
        self._step(self._advance)

    def remove(self, handle: Handle) -> None:
        if self.onShow and (rest := strokes.without(self.onShow, handle)):
            self.replace(rest)

    def removeLesion(self) -> None:
        self._setLesions({label: lesion for label, lesion in self.lesions.items() if label != self.label})

    def _add(self, name: str | None) -> int:
        label = next(label for label in count(1) if label not in self.lesions)
        self._setLesions({**self.lesions, label: new_lesion(label, name)})
        return label

    def _restyle(self, name: str, color: str) -> None:
        self._setLesions({**self.lesions, self.label: replace(self.lesion, name=name, color=color)})

    def _setLesions(self, lesions: Lesions) -> None:
        self.session.lesions = lesions or {1: new_lesion(1)}
        self._step(self._advance)

    def _watch(self) -> None:
        self.stream.frame = self.session.push(self.stream.read(), self.stream.pose())
        self.session.lesions = {1: new_lesion(1)}
        self.stream.updated.connect(self._readSoon)
        self.stream.ended.connect(self._end)
        self.stream.watch()
        views.showClip(self.stream)
        self._ticker.start(_TICK_MILLISECONDS)

    def _begin(self, engine: ModelInfo) -> None:
        self._processId = self._worker.processId
        self._credit(engine)
        self._advance()

    def _credit(self, engine: ModelInfo) -> None:
        self.engine = engine
        self.session.credit(engine)

    def _readSoon(self) -> None:
        """The new frame is drawn once, together with its outlines."""
        if not self._reader.property("active"):
            self._undrawn.enter_context(views.drawnOnce())
            self._reader.start(0)

    def _readAndDraw(self) -> None:
        with self._undrawn:
            self._step(self._read)

    def _read(self) -> None:
        self.stream.frame = self.session.push(self.stream.read(), self.stream.pose())
        views.keepInPlane(self.stream)
        self._advance()

    def _onAnswer(self, answer: Answer) -> None:
        self.session.answered(answer)
        self._advance()

    def _advance(self) -> None:
        if self.engine:
            if not self._processId or self._worker.processId != self._processId:  # it died while idle
                raise EmasamError(STOPPED)
            if request := self.session.next_request():
                if request.job:
                    # The default weights depend on the kind of picture, which is only known by now.
                    settings = replace(request.job.settings, picture=request.job.picture)
                    self._worker.load(settings, partial(self._step, self._credit), self._end)
                    self._ask(protocol.start(request.job, request.checkpoints, live=True))
                self._ask(protocol.visit(request.visit, request.arrival.image), self._onAnswer)
        self.stream.draw(self.lesions, {label: o.mask for label, o in self.session.outlines().items()})
        self.changed.emit()

    def _release(self) -> None:
        self._reader.stop()
        self._ticker.stop()
        self._undrawn.close()
        self.stream.close()
        remarks = [self.error, _("Live tracking stopped.")] if self.error else []
        try:
            self.session.close()
        except EmasamError as error:
            remarks.append(str(error))
        else:
            if self.error and (recording := self.session.recording) and recording.frames:
                remarks.append(_("The recording is in {folder}.").format(folder=recording.folder))
        self.error = " ".join(remarks) or None
