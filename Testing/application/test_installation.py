"""What Slicer makes of the archive, before and after set-up."""

import emasam

REGISTERED_TEST = """
import unittest
outcome = unittest.TestResult()
unittest.TestLoader().loadTestsFromName(MODULE).run(outcome)
outcome.testsRun, [why for _, why in outcome.skipped], [why for _, why in outcome.errors + outcome.failures]
"""


def test_extensions_manager_knows_the_version(app):
    described = next(app.process.folder.glob("Extensions*/EMASAMSegment.s4ext")).read_text()
    assert f"revision {emasam.__version__}\n" in described


def test_reload_and_test_passes(app):
    app.run("slicer.util.reloadScriptedModule(MODULE); None")
    assert app.run(REGISTERED_TEST) == (1, [], [])


def test_with_nothing_installed_the_panel_says_what_to_do(newSlicer, tmp_path):
    app = newSlicer()
    app.start(borrowsPackages=False)
    assert all(word in app.read("Packages") for word in ("PyTorch", "sam2", "MB"))
    _, (reason,), failures = app.run(REGISTERED_TEST)
    assert ("Press Install" in reason, failures) == (True, [])
    (tmp_path / "clip.mp4").write_bytes(b"\0\0\0\x18ftypmp42")
    app.press("Import video")
    app.type("Import path", tmp_path / "clip.mp4")
    assert "Press Install" in app.read("Message")
    app.press("Sample")
    assert "Press Install" in app.tip("Box")
    app.press("Install")
    assert "press Install again" in app.dialog()
    app.press("Cancel")
    app.quit()
