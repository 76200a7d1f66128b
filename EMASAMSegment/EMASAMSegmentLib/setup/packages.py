"""Adding packages to Slicer's Python without replacing any that Slicer comes with."""

import io
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout, suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory

import qt
import slicer

from emasam.core.errors import EmasamError

OnLine = Callable[[str], None]
"""Gets each line that pip prints."""

_BUNDLED = Path(__file__).parents[2] / "Resources" / "slicers-packages.txt"
TORCH = ("torch", "torchvision")


def slicersPython() -> str:
    return shutil.which("PythonSlicer") or sys.executable


@cache
def installedVersion(name: str) -> str | None:
    """Read from the package's metadata, which does not import it."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


def listedIn(file: Path) -> list[str]:
    return [line for line in file.read_text(encoding="utf-8").splitlines() if not line.startswith("#")]


def slicersOwn() -> list[str]:
    return list(filter(installedVersion, listedIn(_BUNDLED)))


def hasPyTorchExtension() -> bool:
    return "PyTorchUtils" in sys.modules  # Slicer imports every module as it starts


def installTorch(torch: str, torchvision: str, onLine: OnLine) -> None:
    """Through Slicer's PyTorch extension, which picks the build for this computer's graphics card."""
    from PyTorchUtils import PyTorchUtilsLogic

    with _lightTheTorch(onLine), _keeping(slicersOwn()), redirect_stdout(_Lines(onLine)):
        try:
            # It ends by importing torch. That can fail beside Slicer's libraries, unlike in the worker.
            with suppress(ImportError, OSError):
                PyTorchUtilsLogic().installTorch(
                    torchVersionRequirement=torch, torchvisionVersionRequirement=torchvision
                )
        except subprocess.CalledProcessError as error:
            raise _failure() from error


def install(requirements: list[str], onLine: OnLine) -> None:
    # sam2 comes as source. An isolated build would fetch a second torch, and its CUDA part needs a compiler.
    with _keeping([*slicersOwn(), *filter(installedVersion, TORCH)]), _variable("SAM2_BUILD_CUDA", "0"):
        # Where the newest release has no wheel for this system, an older one does better than compiling.
        _pipInstall(["--no-build-isolation", "--prefer-binary", *requirements], onLine)


def _pipInstall(arguments: list[str], onLine: OnLine) -> None:
    """Slicer 5.10's `pip_install` freezes the window while pip is silent, which is for minutes."""
    process, lines = qt.QProcess(), _Lines(onLine)
    process.setProcessChannelMode(qt.QProcess.MergedChannels)
    process.start(slicersPython(), ["-m", "pip", "install", "--no-input", *arguments])
    hasStarted = isRunning = process.waitForStarted()
    while isRunning:
        process.waitForFinished(30)
        isRunning = bool(process.processId())
        while process.canReadLine():
            lines.write(process.readLine().data().decode(errors="replace"))
        slicer.app.processEvents()
    if not hasStarted or process.exitStatus() != qt.QProcess.NormalExit or process.exitCode():
        raise _failure()


def _failure() -> EmasamError:
    return EmasamError(
        "Installing failed. Check the internet connection and the free disk space, and press Install again. "
        "What pip said is in View > Error Log."
    )


@contextmanager
def _keeping(names: list[str]) -> Iterator[None]:
    """Meanwhile no pip, whoever starts it, changes these packages."""
    with TemporaryDirectory() as folder:
        pins = Path(folder) / "constraints.txt"
        pins.write_text("\n".join(f"{name}=={installedVersion(name)}" for name in names), encoding="utf-8")
        # The variable is a list with spaces between, and a URI has none.
        with _variable("PIP_CONSTRAINT", f"{os.environ.get('PIP_CONSTRAINT', '')} {pins.as_uri()}".strip()):
            yield


@contextmanager
def _lightTheTorch(onLine: OnLine) -> Iterator[None]:
    """Lend the PyTorch extension its helper, which if installed would downgrade Slicer 5.12's pip."""
    if installedVersion("light-the-torch"):
        yield
        return
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        _pipInstall(["--target", folder, "--no-warn-conflicts", "light-the-torch"], onLine)
        sys.path.insert(0, folder)
        try:
            with chdir(folder):  # where `python -m` looks first
                yield
        finally:
            sys.path.remove(folder)
            for name in [name for name in sys.modules if name.split(".")[0] in ("light_the_torch", "pip")]:
                del sys.modules[name]


@contextmanager
def _variable(name: str, value: str) -> Iterator[None]:
    before = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if before is None:
            del os.environ[name]
        else:
            os.environ[name] = before


class _Lines(io.TextIOBase):
    def __init__(self, onLine: OnLine) -> None:
        self._onLine = onLine

    def write(self, text: str) -> int:
        if line := text.strip():
            logging.info("pip: %s", line)
            self._onLine(line)
        return len(text)
