import base64
import csv
import io
import re
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy import stats

from emasam.core.video import ArrayVideo, VideoInfo
from emasam.evaluation.comparison import compare
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.report import write_comparison, write_report
from support.clips import rectangle
from support.nodules import result_of
from support.tables import table

INFO = VideoInfo(3, 120, 100)
REFERENCE = dict.fromkeys(range(3), rectangle(40, 40, 60, 60))


def shifted(pixels):
    """Its Dice is 1 - pixels / 20."""
    return compare(dict.fromkeys(range(3), rectangle(40 + pixels, 40, 60 + pixels, 60)), REFERENCE, INFO)


def clip(name, pixels, patient=None):
    return ClipFindings(name, patient or name, {"ours": shifted(pixels), "theirs": shifted(20)})


def test_the_interval_is_as_wide_as_the_spread_between_clips_says():
    shifts = list(range(1, 16)) * 2
    evaluation = Evaluation([clip(str(n), pixels) for n, pixels in enumerate(shifts)])
    margin = 1.96 * np.std(shifts) / 20 / np.sqrt(len(shifts))
    assert evaluation.summaries["ours"].dice == pytest.approx(0.6)
    assert evaluation.intervals["ours"]["dice"] == pytest.approx((0.6 - margin, 0.6 + margin), abs=0.01)
    assert "false_masks" not in evaluation.intervals["ours"]


def test_a_paired_difference_is_narrow_although_the_patients_differ_widely():
    shifts = [(pixels, pixels + 1 + pixels % 2) for pixels in range(1, 15)]
    clips = [ClipFindings(str(a), str(a), {"ours": shifted(a), "theirs": shifted(b)}) for a, b in shifts]
    evaluation = Evaluation(clips)
    difference = evaluation.differences["theirs"]["dice"]
    paired = stats.bootstrap(
        [[(a - b) / 20 for a, b in shifts]], np.mean, method="percentile", random_state=0
    )
    assert difference.value == pytest.approx(-0.075)
    assert difference.interval == pytest.approx(tuple(paired.confidence_interval), abs=0.004)
    assert difference.is_clear
    assert evaluation.intervals["theirs"]["dice"][1] > evaluation.intervals["ours"]["dice"][0]


def test_more_clips_of_the_same_patients_do_not_narrow_an_interval():
    once = Evaluation([clip(str(pixels), pixels) for pixels in range(1, 9)])
    often = Evaluation(
        [clip(f"{pixels}/{n}", pixels, str(pixels)) for pixels in range(1, 9) for n in range(4)]
    )
    assert often.intervals["ours"]["dice"] == pytest.approx(once.intervals["ours"]["dice"])


def test_one_patient_gives_no_interval():
    assert Evaluation([clip("a+fade", 1, "a"), clip("a+swap", 9, "a")]).intervals["ours"] == {}


def test_the_page_is_self_contained_and_marks_the_best_method(tmp_path):
    page = write_report(Evaluation([clip("a", 2), clip("b", 6)]), tmp_path).read_text("utf-8")
    assert re.search(r'class="best">0\.800\s+<small>0\.700–0\.900', page)
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    with (tmp_path / "summary.csv").open() as file:
        assert list(csv.reader(file))[1][:5] == ["ours", "dice", "0.8", "0.7", "0.9"]


@pytest.mark.parametrize("name", ["<b>x</b>", '=1+"1"', r"$\oops$"])
def test_names_stay_text(tmp_path, name):
    evaluation = Evaluation([ClipFindings(name, name, {name: shifted(2)})], {"Model": name}, {name: name})
    page = write_report(evaluation, tmp_path).read_text("utf-8")
    assert "<b>x" not in page
    assert '+"1"' not in page
    for file in ("clip-scores.csv", "frame-scores.csv"):
        assert table(tmp_path / file)[0]["clip"] == ("'" + name if name[0] == "=" else name)


def test_pictures_show_nothing_outside_the_scan_area(tmp_path):
    screen = np.full((3, 100, 120), 255, np.uint8)
    screen[:, 30:80, 20:100] = np.random.default_rng(0).integers(20, 90, (3, 50, 80))
    area = rectangle(20, 30, 100, 80)
    result = result_of(REFERENCE, info=INFO)
    result.job = replace(result.job, scan_area=area)
    page = write_comparison(tmp_path, {"Nodule": (result, shifted(0))}, 1, REFERENCE, ArrayVideo(screen))
    pictures = re.findall(r'data:image/jpeg;base64,([^"]+)', page.read_text("utf-8"))
    assert len(pictures) == 6
    for picture in pictures:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))))
        assert 30 < pixels.shape[0] <= 50
        assert 50 < pixels.shape[1] <= 80
        assert pixels.min(axis=2).max() < 200
