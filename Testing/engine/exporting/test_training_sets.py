"""Training sets hold the frames that may be trusted, pixel for pixel, with each patient on one side."""

import json

import cv2
import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis.extra.numpy import arrays
from PIL import Image
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Job
from emasam.core.masks import Mask
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion, Prompt
from emasam.core.video import ArrayVideo
from emasam.datasets.clips import find_clips, open_clip
from emasam.datasets.training_sets.choices import Include
from emasam.datasets.training_sets.writing import write_training_set
from emasam.exporting.tracked_clip import TrackedClip
from emasam.store.result import Result
from support.clip_files import noise, result_of
from support.clips import rectangle
from support.screens import HEIGHT, WIDTH, screen
from support.tables import table

NODULE, VESSEL = rectangle(10, 8, 30, 24), rectangle(35, 20, 45, 30)
VIDEO = ArrayVideo(noise(8))
SIZE = VIDEO.info.shape[1:]


@pytest.fixture(autouse=True)
def _writing_in_several_threads_on_any_machine(monkeypatch):
    monkeypatch.setattr("emasam.core.threads.usable_cores", lambda: 4)


def clip(name="a", patient="", accepted=range(8), masks=None, names=None, video=VIDEO):
    result = result_of(video, masks or {1: dict.fromkeys(range(8), NODULE)}, names)
    for label in result.job.lesions:
        result.set_accepted(label, accepted, True)
    return TrackedClip(name, result, video, patient)


def rows(folder):
    return table(folder / "outlines.csv")


def patients_of(folder):
    return {row["clip"]: row["patient"] for row in table(folder.parent / f"{folder.name}-key.csv")}


@pytest.mark.parametrize("kind", ["nnunet", "coco", "yolo", "finetune"])
def test_a_set_holds_no_name_and_its_key_replaces_no_other_file(tmp_path, kind):
    (tmp_path / "set-key.csv").write_text("mine")
    write_training_set([clip("Doe-cine", "Jane Doe"), clip("Doe-later", "John Doe")], tmp_path / "set", kind)
    files = [path for path in (tmp_path / "set").rglob("*") if path.is_file()]
    assert files
    assert not [
        file for file in files if "Doe" in str(file.relative_to(tmp_path)) or b"Doe" in file.read_bytes()
    ]
    assert (tmp_path / "set-key.csv").read_text() == "mine"


def mixed():
    """Marked, accepted, the model's, uncertain, hidden, accepted as hidden, out of date and untracked."""
    one = clip(masks={1: dict.fromkeys((0, 1, 2, 6), NODULE) | {4: Mask(), 5: Mask()}}, accepted=[1, 5])
    one.result.add(Answer((Outline(1, 3, NODULE, 0.5, State.UNCERTAIN),)))
    one.result.outdate(1, [6])
    return one


@pytest.mark.parametrize("kind", ["nnunet", "coco", "yolo"])
def test_only_accepted_frames_are_taken_unless_the_models_are_asked_for(tmp_path, kind):
    write_training_set([mixed()], tmp_path, kind)
    assert [(row["frame"], row["author"]) for row in rows(tmp_path)] == [("1", "accepted")]
    made = write_training_set([mixed()], tmp_path, kind, Include.VISIBLE)
    assert [row["author"] for row in rows(tmp_path)] == ["marked", "accepted", "model"]
    assert sorted(file.stem[8:13] for file in tmp_path.glob("images*/**/*.png")) == [
        "00000",
        "00001",
        "00002",
    ]
    assert str(made) == "3 frames from 1 clip of 1 patient (outlines: 1 marked, 1 accepted, 1 model)"


def test_with_nothing_accepted_nothing_is_written(tmp_path):
    with pytest.raises(EmasamError, match="--include visible"):
        write_training_set([clip(accepted=[])], tmp_path / "set", "nnunet")
    assert not (tmp_path / "set").exists()


