"""Installing packages, and the weights."""

import os
import subprocess
import sys
import tomllib
import unittest
import venv
from functools import cache
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from zipfile import ZipFile

import pytest
import qt
import slicer
from packaging.requirements import Requirement

import EMASAMSegment
from emasam.core.errors import EmasamError
from emasam.model import catalog
from EMASAMSegmentLib.setup import installer, packages, preferences
from support.data import ROOT
from support.slicer_app import stand_ins
from support.slicer_app.stand_ins import dialogs

NAMES = ("numpy", "pillow", "pip", "pydicom", "scipy")
SLICERS = {
    "5.10": dict(zip(NAMES, ("2.0.2", "11.2.1", "25.1.1", "2.4.4", "1.13.1"), strict=True)),
    "5.12": dict(
        zip(NAMES, ("2.4.6", "12.2.0", "26.1.1", "3.0.2", "1.17.1"), strict=True), highdicom="0.27.0"
    ),
}


def pins():
    uris = os.environ.get("PIP_CONSTRAINT", "").split()
    return set(Path(url2pathname(urlparse(uris[-1]).path)).read_text().split()) if uris else set()


@pytest.fixture
def bundled():
    return SLICERS["5.10"]


@pytest.fixture
def bareSlicer(user, monkeypatch, bundled):
    """A new Slicer's packages, and a pip that only notes what it is asked."""
    versions, calls = dict(bundled), []

    class PyTorchUtilsLogic:
        def installTorch(self, torchVersionRequirement=None, torchvisionVersionRequirement=None):
            calls.append(([torchVersionRequirement, torchvisionVersionRequirement], pins()))
            versions.update(torch="2.9.0+cpu", torchvision="0.24.0+cpu")

    def pipInstall(arguments, onLine):
        if "--target" not in arguments:
            calls.append((arguments, pins()))
            for package in (Requirement(word) for word in arguments if not word.startswith("-")):
                versions[package.name] = next(one.version for one in package.specifier if "=" in one.operator)

    with monkeypatch.context() as patch:
        patch.delenv("PIP_CONSTRAINT", raising=False)
        patch.setattr(packages, "installedVersion", cache(versions.get))
        patch.setattr(packages, "_pipInstall", pipInstall)
        patch.setitem(sys.modules, "PyTorchUtils", stand_ins.module("PyTorchUtils", PyTorchUtilsLogic))
        user.widget.enter()
        user.expand("Set-up")
        yield calls
    installer.lookAgain()


def test_the_installers_list_is_the_packages_own():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(installer.requirements()) == set(map(Requirement, declared))


@pytest.mark.parametrize("version", SLICERS)
def test_our_bounds_admit_what_slicer_bundles(version):
    limits = {one.name: one.specifier for one in installer.requirements()}
    assert all(has in limits[name] for name, has in SLICERS[version].items() if name in limits)


def test_nothing_is_installed_without_consent(user, bareSlicer):
    dialogs.agree = False
    user.press("Install")
    (question,) = dialogs.questions
    assert all(word in question for word in ("PyTorch", "sam2", "MB"))
    assert bareSlicer == []


@pytest.mark.parametrize("bundled", SLICERS.values(), ids=SLICERS)
def test_installing_takes_torch_from_its_extension_and_pins_slicers_packages(user, bareSlicer, bundled):
    user.press("Install")
    (limits, torchsPins), (arguments, laterPins) = bareSlicer
    assert all(">=" in limit for limit in limits)
    assert torchsPins == {f"{name}=={version}" for name, version in bundled.items()}
    assert laterPins == torchsPins | {"torch==2.9.0+cpu", "torchvision==0.24.0+cpu"}
    names = {Requirement(word).name for word in arguments if not word.startswith("-")}
    assert "sam2" in names
    assert not names & {*bundled, "torch", "highdicom"}
    assert user.read("Packages") == "All installed."
    assert "PIP_CONSTRAINT" not in os.environ


