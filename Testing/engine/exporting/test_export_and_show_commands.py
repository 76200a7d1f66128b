"""`emasam export` and `emasam show`, on results and cohorts, and a result as a table."""

import json

import numpy as np
import pytest
from PIL import Image

import emasam
from emasam.core.masks import Mask
from emasam.store.clip_identity import remember_clip
from support.clip_files import cine, noise, result_of, save_dicom, save_images
from support.clips import rectangle
from support.command import emasam as run
from support.screens import screen

NODULE = rectangle(10, 8, 30, 24)


def tracked(clip, folder, mask=NODULE):
    """Accepted on frame 1, and hidden on the last."""
    with emasam.open_video(clip) as video:
        result = result_of(video, {1: dict.fromkeys(range(len(video) - 1), mask) | {len(video) - 1: Mask()}})
        result.set_accepted(1, [1], True)
        remember_clip(result, video)
    folder.mkdir(parents=True)
    result.save(folder / "result.emasam")
    return folder


@pytest.fixture
def study(tmp_path):
    """Two patients' clips of one name, the first in DICOM, and their results."""
    clips = save_dicom(tmp_path / "a.dcm", cine(noise(4))), save_images(tmp_path / "b", noise(4)[::-1])
    return [(tracked(clip, tmp_path / f"P{n}" / "cine"), clip) for n, clip in enumerate(clips)]


def test_masks_need_no_clip_and_a_training_set_says_that_it_does(tmp_path, study):
    (result, clip), out = study[0], tmp_path / "out"
    assert run("export", result, "--out", out, "--format", "png,csv").returncode == 0
    assert len(list((out / "masks").iterdir())) == 4
    refused = run("export", result, "--out", tmp_path / "set", "--format", "nnunet")
    assert (refused.returncode, refused.stderr.splitlines()[-1]) == (
        1,
        "emasam: cine needs its clip for this. Give it with --video.",
    )
    done = run("export", result, "--out", tmp_path / "set", "--format", "nnunet", "--video", clip)
    assert "holds 1 frame from 1 clip of 1 patient (outlines: 1 accepted)" in done.stdout
    assert json.loads((tmp_path / "set" / "dataset.json").read_text())["numTraining"] == 1


@pytest.mark.parametrize("formats", ["png", "mp4", "coco"])
def test_the_wrong_clip_is_refused(tmp_path, study, formats):
    with pytest.raises(emasam.EmasamError, match="another clip"):
        emasam.export_study(study[0][0], tmp_path / "out", formats, video=study[1][1])
    assert not list((tmp_path / "out").rglob("*"))


def test_another_clips_result_keeps_its_exports(study):
    (first, _), (second, _) = study
    emasam.export(second, None, second, "png")
    before = {file: file.read_bytes() for file in second.rglob("*.*")}
    with pytest.raises(emasam.EmasamError, match="result of another clip"):
        emasam.export(first, None, second, "csv")
    assert "result of another clip" in run("export", first, "--out", second, "--format", "csv").stderr
    assert {file: file.read_bytes() for file in second.rglob("*.*")} == before


def test_results_of_one_name_keep_apart_and_each_gets_what_applies_to_it(tmp_path, study):
    results, clips = zip(*study, strict=True)
    out = tmp_path / "out"
    done = emasam.export_study(results, out, ["dicom-seg", "nrrd", "yolo"], video=clips, include="visible")
    assert (done.folders, done.failed) == ({name: out / name for name in ("P0/cine", "P1/cine")}, {})
    assert list(out.rglob("*.dcm")) == [out / "P0" / "cine" / "segmentation.dcm"]
    assert len(list(out.rglob("labels.nrrd"))) == 2
    assert [len(list((out / "yolo" / "images" / part).iterdir())) for part in ("train", "val")] == [3, 3]


def test_one_bad_result_does_not_stop_the_others(tmp_path, study):
    (study[0][0] / "result.emasam").write_text("damaged")
    done = run("export", study[0][0], study[1][0], "--out", tmp_path / "out", "--format", "png")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "emasam: 1 of 2 clips were not exported.")
    assert (tmp_path / "out" / "P1" / "cine" / "masks" / "00003.png").exists()


def test_a_box_can_be_read_off_a_frames_rulers(tmp_path):
    made = screen("shaded down", "top", seed=3, frames=2)
    made.frames[:, made.name], made.frames[1, 200:250, 300:350] = (255, 0, 255), (0, 0, 255)
    clip = save_images(tmp_path / "clip", made.frames)
    assert run("show", clip, "--frame", 1, "--out", tmp_path / "frame.png").returncode == 0
    picture = np.array(Image.open(tmp_path / "frame.png"), int)
    x0, y0, x1, y1 = Mask.from_array((picture == (0, 0, 255)).all(axis=2)).box
    ticks = picture[..., 0] == 0xE0
    assert (x1 - x0, y1 - y0) == (50, 50)
    assert np.flatnonzero(ticks[37, x0 - 1 : x1 + 2]).tolist() == [1, 51]
    assert np.flatnonzero(ticks[y0 - 1 : y1 + 2, 37]).tolist() == [1, 51]
    assert not (picture == (255, 0, 255)).all(axis=2).any()
    assert (np.array(emasam.show(clip, frames=1, whole_screen=True)) == (255, 0, 255)).all(axis=2).any()


def test_a_contact_sheet_has_an_outline_on_each_frame_that_shows_the_lesion(study):
    picture = np.array(emasam.show(*study[0]), int)
    is_green = picture[..., 1] - picture[..., 0] > 80
    quarters = [part[75:] for half in np.array_split(is_green, 2) for part in np.array_split(half, 2, axis=1)]
    assert [quarter.any() for quarter in quarters] == [True, True, True, False]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--frames", "9"], "frames 0 to 3"),
        (["--frames", "a:b"], "such as"),
        (["--frames", "3:1"], "from 1 to"),
    ],
)
def test_frames_that_are_not_there_are_told_in_one_line(tmp_path, study, options, cause):
    (line,) = run("show", study[0][1], "--out", tmp_path / "a.png", *options).stderr.splitlines()
    assert cause in line


