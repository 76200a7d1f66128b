"""What belongs to this computer, and so is kept in Slicer's settings and never read from a scene."""

import qt

_WORKER_COMMAND = "EMASAMSegment/WorkerCommand"
_WEIGHTS_FILE = "EMASAMSegment/WeightsFile"


def workerCommand() -> str:
    """Empty for Slicer's own Python."""
    return str(qt.QSettings().value(_WORKER_COMMAND) or "")


def setWorkerCommand(command: str) -> None:
    qt.QSettings().setValue(_WORKER_COMMAND, command.strip())


def weightsFile() -> str | None:
    """The model that new clips start with, if the user picked one from disk."""
    return qt.QSettings().value(_WEIGHTS_FILE) or None


def setWeightsFile(path: str | None) -> None:
    qt.QSettings().setValue(_WEIGHTS_FILE, path or "")
