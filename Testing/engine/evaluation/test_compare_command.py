import json

import numpy as np
import pytest

from emasam.core.errors import EmasamError
from emasam.core.job import Answer, Job
from emasam.core.outlines import Outline, State
from emasam.core.prompts import Lesion
from emasam.evaluation.stored import compare_result
from emasam.store.result import FILE_NAME, Result
from support.clips import rectangle, save, simulated
from support.command import emasam
from support.tables import table

CLIP = simulated(ablation=True)  # visible on 0-3 and 10-11, hidden on 6-7


def stored(folder, frames=12, names=("Nodule",), info=CLIP.video.info):
    """The first lesion always lies on the nodule, even when that is hidden. Others lie in a corner."""
    lesions = {label: Lesion((CLIP.prompt,), name) for label, name in enumerate(names, start=1)}
    folder.mkdir()
    with Result.create(Job(info, lesions)) as result:
        for frame in range(frames):
            for label in lesions:
                mask = CLIP.video.truth(frame) if label == 1 else rectangle(0, 0, 9, 9)
                result.add(Answer((Outline(label, frame, mask, 1, State.VISIBLE, frame == 0),)))
        result.save(folder / FILE_NAME)
    return folder


@pytest.fixture(scope="module")
def clip_folder(tmp_path_factory):
    return save(CLIP, tmp_path_factory.mktemp("clip"))


def test_json_has_the_documented_keys(tmp_path, clip_folder):
    figures = json.loads(emasam("compare", stored(tmp_path / "run"), clip_folder / "masks", "--json").stdout)
    expected = {"dice": 1, "iou": 1, "false_masks": 1, "missed": 0, "visible_frames": 5, "worst_frame": 6}
    assert {key: figures[key] for key in expected} == expected
    assert (figures["max_dice"], figures["distance_unit"]) == (pytest.approx(5 / 7), "mm")
    assert figures.keys() >= {
        "max_iou",
        "max_specificity",
        "s_measure",
        "e_measure_mean",
        "e_measure_max",
        "mae",
    }


def test_a_report_with_pictures_and_each_frames_scores(tmp_path, clip_folder):
    run = stored(tmp_path / "run")
    done = emasam("compare", run, clip_folder, "--out", run, "--video", clip_folder / "frames")
    assert "False masks 100.0%" in " ".join(done.stdout.split())
    assert "data:image/jpeg" in (run / "comparison-report.html").read_text("utf-8")
    scores = {int(row["frame"]): float(row["iou"]) for row in table(run / "comparison-frame-scores.csv")}
    assert scores == {1: 1, 2: 1, 3: 1, 6: 0, 7: 0, 10: 1, 11: 1}


def test_a_partial_result_says_how_much_is_missing(tmp_path, clip_folder):
    done = emasam("compare", stored(tmp_path / "run", frames=4), clip_folder, "--json")
    assert json.loads(done.stdout)["untracked_frames"] == 4
    assert "not tracked are left out: 4." in done.stderr


def test_masks_named_like_frames_that_count_from_one_are_matched(tmp_path):
    run = stored(tmp_path / "run", info=CLIP.video.info.with_counters(range(1, 13)))
    assert compare_result(run, save(CLIP, tmp_path / "clip", first_number=1)).summary.dice == 1


def test_of_several_lesions_one_must_be_chosen(tmp_path, clip_folder):
    run = stored(tmp_path / "run", names=("Nodule", "Vessel"))
    assert [compare_result(run, clip_folder, lesion=lesion).summary.dice for lesion in ("1", "Vessel")] == [
        1,
        0,
    ]
    with pytest.raises(EmasamError, match=r"1 \(Nodule\), 2 \(Vessel\)"):
        compare_result(run, clip_folder)


def test_a_reference_of_another_size_is_one_line_of_error(tmp_path):
    done = emasam("compare", stored(tmp_path / "run"), save(simulated(width=100), tmp_path / "clip"))
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1)
    assert "100×128, but the clip is 160×128" in done.stderr


def test_another_video_is_refused_for_the_pictures(tmp_path, clip_folder):
    with pytest.raises(EmasamError, match="made from another clip"):
        compare_result(stored(tmp_path / "run"), clip_folder, out=tmp_path, video=simulated(frames=5).video)


def test_a_reference_may_be_arrays(tmp_path):
    run, (_, height, width) = stored(tmp_path / "run"), CLIP.video.info.shape
    labels = np.array([CLIP.video.truth(frame).to_array(height, width) for frame in range(12)], np.uint8)
    assert compare_result(run, labels).summary.dice == compare_result(run, {2: labels[2]}).summary.dice == 1
    labels[:, :9, :9] = 2
    assert [compare_result(run, labels, label=label).summary.dice for label in (1, 2)] == [1, 0]
    for masks, label, message in [
        (labels, None, "2 labels"),
        (labels, 3, "has the label 3"),
        (labels[:5], 1, "5 masks for 12 frames"),
        (labels[:, ::2, ::2], 1, "has the shape"),
    ]:
        with pytest.raises(EmasamError, match=message):
            compare_result(run, masks, label=label)