def test_a_result_gives_its_rows_and_shows_itself():
    result = result_of(
        emasam.ArrayVideo(noise(4), fps=10), {1: {0: NODULE, 1: Mask(), 2: NODULE}}, {1: "<b>"}
    )
    assert [(row["frame"], row["state"], row["area_px"]) for row in result.rows()] == [
        (0, "visible", 320),
        (1, "hidden", None),
        (2, "visible", 320),
    ]
    assert [(row["start_frame"], row["seconds"]) for row in result.hidden_stretches()] == [(1, 0.1)]
    assert "&lt;b&gt;" in result._repr_html_()
    assert "<td>2</td><td>0</td><td>1</td>" in result._repr_html_()


@pytest.fixture
def cohort(tmp_path):
    """Three clips of two patients, and a fourth that is still to do."""
    lines = ["video,patient", *(f"clip{n},P{n // 2}" for n in range(4))]
    (tmp_path / "study.csv").write_text("\n".join(lines))
    clips = [save_images(tmp_path / f"clip{n}", np.roll(noise(4), n, axis=1)) for n in range(4)]
    emasam.Worklist.start(tmp_path / "study.csv", tmp_path / "results")
    for clip in clips[:3]:
        tracked(clip, tmp_path / "results" / clip.name)
    return tmp_path / "results"


def folds(folder):
    return sorted(split["val"] for split in json.loads((folder / "splits_final.json").read_text()))


def test_a_cohort_knows_its_clips_and_patients_whole_or_in_part(tmp_path, cohort):
    done = run("export", cohort, "--out", tmp_path / "Dataset001_All", "--format", "nnunet")
    assert "3 frames from 3 clips of 2 patients" in done.stdout
    assert done.stderr.splitlines() == [
        "Left out, because they have no result yet: clip3.",
        f"The set names no clip or patient. {tmp_path / 'Dataset001_All-key.csv'} says which is which.",
    ]
    by_patient = [["clip001_00001", "clip002_00001"], ["clip003_00001"]]
    assert folds(tmp_path / "Dataset001_All") == by_patient
    emasam.export_study(sorted(cohort.glob("clip*")), tmp_path / "listed", "nnunet")
    assert folds(tmp_path / "listed") == by_patient


def test_a_cohort_whose_list_has_moved_takes_it_as_its_video(tmp_path, cohort):
    moved = (tmp_path / "study.csv").rename(tmp_path / "moved.csv")
    assert list(emasam.export_study(cohort, tmp_path / "out", "png").folders) == ["clip0", "clip1", "clip2"]
    assert "--video" in emasam.export_study(cohort, tmp_path / "out", "mp4").failed["clip1"]
    assert not emasam.export_study(cohort, tmp_path / "out", "mp4", video=moved).failed
    assert (tmp_path / "out" / "clip2" / "overlay.mp4").exists()


def test_two_results_of_one_clip_stay_on_one_side(tmp_path, study):
    again = tracked(study[1][1], tmp_path / "again"), study[1][1]
    results, clips = zip(*study, again, strict=True)
    emasam.export_study(results, tmp_path / "set", "nnunet", video=clips)
    assert list(map(len, folds(tmp_path / "set"))) == [1, 2]


def test_a_cohorts_sheet_has_a_row_for_each_clip(cohort):
    picture = np.array(emasam.show(cohort), int)
    is_green = picture[..., 1] - picture[..., 0] > 80
    tiles = [[tile[70:].any() for tile in np.split(row, 4, axis=1)] for row in np.split(is_green, 3)]
    assert tiles == [[True, True, True, False]] * 3


def test_a_cohorts_clips_are_called_as_in_its_summary(tmp_path):
    (tmp_path / "study.csv").write_text("video,patient\nP0/cine,P0\nP1/cine,P1")
    clips = []
    for number in range(2):
        (tmp_path / f"P{number}").mkdir()
        clips.append(save_images(tmp_path / f"P{number}" / "cine", np.roll(noise(4), number, axis=1)))
    emasam.Worklist.start(tmp_path / "study.csv", tmp_path / "results")
    for clip in clips:
        tracked(clip, tmp_path / "results" / f"{clip.parent.name}_cine")
    out = tmp_path / "out"
    done = emasam.export_study(tmp_path / "results", out, ["coco", "png"])
    assert (out / "coco-key.csv").read_text().split()[1:] == [
        "clip001,P0/cine,P0",
        "clip002,P1/cine,P1",
    ]
    assert done.folders == {"P0/cine": out / "P0_cine", "P1/cine": out / "P1_cine"}


def test_a_clip_may_be_its_frames_wherever_it_may_be_a_path(tmp_path):
    frames = noise(4)
    clip = save_images(tmp_path / "clip", frames)
    result = tracked(clip, tmp_path / "result")
    assert emasam.export(result, frames, tmp_path / "one", "mp4")[-1].exists()
    assert emasam.export_study(result, tmp_path / "set", "coco", video=frames).training_sets
    assert np.array_equal(emasam.show(result, frames), emasam.show(result, clip))
    assert np.array_equal(emasam.show(frames), emasam.show(clip))
    for video in (frames, clip):
        assert emasam.compare_result(result, {1: NODULE}, video=video).summary.dice == 1
    with pytest.raises(emasam.EmasamError, match="another clip"):
        emasam.export(result, frames[::-1], tmp_path / "other", "mp4")