def test_a_second_lesion_is_never_background_unless_a_person_said_that_it_is_not_there(tmp_path):
    masks = {1: dict.fromkeys(range(4), NODULE), 2: {0: VESSEL, 1: Mask(), 2: Mask()}}
    one = clip(masks=masks, accepted=[])
    one.result.set_accepted(2, [1], True)
    write_training_set([one], tmp_path, "coco", Include.VISIBLE)
    assert [(row["frame"], row["label"]) for row in rows(tmp_path)] == [("0", "1"), ("0", "2"), ("1", "1")]


def test_a_step_thins_the_frames_and_loses_no_lone_one(tmp_path):
    write_training_set([clip(accepted=[1, 2, 3, 4, 7])], tmp_path, "yolo", step=3)
    assert [row["frame"] for row in rows(tmp_path)] == ["1", "4", "7"]


def test_nnunet_has_a_value_for_each_kind_of_lesion_and_folds_by_patient(tmp_path):
    masks, names = {1: {0: NODULE}, 5: {0: VESSEL}}, {1: "Nodule 2", 5: "Carotid"}
    clips = [clip(f"c{n}", f"P{n // 2}", masks=masks, names=names) for n in range(6)]
    write_training_set(clips, tmp_path, "nnunet")
    description = json.loads((tmp_path / "dataset.json").read_text())
    assert description["labels"] == {"background": 0, "carotid": 1, "nodule": 2}
    assert (description["numTraining"], len(description["channel_names"])) == (6, 1)
    labels = np.array(Image.open(tmp_path / "labelsTr" / "clip003_00000.png"))
    assert np.array_equal(labels, 2 * NODULE.to_array(*SIZE) + VESSEL.to_array(*SIZE))
    assert np.array_equal(Image.open(tmp_path / "imagesTr" / "clip003_00000_0000.png"), VIDEO.read(0))
    patient = patients_of(tmp_path)
    splits = json.loads((tmp_path / "splits_final.json").read_text())
    sides = [[{patient[case[:7]] for case in split[part]} for part in ("train", "val")] for split in splits]
    assert sorted(sorted(val) for _, val in sides) == [["P0"], ["P1"], ["P2"]]
    assert all(train == {"P0", "P1", "P2"} - val for train, val in sides)


def test_nnunet_gets_three_channels_throughout_if_any_picture_has_colour(tmp_path):
    doppler = np.stack([noise(8)] * 3, axis=-1)
    doppler[1, 10:20, 10:20] = 255, 0, 0
    write_training_set([clip(), clip("b", video=ArrayVideo(doppler))], tmp_path, "nnunet")
    assert len(json.loads((tmp_path / "dataset.json").read_text())["channel_names"]) == 3
    assert {np.shape(Image.open(file)) for file in (tmp_path / "imagesTr").iterdir()} == {(*SIZE, 3)}


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_no_patient_is_on_both_sides_whatever_the_order_of_the_clips(tmp_path, kind):
    clips, sides = [clip(f"c{n}", f"P{n % 5}", accepted=[0]) for n in range(10)], []
    for order in clips, clips[::-1]:
        write_training_set(order, tmp_path, kind)
        patient = patients_of(tmp_path)
        sides.append({(patient[file.name[:7]], file.parent.name) for file in tmp_path.glob("images/*/*")})
    assert sides[0] == sides[1]
    assert sorted(part for _, part in sides[0]) == ["train"] * 4 + ["val"]


SHAPES = (
    arrays(bool, (6, 8))
    .filter(np.any)
    .map(lambda cells: cells.repeat(8, 0).repeat(8, 1)[: SIZE[0], : SIZE[1]])
)


# pycocotools' own call of NumPy is out of date.
@pytest.mark.filterwarnings("ignore:__array__ implementation")
@settings(max_examples=20, deadline=None)
@given(SHAPES)
def test_pycocotools_reads_back_every_pixel(tmp_path_factory, pixels):
    folder = tmp_path_factory.mktemp("coco")
    write_training_set([clip(masks={1: {0: Mask.from_array(pixels)}})], folder, "coco")
    coco = COCO(folder / "annotations" / "instances_train.json")
    (annotation,), (image,) = coco.anns.values(), coco.imgs.values()
    assert np.array_equal(coco.annToMask(annotation), pixels)
    assert coco_masks.toBbox(coco.annToRLE(annotation)).tolist() == annotation["bbox"]
    assert Image.open(folder / "images" / "train" / image["file_name"]).size == (
        image["width"],
        image["height"],
    )