def test_the_real_pip_takes_an_older_package_rather_than_replace_slicers_own(tmp_path, monkeypatch):
    def wheel(name, version, needs="pip"):
        with ZipFile(tmp_path / f"{name}-{version}-py3-none-any.whl", "w") as file:
            folder = f"{name}-{version}.dist-info"
            head = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Dist: {needs}\n"
            file.writestr(f"{folder}/METADATA", head)
            file.writestr(f"{folder}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            file.writestr(f"{folder}/RECORD", "")

    wheel("highdicom", "0.27"), wheel("highdicom", "0.28")
    wheel("reader", "1", "highdicom"), wheel("reader", "2", "highdicom>=0.28")
    venv.create(tmp_path / "env", with_pip=True)
    python = str(tmp_path / "env" / "bin" / "python")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    subprocess.run([python, "-m", "pip", "install", "highdicom==0.27"], check=True, capture_output=True)
    monkeypatch.setattr(packages, "slicersPython", lambda: python)
    monkeypatch.setattr(packages, "installedVersion", {"highdicom": "0.27"}.get)
    lines = []
    packages.install(["reader"], lines.append)
    assert "Successfully installed reader-1" in lines
    with pytest.raises(EmasamError, match="Installing failed"):
        packages.install(["reader>=2"], lines.append)


def test_installing_shows_pips_output_and_cannot_be_started_twice(user, bareSlicer, monkeypatch):
    def install(onLine):
        onLine("Collecting av")
        output = qt.QApplication.activeModalWidget().findChild(qt.QPlainTextEdit)
        seen.append((output.isVisible(), output.toPlainText(), user.find("Install").isEnabled()))

    seen = []
    monkeypatch.setattr(installer, "install", install)
    user.press("Install")
    assert seen == [(True, "Collecting av", False)]


@pytest.mark.parametrize(("isInstalled", "message"), [(True, "Installed."), (False, "was not installed")])
def test_torch_need_not_import_inside_slicer(user, bareSlicer, monkeypatch, isInstalled, message):
    def installTorch(self, **limits):
        if isInstalled:
            original(self, **limits)
        raise OSError("A dynamic link library initialization routine failed")

    logicClass = sys.modules["PyTorchUtils"].PyTorchUtilsLogic
    original = logicClass.installTorch
    monkeypatch.setattr(logicClass, "installTorch", installTorch)
    user.press("Install")
    assert message in user.read("Message")


def test_a_missing_pytorch_extension_is_offered_with_the_steps_that_follow(user, bareSlicer):
    del sys.modules["PyTorchUtils"]
    user.press("Install")
    sys.modules["PyTorchUtils"] = None
    assert "press Install again" in dialogs.questions[0]
    assert slicer.app.extensionsManagerModel().requested == ["PyTorch"]
    assert "restart Slicer" in user.read("Message")
    assert bareSlicer == []


def test_the_registered_test_skips_where_the_model_cannot_run(bareSlicer):
    outcome = unittest.TestResult()
    EMASAMSegment.EMASAMSegmentTest("test_workflow").run(outcome)
    ((_, reason),) = outcome.skipped
    assert "Press Install" in reason


def test_a_worker_elsewhere_needs_no_torch_here(user, bareSlicer, sequence):
    assert "Press Install" in user.whyDisabled("Box")
    user.type("Worker command", "elsewhere")
    assert "PyTorch" not in user.read("Packages")
    assert user.find("Box").isEnabled()


def test_weights_can_be_deleted_and_then_nothing_downloads_unasked(user, sequence, monkeypatch, tmp_path):
    from huggingface_hub import constants, scan_cache_dir
    from huggingface_hub.utils import _cache_manager

    tiny = catalog.RELEASES["tiny"]
    snapshot = tmp_path / f"models--{tiny.repository.replace('/', '--')}" / "snapshots" / tiny.revision
    snapshot.mkdir(parents=True)
    (snapshot / catalog.WEIGHTS_FILE).write_bytes(b"weights")
    for module in (constants, _cache_manager):
        monkeypatch.setattr(module, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr(catalog, "graph_folder", lambda weights: tmp_path / "graphs")
    assert scan_cache_dir().size_on_disk < 100, "the real weights must be out of reach"
    user.widget.enter()
    user.expand("Set-up")
    user.press("Delete")
    assert not snapshot.exists()
    assert "Download the weights" in user.whyDisabled("Box")
    user.logic.useWeights(ROOT / "Testing/fixtures/1.0.0/tuned.safetensors")
    assert "Download the weights" in user.whyDisabled("Box")
    assert "It needs the tiny model (156 MB)" in user.read("Weights")


def test_unreachable_weights_give_a_message_that_names_the_local_file(user, monkeypatch, tmp_path):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
    user.expand("Set-up")
    user.type("Worker command", f'"{sys.executable}" -m emasam worker')
    user.press("Download")
    user.finish()
    assert "and put it in" in user.read("Message")


def test_a_weights_file_that_is_cut_short_is_refused_and_a_whole_one_is_used(user, answers, tmp_path):
    whole = catalog.downloaded(catalog.RELEASES["tiny"])
    cut = tmp_path / "cut.safetensors"
    with whole.open("rb") as weights:
        cut.write_bytes(weights.read(1_000_000))
    answers += [cut, whole]
    user.expand("Set-up")
    for expected in ("cut.safetensors", "The worker is ready: model.safetensors"):
        user.press("Pick file")
        user.press("Test")
        user.finish()
        assert expected in user.read("Message")
    assert type(user.logic)().settings.model == str(whole)
    user.press("Unpick")
    assert preferences.weightsFile() is None
