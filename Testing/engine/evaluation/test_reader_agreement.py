"""Two readers, as cohorts and as folders of masks."""

import csv
import json
import math
import shutil
from dataclasses import replace

import nibabel
import numpy as np
import pandas
import pytest
from PIL import Image
from scipy import stats
from statsmodels.formula.api import ols
from statsmodels.graphics.agreement import mean_diff_plot
from statsmodels.stats.anova import anova_lm

from emasam import EmasamError, Mask, Prompt, Result, agreement
from emasam.cohort.entries import Entry
from emasam.cohort.listing import write_index
from emasam.editing.editor import Editor
from emasam.evaluation.agreement_statistics import size_agreement
from support.clips import rectangle
from support.command import emasam
from support.nodules import ellipse, plane, result_of
from support.tables import table

RANDOM = np.random.default_rng(3)
TRUE = RANDOM.uniform(5, 25, 40)
PAIRS = np.column_stack([TRUE + RANDOM.normal(1, 1.5, 40), TRUE + RANDOM.normal(0, 1.5, 40)])
PATIENTS = [f"P{n:02}" for n in range(40)]


def icc_by_anova(pairs):
    """Shrout and Fleiss's ICC(2,1), from statsmodels' mean squares."""
    table = pandas.DataFrame(pairs).reset_index().melt("index", var_name="reader")
    lesions, readers, error = anova_lm(ols("value ~ C(index) + C(reader)", table).fit())["mean_sq"]
    return (lesions - error) / (lesions + error + 2 * (readers - error) / len(pairs))


def cohort(folder, clips, **geometry):
    """`clips` has each clip's lesions, by its entry."""
    for entry, lesions in clips.items():
        result_of(*lesions, folder=folder / entry.folder, **geometry)
    write_index(folder, folder / "moved.csv", list(clips))
    return folder


def masks(folder, by_frame):
    folder.mkdir(parents=True)
    for frame, mask in by_frame.items():
        Image.fromarray(mask.to_array(300, 400)).save(folder / f"{frame:05}.png")


def two_plane_study(folder, scale):
    """Each patient's two clips are called the same."""
    return cohort(
        folder,
        {
            Entry(f"P{n}/{view}", "", patient=f"P{n}", visit="baseline"): [
                plane(scale * width, scale * depth)
            ]
            for n, depth in enumerate((6, 8, 11))
            for view, width in (("across", depth + 4), ("along", depth + 8))
        },
    )


def test_the_correlation_is_that_of_an_analysis_of_variance():
    assert size_agreement(PAIRS, PATIENTS).icc.value == pytest.approx(icc_by_anova(PAIRS), abs=1e-12)
    biased = PAIRS + np.array([8, 0])
    assert size_agreement(biased, PATIENTS).icc.value == pytest.approx(icc_by_anova(biased), abs=1e-12)


def test_bias_and_limits_are_those_of_statsmodels_plot():
    from matplotlib.figure import Figure

    axes = Figure().add_subplot()
    mean_diff_plot(*PAIRS.T, ax=axes)
    bias, lower, upper = (line.get_ydata()[0] for line in axes.lines)
    found = size_agreement(PAIRS, PATIENTS)
    widening = math.sqrt(40 / 39)  # its standard deviation divides by n, and Bland and Altman's by n - 1
    assert (found.bias.value, found.lower_limit.value, found.upper_limit.value) == pytest.approx(
        (bias, bias + (lower - bias) * widening, bias + (upper - bias) * widening)
    )


def test_intervals_are_scipys_and_copies_of_a_patient_do_not_narrow_them():
    expected = stats.bootstrap([PAIRS[:, 0] - PAIRS[:, 1]], np.mean, method="percentile", random_state=0)
    found = size_agreement(PAIRS, PATIENTS).bias.interval
    assert found == pytest.approx(tuple(expected.confidence_interval), abs=0.08)
    assert size_agreement(np.tile(PAIRS, (5, 1)), PATIENTS * 5).bias.interval == pytest.approx(found)


def test_one_lesion_has_a_difference_and_no_correlation():
    found = size_agreement([(10, 9)], ["P"])
    assert (found.bias.value, found.bias.interval, found.icc.value, found.lower_limit.value) == (
        1,
        *[None] * 3,
    )


def test_two_cohorts_give_overlap_diameters_and_two_plane_volumes_in_either_order(tmp_path):
    first, second = (
        two_plane_study(tmp_path / "a" / "results", 1),
        two_plane_study(tmp_path / "b" / "results", 0.9),
    )
    found = agreement(first, second, out=tmp_path / "one")
    assert (found.readers, len(found.lesions), found.patients) == (("a", "b"), 6, 3)
    assert found.overlap["dice"].value == pytest.approx(2 * 0.81 / 1.81, abs=0.003)
    volumes = [math.pi / 6 * depth * (depth + 4) * (depth + 8) / 1000 for depth in (6, 8, 11)]
    assert np.array(found.sizes["volume_ml"].pairs) == pytest.approx(np.outer(volumes, (1, 0.9**3)), rel=0.04)
    assert found.sizes["longest_mm"].bias.value == pytest.approx(1.43, abs=0.06)
    assert [row["clip"] for row in table(tmp_path / "one" / "agreement-lesions.csv")][:3] == [
        "P0/across",
        "P0/along",
        "P1/across",
    ]

    done = emasam("agreement", second, first, "--out", tmp_path / "other")
    assert f"ICC {found.sizes['volume_ml'].icc.value:.3f}" in done.stdout
    for file in (tmp_path / "one").iterdir():
        assert file.read_bytes() == (tmp_path / "other" / file.name).read_bytes()