def yolo_mask(folder, pixels):
    """Filled as Ultralytics fills it."""
    write_training_set([clip(masks={1: {0: Mask.from_array(pixels)}}, names={1: 'a: "b"'})], folder, "yolo")
    assert yaml.safe_load((folder / "data.yaml").read_text())["names"] == {0: 'a: "b"'}
    category, *shares = (folder / "labels" / "train" / "clip001_00000.txt").read_text().split()
    assert (category, len(shares) >= 6) == ("0", True)
    corners = (np.array(shares, float).reshape(-1, 2) * SIZE[::-1]).astype(np.int32)
    return cv2.fillPoly(np.zeros(SIZE, np.uint8), [corners], 1).astype(bool)


def test_a_yolo_polygon_keeps_a_shape_its_hole_and_its_second_piece(tmp_path):
    y, x = np.indices(SIZE)
    radius = np.hypot(x - 20, y - 20)
    for pixels in radius < 15, (radius < 15) & (radius > 5), radius < 1:
        assert np.array_equal(yolo_mask(tmp_path, pixels), pixels)
    pixels = (radius < 10) | VESSEL.to_array(*SIZE)
    filled = yolo_mask(tmp_path, pixels)
    assert filled[pixels].all()
    assert (filled & ~pixels).sum() == 5  # the line that joins them


@pytest.mark.parametrize("kind", ["nnunet", "finetune"])
def test_pictures_show_the_lesion_where_its_mask_is_and_no_name(tmp_path, kind):
    made, lesion = screen("shaded along", "left", seed=3, frames=2), rectangle(300, 200, 340, 240)
    made.frames[:, made.name], made.frames[:, 200:240, 300:340] = (255, 0, 255), 5
    video = ArrayVideo(made.frames)
    result = Result.create(Job(video.info, {1: Lesion([Prompt(1, mask=lesion)])}))
    write_training_set([TrackedClip("FAMILYNAME", result, video)], tmp_path, kind)
    pictures, (mask,) = (
        sorted(tmp_path.glob(pattern))
        for pattern in (("imagesTr/*", "labelsTr/*") if kind == "nnunet" else ("frames/*", "masks/*"))
    )
    picture, mask = np.array(Image.open(pictures[-1]).convert("RGB"), int), np.array(Image.open(mask)) > 0
    assert (picture[..., 0] - picture[..., 1]).max() < 30
    assert (mask.sum(), picture[mask].max() < 20) == (1600, True)
    (row,) = rows(tmp_path)
    assert (row["author"], Mask.from_array(mask, int(row["x0"]), int(row["y0"]))) == ("painted", lesion)
    assert (mask.shape == (HEIGHT, WIDTH)) == (kind == "finetune")
    assert not any(b"FAMILYNAME" in file.read_bytes() for file in tmp_path.rglob("*.*"))


def test_finetune_reads_its_set_with_only_a_persons_word_for_absence(tmp_path):
    write_training_set([mixed()], tmp_path / "one", "finetune", Include.VISIBLE)
    with open_clip(tmp_path / "one") as read:
        assert dict(read.reference) == {0: NODULE, 1: NODULE, 2: NODULE, 5: Mask()}
        assert (len(read.video), read.prompt.box) == (8, NODULE.box)
    write_training_set([clip("a", "P"), clip("b", "Q"), clip("c", "P")], tmp_path / "all", "finetune")
    assert len(find_clips(tmp_path / "all")) == 3


def test_a_set_replaces_an_earlier_one_and_nothing_else(tmp_path):
    write_training_set([clip(), clip("b")], tmp_path / "set", "nnunet")
    write_training_set([clip(accepted=[3])], tmp_path / "set", "yolo")
    left = {path.name for path in (tmp_path / "set").iterdir()}
    assert left == {"data.yaml", "images", "labels", "outlines.csv", "exports.json"}
    with pytest.raises(EmasamError, match="not empty"):
        write_training_set([clip()], tmp_path, "yolo")
