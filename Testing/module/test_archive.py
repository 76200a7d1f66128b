"""The archive for Extension Manager, unpacked elsewhere and used in a process of its own."""

import json
import shutil
import subprocess
import sys
from zipfile import ZipFile

import pytest

import emasam
from support.data import ROOT

MODULES = "lib/Slicer-5.12/qt-scripted-modules"
START = """
import sys
sys.path[:0] = sys.argv[1:3]
from support import slicer_app
slicer_app.start()
from support.slicer_app.user import User, openModule
"""


def package(path, *options):
    subprocess.run([sys.executable, ROOT / "Utilities" / "package.py", "--out", path, *options], check=True)
    return ZipFile(path)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("Extensions ü")
    with package(folder / "extension.zip") as archive:
        archive.extractall(folder)
    return folder / "EMASAMSegment"


def runInSlicer(installed, script):
    command = [sys.executable, "-c", script, installed / MODULES, ROOT / "Testing"]
    done = subprocess.run(command, cwd=installed, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout.splitlines()[-1])


def test_the_archive_has_slicers_layout_for_both_versions(tmp_path):
    with package(tmp_path / "a.zip") as archive:
        names = archive.namelist()
        description = (
            archive.read("EMASAMSegment/share/Slicer-5.10/EMASAMSegment.s4ext").decode().splitlines()
        )
    assert {"category Segmentation", "depends PyTorch", f"scmrevision {emasam.__version__}"} <= set(
        description
    )
    assert all(
        name.startswith(("EMASAMSegment/lib/Slicer-5.1", "EMASAMSegment/share/Slicer-5.1")) for name in names
    )
    for version in ("5.10", "5.12"):
        assert (
            f"EMASAMSegment/lib/Slicer-{version}/qt-scripted-modules/emasam/evaluation/report.html" in names
        )
    with package(tmp_path / "mac.zip", "--macos", "34045") as archive:
        bundle = "EMASAMSegment/Slicer.app/Contents/Extensions-34045/"
        assert archive.namelist() == [bundle + name for name in names]


def test_the_wheel_and_the_archive_carry_every_file_of_the_engine_with_its_weights(installed, tmp_path):
    def engineIn(folder):
        files = (file for file in (folder / "emasam").rglob("*") if "__pycache__" not in file.parts)
        return {file.relative_to(folder): file.stat().st_size for file in files if file.is_file()}

    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    assert engineIn(tmp_path) == engineIn(installed / MODULES) == engineIn(ROOT / "EMASAMSegment")


def test_the_catalogue_entry_agrees_with_cmake(installed):
    entry = json.loads((ROOT / "EMASAMSegment.json").read_text())
    description = (installed / "share" / "Slicer-5.12" / "EMASAMSegment.s4ext").read_text()
    assert f"category {entry['category']}\n" in description
    assert f"depends {' '.join(entry['build_dependencies'])}\n" in description


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_cmake_ships_the_same_files(installed, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.20)
        project(Probe NONE)
        function(slicerMacroBuildScriptedModule)
          cmake_parse_arguments(THE WITH_GENERIC_TESTS NAME "SCRIPTS;RESOURCES" ${{ARGN}})
          file(WRITE "{tmp_path.as_posix()}/files" "${{THE_SCRIPTS}};${{THE_RESOURCES}}")
        endfunction()
        add_subdirectory("{ROOT.as_posix()}/EMASAMSegment" module)"""
    )
    subprocess.run(["cmake", "-S", tmp_path, "-B", tmp_path / "build"], check=True, capture_output=True)
    with package(tmp_path / "a.zip") as archive:
        shipped = {name.partition(f"{MODULES}/")[2] for name in archive.namelist() if MODULES in name}
    assert set((tmp_path / "files").read_text().split(";")) == shipped


def test_it_tracks_from_the_archive_and_slicers_process_never_imports_torch(installed):
    script = """
import json, psutil
user = User(openModule())
logic = user.logic
logic.setSettings(model="tiny", size=256, device="cpu")
logic.loadSample(frames=4, width=320, height=240)
reference = logic.workspace.run("reference")
logic.marks.setBox(0, reference.mask(0, 1).box)
logic.track()
logic.measure()
worker = psutil.Process(logic.runner.worker.processId)
engine = sys.modules["emasam"].__file__
print(json.dumps([len(logic.result.timeline()), "torch" in sys.modules, engine, worker.cwd()]))
user.widget.cleanup()
"""
    frames, hasTorch, engine, workersFolder = runInSlicer(installed, START + script)
    assert (frames, hasTorch) == (4, False)
    assert engine.startswith(str(installed))
    assert workersFolder == str(installed / MODULES)


def test_with_only_slicers_packages_the_panel_opens_and_says_what_is_missing(installed):
    hide = """
import importlib.metadata as metadata, os, sys
OWN = {"numpy", "scipy", "pillow", "pydicom", "packaging", "vtk", "slicer-core", "slicer_core"}
OWN |= {"pyside6_essentials", "shiboken6"}
for name, homes in metadata.packages_distributions().items():
    if not OWN & {home.lower() for home in homes} and not name.startswith(("_", "emasam")):
        sys.modules.setdefault(name, None)
def version(name, real=metadata.version):
    return real(name if name in OWN else "nothing-by-this-name")
metadata.version = version
os.environ["PATH"] = ""
"""
    script = """
import json
user = User(openModule())
user.logic.loadSample(frames=4, width=160, height=128)
print(json.dumps([user.find("Install").isVisible(), user.read("Packages"), user.whyDisabled("Track")]))
"""
    isOpen, packages, reason = runInSlicer(installed, hide + START + script)
    assert isOpen
    assert all(word in packages for word in ("PyTorch", "sam2", "av", "MB"))
    assert "Press Install" in reason
