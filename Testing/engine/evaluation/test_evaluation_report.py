import base64
import csv
import io
import re

import numpy as np
import pytest
from PIL import Image

from emasam.core.video import ArrayVideo, VideoInfo
from emasam.evaluation.comparison import compare
from emasam.evaluation.findings import ClipFindings, Evaluation
from emasam.evaluation.report import write_comparison, write_report
from support.clips import rectangle

INFO = VideoInfo(3, 120, 100)
REFERENCE = dict.fromkeys(range(3), rectangle(40, 40, 60, 60))


def shifted(pixels):
    """Its Dice is 1 - pixels / 20."""
    return compare(dict.fromkeys(range(3), rectangle(40 + pixels, 40, 60 + pixels, 60)), REFERENCE, INFO)


def clip(name, pixels, source=None):
    return ClipFindings(name, source or name, {"ours": shifted(pixels), "theirs": shifted(20)})


def test_the_interval_is_as_wide_as_the_spread_between_clips_says():
    shifts = list(range(1, 16)) * 2
    evaluation = Evaluation([clip(str(n), pixels) for n, pixels in enumerate(shifts)])
    margin = 1.96 * np.std(shifts) / 20 / np.sqrt(len(shifts))
    assert evaluation.summaries["ours"].dice == pytest.approx(0.6)
    assert evaluation.intervals["ours"]["dice"] == pytest.approx((0.6 - margin, 0.6 + margin), abs=0.01)
    assert "false_masks" not in evaluation.intervals["ours"]


def test_occlusions_of_one_clip_give_no_interval():
    assert Evaluation([clip("a+fade", 1, "a"), clip("a+swap", 9, "a")]).intervals["ours"] == {}


def test_the_page_is_self_contained_and_marks_the_best_method(tmp_path):
    page = write_report(Evaluation([clip("a", 2), clip("b", 6)]), tmp_path).read_text("utf-8")
    assert re.search(r'class="best">0\.800\s+<small>0\.700–0\.900', page)
    assert set(re.findall(r'(?:src|href)="(\w+):', page)) == {"data"}
    with (tmp_path / "summary.csv").open() as file:
        assert list(csv.reader(file))[1] == ["ours", "dice", "0.8", "0.7", "0.9"]


@pytest.mark.parametrize("name", ["<b>x</b>", '=1+"1"', r"$\oops$"])
def test_names_stay_text(tmp_path, name):
    evaluation = Evaluation([ClipFindings(name, name, {name: shifted(2)})], {"Model": name}, {name: name})
    page = write_report(evaluation, tmp_path).read_text("utf-8")
    assert "<b>x" not in page
    assert '+"1"' not in page
    for table in ("clip-scores.csv", "frame-scores.csv"):
        with (tmp_path / table).open() as file:
            assert next(csv.DictReader(file))["clip"] == ("'" + name if name[0] == "=" else name)


def test_pictures_show_nothing_outside_the_scan_area(tmp_path):
    screen = np.full((3, 100, 120), 255, np.uint8)
    screen[:, 30:80, 20:100] = 40
    area = rectangle(20, 30, 100, 80)
    page = write_comparison(tmp_path, shifted(0), REFERENCE, REFERENCE, ArrayVideo(screen), "Nodule", area)
    pictures = re.findall(r'data:image/jpeg;base64,([^"]+)', page.read_text("utf-8"))
    assert len(pictures) == 6
    for picture in pictures:
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(picture))))
        assert pixels.shape == (50, 80, 3)
        assert pixels.min(axis=2).max() < 200
