"""A real movie from import to comparison: in the shared Slicer, and in a new one that sets itself up."""

import json
import os
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

from emasam.core.masks import Mask, dice
from support.application import tutorial
from support.data import DATA, needs_data

CLIP = DATA / "ultrasound" / "vtus_0002"
VERSIONS = """
import importlib.metadata
importlib.invalidate_caches()
{one.name.lower(): one.version for one in importlib.metadata.distributions()}
"""
SCORES = """
table = control("Scores")
[table.item(row, column).text() for row in range(table.rowCount) for column in range(table.columnCount)]
"""

pytestmark = needs_data


@pytest.fixture
def movie(tmp_path):
    with av.open(tmp_path / "vtus_0002.mp4", "w") as file:
        stream = file.add_stream("h264", 20, {"crf": "15"}, width=256, height=256)
        for path in sorted((CLIP / "frames").iterdir()):
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.array(Image.open(path).convert("RGB")))))
        file.mux(stream.encode())
    return tmp_path / "vtus_0002.mp4"


def trackAndCompare(app, movie):
    """Gives the mean Dice, which the panel must show."""
    app.press("Import video")
    app.type("Import path", movie, then=None)
    app.press("Import go")
    prompt = json.loads((CLIP / "prompt.json").read_text())
    app.type("Frame", prompt["frame"])
    app.drawBox(prompt["box"])
    app.press("Track")
    app.finish()
    assert app.run("len(logic.result.timeline())") == 91
    app.press("From disk")
    app.answerFile(CLIP / "masks" / "00000.png")
    app.press("Compare")
    app.screenshot("main job")
    outlines = app.run("[one.mask for one in logic.result.outlines()]")
    labels = [Mask.from_array(np.array(Image.open(path)) > 0) for path in sorted((CLIP / "masks").iterdir())]
    pairs = list(zip(outlines, labels, strict=True))
    del pairs[prompt["frame"]]  # it is not scored
    score = np.mean([dice(*pair) for pair in pairs])
    assert any(f"{score:.3f}" in text for text in app.run(SCORES))
    assert not app.run("import sys; 'torch' in sys.modules")
    assert not [entry for entry in app.log() if entry.startswith("[WARNING]")]
    return score


def test_a_movie_is_imported_tracked_and_compared(app, movie):
    assert trackAndCompare(app, movie) > 0.7


def test_a_new_slicer_sets_itself_up_from_the_panel_and_does_the_same(newSlicer, movie, tmp_path):
    spare, pyTorch = (os.environ.get(f"EMASAM_{name}") for name in ("SPARE_SLICER", "PYTORCH_ARCHIVE"))
    if not (spare and pyTorch):
        pytest.skip("EMASAM_SPARE_SLICER and EMASAM_PYTORCH_ARCHIVE do not name a Slicer to install into")
    app = newSlicer(Path(pyTorch).resolve(), program=Path(spare).absolute())
    app.process.variables["HF_HOME"] = str(tmp_path / "weights")
    app.start(borrowsPackages=False)
    bundled = app.run(VERSIONS)
    app.screenshot("new Slicer")

    app.press("Install")
    assert "sam2" in app.dialog()
    app.press("OK", settles=False)
    app.waitUntil("bool(dialog()) and 'Collecting' in control('Install output').plainText")
    app.screenshot("installing")
    app.waitUntil("not dialog()", seconds=3600)
    app.settle()
    assert app.read("Packages") == "All installed.", app.read("Message")
    assert bundled.items() <= app.run(VERSIONS).items()
    app.quit()

    app.start(borrowsPackages=False)
    app.process.beginTest()
    app.press("Download")
    app.finish()
    assert "The worker is ready" in app.read("Message")
    assert list((tmp_path / "weights").rglob("model.safetensors"))
    (tmp_path / "export").mkdir()
    tutorial.follow(app, tmp_path / "export")
    assert trackAndCompare(app, movie) > 0.7
    app.quit()
