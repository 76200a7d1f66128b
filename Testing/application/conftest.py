"""Tests in the Slicer application that EMASAM_SLICER names. docs/installing.md says how to run them."""

import os
import re
import shutil
from contextlib import ExitStack

import pytest

from support.application import clips
from support.application.process import SlicerProcess
from support.application.screen import PROGRAMS, Screen
from support.application.user import User

RESET = """
slicer.util.selectModule(MODULE)
logic = slicer.util.getModuleLogic(MODULE)
logic.stop()
logic.closeStudy()
slicer.mrmlScene.Clear()
# As File > Close Scene does, or Save would offer to replace the last test's file.
slicer.mrmlScene.SetURL("")
slicer.app.coreIOManager().defaultSceneFileType = "MRML Scene (.mrml)"
slicer.app.layoutManager().setLayout(slicer.vtkMRMLLayoutNode.SlicerLayoutOneUpRedSliceView)
from emasam import Settings
logic.setSettings(**vars(Settings(model="tiny", size=256, device="cpu")))
"""


@pytest.fixture(scope="session")
def program():
    if not (named := os.environ.get("EMASAM_SLICER")):
        pytest.skip("EMASAM_SLICER does not name a Slicer application")
    if absent := [name for name in (named, *PROGRAMS) if not shutil.which(name)]:
        pytest.fail(f"The application tests need {', '.join(absent)}.")
    return os.path.abspath(shutil.which(named))  # noqa: PTH100 (a launcher may be a link)


def _install(program, folder, cleanUp, *archives):
    screen = Screen()
    cleanUp.callback(screen.close)
    process = SlicerProcess(program, folder, screen)
    cleanUp.callback(process.kill)
    process.install(*archives)
    return User(process, screen)


@pytest.fixture(scope="session")
def _shared(program, tmp_path_factory):
    with ExitStack() as cleanUp:
        user = _install(program, tmp_path_factory.mktemp("slicer"), cleanUp)
        yield user
        if user.process.isRunning:
            user.quit()


@pytest.fixture
def app(_shared):
    """A `User` at the module, with an empty scene and the tiny model. Tests share one Slicer."""
    if _shared.process.isRunning and _shared.run("bool(dialog() or qt.QApplication.activePopupWidget())"):
        _shared.process.kill()
    if not _shared.process.isRunning:
        _shared.start()
    _shared.process.beginTest()
    _shared.run(RESET)
    _shared.settle()
    yield _shared
    if _shared.process.isRunning and not _shared.dialog():
        _shared.run(RESET)  # what closing this test's scene logs is this test's fault
        _shared.settle()


@pytest.fixture
def laptop(app):
    """The module is entered on a small screen."""
    app.run("slicer.util.selectModule('Data')")
    clips.useLaptopScreen(app)
    app.run("slicer.util.selectModule(MODULE)")
    yield
    clips.useTheme(app, "Slicer")
    app.run("slicer.util.selectModule('Data'); slicer.util.mainWindow().showMaximized()")
    app.settle()


@pytest.fixture
def newSlicer(program, tmp_path_factory):
    """Makes a `User` at a Slicer of the test's own, with any further archives. It is not yet started."""
    with ExitStack() as cleanUp:
        yield lambda *archives, program=program: _install(
            program, tmp_path_factory.mktemp("slicer"), cleanUp, *archives
        )


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """A picture of the screen goes with each failure."""
    try:
        return (yield)
    except Exception as error:
        if user := item.funcargs.get("app"):
            path = user.screenshotPath("failed " + re.sub(r"\W+", "-", item.name))
            user.screen.picture().save(path)
            error.add_note(f"The screen: {path}")
        raise
