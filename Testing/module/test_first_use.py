"""Installing, weights, and what the module adds to Slicer."""

import os
import sys
import tomllib
from functools import cache
from pathlib import Path

import pytest
import qt
import slicer
from packaging.requirements import Requirement

import EMASAMSegment
from emasam.model import catalog
from EMASAMSegmentLib.session import sample
from EMASAMSegmentLib.setup import installer, preferences
from support.data import ROOT
from support.slicer_app import stand_ins
from support.slicer_app.stand_ins import dialogs
from support.slicer_app.user import User, descendants

SLICER_510 = {
    "numpy": "2.0.2",
    "pillow": "11.2.1",
    "pydicom": "2.4.4",
    "requests": "2.32.3",
    "scipy": "1.13.1",
}


@pytest.fixture
def bareSlicer(user, monkeypatch):
    """Slicer 5.10's packages, and a pip that only notes what it is asked."""
    versions, calls = dict(SLICER_510), []

    class PyTorchUtilsLogic:
        def installTorch(self, torchVersionRequirement=None, torchvisionVersionRequirement=None):
            calls.append((torchVersionRequirement, torchvisionVersionRequirement))
            versions.update(torch="2.9.0+cpu", torchvision="0.24.0+cpu")

    def pip_install(requirements):
        flag, _, _, constraints, *packages = requirements
        calls.append((flag, Path(constraints).read_text().split(), packages, os.environ["SAM2_BUILD_CUDA"]))
        for package in map(Requirement, packages):
            versions[package.name] = next(iter(package.specifier)).version

    with monkeypatch.context() as patch:
        patch.setattr(installer, "installedVersion", cache(versions.get))
        patch.setattr(slicer.util, "pip_install", pip_install)
        patch.setitem(sys.modules, "PyTorchUtils", stand_ins.module("PyTorchUtils", PyTorchUtilsLogic))
        user.widget.enter()
        user.expand("Set-up")
        yield calls


def test_the_installers_list_is_the_packages_own():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert set(installer.requirements()) == set(map(Requirement, declared))


def test_nothing_is_installed_without_consent(user, bareSlicer):
    user.screenshot("set-up")
    dialogs.agree = False
    user.press("Install")
    (question,) = dialogs.questions
    assert all(word in question for word in ("PyTorch", "sam2", "MB"))
    assert bareSlicer == []


def test_installing_takes_torch_from_its_extension_and_pins_slicers_packages(user, bareSlicer):
    user.press("Install")
    torch, (flag, pins, packages, buildsCuda) = bareSlicer
    assert all(limit.startswith(">=") for limit in torch)
    assert {f"{name}=={version}" for name, version in SLICER_510.items()} | {"torch==2.9.0+cpu"} <= set(pins)
    names = {Requirement(package).name for package in packages}
    assert "sam2" in names
    assert not names & {*SLICER_510, "torch", "highdicom"}
    assert (flag, buildsCuda) == ("--no-build-isolation", "0")
    assert user.read("Packages") == "All installed."


def test_installing_shows_that_it_is_busy_and_cannot_be_started_twice(user, bareSlicer, monkeypatch):
    def install():
        windows = descendants(slicer.util.mainWindow())
        isBusy = any(one.inherits("QProgressDialog") and one.isVisible() for one in windows)
        seen.append((isBusy, user.find("Install").isEnabled()))

    seen = []
    monkeypatch.setattr(installer, "install", install)
    user.press("Install")
    assert seen == [(True, False)]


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


def test_a_missing_pytorch_extension_is_offered(user, bareSlicer):
    sys.modules["PyTorchUtils"] = None
    user.press("Install")
    assert slicer.app.extensionsManagerModel().requested == ["PyTorch"]
    assert "restart Slicer" in user.read("Message")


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
    assert "the weights file in the panel" in user.read("Message")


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


def test_every_disabled_control_says_why(user, sequence):
    for reason in ("first", "Choose a clip first."):
        user.settle()
        buttons = [child for child in descendants(user.widget.parent) if child.inherits("QPushButton")]
        tips = [button.property("toolTip") for button in buttons if not button.isEnabled()]
        assert all(tips)
        assert sum(reason in tip for tip in tips) > 10
        user.logic.close()


def test_the_panel_fits_a_narrow_dock_whatever_things_are_called(user, sequence):
    user.logic.marks.rename("nodule" * 40)
    user.logic.setSettings(model="/" + "weights" * 40)
    for title in ("Set-up", "Measure", "Compare", "Export"):
        user.expand(title)
    assert user.widget.panel.widget.property("minimumSizeHint").width() < 460


def test_the_sample_is_in_sample_data_with_its_reference(user, monkeypatch):
    description = stand_ins.ModuleDescription()
    description.path = EMASAMSegment.__file__
    EMASAMSegment.EMASAMSegment(description)
    stand_ins.completeStartup()
    monkeypatch.setattr(slicer.util, "getModuleLogic", {"EMASAMSegment": user.logic}.get)
    stand_ins.SampleDataLogic.sources["EMASAMSegment", sample.NAME](None)
    assert description.categories == ["Segmentation"]
    assert user.find("Clip").property("currentText") == sample.NAME
    assert user.choices("Reference") == [sample.REFERENCE]


def test_a_reloaded_panel_takes_marks_without_being_entered_again(user, sequence):
    user.widget.exit()
    parent = qt.QWidget()
    qt.QVBoxLayout(parent)
    parent.setProperty("isEntered", True)
    reloaded = EMASAMSegment.EMASAMSegmentWidget(parent)
    reloaded.setup()
    try:
        assert User(reloaded).key("N")
        assert reloaded.logic.marks.lesion.prompt_on(0)
    finally:
        reloaded.cleanup()


def test_reload_and_test_passes(user):
    user.widget.exit()
    EMASAMSegment.EMASAMSegmentTest().runTest()
    assert slicer.util.getNode(f"{sample.NAME} scores").GetNumberOfRows()
