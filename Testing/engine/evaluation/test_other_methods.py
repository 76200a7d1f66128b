"""Other programs' predictions in `evaluate`, by patient. Nothing here is tracked."""

import json
import shutil

import nibabel
import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from emasam import EmasamError, evaluate
from emasam.datasets.choices import Kind, Occlusion
from support.clips import save, simulated
from support.command import emasam
from support.nodules import result_of
from support.tables import table

CLIPS = {
    name: simulated(frames=4, seed=seed) for seed, name in enumerate(("P00/cine", "P01/cine", "P01/later"))
}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    root = tmp_path_factory.mktemp("data")
    for name, clip in CLIPS.items():
        save(clip, root / name)
    return root


def truth(name, shift=0):
    return np.roll([CLIPS[name].reference[n].to_array(128, 160) for n in range(4)], shift, axis=2).view(
        np.uint8
    )


def write(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def folders(root, shift=0):
    for name in CLIPS:
        for frame, mask in enumerate(truth(name, shift)):
            write(root / name / f"{frame:05}.png", mask)
    return root


def score(data, **predictions):
    return evaluate(data, methods=(), predictions=predictions)


def test_each_layout_of_the_same_masks_scores_the_same(data, tmp_path):
    for name, clip in CLIPS.items():
        flat, masks = name.replace("/", "_"), truth(name, 3)
        for frame, mask in enumerate(masks):
            write(tmp_path / "flat" / f"{flat}_{frame:03}.png", mask)
        (tmp_path / "volumes").mkdir(exist_ok=True)
        nibabel.save(nibabel.Nifti1Image(masks.T, np.eye(4)), tmp_path / "volumes" / f"{flat}.nii.gz")
        outlines = [type(clip.reference[0]).from_array(mask) for mask in masks]
        result_of(outlines, info=clip.video.info, folder=tmp_path / "results" / flat)
    layouts = {name: tmp_path / name for name in ("flat", "volumes", "results")}
    first, *others = score(data, folders=folders(tmp_path / "folders", 3), **layouts).summaries.values()
    assert 0.5 < first.dice < 0.95
    assert others == [first] * 3


def test_probabilities_are_cut_at_a_half_and_reach_the_papers_metrics(data, tmp_path):
    for name in CLIPS:
        for frame, mask in enumerate(truth(name)):
            write(tmp_path / name / f"{frame}.png", ndimage.gaussian_filter(mask * np.uint8(160), 2))
    summary = score(data, soft=tmp_path).summaries["soft"]
    assert summary.false_positive == 0
    assert summary.dice + 0.05 < summary.max_dice


def test_the_command_gives_paired_differences_and_keeps_clips_of_one_name_apart(data, tmp_path):
    exact, off = folders(tmp_path / "exact"), folders(tmp_path / "off", 4)
    options = "--predictions", exact, "--predictions", f"nnU-Net={off}", "--predictions-only"
    done = emasam("evaluate", data, "--out", tmp_path / "report", *options)
    record = json.loads((tmp_path / "report" / "evaluation.json").read_text())
    difference = record["differences"]["nnU-Net"]["dice"]
    assert difference["value"] == pytest.approx(record["summary"]["nnU-Net"]["dice"] - 1)
    assert difference["interval"][0] < difference["value"] < difference["interval"][1] < 0
    assert f"Dice, nnU-Net less exact: {difference['value']:.3f} (95%" in done.stdout
    rows = [
        (row["clip"], row["patient"])
        for row in table(tmp_path / "report" / "clip-scores.csv")
        if row["method"] == "exact"
    ]
    assert rows == [("P00/cine", "P00"), ("P01/cine", "P01"), ("P01/later", "P01")]
    assert "3 clips of 2 patients" in (tmp_path / "report" / "report.html").read_text("utf-8")


def test_what_one_method_lacks_is_left_out_for_all(data, tmp_path):
    whole, partial = folders(tmp_path / "whole"), folders(tmp_path / "partial")
    (partial / "P00" / "cine" / "00002.png").unlink()
    shutil.rmtree(partial / "P01" / "later")
    evaluation = score(data, whole=whole, partial=partial)
    assert [(s.visible_frames, s.untracked_frames) for s in evaluation.summaries.values()] == [(5, 1)] * 2
    assert "has no predictions for P01/later" in evaluation.skipped["P01/later"]


def test_of_several_labels_one_must_be_chosen(tmp_path):
    folder = save(CLIPS["P00/cine"], tmp_path / "clips" / "a")
    for frame, mask in enumerate(truth("P00/cine")):
        write(tmp_path / "theirs" / "a" / f"{frame}.png", mask)
        labels = mask * 2
        labels[:30, :30] = 1
        write(folder / "masks" / f"{frame:05}.png", labels)
    with pytest.raises(EmasamError, match="Choose one by label: 1, 2"):
        score(folder.parent, theirs=tmp_path / "theirs")
    chosen = evaluate(folder.parent, methods=(), predictions={"theirs": tmp_path / "theirs"}, label=2)
    assert chosen.summaries["theirs"].dice == 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"predictions": {"guarded": "."}}, "a name of their own"),
        ({"predictions": {"x": "missing"}}, "no such folder"),
        ({"predictions": {"x": "."}, "occlusions": [Occlusion(Kind.FADE)]}, "without the occlusions"),
        ({"models": ["tiny", "smal"]}, "smal is neither a file"),
        ({"methods": ()}, "no method"),
    ],
)
def test_a_request_that_cannot_work_is_refused_before_any_tracking(data, options, cause):
    with pytest.raises(EmasamError, match=cause):
        evaluate(data, **options)
