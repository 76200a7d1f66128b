"""The process that the client talks to."""

import logging
import os
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import qt
import slicer

import emasam
from emasam.core.errors import EmasamError
from EMASAMSegmentLib.setup import packages, preferences


class Process(Protocol):
    """Carries bytes to a worker and back. It can be started again after it has ended."""

    @property
    def processId(self) -> int:
        """0 while it is not running."""

    def start(self, onOutput: Callable[[bytes], None], onExit: Callable[[str], None]) -> None:
        """`onOutput` gets what it writes. If it ends by itself, `onExit` gets its last words."""

    def write(self, data: bytes) -> None: ...

    def waitForOutput(self, milliseconds: int) -> None:
        """Deliver output without the event loop, waiting that long at most."""

    def kill(self) -> None:
        """Neither callback is called after this."""


class ChildProcess:
    """Runs the user's worker command, or else the engine in Slicer's own Python."""

    def __init__(self) -> None:
        self._errorOutput = ""
        self._process = qt.QProcess()
        self._process.readyReadStandardOutput.connect(self._readOutput)
        self._process.readyReadStandardError.connect(self._readErrorOutput)
        self._process.finished.connect(lambda *_: self._reportExit())

    @property
    def processId(self) -> int:
        return self._process.processId()

    def start(self, onOutput: Callable[[bytes], None], onExit: Callable[[str], None]) -> None:
        self._onOutput, self._onExit, self._errorOutput = onOutput, onExit, ""
        if words := splitCommand(preferences.workerCommand()):
            variables = slicer.util.startupEnvironment()  # Slicer's variables would break another Python
        else:
            words, variables = [packages.slicersPython(), "-m", "emasam", "worker"], dict(os.environ)
        environment = qt.QProcessEnvironment()
        for name, value in variables.items():
            environment.insert(name, value)
        self._process.setProcessEnvironment(environment)
        # From here `python -m emasam` finds the engine that came with this extension.
        self._process.setWorkingDirectory(str(Path(emasam.__file__).parents[1]))
        self._process.start(words[0], words[1:])
        if not self._process.waitForStarted():
            raise EmasamError(f"The worker could not be started: {words[0]} was not found, or is no program.")

    def write(self, data: bytes) -> None:
        self._process.write(qt.QByteArray(data))

    def waitForOutput(self, milliseconds: int) -> None:
        self._process.waitForReadyRead(milliseconds)

    def kill(self) -> None:
        if self.processId:
            self._process.blockSignals(True)
            # PythonSlicer is only a launcher. The interpreter behind it exits when its input closes.
            self._process.closeWriteChannel()
            self._process.kill()
            self._process.waitForFinished()
            self._process.blockSignals(False)

    def _readOutput(self) -> None:
        self._onOutput(self._process.readAllStandardOutput().data())

    def _readErrorOutput(self) -> None:
        text = self._process.readAllStandardError().data().decode(errors="replace")
        logging.debug("emasam worker: %s", text.rstrip())
        self._errorOutput = (self._errorOutput + text)[-2000:]

    def _reportExit(self) -> None:
        self._readErrorOutput()
        self._onExit(self._errorOutput.strip().rpartition("\n")[2])


def splitCommand(command: str) -> list[str]:
    """Words as a shell would split them, but with backslashes kept for Windows. No shell runs."""
    words = shlex.shlex(command, posix=True)
    words.whitespace_split, words.escape, words.commenters = True, "", ""
    try:
        return list(words)
    except ValueError:
        raise EmasamError("The worker's command has a quotation mark that is not closed.") from None
