"""Between the markups in the slice view and the marks in the result."""

from emasam.core.prompts import Point
from EMASAMSegmentLib.panel import controls
from EMASAMSegmentLib.panel.feedback import Feedback
from EMASAMSegmentLib.scene.markers import Markers, Points, Tool
from EMASAMSegmentLib.scene.views import Shown
from EMASAMSegmentLib.session.logic import EMASAMSegmentLogic


class Placing:
    """Shows marks only while the module is on show, so that they are not in the way of other modules."""

    def __init__(self, logic: EMASAMSegmentLogic, feedback: Feedback) -> None:
        self._logic, self._feedback = logic, feedback
        self._markers: Markers | None = None
        self._shown: object = None
        self._frame = 0
        self._timer = controls.timer(0, self._onMoved)

    @property
    def tool(self) -> Tool | None:
        return self._markers.tool if self._markers else None

    @property
    def ruler(self) -> tuple[Point, ...] | None:
        return self._markers.ruler() if self._markers else None

    def start(self) -> None:
        self.stop()
        if picture := self._picture:
            self._markers = Markers(picture)
            self._markers.moved.connect(self._timer.start)
            self.refresh()

    def stop(self) -> None:
        self._timer.stop()
        markers, self._markers, self._shown = self._markers, None, None
        if markers:
            markers.close()

    def toggle(self, tool: Tool | None) -> None:
        if self._markers:
            self._markers.use(None if tool is self.tool else tool)
            if self.tool not in (None, Tool.RULER):
                self._logic.warmUp()

    def refresh(self) -> None:
        if self._markers is None or self._picture is None or self._timer.property("active"):
            return
        self._frame, live = self._picture.frame, self._logic.live
        prompt = live.prompt if live else self._logic.marks.lesion.prompt_on(self._frame)
        if (self._frame, prompt) != self._shown:
            self._shown = self._frame, prompt
            self._markers.show(prompt)

    @property
    def _picture(self) -> Shown | None:
        if live := self._logic.live:
            return live.stream
        return self._logic.clip if self._logic.workspace else None

    def _place(self, points: Points) -> None:
        if (live := self._logic.live) is None:
            self._logic.place(self._frame, *points, wait=False)
        elif any(points):
            live.mark(*points)

    def _onMoved(self) -> None:
        if self._markers and (points := self._markers.take()):
            self._feedback.attempt(lambda: self._place(points))
            self._shown = None  # a refused mark must leave the view too
        self._logic.changed.emit()
