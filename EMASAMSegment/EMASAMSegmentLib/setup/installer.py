"""What the module needs beyond Slicer's own packages, and installing it. Callers ask the user first."""

import importlib
import json
import os
import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import slicer

from emasam.core.errors import EmasamError
from emasam.model import catalog
from EMASAMSegmentLib.setup import preferences

if TYPE_CHECKING:
    from packaging.requirements import Requirement

REQUIREMENTS = Path(__file__).parents[2] / "Resources" / "requirements.txt"
SLICERS_OWN = ("numpy", "pillow", "pydicom", "requests", "scipy", "simpleitk", "vtk")
_TORCH = ("torch", "torchvision")
_WORKER_ONLY = (*_TORCH, "filelock", "huggingface_hub", "openvino", "rich", "safetensors", "sam2", "typer")


@cache
def installedVersion(name: str) -> str | None:
    """Read from the package's metadata, which does not import it."""
    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return None


@cache
def requirements() -> list["Requirement"]:
    from packaging.requirements import Requirement

    lines = REQUIREMENTS.read_text(encoding="utf-8").splitlines()
    return [Requirement(line) for line in lines if line and not line.startswith("#")]


def missing() -> list["Requirement"]:
    """What is absent or too old. The model's packages count only if the worker runs in Slicer's Python."""
    unwanted = {*SLICERS_OWN, *(() if _runsModelHere() else _WORKER_ONLY)}
    if (installedVersion("pydicom") or "").startswith("2."):
        unwanted.add("highdicom")  # it would replace Slicer 5.10's pydicom
    return [
        needed
        for needed in requirements()
        if needed.name.lower() not in unwanted
        and (needed.marker is None or needed.marker.evaluate())
        and not ((version := installedVersion(needed.name)) and needed.specifier.contains(version, True))
    ]


def lookAgain() -> None:
    """The panel asks on every refresh, so answers are kept until something may have been installed."""
    importlib.invalidate_caches()
    installedVersion.cache_clear()
    downloadedReleases.cache_clear()
    releasedBase.cache_clear()


def _runsModelHere() -> bool:
    return not preferences.workerCommand() and not _isIntelMac()


@cache
def downloadedReleases() -> list[catalog.Release]:
    return (
        list(filter(catalog.downloaded, catalog.RELEASES.values()))
        if installedVersion("huggingface_hub")
        else []
    )


@cache
def releasedBase(weightsFile: str) -> catalog.Release | None:
    """The released model that a tuned file needs. The worker reports what is wrong with a file."""
    if not installedVersion("safetensors"):
        return None
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(Path(weightsFile).expanduser(), "numpy") as file:
            return catalog.RELEASES.get(json.loads((file.metadata() or {})["emasam"])["base"])
    except (SafetensorError, OSError, KeyError, ValueError):
        return None


def deleteWeights() -> None:
    for release in downloadedReleases():
        catalog.delete(release)
    lookAgain()


def whyNoWorker() -> str | None:
    if preferences.workerCommand():
        return None
    if _isIntelMac():
        return "Slicer's Python on macOS cannot run the model. Under Set-up, give another Python's command."
    if any(needed.name in _WORKER_ONLY for needed in missing()):
        return "The model's packages are not installed. Press Install under Set-up."
    return None


def describe(needed: list["Requirement"]) -> str:
    """What installing would download, for the user to agree to."""
    others = [one.name for one in needed if one.name not in _TORCH]
    lines = [f"{', '.join(others)} (up to 250 MB)"] if others else []
    if len(others) < len(needed):
        lines.insert(
            0, "PyTorch, through Slicer's PyTorch extension (about 200 MB, or 3 GB for an NVIDIA card)"
        )
    return "Missing: " + "; ".join(lines) + "."


def install() -> None:
    """`SLICERS_OWN` keep their versions."""
    needed = missing()
    try:
        if any(one.name in _TORCH for one in needed):
            _installTorch()
        if others := [str(one) for one in needed if one.name not in _TORCH]:
            _pipInstall(others)
    except subprocess.CalledProcessError as error:
        raise EmasamError("Installing failed. Slicer's Python console shows what pip said.") from error
    finally:
        lookAgain()


def _installTorch() -> None:
    try:
        from PyTorchUtils import PyTorchUtilsLogic
    except ImportError:
        # "Install from file" does not bring the extensions that this one depends on.
        slicer.app.extensionsManagerModel().installExtensionFromServer("PyTorch")
        raise EmasamError("Install the PyTorch extension, restart Slicer, and press Install again.") from None
    torch, torchvision = (str(one.specifier) for name in _TORCH for one in requirements() if one.name == name)
    # It ends by importing torch. That can fail beside Slicer's libraries, which the worker does not load.
    with suppress(ImportError, OSError):
        PyTorchUtilsLogic().installTorch(
            torchVersionRequirement=torch, torchvisionVersionRequirement=torchvision
        )
    lookAgain()
    if any(one.name in _TORCH for one in missing()):
        raise EmasamError("PyTorch was not installed. Try again in the PyTorch Utils module.")


def _pipInstall(packages: list[str]) -> None:
    pins = [f"{name}=={version}" for name in (*SLICERS_OWN, *_TORCH) if (version := installedVersion(name))]
    # sam2 comes as source. An isolated build would fetch a second torch, and its CUDA part needs a compiler.
    os.environ["SAM2_BUILD_CUDA"] = "0"
    with TemporaryDirectory() as folder:
        constraints = Path(folder) / "constraints.txt"
        constraints.write_text("\n".join(pins), encoding="utf-8")
        # Where the newest release has no wheel for this system, an older one does better than compiling.
        options = ["--no-build-isolation", "--prefer-binary", "--constraint", str(constraints)]
        slicer.util.pip_install([*options, *packages])


def _isIntelMac() -> bool:
    """PyTorch's last release for Intel Macs, and so for Slicer under Rosetta, is too old for SAM 2."""
    return sys.platform == "darwin" and platform.machine() == "x86_64"
