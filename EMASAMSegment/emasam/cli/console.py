"""Progress bars and notices, on stderr so that stdout holds results alone."""

from typing import Self

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from emasam.core.listener import Listener


class ConsoleListener(Listener):
    def __init__(self, activity: str = "Tracking", unit: str = "frames") -> None:
        self._activity, self._unit = activity, unit
        # Names of files and lesions are text, never markup.
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TextColumn("{task.fields[status]}"),
            TimeRemainingColumn(),
            console=self._console,
            refresh_per_second=4,
            transient=True,
            disable=not self._console.is_terminal,
        )
        self._tasks: dict[str, TaskID] = {}

    def notice(self, message: str) -> None:
        self._console.print(message)

    def download(self, done: int, total: int) -> None:
        self._show("Downloading weights", done / 1e6, total / 1e6, "MB")

    def progress(self, done: int, total: int) -> None:
        self._show(self._activity, done, total, self._unit)

    def _show(self, activity: str, done: float, total: float, unit: str) -> None:
        if activity not in self._tasks:
            self._tasks[activity] = self._bars.add_task(activity, completed=int(done), status="")
        task = self._tasks[activity]
        speed = self._bars.tasks[task].speed
        status = f"{done:.0f}/{total:.0f} {unit}" + (f", {speed:.1f} a second" if speed else "")
        self._bars.update(task, completed=done, total=total, status=status)

    def __enter__(self) -> Self:
        self._bars.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bars.stop()
