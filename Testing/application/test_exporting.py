"""The Export tab, with Slicer's own pydicom, Pillow and file dialogs."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import emasam
from emasam.exporting.exports import FORMATS
from emasam.io.references.opening import open_reference
from emasam.simulation import SimulatedClip
from support.clip_files import cine, save_dicom

CLIP = SimulatedClip(frames=6, width=320, height=240, ablation=False)


@pytest.fixture
def tracked(app, tmp_path):
    """A DICOM cine, tracked from a box, with frames 1 and 2 accepted."""
    path = save_dicom(tmp_path / "cine.dcm", cine(np.array([CLIP.read(n) for n in range(6)]), FrameTime=50))
    app.run(
        """
        logic.importVideo(path)
        logic.marks.setBox(0, box)
        logic.track()
        logic.tracking.edit().accept(1, range(1, 3))
        None
        """,
        path=str(path),
        box=CLIP.prompt.box,
    )
    app.finish()
    app.choose("Export scope", "This clip")
    return path


def answerFolder(app, folder):
    folder.mkdir()
    app.answerFile(folder)
    app.finish()
    return folder


def test_every_format_is_written(app, tracked, tmp_path):
    for name in FORMATS:
        app.tick(name)
    app.screenshot("export tab")
    app.press("Export")
    out = answerFolder(app, tmp_path / "out")
    assert app.read("Message") == f"Exported to {out}."
    assert [kind.name for kind in FORMATS.values() if not (out / kind.name).exists()] == []
    with emasam.open_video(tracked) as video, emasam.Result.open(out) as result:
        masks = {outline.frame: outline.mask for outline in result.outlines()}
        assert dict(open_reference(out / "segmentation.dcm", video.info)) == masks
    assert list(masks) == list(range(6))
    for name in FORMATS:
        app.tick(name, name in ("png", "csv"))


def test_a_training_set_takes_the_accepted_frames_unless_more_are_chosen(app, tracked, tmp_path):
    app.press("Export for training")
    assert app.read("Training summary") == "Frames that will be labelled: 2."
    app.screenshot("training set")
    app.choose("Training outlines", "Also the model's own, unchecked")
    assert app.read("Training summary") == "Frames that will be labelled: 6."
    app.choose("Training outlines", "Accepted or painted")
    app.press("Training go")
    out = answerFolder(app, tmp_path / "Dataset501_Thyroid")
    assert json.loads((out / "dataset.json").read_text())["numTraining"] == 2
    with (out / "outlines.csv").open() as table:
        assert [(row["frame"], row["author"]) for row in csv.DictReader(table)] == [
            ("1", "accepted"),
            ("2", "accepted"),
        ]


def test_with_nothing_accepted_the_dialog_says_so(app, tracked):
    app.run("logic.tracking.edit().unaccept(1); None")
    app.press("Export for training")
    assert "Accept those" in app.read("Training summary")
    assert not app.isEnabled("Training go")
    app.key("Escape")


def test_a_contact_sheet_is_saved(app, tracked, tmp_path):
    app.press("Contact sheet")
    app.answerFile(tmp_path / "sheet")
    app.finish()
    assert Image.open(tmp_path / "sheet.png").width > 3 * 360


def test_an_open_study_is_exported_whole_with_its_latest_edit(app, tmp_path):
    (tmp_path / "study.csv").write_text("video,patient\na.dcm,P1\nb.dcm,P2")
    for start, name in enumerate("ab"):
        save_dicom(tmp_path / f"{name}.dcm", cine(np.array([CLIP.read(start + n) for n in range(3)])))
    app.run("logic.openStudy(folder + '/study.csv', folder + '/results'); None", folder=str(tmp_path))
    paint = "import emasam; logic.marks.setMask(1, emasam.Mask.from_array(np.ones((30, 40)), 200, 100))"
    app.run(paint)
    app.key("ctrl+Next")
    app.waitUntil("logic.study.name == 'b'")
    app.run(paint)
    assert app.get("Export scope", "currentText") == "Whole study"
    app.press("Export for training")
    app.choose("Training format", "nnU-Net v2")
    app.press("Training go")
    out = answerFolder(app, tmp_path / "Dataset502_Study")
    splits = json.loads((out / "splits_final.json").read_text())
    assert sorted(split["val"] for split in splits) == [["clip001_00001"], ["clip002_00001"]]
    app.press("Export")
    assert len(list(answerFolder(app, tmp_path / "masks").glob("[ab]/masks/00001.png"))) == 2
    app.press("Contact sheet")
    app.answerFile(tmp_path / "study.png")
    app.finish()
    app.screenshot("whole study")
    assert (tmp_path / "study.png").exists()
    app.run("logic.closeStudy()")