def test_the_readers_names_change_only_the_sign_of_the_bias(tmp_path):
    large, small = two_plane_study(tmp_path / "b", 1), two_plane_study(tmp_path / "c", 0.9)
    one, other = agreement(large, small), agreement(large, shutil.copytree(small, tmp_path / "a"))
    assert one.overlap == other.overlap
    for name, size in one.sizes.items():
        assert size.icc.value == pytest.approx(other.sizes[name].icc.value)
        assert size.bias.value == pytest.approx(-other.sizes[name].bias.value)


def test_folders_of_masks_are_compared_on_the_frames_that_both_have_labelled(tmp_path):
    square, moved = rectangle(100, 100, 120, 120), rectangle(105, 100, 125, 120)
    masks(tmp_path / "a" / "P0" / "cine", {1: square, 2: square, 3: Mask(), 4: square})
    masks(tmp_path / "b" / "P0" / "cine" / "masks", {1: moved, 2: Mask(), 3: Mask(), 7: square})
    masks(tmp_path / "b" / "P1" / "cine", {0: square})
    done = emasam("agreement", tmp_path / "a", tmp_path / "b", "--spacing", "0.1", "--json")
    found = json.loads(done.stdout)
    assert [found[name]["value"] for name in ("dice", "hd95", "one_sided")] == pytest.approx(
        [0.375, 0.5, 0.5]
    )
    assert (found["distance_unit"], found["skipped"]) == ("mm", {"P1/cine": "Only b has outlined it."})


def test_label_volumes_bring_their_own_sizes_and_ask_which_label(tmp_path):
    x, y, z = np.ogrid[-40:40, -40:40, -15:15]
    for reader, radius in (("a", 6), ("b", 5)):
        labels = (np.sqrt((0.2 * x) ** 2 + (0.2 * y) ** 2 + (0.5 * z) ** 2) < radius).astype(np.uint8) * 2
        labels[:5, :5] = 1
        (tmp_path / reader).mkdir()
        nibabel.save(
            nibabel.Nifti1Image(labels, np.diag([0.2, 0.2, 0.5, 1])), tmp_path / reader / "case.nii.gz"
        )
    with pytest.raises(EmasamError, match="Choose one by label: 1, 2"):
        agreement(tmp_path / "a", tmp_path / "b")
    (volumes,) = agreement(tmp_path / "a", tmp_path / "b", label=2).sizes["volume_ml"].pairs
    assert volumes == pytest.approx([4 / 3 * math.pi * radius**3 / 1000 for radius in (6, 5)], rel=0.03)


def test_masks_take_the_pixel_size_and_the_patient_of_the_other_readers_cohort(tmp_path):
    cohort(tmp_path / "b", {Entry("P0/cine", "", patient="Case 7"): [plane(12, 8)]})
    masks(tmp_path / "a" / "P0" / "cine", dict(enumerate(plane(12, 8))))
    found = agreement(tmp_path / "a", tmp_path / "b")
    assert (found.overlap["dice"].value, found.lesions[0].patient) == (1, "Case 7")
    assert found.sizes["longest_mm"].pairs == [pytest.approx((12, 12), abs=0.1)]


def test_lesions_are_paired_by_where_they_lie_and_an_extra_one_is_listed(tmp_path):
    left, right, extra = ([ellipse(5, 4, centre=(x, 150))] * 3 for x in (80, 200, 320))
    cohort(tmp_path / "a", {Entry("clip", ""): [left, right]})
    cohort(tmp_path / "b", {Entry("clip", ""): [extra, left, right]})
    found = agreement(tmp_path / "a", tmp_path / "b")
    assert [(read.pair.name, read.pair.dice) for read in found.lesions] == [
        ("Lesion 1 / Lesion 2", 1),
        ("Lesion 2 / Lesion 3", 1),
    ]
    assert list(found.skipped) == ["clip, b's Lesion 1"]


def test_millimetres_and_pixels_are_never_pooled(tmp_path):
    for reader in "ab":
        result_of(plane(12, 8), folder=tmp_path / reader / "calibrated")
        result_of(plane(12 if reader == "a" else 6, 8), spacing=None, folder=tmp_path / reader / "not")
    found = agreement(tmp_path / "a", tmp_path / "b")
    assert (found.overlap["hd95"].value, found.distance_unit) == (0, "mm")
    assert (len(found.sizes["longest_mm"].pairs), len(found.sizes["longest_px"].pairs)) == (1, 1)


def test_outlines_that_are_out_of_date_are_left_out(tmp_path):
    first, second = (result_of(plane(12, 8), folder=tmp_path / reader) for reader in "ab")
    with Result.open(second) as result:
        Editor(result).set_prompt(1, Prompt.not_visible(4))
    assert [one.frame for one in agreement(first, second).lesions[0].pair.frames] == [0, 1, 2, 3, 4]


def test_results_of_different_clips_and_a_reader_given_twice_are_refused(tmp_path):
    first, second = (result_of(plane(12, 8), folder=tmp_path / reader) for reader in "ab")
    for number, folder in enumerate((first, second)):
        with Result.open(folder) as result:
            result.add_frame_checksums([(2, number)])
    with pytest.raises(EmasamError, match="made from different clips"):
        agreement(first, second)
    with pytest.raises(EmasamError, match="given twice"):
        agreement(first, tmp_path / "b" / ".." / "a")


def test_names_stay_text(tmp_path):
    name = "=<b>$x"
    for reader in (name, "$\\b$"):
        cohort(tmp_path / reader, {replace(Entry(name, ""), patient=name): [plane(12, 8)]})
    agreement(tmp_path / name, tmp_path / "$\\b$", out=tmp_path / "report")
    assert "<b>$x" not in (tmp_path / "report" / "agreement.html").read_text("utf-8")
    with (tmp_path / "report" / "agreement-sizes.csv").open() as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
