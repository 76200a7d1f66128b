"""What the module needs beyond Slicer's own packages, and installing it. Callers ask the user first."""

import importlib
import platform
import sys
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import slicer

from emasam.core.errors import EmasamError
from emasam.model import catalog
from EMASAMSegmentLib.setup import packages, preferences

if TYPE_CHECKING:
    from packaging.requirements import Requirement

REQUIREMENTS = Path(__file__).parents[2] / "Resources" / "requirements.txt"
_WORKER_ONLY = (*packages.TORCH, "huggingface_hub", "openvino", "rich", "safetensors", "sam2", "typer")


@cache
def requirements() -> list["Requirement"]:
    from packaging.requirements import Requirement

    return list(map(Requirement, packages.listedIn(REQUIREMENTS)))


@cache
def _unmet() -> list["Requirement"]:
    slicersOwn = packages.slicersOwn()
    return [
        needed
        for needed in requirements()
        if needed.name.lower() not in slicersOwn
        and not ((has := packages.installedVersion(needed.name)) and needed.specifier.contains(has, True))
    ]


def missing() -> list["Requirement"]:
    """What is absent or of another version. The model's packages count only if it runs in Slicer's Python."""
    return [needed for needed in _unmet() if _runsModelHere() or needed.name not in _WORKER_ONLY]


def lookAgain() -> None:
    """The panel asks on every refresh, so answers are kept until something may have been installed."""
    importlib.invalidate_caches()
    packages.installedVersion.cache_clear()
    _unmet.cache_clear()
    downloadedReleases.cache_clear()
    releasedBase.cache_clear()


def _runsModelHere() -> bool:
    return not preferences.workerCommand() and not _isIntelMac()


@cache
def downloadedReleases() -> list[catalog.Release]:
    return (
        list(filter(catalog.downloaded, catalog.RELEASES.values()))
        if packages.installedVersion("huggingface_hub")
        else []
    )


@cache
def releasedBase(model: str) -> catalog.Release | None:
    """The released weights that a name or file needs. The worker reports what is wrong with a file."""
    if model not in catalog.NAMES and not packages.installedVersion("safetensors"):
        return None
    try:
        return catalog.base_of(model)
    except (EmasamError, OSError):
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
    others = [one.name for one in needed if one.name not in packages.TORCH]
    lines = [f"{', '.join(others)} (up to 250 MB)"] if others else []
    if len(others) < len(needed):
        lines.insert(
            0, "PyTorch, through Slicer's PyTorch extension (about 200 MB, or 3 GB for an NVIDIA card)"
        )
    return "Missing: " + "; ".join(lines) + "."


def needsPyTorchExtension() -> bool:
    """Extensions Manager's "Install from file" does not bring the extensions that this one depends on."""
    return any(one.name in packages.TORCH for one in missing()) and not packages.hasPyTorchExtension()


def installPyTorchExtension() -> bool:
    """Slicer asks the user, and then offers to restart."""
    return slicer.app.extensionsManagerModel().installExtensionFromServer("PyTorch")


def install(onLine: packages.OnLine) -> None:
    """Install what is missing. `onLine` gets each line that pip prints."""
    try:
        if any(one.name in packages.TORCH for one in missing()):
            limits = {one.name: str(one.specifier) for one in requirements()}
            packages.installTorch(limits["torch"], limits["torchvision"], onLine)
            lookAgain()
        if any(one.name in packages.TORCH for one in missing()):
            raise EmasamError("PyTorch was not installed. Try again in the PyTorch Utils module.")
        if missing():
            packages.install(list(map(str, missing())), onLine)
    finally:
        lookAgain()


def _isIntelMac() -> bool:
    """PyTorch's last release for Intel Macs, and so for Slicer under Rosetta, is too old for SAM 2."""
    return sys.platform == "darwin" and platform.machine() == "x86_64"
